"""From the labels file to prepared rows, and the account of what happened to each."""

import random

import pytest

from dubclf.dataset import prepare
from support import HEADER, as_csv, messages


def set_aside(project):
    return {aside["reason"]: aside["lines"] for aside in project.json("reports/data/account.json")["set_aside"]}


def labels_of(project, text, column="topic"):
    return sorted(str(row[f"label.{column}"]) for row in project.table() if row["text"] == text)


def test_order_repeats_and_unlabelled_rows_change_nothing_that_training_sees(project):
    project.run("prepare")
    before = project.snapshot("data/processed")
    rows = [*messages(), *messages(5), ["без метки", "", "", "d1"]]
    random.Random(0).shuffle(rows)
    project.write([[*cells, "x"] for cells in rows], [*HEADER, "unused"], delimiter=";", lineterminator="\r\n").run(
        "prepare"
    )
    assert project.snapshot("data/processed") == before


def test_values_are_text(project):
    odd = ["NA", "None", "null", "01", "1"]
    project.write(
        [
            [text, odd[at % 5], urgency, ["007", "7", "7.0"][at % 3]]
            for at, (text, _, urgency, _) in enumerate(messages())
        ]
    )
    project.run("prepare")
    assert {row["label.topic"] for row in project.table()} == set(odd)
    assert {row["group"] for row in project.table()} == {"007", "7", "7.0"}


def test_spellings_merge_under_the_commonest(project):
    spellings = ["Счёт", "Счёт", "счет", "СЧЁТ."]
    outcome = project.write([*messages(), *([f"текст {at}", name, "", "x"] for at, name in enumerate(spellings))]).run(
        "prepare"
    )
    topic = project.json("reports/data/account.json")["columns"][0]
    assert topic["class_rows"]["Счёт"] == 4
    assert topic["merged"] == {"Счёт": ["СЧЁТ.", "счет"]}
    assert "-> Счёт" in outcome.err


def test_full_width_letters_are_another_spelling(project):
    project.write([*messages(), ["раз", "sms", "", "x"], ["два", "sms", "", "x"], ["три", "ｓｍｓ", "", "x"]]).run(
        "prepare"
    )
    assert labels_of(project, "три") == ["sms"]


def test_aliases_merge_and_rare_classes_are_set_aside(project):
    project.write([*messages(), ["один", "редкий", "", "x"], ["два", "тоже редкий", "низкая", "x"]])
    project.set(
        data__aliases={"topic": {"Оплата": "деньги", "возврат": "деньги", "опечатка": "деньги"}}, data__min_class_rows=2
    )
    assert "does not have: «опечатка»" in project.run("prepare").err
    assert {row["label.topic"] for row in project.table()} == {"деньги", "доставка", None}
    assert set_aside(project) == {"its class has fewer than 2 rows": [162]}


@pytest.mark.parametrize(("keep", "kept"), [("all", ["возврат", "оплата"]), ("last", ["оплата"]), ("none", [])])
def test_conflicts(project, keep, kept):
    extra = [["спорный", topic, "", "x"] for topic in ("оплата", "возврат", "оплата")]
    project.write([*messages(), *extra]).set(data__on_conflict=keep).run("prepare")
    assert labels_of(project, "спорный") == kept
    [conflict] = project.json("reports/data/account.json")["conflicts"]
    assert conflict["lines_by_label"] == {"оплата": [162], "возврат": [163]}


def test_every_row_is_accounted_for(project):
    rows = messages()
    tail = as_csv(
        [rows[0], ["без метки", "", "", "d1"], ["", "оплата", "", "d1"], ["a", "b", "c", "d", "e"], HEADER], header=[]
    )
    outcome = project.write_bytes((as_csv(rows) + tail + '"обры').encode()).run("prepare")
    account = project.json("reports/data/account.json")
    assert set_aside(project) == {
        "a repeat of an earlier row": [163],
        "no label": [164],
        "no text": [165],
        "it has 5 field(s) where the header has 4": [166],
        "the header again": [167],
        "the last row is cut short": [168],
    }
    assert (account["rows_read"], account["rows_used"]) == (166, 160)
    assert "line 166" in outcome.err
    assert "line 168: the last row is cut short" in outcome.err


def test_a_multi_label_cell_is_a_set(project):
    project.write([*messages(), ["оба", " Оплата |возврат|оплата|", "", "x"]])
    assert (
        "seems to hold several labels"
        in project.write([*messages(), ["оба", "оплата|возврат", "", "x"]]).run("prepare").err
    )
    project.write([*messages(), ["оба", " Оплата |возврат|оплата|", "", "x"]]).set(
        data__multi_label={"topic": "|"}
    ).run("prepare")
    assert labels_of(project, "оба") == ["['возврат', 'оплата']"]


def test_rows_appended_during_the_reading_are_read(project, monkeypatch):
    take_snapshot = prepare.take_snapshot

    def collector_appends(content, settings):
        project.write(messages(41))
        return take_snapshot(content, settings)

    monkeypatch.setattr(prepare, "take_snapshot", collector_appends)
    assert "changed while it was being read" in project.run("prepare").err
    assert len(project.table()) == 164


def test_other_columns_get_a_block_that_works_when_pasted(project):
    project.write(messages(), ["Сообщение", "тема: общая", "no", "chat_id"])
    message = project.refuse("prepare")
    assert "'Сообщение', 'тема: общая', 'no', 'chat_id'" in message
    params = project.params
    del params["data"]
    project.save(params)
    (project / "params.yaml").write_text(
        project.text("params.yaml") + message[message.index("data:\n") :], encoding="utf-8"
    )
    project.run("prepare")
    assert set(project.table()[0]) >= {"label.тема: общая", "label.no"}
    assert project.table()[0]["group"].startswith("d")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "only a header"),
        ([[text, "", "", group] for text, _, _, group in messages()], "too few labels to train on (0)"),
        (
            [[text, "оплата", *rest] for text, _, *rest in messages()],
            "needs at least two classes, and has only 'оплата'",
        ),
        (messages(2), "2 groups, fewer than the 3 folds"),
        ([[text, text, *rest] for text, _, *rest in messages()], "looks like an id or free text"),
        ([[f"текст {at}", f"c{at % 10_001}", "a", "g"] for at in range(30_000)], "over 10,000 classes"),
        ([*messages(), *([";".join(cells)] for cells in messages(1, 40))], "mixes separators: line 162, 163"),
        ([*messages(), *(cells[:1] for cells in messages(10, 40))], "line 162: it has 1 field"),
        ([["один текст", *rest] for _, *rest in messages()], "has no rows to learn"),
    ],
    ids=range(9),
)
def test_bad_data_is_refused_and_earlier_results_stay(trained, rows, message):
    before = trained.snapshot("models", "reports", "data/processed"), trained.text("data/folds.csv")
    assert message in trained.write(rows).refuse("train")
    assert (trained.snapshot("models", "reports", "data/processed"), trained.text("data/folds.csv")) == before
