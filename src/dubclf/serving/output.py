"""Predictions as JSON records or as the rows of a table, and writing those."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dubclf.portable.answering import Prediction
from dubclf.portable.schema import LabelColumn, Schema
from dubclf.portable.text import Text
from dubclf.serving.texts import TextRow, TextTable
from dubclf.support.console import json_line, printable
from dubclf.support.files import new_file
from dubclf.support.spreadsheet import CSV_ENCODING, csv_text, streamed_workbook

# One text's, by label column.
Predictions = dict[str, Prediction]


@contextmanager
def open_output(output: Path | None, output_format: str) -> Iterator[Callable[[list[Any]], object]]:
    """A function that writes a list of records or rows: to the screen, or to a file that appears only when whole."""
    as_text = csv_text if output_format == "csv" else _json_lines
    if output is None:
        yield lambda rows: print(printable(as_text(rows)), end="", flush=True)
    elif output_format == "xlsx":
        with new_file(output) as draft, streamed_workbook(draft) as append:
            yield append
    else:
        encoding = CSV_ENCODING if output_format == "csv" else "utf-8"
        with new_file(output) as draft, draft.open("w", encoding=encoding, newline="") as file:
            yield lambda rows: file.write(as_text(rows))


def as_json(text: Text, predictions: Predictions) -> dict[str, Any]:
    """One text's record: `{"text": …, "labels": {column: {"label": …, "confidence": …}}}`."""
    labels: dict[str, dict[str, Any]] = {}
    for name, prediction in predictions.items():
        labels[name] = {"label": prediction.label, "confidence": _rounded_confidence(prediction)}
        if prediction.why:
            labels[name]["why"] = prediction.why
    return {"text": text[0] if len(text) == 1 else text, "labels": labels}


def json_records(table: TextTable, rows: list[TextRow], answers: list[Predictions]) -> list[dict[str, Any]]:
    """Each row's record, with the input's other columns as further keys."""
    positions = [position for position in range(len(table.header)) if position not in table.text_positions]
    names = input_names([table.header[position] for position in positions], reserved=["text", "labels"])
    records = []
    for row, predictions in zip(rows, answers, strict=True):
        other_cells = {name: row.cells[position] for name, position in zip(names, positions, strict=True)}
        records.append(as_json(row.text, predictions) | other_cells)
    return records


def table_header(table: TextTable, schema: Schema, explain: bool) -> list[str]:
    """The input's column names, and then those of the cells that `table_rows` adds."""
    fields = ["pred", "confidence"]
    if explain:
        fields += ["words", "similar"]
    added = [f"{field}.{column.name}" for column in schema.columns for field in fields]
    return [*input_names(table.header, reserved=added), *added]


def table_rows(schema: Schema, rows: list[TextRow], answers: list[Predictions]) -> list[list[object]]:
    """Each row's own cells, and then those of its prediction in each label column."""
    output_rows = []
    for row, predictions in zip(rows, answers, strict=True):
        cells: list[object] = list(row.cells)
        for column in schema.columns:
            cells += _prediction_cells(column, predictions[column.name])
        output_rows.append(cells)
    return output_rows


def _prediction_cells(column: LabelColumn, prediction: Prediction) -> list[object]:
    cells: list[object] = [column.as_cell(prediction.label), _rounded_confidence(prediction)]
    if prediction.why:
        cells.append(", ".join(prediction.why["words"]))
        cells.append("; ".join(_similar_row_text(column, similar) for similar in prediction.why["similar"]))
    return cells


def _similar_row_text(column: LabelColumn, similar: dict[str, Any]) -> str:
    text = similar["text"] if isinstance(similar["text"], str) else " || ".join(similar["text"])
    return f"{column.as_cell(similar['label'])}: {text} ({similar['line']})"


def _rounded_confidence(prediction: Prediction) -> float | None:
    return None if prediction.confidence is None else round(prediction.confidence, 4)


def input_names(header: list[str], reserved: list[str]) -> list[str]:
    """The input's column names, changed only where one would hide another column."""
    names: list[str] = []
    for name in header:
        while name in reserved or name in names:
            name = f"input.{name}"
        names.append(name)
    return names


def _json_lines(records: list[Any]) -> str:
    return "".join(json_line(record) + "\n" for record in records)
