"""Labels as they are published, and as a collector slips in writing them."""

import json
import re

import pytest
from openpyxl import load_workbook
from ruamel.yaml import YAML

import dubclf
from dubclf.dataset.cells import list_items
from dubclf.dataset.slips import junk_classes, meant_classes
from dubclf.support.params import parse_params
from support import HEADER, TOPICS, messages
from test_prepare import labels_of, set_aside


@pytest.mark.parametrize(
    ("cell", "items"),
    [
        *(
            (cell, ["а, б", "в"])
            for cell in (
                "['а, б', 'в']",
                '["\\u0430, б","в"]',
                "['а, б'\n 'в']",
                "array(['а, б', 'в'], dtype=object)",
                "[np.str_('а, б'), np.str_('в')]",
                "('а, б', 'в')",
                "{'а, б', 'в'}",
                '{"choices": ["а, б", "в"]}',
            )
        ),
        ("[а б, в]", ["а б", "в"]),
        ("[ 3 14]", ["3", "14"]),
        ("[]", []),
        ('{"choices": []}', []),
        *((cell, None) for cell in ("а|б", "(прочее)", "[а]|[б]", '{"label": "а"}')),
    ],
)
def test_a_list_cell_in_each_form(cell, items):
    assert list_items(cell) == items


def neutral_or(rows):
    """Every fourth row has no topic, and no word of one."""
    telling = "|".join(word for words in TOPICS.values() for word in words)
    return [
        (re.sub(telling, "", text), []) if at % 4 == 0 else (text, [topic]) for at, (text, topic, *_) in enumerate(rows)
    ]


@pytest.mark.parametrize("form", ["flags", "lists", "empty", "json"])
def test_none_of_these_is_an_answer_in_each_form(project, form):
    rows, data = [*neutral_or(messages(60)), ("без метки", None)], {"text": "text", "labels": ["tags"]}
    if form == "flags":
        cells = [[text, *("" if tags is None else int(name in tags) for name in TOPICS)] for text, tags in rows]
        project.write(cells, ["text", *TOPICS]).set(data=data | {"flags": {"tags": list(TOPICS)}})
    else:
        project.write(
            [[text, tags if form == "lists" else "".join(tags or [])] for text, tags in rows], ["text", "tags"]
        )
        project.set(data=data | {"multi_label": {"tags": "|"}, "empty_is_none": ["tags"] * (form == "empty")})
    if form == "json":
        (project / "a.json").write_text(json.dumps([{"text": text, "tags": tags} for text, tags in rows]), "utf-8")
        project.set(data__path="a.json")
    project.fit("tfidf")
    assert len(project.table()) == 240 + (form == "empty")
    assert project.json("models/tfidf/label_maps.json") == {"tags": sorted(TOPICS)}
    assert project.score("tfidf") > 0.9
    assert dubclf.load("models/tfidf").predict(["срочно потом", "курьер"]) == [{"tags": []}, {"tags": ["доставка"]}]


def test_a_flag_that_is_not_one_costs_its_row(project):
    rows = [[text, int(topic == "оплата"), "да" * (urgency == "высокая")] for text, topic, urgency, _ in messages()]
    project.write([*rows, ["текст", "может быть", 0]], ["text", "a", "b"])
    project.set(data={"text": "text", "labels": "tags", "flags": {"tags": ["a", "b"]}}).run("prepare")
    assert set_aside(project) == {"a is 'может быть', and not 0 or 1": [162]}


def test_a_class_in_disguise_is_that_class_even_when_the_disguise_is_commoner(project):
    project.run("prepare")
    ids = {row["id"] for row in project.table()}
    disguises = ["«оплата»", "**Оплата**", "`оплата`", "оплата;", "['оплата']", "OПЛATA", *["oплата"] * 100]
    extra = [[f"текст {at}", name, "", "x"] for at, name in enumerate(disguises)]
    project.write([*messages(), *extra, ["текст 0", "оплата", "", "x"]]).run("prepare")
    assert {row["label.topic"] for row in project.table()} == set(TOPICS)
    assert ids < {row["id"] for row in project.table()}
    assert list(set_aside(project)) == ["a repeat of an earlier row"]


