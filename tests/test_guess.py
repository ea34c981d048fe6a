"""Which column `init` takes for what."""

import json
import re
from pathlib import Path

import pytest

from dubclf.commands import init
from dubclf.dataset.guess import guess_columns
from dubclf.reading.files import parse_table
from dubclf.support.errors import UserError
from dubclf.support.params import parse_params
from support import TOPICS, Project, as_csv, messages

ROWS = messages(50)
VALUES = {
    "russian": lambda at: ROWS[at][0],
    "other": lambda at: ROWS[at // 2][0],
    "english": lambda at: f"where is my order {at}",
    "nested": lambda at: f'{{"text": "{ROWS[at][0]}"}}',
    "topic": lambda at: ROWS[at][1],
    "numbered": lambda at: list(TOPICS).index(ROWS[at][1]),
    "two": lambda at: ROWS[at][2],
    "flag": lambda at: at % 2,
    "rare flag": lambda at: int(at % 7 == 0),
    "few numbers": lambda at: at % 5,
    "many numbers": lambda at: at * 7 % 60,
    "hashed": lambda at: ROWS[at][1] + "#возврат" * (at % 3 == 0),
    "one listed": lambda at: json.dumps([ROWS[at][1]][: at % 5], ensure_ascii=False),
    "user": lambda at: f"{100 + at * 7 % 30}.0" if at % 6 else "",
    "worker": lambda at: f"w{at % 9}",
    "link": lambda at: f"https://example.invalid/{at // 4}",
    "few links": lambda at: f"https://example.invalid/{at % 4}",
    "control": lambda at: "" if at % 10 else ROWS[at][1],
    "listed": lambda at: sorted({ROWS[at][1], ROWS[at // 2][1]}),
}


def guess(**columns):
    rows = [[VALUES[kind](at) for kind in columns.values()] for at in range(len(ROWS))]
    return guess_columns(parse_table(Path("a.csv"), as_csv(rows, list(columns)).encode(), []))


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"genre": "two", "label": "topic"}, {"labels": ["label"], "passed_over": ["genre"]}),
        ({"scenario": "two", "intent": "topic"}, {"labels": ["scenario", "intent"]}),
        ({"sentiment": "topic", "source": "two", "span_start": "few numbers"}, {"labels": ["sentiment"]}),
        ({"kind": "topic", "width": "many numbers", "votes": "few numbers", "note": "two"}, {"labels": ["kind"]}),
        ({"label": "numbered", "label_text": "topic"}, {"labels": ["label_text"]}),
        ({"label": "hashed"}, {"multi_label": {"label": "#"}}),
        ({"tags": "listed"}, {"multi_label": {"tags": "|"}}),
        ({"tags": "one listed"}, {"multi_label": {"tags": "|"}}),
        ({"userid": "user", "label": "topic"}, {"group": "userid"}),
        ({"kind": "topic", "season": "few numbers", "part": "few numbers"}, {"passed_over": ["season", "part"]}),
        ({"stars": "few numbers"}, {"labels": ["stars"]}),
        ({"OUT:kind": "topic", "GOLD:kind": "control", "url": "few links"}, {"labels": ["OUT:kind"]}),
        ({"label": "topic", "page": "link"}, {"group": None, "passed_over": ["page"]}),
        ({"text": "other", "label": "topic", "author": "worker"}, {"group": None}),
        ({"label": "topic", "author": "worker"}, {"group": "author"}),
        ({"joy": "flag", "fear": "rare flag"}, {"labels": ["labels"], "flags": {"labels": ["joy", "fear"]}}),
        ({"toxic": "flag", "topic": "topic"}, {"labels": ["toxic", "topic"], "flags": {}}),
        ({"title": "other", "label": "topic"}, {"text": ["text"], "group": None, "passed_over": ["title"]}),
        ({"reply": "other", "label": "topic"}, {"text": ["text", "reply"], "group": None}),
        ({"text": "english", "text_ru": "russian", "label": "topic"}, {"text": ["text_ru"]}),
    ],
)
def test_the_guess(columns, expected):
    found = guess(**{"text": "russian"} | columns)
    assert {name: getattr(found, name) for name in expected} == expected


def test_two_texts_are_a_pair_or_a_question():
    found = guess(text_1="russian", text_2="other", label="two")
    assert (found.text, found.group) == (["text_1", "text_2"], None)
    with pytest.raises(UserError, match=r"several columns of text: title, body\. Which is the text"):
        guess(title="russian", body="other", label="two")


def test_ids_and_labels_are_not_taken_for_a_missing_text():
    with pytest.raises(UserError, match="Could not tell which columns"):
        guess(dialog="user", code="worker", topic="topic", urgency="two")


def test_a_file_with_no_header_is_told_so(project):
    project.write(messages()[1:], messages()[0])
    assert "Add a header line" in project.refuse("prepare")
    assert "Add a header line" in project.refuse("init", "other", "--data", "data/labels.csv")


def test_a_nested_text_is_not_taken_for_prose():
    with pytest.raises(UserError, match="'data' holds JSON objects"):
        guess(data="nested", label="two")


