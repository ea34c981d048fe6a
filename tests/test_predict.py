"""`dubclf predict`, `dubclf.load` and `dubclf suggest`."""

import csv
import io
import json
import os
import re
import subprocess
import sys
import unicodedata

import pandas as pd
import pyarrow as pa
import pytest
from openpyxl import load_workbook

import dubclf
from dubclf.serving import predict
from dubclf.serving.explain import Explainer
from dubclf.support.errors import UserError
from support import FILLERS, ROOT, TOPICS, as_csv, messages


def test_the_python_api(trained):
    classifier = dubclf.load()
    assert classifier.predict(["курьер срочно", " "]) == [
        {"topic": "доставка", "urgency": "высокая"},
        {"topic": None, "urgency": None},
    ]
    [row] = classifier.predict_proba(["платёж позже"])
    assert sum(row["topic"].values()) == pytest.approx(1)
    assert classifier.predict_proba([unicodedata.normalize("NFD", " платёж позже\n")]) == [row]
    assert classifier.predict([]) == []
    with pytest.raises(TypeError, match="a list of texts"):
        classifier.predict("курьер")
    with pytest.raises(UserError, match="as a string; found 5"):
        classifier.predict([5])


def test_a_file_keeps_its_order_its_columns_and_its_empty_texts(trained, monkeypatch):
    monkeypatch.setattr(predict, "CHUNK_ROWS", 7)
    rows = [[str(at), "" if at == 3 else text, topic] for at, (text, topic, *_) in enumerate(messages(6))]
    (trained / "in.csv").write_bytes(as_csv(rows, ["id", "Text", "labels"], delimiter=";").encode("cp1251"))
    trained.run("predict", "--input", "in.csv", "--output", "out.jsonl")
    records = list(map(json.loads, trained.text("out.jsonl").splitlines()))
    assert [[record["id"], record["text"], record["input.labels"]] for record in records] == rows
    expected = [row["topic"] for row in dubclf.load().predict([row[1] for row in rows])]
    assert [record["labels"]["topic"]["label"] for record in records] == expected
    assert records[3]["labels"]["topic"] == {"label": None, "confidence": None}
    trained.run("predict", "--input", "in.csv", "--output", "out.csv")
    assert [row["pred.topic"] or None for row in csv.DictReader(io.StringIO(trained.text("out.csv")))] == expected


def test_a_workbook_holds_texts_as_text_and_confidences_as_numbers(trained):
    assert "would not open csv" in trained.refuse("predict", "--output", "out.xlsx", "--format", "csv", "курьер")
    trained.run("predict", "--output", "out.xlsx", "--", "=курьер\x07", "")
    header, first, second = load_workbook("out.xlsx").active.iter_rows()
    assert [cell.value for cell in header[:3]] == ["text", "pred.topic", "confidence.topic"]
    assert [(cell.value, cell.data_type) for cell in first[:2]] == [("=курьер ", "s"), ("доставка", "s")]
    assert (0 < first[2].value <= 1, second[2].value) == (True, None)


def test_csv_output_holds_no_formula(trained):
    output = trained.run("predict", "--format", "csv", "--", "=1+1", "-5", "а;=2").out
    assert [row["text"] for row in csv.DictReader(io.StringIO(output))] == ["'=1+1", "-5", "а;'=2"]


@pytest.mark.parametrize(
    "given",
    [
        "курьер, да\n\nчек 😀",
        'id,text\n1,"курьер, да"\n2,\n3,чек 😀\n',
        '{"text": "курьер, да"}\n{"text": null}\n{"text": "чек 😀"}\n',
    ],
    ids=["lines", "csv", "jsonl"],
)
def test_standard_input_under_a_windows_code_page(trained, given):
    command = [sys.executable, "-m", "dubclf", "predict", "--model", "models/tfidf"]
    done = subprocess.run(
        command, input=given.encode(), capture_output=True, check=True, env=os.environ | {"PYTHONIOENCODING": "cp866"}
    )
    assert [json.loads(line)["text"] for line in done.stdout.splitlines()] == ["курьер, да", "", "чек 😀"]


def test_bad_input_leaves_an_earlier_output_whole(trained):
    (trained / "out.jsonl").write_bytes(b"earlier")
    (trained / "in.csv").write_bytes(b"id,text\n1,a\n2,b,c\n3,d\n")
    assert "line 3" in trained.refuse("predict", "--input", "in.csv", "--output", "out.jsonl")
    assert trained.text("out.jsonl") == "earlier"
    assert "put --input before it" in trained.refuse("predict", "in.csv")
    assert "never written" in trained.refuse("predict", "да", "--output", "data/labels.csv")
    assert "Its columns are: 'id', 'text'" in trained.refuse("predict", "--input", "in.csv", "--text", "body")