def test_classes_that_only_look_alike_stay_apart_and_unsuspected():
    names = ["a", "a*", "c", "c++", "c#", "+", "*", "**", "5", "5'", "ошибка оплаты", "оплата", "оплата картой"]
    sizes = dict.fromkeys(names, 2) | {"оплата": 50, "error_report": 9, "оплата: возврат": 30}
    assert (meant_classes(sizes), junk_classes(sizes)) == ({}, {})


def test_junk_is_kept_and_named_with_a_line_that_mends_it(project):
    junk = ["N/A", "ERROR: rate limit", "оплата (речь о карте)", '{"label": "оплата"}', "РѕРїР»Р°С‚Р°", "NA"]
    project.write([*messages(), *([f"текст {at}", name, "", "x"] for at, name in enumerate(junk))])
    said = project.set(data__aliases={"topic": {"возврат": "обмен", "NA": "NA"}}).run("prepare").err
    assert len({row["label.topic"] for row in project.table()}) == 9
    assert "training rows for: «NA»." in said
    line = YAML(typ="safe").load(re.search("`(aliases: .*)`", said)[1])
    assert "slips" not in project.set(data__aliases=line["aliases"]).run("prepare").err
    assert {row["label.topic"] for row in project.table()} == {"доставка", "оплата", "обмен", "NA"}
    assert labels_of(project, "текст 2") == labels_of(project, "текст 3") == ["оплата"]


def test_a_key_or_column_that_stops_being_filled_is_named(project):
    records = [dict(zip(HEADER, row, strict=True)) for row in messages()]
    for record in records[100:]:
        record["category"] = record.pop("topic")
    (project / "a.jsonl").write_text("\n".join(map(json.dumps, records)), encoding="utf-8")
    said = project.set(data__path="a.jsonl").run("prepare").err
    assert "'topic' stops being filled at line 101, up to line 160. Those rows have 'category' instead" in said
    project.write([*messages(30), ["text", "category", "urgency", "dialog"], *messages(10, 30)])
    assert (
        "line 122: this header lacks topic. It has: text, category"
        in project.set(data__path="data/labels.csv").run("prepare").err
    )
    patchy = [
        [text, topic, urgency * (at % 20 > 7), group] for at, (text, topic, urgency, group) in enumerate(messages())
    ]
    assert "stops being filled" not in project.write(patchy).run("prepare").err


def test_a_conflict_costs_only_its_own_cell(project):
    project.write([*messages(), ["спорный", "оплата", "низкая", "x"], ["спорный", "возврат", "", "x"]])
    project.set(data__on_conflict="last").run("prepare")
    cells = {(row["label.topic"], row["label.urgency"]) for row in project.table() if row["text"] == "спорный"}
    assert cells == {(None, "низкая"), ("возврат", None)}


def test_pairs_are_twins_only_by_both_halves_and_may_be_grouped_by_one(project):
    rows = [[f"{text} {text}", f"{topic[:2]}{at}", topic] for text, topic, *_ in messages(10) for at in range(3)]
    project.write([*rows, [rows[0][0] + "ъ", *rows[0][1:]]], ["sentence", "entity", "topic"])
    project.set(data={"text": ["sentence", "entity"], "labels": "topic"}).run("prepare")
    assert project.json("reports/data/account.json")["twin_rows"] <= 2
    project.set(data__group="sentence").run("prepare")
    assert project.json("reports/data/account.json")["groups"] == 41
    assert project.text("data/folds.csv").isascii()


def test_many_twins_and_a_large_group_are_told_with_their_settings(project):
    copies = [[text + "ъ", *labels, f"c{at}"] for at, (text, *labels, _) in enumerate(messages(25))]
    assert "data.twin_similarity" in project.write(messages() + copies).run("prepare").err
    said = (
        project.write([[*row[:3], "все" if at % 5 < 2 else row[3]] for at, row in enumerate(messages())])
        .run("prepare")
        .err
    )
    assert "'все' holds 40% of the rows" in said