def test_a_file_that_is_no_table_is_not_advised_to_name_its_columns(project):
    project.write_bytes("".join(f"__label__{topic} {text}\n" for text, topic, *_ in ROWS).encode())
    for said in (project.refuse("prepare"), project.refuse("init", "other", "--data", "data/labels.csv")):
        assert ("is no table" in said, "Name the" in said) == (True, False)


def test_a_column_that_would_end_the_conflicts_is_named_unless_it_is_only_an_id(project):
    rows = [
        [text, str((at + side) % 2), entity, f"x{at}{side}"]
        for at, (text, *_) in enumerate(ROWS)
        for side, entity in enumerate("аб")
    ]
    project.set(data={"text": "text", "labels": "label"})
    assert "`text: [text, entity]`" in project.write(rows, ["text", "label", "entity", "row"]).run("prepare").err
    said = project.write([row[:2] + row[3:] for row in rows], ["text", "label", "row"]).run("prepare").err
    assert ("`text:" in said, "so no model can get them all right" in said) == (False, True)


def guess_of(records):
    content = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    return guess_columns(parse_table(Path("a.jsonl"), content.encode(), []))


def test_two_answers_to_one_question_are_not_two_labels():
    assert guess(text="russian", label="topic", pred_label="topic").labels == ["label"]
    with pytest.raises(UserError, match=r"'gpt' and 'human' have the same classes\. Which is the label"):
        guess(text="russian", gpt="topic", human="topic")


def test_a_speaker_and_a_nearly_empty_column_are_no_labels():
    assert guess(Реплика="russian", Персонаж="two", Эмоция="topic").labels == ["Эмоция"]
    records = [
        {"text": text, "kind": topic, "mark": "" if at % 15 else "аб"[at % 2]}
        for at, (text, topic, *_) in enumerate(ROWS)
    ]
    assert guess_of(records).labels == ["kind"]


def test_a_pair_that_many_people_have_labelled_is_still_a_pair():
    records = [{"IN:premise": ROWS[at][0], "IN:hypothesis": ROWS[-at][0], "OUT:answer": at % 3} for at in range(20)]
    columns = guess_of(records * 9)
    assert (columns.text, columns.labels) == (["IN:premise", "IN:hypothesis"], ["OUT:answer"])


def test_a_status_becomes_where_unless_it_is_all_that_could_be_the_label():
    records = [{"text": text, "answer": "accept" if at % 4 else "reject"} for at, (text, *_) in enumerate(ROWS)]
    assert guess_of(records).labels == ["answer"]
    columns = guess_of(record | {"kind": row[1]} for record, row in zip(records, ROWS, strict=True))
    assert columns.labels == ["kind"]
    assert "  where: {answer: accept}\n" in columns.data_block("a.jsonl")


def test_classes_that_are_only_marked_are_flags_and_lists_of_one_number_are_lists():
    assert set(guess_of({"text": text, "cats": {topic: 1}} for text, topic, *_ in ROWS).flags["cats"]) == set(TOPICS)
    assert guess_of({"text": row[0], "label": f"[{at % 3}]"} for at, row in enumerate(ROWS)).multi_label == {
        "label": "|"
    }


def test_lists_of_texts_are_asked_about():
    records = [
        {"tag": f"t{at}", "asked": [ROWS[at][0], ROWS[-at][0] + " да"], "said": ROWS[at + 9][0]} for at in range(6)
    ]
    with pytest.raises(UserError, match="several columns of text: asked, said"):
        guess_of(records)
    with pytest.raises(UserError, match="a list of texts in each row"):
        guess_of({"tag": record["tag"], "asked": record["asked"]} for record in records)


def test_objects_in_strings_are_not_told_to_become_the_format_that_they_have():
    with pytest.raises(UserError, match="written as strings"):
        guess_of({"text": json.dumps({"said": text}), "label": topic} for text, topic, *_ in ROWS)


def test_answers_that_come_in_either_order_are_named_by_init_and_by_a_run(project):
    records = [
        {"text": row[0], "result": [{"label": one} for one in row[1:3][:: 1 if at % 4 else -1]]}
        for at, row in enumerate(ROWS)
    ]
    with pytest.raises(UserError, match="do not always come in one order"):
        guess_of(records)
    (project / "data/a.json").write_text(json.dumps(records), encoding="utf-8")
    project.set(data={"path": "data/a.json", "text": "text", "labels": ["result.0.label", "result.1.label"]})
    assert "do not always come in one order" in project.run("prepare").err


@pytest.mark.parametrize("report", ["report: {language: ru}  # mine", 'report:\n  language: "ru"'])
def test_init_does_not_take_the_language_of_an_edited_checkout(tmp_path, monkeypatch, report):
    edited = re.sub(
        r"^report:.*", lambda _: report, init.template("params.yaml").read_text(encoding="utf-8"), flags=re.M
    )
    (tmp_path / "edited.yaml").write_text(edited, encoding="utf-8")
    usual = init.template
    monkeypatch.setattr(
        init, "template", lambda name: tmp_path / "edited.yaml" if name == "params.yaml" else usual(name)
    )
    Project(tmp_path).run("init", tmp_path / "new")
    assert parse_params((tmp_path / "new/params.yaml").read_text(encoding="utf-8"))["report"] == {"language": "en"}
