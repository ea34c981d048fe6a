"""`review --input`: the application's own texts become training rows or test rows."""

import csv
import json

import pytest

import dubclf
from dubclf.checking import input_file
from support import Project, as_csv, messages
from test_daily import recorded
from test_hand_work import held_out, make_test_rows
from test_review import listed

NEW = messages(3, first=70)
STRANGE = "ПОЗОВИТЕ ОПЕРАТОРА"


@pytest.fixture
def project(project):
    project.run("train")
    (project / "new.csv").write_text(as_csv([*NEW, [STRANGE, "", "", ""]]), encoding="utf-8")
    return project


def fill(project, sheet):
    with (project / "sheet.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, sheet[0])
        writer.writeheader()
        writer.writerows(sheet)
    return project.run("correct", "sheet.csv")


def test_the_least_sure_come_first_and_to_label_or_keep_one_makes_it_train(project):
    sheet = listed(project, "--input", "new.csv", "--column", "topic")
    assert sheet[0]["text"] == STRANGE
    assert {row["text"]: row["given"] for row in sheet[1:]} == {text: topic for text, topic, *_ in NEW}
    sheet[0]["label"] = "возврат"
    sheet[1]["verdict"] = "keep"
    sheet[2]["verdict"] = "drop"
    assert "Warning" not in fill(project, sheet).err
    assert len(recorded(project)) == 2
    assert [row["text"] for row in listed(project, "--input", "new.csv", "--column", "topic")] == [
        row["text"] for row in sheet[2:]
    ]
    project.run("train")
    labels = {row["text"]: row["label.topic"] for row in project.table()}
    assert labels[sheet[1]["text"]] == sheet[1]["given"]
    assert sheet[2]["text"] not in labels
    assert dubclf.load().predict([STRANGE])[0]["topic"] == "возврат"


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv", "out.xlsx"])
def test_an_output_of_predict_gives_its_texts_and_its_inputs_labels(project, output):
    project.run("predict", "--input", "new.csv", "--output", output)
    given = {(row["text"], row["column"]): row["given"] for row in listed(project, "--input", output)}
    assert given[NEW[0][0], "urgency"] == NEW[0][2]
    assert given[STRANGE, "topic"] == ""


def test_a_file_of_errors_gives_the_true_labels(project):
    (project / "wrong.csv").write_text(as_csv([["курьер срочно", "оплата", "высокая", ""]]), encoding="utf-8")
    project.run("evaluate", "wrong.csv", "--errors", "errors.xlsx")
    [topic, urgency] = listed(project, "--input", "errors.xlsx")
    assert (topic["given"], topic["suggested"]) == ("оплата", "доставка")
    assert urgency["given"] == ""


@pytest.mark.parametrize("label", ["label", "labels"])
def test_a_log_of_pairs_with_a_cut_line_gives_its_latest_texts_and_no_labels(tmp_path, monkeypatch, label):
    project = Project(tmp_path).set(data__text=["a", "b"], data__labels=[label], data__group=None)
    project.write([[text, urgency, topic] for text, topic, urgency, _ in messages()], ["a", "b", label]).run("train")
    lines = project.run("predict", *(half for text, _, urgency, _ in NEW for half in (text, urgency))).out.splitlines()
    (project / "requests.log").write_text("\n".join([*lines[:-1], lines[0][:20], lines[-1], ""]), encoding="utf-8")
    monkeypatch.setattr(input_file, "MOST_TEXTS", 5)
    sheet = listed(project, "--input", "requests.log")
    assert sorted([row["text"], row["text_pair"]] for row in sheet) == sorted(
        json.loads(line)["text"] for line in lines[-5:]
    )
    assert {row["given"] for row in sheet} == {""}


def test_a_sample_of_a_file_becomes_test_rows_and_those_are_listed_no_more(project):
    make_test_rows(project, NEW[:1])
    sheet = listed(project, "--input", "new.csv", "--sample", 4, "--column", "topic")
    assert "suggested" not in sheet[0]
    assert "Warning" not in fill(project, [row | {"label": "оплата"} for row in sheet]).err
    project.run("prepare")
    assert len(held_out(project)) == 5
    assert len(listed(project, "--input", "new.csv", "--column", "topic")) == len(NEW) + 1 - 5


def test_the_options_are_checked(project):
    assert "--text" in project.refuse("review", "--input", "data/folds.csv")
    assert "only one of" in project.refuse("review", "--input", "new.csv", "--unlabelled")
    assert "never written" in project.refuse("review", "--input", "new.csv", "--output", "new.csv")
    assert "that --input gives" in project.refuse("review", "--text", "body")


def test_a_text_with_look_alike_letters_is_a_twin_of_the_plain_one(project):
    plain = messages(1)[0][0]
    disguised = plain.upper().translate(str.maketrans("АВЕКМНОРСТУХ", "ABEKMHOPCTYX"))
    (project / "log.txt").write_text(f"{disguised}\n{plain}\n", encoding="utf-8")
    [row] = listed(project, "--input", "log.txt", "--sample", 5, "--column", "topic")
    fill(project, [row | {"label": "оплата"}])
    project.run("prepare")
    assert list(held_out(project)) == [disguised]
    assert plain not in {row["text"] for row in project.table()}


def test_a_text_that_a_spreadsheet_has_changed_is_refused_and_a_huge_one_left_out(project):
    (project / "log.txt").write_text("0042\n" + "где мой заказ " * 3000 + "\n", encoding="utf-8")
    [row] = listed(project, "--input", "log.txt", "--column", "topic")
    changed = row | {"text": "42", "label": "оплата"}
    with pytest.raises(AssertionError, match="not the one that was listed"):
        fill(project, [changed])
    fill(project, [changed | {"key": ""}])
    assert recorded(project)[0][0] == "42"