def test_control_characters_reach_neither_a_terminal_nor_a_workbook(project):
    signs = "\x1b[2J\x07\x9b\uffff\ufffe"
    project.write([[f"{signs}{text}", topic + signs, *rest] for text, topic, *rest in messages(noise=0.3)])
    outcomes = [project.run("train"), *(project.run("predict", signs, "--format", form) for form in ("csv", "jsonl"))]
    shown = "".join(outcome.out + outcome.err for outcome in outcomes) + project.text("reports/summary.html")
    assert not set(shown) & set("\x1b\x07\x9b\uffff\ufffe")
    assert outcomes[-1].records[0]["text"] == signs
    assert load_workbook("reports/suspect_labels.xlsx").active.max_row > 1


def test_unlabelled_rows_at_the_end_are_no_column_that_stops_being_filled(project):
    waiting = [[text, "", "", ""] for text, *_ in messages(5, 100)]
    assert "stops being filled" not in project.write(messages() + waiting).run("prepare").err
    half = [[text, topic, "", group] for text, topic, _, group in messages(5, 100)]
    assert "'urgency' stops being filled" in project.write(messages() + half).run("prepare").err


@pytest.mark.parametrize(
    ("where", "cells"),
    [("ok", ["OK ", "failed"]), (["ok", None], ["", "failed"]), (True, ["ИСТИНА", ""]), (200, ["200", "500"])],
)
def test_where_leaves_out_the_other_rows_and_the_account_counts_them(project, where, cells):
    rows = [[*row, cells[at % 4 == 0]] for at, row in enumerate(messages())]
    project.write(rows, ["text", "topic", "urgency", "dialog", "status"]).set(data__where={"status": where})
    assert f"{len(rows[::4])} set aside, left out by `data.where`" in project.run("prepare").err
    assert {row["text"] for row in project.table()} == {row[0] for at, row in enumerate(rows) if at % 4}
    assert "has no column 'state'" in project.set(data__where={"state": "ok"}).refuse("prepare")
    assert "left out by `data.where`" in project.set(data__where={"status": "good"}).refuse("prepare")


def test_a_new_where_is_not_taken_for_a_cut_file(project):
    rows = [[*row, "ok" if at % 3 else "failed"] for at, row in enumerate(messages())]
    project.write(rows, ["text", "topic", "urgency", "dialog", "status"]).set(best__guard=True).run("train")
    project.set(data__where={"status": "ok"}).run("train")
    assert project.json("reports/final_best.json")["held_back"] is None


def test_whole_numbers_with_a_decimal_get_one_warning_with_all_their_aliases(project):
    rows = [[text, f"{at % 3}{'.0' * (at > 60)}"] for at, (text, *_) in enumerate(messages())]
    project.write(rows, ["text", "topic"]).set(data={"text": "text", "labels": "topic"}).run("prepare")
    [warning] = [one for one in project.json("reports/data/account.json")["warnings"] if "slips" in one]
    aliases = parse_params("data:\n  " + warning.split("`")[-2])["data"]["aliases"]
    assert aliases == {"topic": {"0.0": "0", "1.0": "1", "2.0": "2"}}


def test_a_row_for_each_label_is_read_as_the_warning_says(project):
    rows = [row[:2] for row in messages()] + [[text, "срочно"] for text, *_ in messages()[::3]]
    said = project.write(rows, ["text", "topic"]).set(data={"text": "text", "labels": "topic"}).run("prepare").err
    assert 'set `on_conflict: join` and `multi_label: {topic: "|"}`' in said
    assert "multi_label column" in project.set(data__on_conflict="join").refuse("prepare")
    assert "conflict" not in project.set(data__multi_label={"topic": "|"}).run("prepare").err
    labels = {row["text"]: set(row["label.topic"]) for row in project.table()}
    assert labels == {text: {label for other, label in rows if other == text} for text, _ in rows}


def test_a_flag_that_is_missing_beside_spelt_out_ones_is_counted(project):
    rows = [[text, int(at % 2), "" if at < 6 else int(at % 3 == 0)] for at, (text, *_) in enumerate(messages())]
    project.write(rows, ["text", "a", "b"]).set(data={"text": "text", "labels": "tags", "flags": {"tags": ["a", "b"]}})
    assert "'b' is empty in some labelled rows (6), and is read as no" in project.run("prepare").err
    marks = [[text, *("x" if cell else "" for cell in cells)] for text, *cells in rows]
    assert "read as no" not in project.write(marks, ["text", "a", "b"]).run("prepare").err
