"""`dubclf predict`: any number of texts, in the same memory."""

import os
import re
import sys
import time
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from dubclf.dataset.settings import data_settings
from dubclf.portable.schema import Schema
from dubclf.portable.text import clean
from dubclf.reading.files import STANDARD_INPUT
from dubclf.serving.classifier import Classifier
from dubclf.serving.explain import Explainer
from dubclf.serving.output import json_records, open_output, table_header, table_rows
from dubclf.serving.texts import TextRow, TextTable, open_texts
from dubclf.support.console import console, note, warn
from dubclf.support.errors import UserError, count
from dubclf.support.params import read_params

# Rows are batched by length within a chunk, and written in their own order.
CHUNK_ROWS = 2048
PROGRESS_SECONDS = 5
FILE_NAME = re.compile(r"\.(csv|tsv|txt|xlsx|jsonl?|parquet)$", re.IGNORECASE)
FORMATS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".xlsx": "xlsx"}


def predict(
    model: Path,
    texts: list[str],
    source: Path | None,
    text_columns: list[str],
    output: Path | None,
    output_format: str | None = None,
    min_accuracy: float | None = None,
    explain: bool = False,
) -> None:
    if texts and source:
        raise UserError("Give either texts or --input, not both.")
    if len(texts) == 1 and FILE_NAME.search(texts[0]) and os.path.isfile(texts[0]):  # noqa: PTH113 - never raises
        raise UserError(f"{texts[0]} is a file. To label its rows, put --input before it.")
    if not texts and not source and sys.stdin.isatty():
        raise UserError('Give texts to label, as in `dubclf predict "Где мой заказ?"`, or a file with --input.')
    output_format = output_format or (FORMATS.get(output.suffix.lower(), "") if output else "jsonl")
    if output_format not in FORMATS.values() or (output_format == "xlsx" and not output):
        raise UserError("Name the output .jsonl, .csv or .xlsx, or pass --format jsonl or csv.")
    if output and output.suffix.lower() == ".xlsx" and output_format != "xlsx":
        raise UserError(f"Excel would not open {output_format} under the name {output}. Leave --format out.")
    check_output(output, source)
    classifier = Classifier(model)
    schema = classifier.schema
    if text_columns and len(text_columns) != len(schema.text_columns):
        raise UserError(f"This model takes {count(len(schema.text_columns), 'text column')}, so give --text as often.")
    thresholds = None if min_accuracy is None else confidence_thresholds(classifier, min_accuracy)
    explainer = Explainer(classifier) if explain else None
    reading = open_texts(source or STANDARD_INPUT, text_columns or schema.text_columns)
    with (
        nullcontext(_typed(texts, schema)) if texts else reading as table,
        open_output(output, output_format) as write,
    ):
        if output_format != "jsonl":
            write([table_header(table, schema, explain)])
        shaped = json_records if output_format == "jsonl" else table_rows
        done, told = 0, time.monotonic()
        while chunk := list(islice(table.rows, CHUNK_ROWS)):
            answers = classifier.answers([row.text for row in chunk], thresholds)
            for row, reasons in zip(answers, explainer([row.text for row in chunk]) if explainer else (), strict=False):
                row.update({name: replace(row[name], why=why) for name, why in reasons.items()})
            write(shaped(table, schema, chunk, answers))
            done += len(chunk)
            if time.monotonic() - told > PROGRESS_SECONDS:
                console.print(f"{done:,} rows labelled", end="\r" if console.is_terminal else "\n")
                told = time.monotonic()
    if output or not done:
        note(f"{count(done, 'row')} labelled" + (f", in {output}." if output else "."))


def check_output(output: Path | None, source: Path | None) -> None:
    """Refuse to write over the input, or over the project's labels."""
    if output is None or not output.exists():
        return
    if output.is_dir():
        raise UserError(f"{output} is a folder. Give --output the name of a file.")
    kept = [source] if source else []
    with suppress(UserError):
        kept.append(Path(data_settings(read_params()).path))
    if any(path.exists() and output.samefile(path) for path in kept):
        raise UserError(f"{output} is the input or the labels file, which is never written. Choose another --output.")


def confidence_thresholds(classifier: Classifier, min_accuracy: float) -> dict[str, float]:
    thresholds = classifier.thresholds_for(min_accuracy, warn)
    for name, calibration in classifier.saved.calibration.items():
        for level, _, share in calibration.coverage:
            if level == thresholds[name]:
                note(f"{name}: answering at a confidence of {level:.2f} or more, as {share:.0%} of the CV rows had.")
    return thresholds


def _typed(texts: list[str], schema: Schema) -> TextTable:
    width = len(schema.text_columns)
    if len(texts) % width:
        raise UserError(f"This model takes pairs ({', '.join(schema.text_columns)}), so give two texts for each row.")
    rows = [[clean(text) for text in texts[start : start + width]] for start in range(0, len(texts), width)]
    numbered = (TextRow(line, tuple(cells), cells) for line, cells in enumerate(rows, start=1))
    return TextTable(schema.text_columns, list(range(width)), numbered)
