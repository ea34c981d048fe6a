"""`dubclf predict`: any number of texts, in the same memory."""

import os
import re
import sys
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import islice
from pathlib import Path

from dubclf.portable.schema import Schema
from dubclf.portable.text import clean
from dubclf.reading.files import STANDARD_INPUT
from dubclf.serving.classifier import Classifier
from dubclf.serving.explain import Explainer, Why
from dubclf.serving.outlook import Outlook
from dubclf.serving.output import Predictions, json_records, open_output, table_header, table_rows
from dubclf.serving.texts import TextRow, TextTable, open_texts
from dubclf.support.console import console, note, warn
from dubclf.support.errors import UserError, count
from dubclf.support.language import localised, tr
from dubclf.support.protected import check_output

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
    """Label the `texts` given as arguments, or the rows of `source`, or else standard input, a chunk at a time."""
    _check_input(texts, source)
    output_format = _choose_format(output, output_format)
    check_output(output, source, model)
    classifier = Classifier(model)
    schema = classifier.schema
    if text_columns and len(text_columns) != len(schema.text_columns):
        raise UserError(
            tr("This model takes {}, so give --text as often.", count(len(schema.text_columns), "text column"))
        )
    thresholds = None if min_accuracy is None else confidence_thresholds(classifier, min_accuracy)
    explainer = Explainer(classifier) if explain else None
    outlook = Outlook(classifier)

    reading: AbstractContextManager[TextTable]
    if texts:
        reading = nullcontext(_table_of_arguments(texts, schema))
    else:
        reading = open_texts(source or STANDARD_INPUT, text_columns or schema.text_columns)
    with reading as table, open_output(output, output_format) as write:
        if output_format != "jsonl":
            write([table_header(table, schema, explain)])
        rows_done = 0
        last_progress = time.monotonic()
        while chunk := list(islice(table.rows, CHUNK_ROWS)):
            chunk_texts = [row.text for row in chunk]
            answers = classifier.answers(chunk_texts, thresholds)
            outlook.add(chunk_texts, answers)
            if explainer:
                answers = with_reasons(answers, explainer(chunk_texts))
            if output_format == "jsonl":
                write(json_records(table, chunk, answers))
            else:
                write(table_rows(schema, chunk, answers))
            rows_done += len(chunk)
            if time.monotonic() - last_progress > PROGRESS_SECONDS:
                console.print(tr("{:,} rows labelled", rows_done), end="\r" if console.is_terminal else "\n")
                last_progress = time.monotonic()
    if output:
        note(tr("{} labelled, in {}.", count(rows_done, "row"), output))
    elif not rows_done:
        note(tr("0 rows labelled."))
    if not texts:
        outlook.tell()


def _check_input(texts: list[str], source: Path | None) -> None:
    if texts and source:
        raise UserError(tr("Give either texts or --input, not both."))
    if len(texts) == 1 and FILE_NAME.search(texts[0]) and os.path.isfile(texts[0]):  # noqa: PTH113 - never raises
        raise UserError(tr("{} is a file. To label its rows, put --input before it.", texts[0]))
    if not texts and not source and sys.stdin.isatty():
        raise UserError(tr('Give texts to label, as in `dubclf predict "Где мой заказ?"`, or a file with --input.'))


def _choose_format(output: Path | None, output_format: str | None) -> str:
    """The format that was asked for, or else the one that the output's name implies."""
    if not output_format:
        output_format = FORMATS.get(output.suffix.lower(), "") if output else "jsonl"
    if output_format not in FORMATS.values() or (output_format == "xlsx" and not output):
        raise UserError(tr("Name the output .jsonl, .csv or .xlsx, or pass --format jsonl or csv."))
    if output and output.suffix.lower() == ".xlsx" and output_format != "xlsx":
        raise UserError(tr("Excel would not open {} under the name {}. Leave --format out.", output_format, output))
    return output_format


def with_reasons(answers: list[Predictions], explanations: list[dict[str, Why]]) -> list[Predictions]:
    return [
        {name: replace(prediction, why=reasons[name]) for name, prediction in predictions.items()}
        for predictions, reasons in zip(answers, explanations, strict=True)
    ]


def confidence_thresholds(classifier: Classifier, min_accuracy: float) -> dict[str, float]:
    """For each column, the confidence that an answer needs. It notes what share of rows will get one."""
    thresholds = classifier.thresholds_for(min_accuracy, lambda warning: warn(localised(warning)))
    for name, calibration in classifier.saved.calibration.items():
        for level, _, share in calibration.coverage:
            if level == thresholds[name]:
                note(
                    tr(
                        "{}: answering at a confidence of {:.2f} or more, as {:.0%} of the CV rows had.",
                        name,
                        level,
                        share,
                    )
                )
    return thresholds


def _table_of_arguments(texts: list[str], schema: Schema) -> TextTable:
    """The texts of the command line as a table: a row for each, or for each two if the model takes pairs."""
    width = len(schema.text_columns)
    if len(texts) % width:
        raise UserError(
            tr("This model takes pairs ({}), so give two texts for each row.", ", ".join(schema.text_columns))
        )
    rows = [[clean(text) for text in texts[start : start + width]] for start in range(0, len(texts), width)]
    numbered = (TextRow(line, tuple(cells), cells) for line, cells in enumerate(rows, start=1))
    return TextTable(schema.text_columns, list(range(width)), numbered)
