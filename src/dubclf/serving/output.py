"""Predictions as JSON records or as the rows of a table, and writing those."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dubclf.portable.answering import Prediction
from dubclf.portable.schema import Schema
from dubclf.portable.text import Text
from dubclf.serving.texts import TextRow, TextTable
from dubclf.support.console import json_line, printable
from dubclf.support.files import new_file
from dubclf.support.spreadsheet import CSV_ENCODING, csv_text, streamed_workbook

Predictions = dict[str, Prediction]


def as_json(text: Text, answers: Predictions) -> dict[str, Any]:
    labels = {
        name: {"label": answer.label, "confidence": _rounded(answer)} | ({"why": answer.why} if answer.why else {})
        for name, answer in answers.items()
    }
    return {"text": text[0] if len(text) == 1 else text, "labels": labels}


def _joined(text: str | Text) -> str:
    return text if isinstance(text, str) else " || ".join(text)


def _rounded(answer: Prediction) -> float | None:
    return None if answer.confidence is None else round(answer.confidence, 4)


@contextmanager
def open_output(output: Path | None, output_format: str) -> Iterator[Callable[[list[Any]], object]]:
    as_text = csv_text if output_format == "csv" else lambda records: "".join(json_line(of) + "\n" for of in records)
    if output is None:
        yield lambda rows: print(printable(as_text(rows)), end="", flush=True)
    elif output_format == "xlsx":
        with new_file(output) as draft, streamed_workbook(draft) as append:
            yield append
    else:
        encoding = CSV_ENCODING if output_format == "csv" else "utf-8"
        with new_file(output) as draft, draft.open("w", encoding=encoding, newline="") as file:
            yield lambda rows: file.write(as_text(rows))


def _kept_names(header: list[str], ours: list[str]) -> list[str]:
    """The input's column names, changed only where one would hide another column."""
    names: list[str] = []
    for name in header:
        while name in ours or name in names:
            name = f"input.{name}"
        names.append(name)
    return names


def json_records(table: TextTable, schema: Schema, rows: list[TextRow], answers: list[Predictions]) -> list[Any]:
    others = [position for position in range(len(table.header)) if position not in table.text_positions]
    names = _kept_names([table.header[position] for position in others], ["text", "labels"])
    return [
        as_json(row.text, answer) | {name: row.cells[position] for name, position in zip(names, others, strict=True)}
        for row, answer in zip(rows, answers, strict=True)
    ]


def table_header(table: TextTable, schema: Schema, explain: bool) -> list[str]:
    ours = [
        f"{kind}.{column.name}"
        for column in schema.columns
        for kind in ("pred", "confidence", *["words", "similar"] * explain)
    ]
    return [*_kept_names(table.header, ours), *ours]


def table_rows(table: TextTable, schema: Schema, rows: list[TextRow], answers: list[Predictions]) -> list[Any]:
    def ours(answer: Predictions) -> Iterator[object]:
        for column in schema.columns:
            yield column.as_cell(answer[column.name].label)
            yield _rounded(answer[column.name])
            if why := answer[column.name].why:
                yield ", ".join(why["words"])
                yield "; ".join(
                    f"{column.as_cell(of['label'])}: {_joined(of['text'])} ({of['line']})" for of in why["similar"]
                )

    return [[*row.cells, *ours(answer)] for row, answer in zip(rows, answers, strict=True)]
