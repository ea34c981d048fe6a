"""From texts with no labels, or a new label column, to a trained model."""

import re
from collections import Counter

import pytest

import dubclf
from support import TOPICS, Project, as_csv, messages
from test_daily import best, verdicts
from test_review import listed
from test_review_input import fill

ROWS = messages(100)
TRUTH = {text: topic for text, topic, *_ in ROWS}


@pytest.fixture(params=["texts.csv", "texts.txt"])
def blank(request, tmp_path, monkeypatch):
    texts = [[text] for text, *_ in ROWS]
    content = as_csv(texts, ["text"]) if request.param.endswith("csv") else "".join(f"{text}\n" for [text] in texts)
    (tmp_path / request.param).write_text(content, encoding="utf-8")
    options = ["--data", request.param, "--text", "text", "--label", "topic", "--models", "tfidf"]
    assert "so you are to label it" in Project(tmp_path).run("init", "new", *options).err
    monkeypatch.chdir(tmp_path / "new")
    return Project(tmp_path / "new").set(data__descriptions={"topic": list(TOPICS)})


def label(project, count, *options):
    sheet = listed(project, "--count", count, *options)
    fill(project, [row | {"label": TRUTH[row["text"]]} for row in sheet])
    return sheet


def test_a_run_says_how_many_labels_it_needs_and_then_the_model_suggests(blank):
    assert "Label at least 20 more" in blank.refuse("train")
    assert "first labels" in blank.refuse("review", "--sample", 10)
    first = label(blank, 8)
    assert {row["suggested"] for row in first} == {""}
    assert {TRUTH[row["text"]] for row in first} == set(TOPICS)
    assert "Label at least 12 more" in blank.refuse("train")
    label(blank, 14)
    blank.run(*verdicts(blank, ["свой пример", "topic", "add", "оплата"]))
    assert "Warning: 'topic'" not in blank.run("train").err
    assert "review --web --unlabelled" in blank.text("reports/summary.md")
    dataset = blank.json("data/processed/manifest.json")["dataset"]
    assert all(row["suggested"] for row in label(blank, 300, "--unlabelled"))
    blank.run("train")
    assert blank.json("data/processed/manifest.json")["dataset"] == dataset
    assert (best(blank)["rows"], best(blank)["held_back"], best(blank)["bad_batch"]) == (323, None, None)
    assert dubclf.load().predict(["курьер"]) == [{"topic": "доставка"}]


def test_a_new_column_is_labelled_beside_a_trained_one(project):
    project.write([row[:1] + row[2:] for row in ROWS], ["text", "urgency", "dialog"])
    project.set(data__labels=["urgency"]).run("train")
    project.set(data__labels=["urgency", "topic"], data__descriptions={"topic": list(TOPICS)})
    assert "'topic' has too few labels" in project.refuse("train")
    assert {row["column"] for row in label(project, 30)} == {"topic"}
    project.run("train")
    sheet = listed(project, "--unlabelled")
    assert {row["column"] for row in sheet} == {"topic"}
    assert len(sheet) == len(ROWS) - 30


def test_a_label_that_is_nearly_a_column_of_the_file_is_taken_for_a_slip(project):
    said = project.refuse("init", "new", "--data", "data/labels.csv", "--text", "text", "--label", "topics")
    assert "has no column 'topics'" in said


def test_a_half_labelled_row_stays_among_the_unlabelled(project):
    [[text, *_], *_] = waiting = [[text, "", "", ""] for text, *_ in messages(1, 200)]
    project.write(messages() + waiting).run("train")
    project.run(*verdicts(project, [text, "topic", "fix", "оплата"]))
    project.run("train")
    assert [row["column"] for row in listed(project, "--unlabelled") if row["text"] == text] == ["urgency"]


def test_a_sample_takes_no_label_out_of_training_and_the_baseline_is_the_largest_class(blank):
    labelled = [row["text"] for row in label(blank, 30)]
    blank.run("train")
    largest = max(Counter(map(TRUTH.get, labelled)).values())
    assert re.search(rf"\| majority class \|[^|]*\| {largest / 30:.0%} \|", blank.text("reports/summary.md"))
    sample = label(blank, 200, "--sample", 200)
    assert set(labelled).isdisjoint(row["text"] for row in sample)
    blank.run("train")
    assert (best(blank)["rows"], best(blank)["test"]["rows"]) == (30, 200)