@pytest.mark.parametrize(
    "damaged", ["small/model.pt", "small/tokenizer.json", "small/label_maps.json", "tfidf/weights.npy"]
)
def test_a_damaged_model_is_named(trained, damaged):
    path = trained / "models" / damaged
    path.write_bytes(path.read_bytes()[:30])
    assert "could not be loaded" in trained.refuse("predict", "--model", path.parent, "да")


def test_a_missing_or_newer_model_is_named(trained):
    assert "There is no trained model in nowhere" in trained.refuse("predict", "--model", "nowhere", "да")
    (trained / "models/best/dub_config.json").write_bytes(b'{"format_version": 99}')
    assert "newer dubclf" in trained.refuse("predict", "да")


def test_models_saved_in_format_1_still_predict_the_same():
    folder = ROOT / "tests/stored/format_1"
    expected = json.loads((folder / "expected.json").read_bytes())
    for model in ("blend", "blend/encoder", "blend/linear"):
        [found] = dubclf.load(folder / model).predict_proba([expected["text"]])
        assert found["topic"] == pytest.approx(expected[model], abs=1e-4)


def test_min_accuracy_abstains_on_the_doubtful_and_says_when_it_is_out_of_reach(project):
    rows = [
        [text if at % 3 else " ".join(word for word in text.split() if len(word) == 6 and word[1] in "аиоуы"), *rest]
        for at, (text, *rest) in enumerate(messages(100, noise=0.1))
    ]
    project.write(rows).fit("tfidf")
    sure, doubtful = project.run(
        "predict", "--model", "models/tfidf", "--min-accuracy", 0.85, "курьер посылка", "щщщ"
    ).records
    assert sure["labels"]["topic"]["label"] == "доставка"
    assert doubtful["labels"]["topic"]["label"] is None
    assert doubtful["labels"]["topic"]["confidence"] > 0
    project.write(messages(100, noise=0.6)).fit("tfidf")
    outcome = project.run("predict", "--model", "models/tfidf", "--min-accuracy", 0.97, "курьер срочно")
    assert "out of reach for 'topic'" in outcome.err
    with pytest.warns(UserWarning, match="out of reach for 'topic'"):
        answers = dubclf.load("models/tfidf").predict(["курьер срочно"], min_accuracy=0.97)
    assert answers == [{"topic": None, "urgency": "высокая"}]
    assert [answer["label"] for answer in outcome.records[0]["labels"].values()] == [None, "высокая"]


def test_the_summary_and_predict_give_one_share_of_rows_answered(project):
    rows = [
        [text if at % 3 else " ".join(w for w in text.split() if w in FILLERS), *rest]
        for at, (text, *rest) in enumerate(messages(100))
    ]
    project.write(rows).set(data__labels=["topic"]).run("train")
    share = re.search(r"as (\d+%) of the CV rows", project.run("predict", "--min-accuracy", 0.9, "курьер").err)[1]
    assert 30 < int(share[:-1]) < 95
    assert re.search(rf"\| topic \| [\d.]+ \| [^|]+ \| {share} of rows \|", project.text("reports/summary.md"))


def test_suggest_prefers_the_doubtful_and_the_varied_and_skips_twins(trained):
    pool = [
        "курьер посылка срочно",
        messages()[0][0].upper(),
        "щщщ жжж ююю",
        "щщщ жжж ююю ээ",
        "щщщ, жжж, ююю!",
        "фхц чшэ",
    ]
    trained.write([*messages(), *([text, "", "", ""] for text in pool)])
    picked = list(csv.DictReader(io.StringIO(trained.run("suggest", "--model", "models/tfidf").out)))
    texts = [row["text"] for row in picked]
    assert sorted(texts) == sorted([pool[0], pool[2], pool[3], pool[5]])
    assert pool[5] in texts[:2]
    assert pool[0] in texts[2:]
    assert picked[texts.index(pool[5])]["line"] == "167"
    assert "has no unlabelled texts" in trained.write(messages()).refuse("suggest")


@pytest.mark.parametrize("model", ["tfidf", "small"])
def test_an_answer_names_its_words_and_in_a_project_the_rows_behind_it(trained, model):
    text, topic, *_ = messages()[7]
    telling = next(word for word in text.split() if word in TOPICS[topic])
    record, empty = trained.run("predict", "--explain", "--model", f"models/{model}", f"{text}!", "").records
    why = record["labels"]["topic"]["why"]
    assert (why["words"][0], why["similar"][0]) == (telling, {"text": text, "label": topic, "line": 9})
    assert empty["labels"]["topic"]["why"] == {"words": [], "similar": []}
    table = list(csv.DictReader(io.StringIO(trained.run("predict", "--explain", "--format", "csv", "=" + text).out)))
    assert table[0]["similar.topic"].startswith(f"{topic}: {text} (9)")
    (trained / "data/processed/rows.parquet").unlink()
    [record] = trained.run("predict", "--explain", "--model", f"models/{model}", f"{text}!").records
    assert record["labels"]["topic"]["why"] == why | {"similar": []}


