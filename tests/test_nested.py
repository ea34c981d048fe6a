"""Nested JSON and Parquet."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dubclf.reading.files import parse_table
from dubclf.reading.nested import MOST_DEPTH, MOST_NESTED_COLUMNS, MOST_PARTS
from dubclf.support.errors import UserError
from support import TOPICS, Project, messages
from test_hand_work import held_out

ROWS = [row[:2] for row in messages(10)]
FORMS = {
    "chat": lambda text, topic: {
        "messages": [
            {"role": "system", "content": "Назови тему этого сообщения одним словом"},
            {"role": "user", "content": text},
            {"role": "assistant", "content": topic},
        ]
    },
    "annotated": lambda text, topic: {
        "data": {"text": text},
        "annotations": [{"result": [{"value": {"choices": [topic]}}]}],
    },
    "scores": lambda text, topic: {"text": text, "cats": {name: float(name == topic) for name in TOPICS}},
}


def read(content, *required):
    table = parse_table(Path("a.json"), json.dumps(content).encode(), required)
    return [dict(zip(table.header, row.cells, strict=True)) for row in table.rows]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["a.jsonl", "wrapped.json", "a.parquet"])
def test_init_finds_the_text_and_the_labels(project, form, name):
    records = [FORMS[form](*row) for row in ROWS]
    if name == "a.parquet":
        pq.write_table(pa.Table.from_pylist(records), name)
    else:
        values = records if name == "a.jsonl" else [{"version": 1, "data": {"tags": ["a"], "items": records}}]
        (project / name).write_text("\n".join(map(json.dumps, values)), encoding="utf-8")
    project.run("init", "new", "--data", name)
    new = Project(project / "new")
    assert "Warning" not in new.run("prepare").err
    [column] = new.params["data"]["labels"]
    found = {row["text"]: row[f"label.{column}"] for row in new.table()}
    assert found == {text: [topic] if form == "scores" else topic for text, topic in ROWS}


def test_a_nested_value_still_has_its_own_column_and_a_key_with_a_dot_its_own_value():
    [row] = read([{"a": {"b": 1, "c": [1, 2]}, "a.b": "own"}])
    assert (row["a"], row["a.b"], row["a.c"]) == ('{"b": "1", "c": ["1", "2"]}', "own", "1\x1f2")


def test_an_object_that_is_a_row_stays_one_and_several_lists_are_refused():
    assert [row["text"] for row in read({"text": "да", "spans": [{"text": "д"}]}, "text")] == ["да"]
    with pytest.raises(UserError, match="several lists of records: train, test"):
        read({"train": [{"text": "да"}], "test": [{"text": "нет"}]})


def test_a_value_past_the_limits_stays_whole():
    deep = "x"
    for _ in range(3 * MOST_DEPTH):
        deep = {"a": deep}
    [row] = read([{"deep": deep, "embedding": [0.5] * 999, "wide": dict.fromkeys(map(str, range(MOST_PARTS + 1)), 1)}])
    assert list(row) == ["deep", "embedding", "wide", "deep" + ".a" * (MOST_DEPTH - 1)]
    assert len(read([{"by_id": {str(at): 1}} for at in range(3000)])[0]) <= 1 + MOST_NESTED_COLUMNS


def test_predict_passes_a_nested_value_on_whole_and_test_rows_may_be_nested(project):
    records = [{"data": {"text": text, "n": 1}, "topic": topic} for text, topic, *_ in messages(1, 300)]
    project.fit("tfidf")
    (project / "data/checked/test.json").write_text(json.dumps(records), encoding="utf-8")
    record = project.run("predict", "--model", "models/tfidf", "--input", "data/checked/test.json").records[0]
    assert (list(record), record["text"]) == (["text", "labels", "data", "topic"], records[0]["data"]["text"])
    project.run("prepare")
    assert held_out(project) == {record["data"]["text"]: record["topic"] for record in records}


def test_a_value_with_too_many_parts_does_not_take_the_text_beside_it():
    tokens = [{"word": "да", "start": 0, "end": 2}] * 100
    row, _ = read([{"data": {"tokens": tokens, "text": "где заказ"}, "turns": [{"tokens": tokens, "said": "нет"}]}] * 2)
    assert set(row) == {"data", "data.tokens", "data.text", "turns", "turns.0.tokens", "turns.0.said"}
    assert row["data.text"] == "где заказ"