def suggested(project, *options):
    return list(csv.DictReader(io.StringIO(project.run("suggest", "--model", "models/tfidf", *options).out)))


def test_suggest_looks_for_a_class_and_keeps_the_pools_other_columns(project):
    project.fit("tfidf")
    pool = messages(20, 300)
    (project / "pool.csv").write_text(as_csv(pool, ["text", "truth", "line", "dialog"]), encoding="utf-8")
    picked = suggested(project, "pool.csv", "--class", "Оплата", "--count", 10)
    assert {row["truth"] for row in picked} == {"оплата"}
    assert all([row["text"], row["truth"], row["input.line"], row["dialog"]] in pool for row in picked)
    assert "The classes are" in project.refuse("suggest", "pool.csv", "--model", "models/tfidf", "--class", "иное")


@pytest.mark.parametrize("labels", [["topic"], ["topic", "urgency"]])
def test_suggest_picks_rows_whose_column_is_empty_whether_or_not_it_is_in_use(project, labels):
    older = [[text, topic, "", dialog] for text, topic, _, dialog in messages(3, 100)]
    project.write(older + messages()).set(data__labels=labels).fit("tfidf")
    picked = suggested(project, "--column", "Urgency")
    assert sorted([row["text"], row["topic"], row["urgency"], row["dialog"]] for row in picked) == sorted(older)
    assert "one of topic" in project.refuse("suggest", "--column", "тон")


def test_a_table_or_a_dict_is_not_taken_for_its_column_names(trained):
    model = dubclf.load("models/tfidf")
    columns = {"text": ["курьер", "карта"]}
    for table in (columns, pd.DataFrame(columns), pa.table(columns)):
        for method in (model.predict, model.predict_proba):
            with pytest.raises(TypeError, match=r"predict\(table\['text'\]\)"):
                method(table)
    with pytest.raises(UserError, match="as a string"):
        model.predict([{"text": "курьер"}])
    assert model.predict(pd.DataFrame(columns)["text"]) == model.predict(columns["text"])


def test_a_file_ends_with_the_share_that_should_be_right_and_a_warning_if_that_is_far_lower(trained):
    own = [row[0] for row in messages(15, first=70)]
    (trained / "own.txt").write_text("\n".join([*own, "", "очень " * 300]), encoding="utf-8")
    said = trained.run("predict", "--input", "own.txt", "--model", "models/small").err
    assert "cut at `max_len`, so that their ends were not read: 1." in said
    assert "Warning" not in said
    outcome = trained.run("predict", "--input", "own.txt", "--model", "models/tfidf")
    confidences = [record["labels"]["topic"]["confidence"] for record in outcome.records if record["text"]]
    assert f"topic: by the model's confidence, about {sum(confidences) / len(confidences):.0%} of" in outcome.err
    (trained / "other.txt").write_text("\n".join(f"word {number}" for number in range(60)), encoding="utf-8")
    assert "much less sure" in trained.run("predict", "--input", "other.txt", "--model", "models/tfidf").err
    assert trained.run("predict", "курьер").err == ""


def test_classify_gives_each_label_with_its_confidence(trained):
    model = dubclf.load("models/tfidf")
    [sure, empty] = model.classify(["курьер срочно", ""])
    [probabilities] = model.predict_proba(["курьер срочно"])
    assert sure["topic"] == {"label": "доставка", "confidence": probabilities["topic"]["доставка"]}
    assert empty["topic"] == {"label": None, "confidence": None}
    with pytest.warns(match="out of reach"):
        [withheld] = model.classify(["курьер срочно"], min_accuracy=1)
    assert withheld["topic"] == sure["topic"] | {"label": None}


def test_explaining_a_huge_text_scores_it_whole_only_once(trained, monkeypatch):
    model = dubclf.load("models/tfidf")
    text = "курьер " + " ".join(f"слово{number}" for number in range(20_000))
    letters = []
    calibrated = model.calibrated
    monkeypatch.setattr(
        model, "calibrated", lambda texts: letters.extend(len(one) for (one,) in texts) or calibrated(texts)
    )
    [why] = Explainer(model)([(text,)])
    assert sum(letters) < 2 * len(text)
    assert set(why["topic"]["words"]) <= set(text.split())
