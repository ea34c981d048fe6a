"""A queue as a table for a person to fill in. `read_sheet` reads it back."""

import secrets
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from dubclf.checking.queues import Item, Queues
from dubclf.dataset.hand_work.sheet_rows import (
    INPUT_PURPOSE,
    PURPOSE_COLUMN,
    RUSSIAN_HEADERS,
    RUSSIAN_PURPOSES,
    TEST_PURPOSE,
)
from dubclf.dataset.hand_work.verdicts import Verdict, word_for
from dubclf.dataset.hand_work.work import HandWork
from dubclf.dataset.identity import sheet_key
from dubclf.dataset.rows import TEXT_FIELDS
from dubclf.portable.schema import Schema
from dubclf.portable.text import Text
from dubclf.support.errors import shorten
from dubclf.support.files import write_bytes
from dubclf.support.language import language, tr
from dubclf.support.spreadsheet import DropDown, csv_bytes, workbook_bytes

SIMILAR_ROWS = 2
SIMILAR_LENGTH = 150

# One row for each label to check, as its cells by column name. All rows have the same columns.
Sheet = list[dict[str, object]]


def labels_sheet(items: list[Item], queues: Queues) -> Sheet:
    """Each label beside the model's answer and the most similar labelled rows."""
    has_purposes = any(map(_purpose, items))
    sheet = []
    for item in items:
        cells = _text_cells(item.text)
        cells["column"] = item.column
        cells["given"] = item.given
        cells["suggested"] = item.suggested
        cells["verdict"] = ""
        cells["label"] = ""
        similar = [
            f"{row.label}: {shorten(row.text, SIMILAR_LENGTH)} ({row.line or tr('added by you')})"
            for row in queues.similar_rows(item, SIMILAR_ROWS)
        ]
        for number in range(SIMILAR_ROWS):
            cells[tr("similar_{}", number + 1)] = similar[number] if number < len(similar) else ""
        cells[tr("confidence")] = "" if item.confidence is None else item.confidence
        cells[tr("line")] = item.line or ""
        if has_purposes:
            cells[PURPOSE_COLUMN] = _purpose(item)
        cells["key"] = sheet_key(item.text)
        sheet.append(cells)
    return sheet


def _purpose(item: Item) -> str:
    if item.is_for_test:
        return TEST_PURPOSE
    return INPUT_PURPOSE if item.is_from_input else ""


def sample_sheet(items: list[Item]) -> Sheet:
    sheet = []
    for item in items:
        blanks = {"column": item.column, "label": "", "verdict": "", PURPOSE_COLUMN: TEST_PURPOSE, "group": item.group}
        sheet.append(_text_cells(item.text) | blanks | {"key": sheet_key(item.text)})
    return sheet


def recorded_sheet(work: HandWork, columns: list[str]) -> Sheet:
    """The corrections and the test rows' labels in these columns, each beside empty cells in which to change it."""
    sheet = []
    for correction in work.corrections:
        if correction.column in ("", *columns):
            word = word_for(correction.verdict)
            sheet.append(_recorded_row(correction.text, correction.column, correction.label, word))
    for text, column in product(dict.fromkeys(work.test.texts), columns):
        if label := work.test.label(text, column):
            sheet.append(_recorded_row(text, column, label, word=""))
    return sheet


def _recorded_row(text: Text, column: str, label: str, word: str) -> dict[str, object]:
    """A test row has no verdict's word."""
    cells = _text_cells(text)
    cells["column"] = column
    cells["recorded"] = word
    cells["given"] = label
    cells["verdict"] = ""
    cells["label"] = ""
    cells[PURPOSE_COLUMN] = "" if word else TEST_PURPOSE
    cells["key"] = sheet_key(text)
    return cells


def write_sheet(output: Path, sheet: Sheet, schema: Schema, hint: str) -> None:
    """As a workbook with drop-downs, which show the `hint`, or else as CSV."""
    stamp = secrets.token_hex(3)
    rows = [row | {"key": f"{row['key']}-{stamp}{number}"} for number, row in enumerate(sheet)]
    header = list(sheet[0])
    if language.get() == "ru":
        header = [RUSSIAN_HEADERS.get(name, name) for name in header]
        for row in rows:
            if row.get(PURPOSE_COLUMN):
                row[PURPOSE_COLUMN] = RUSSIAN_PURPOSES[str(row[PURPOSE_COLUMN])]
    table: list[Sequence[object]] = [header, *(list(row.values()) for row in rows)]
    if output.suffix.lower() == ".xlsx":
        write_bytes(output, workbook_bytes(table, _drop_downs(sheet, schema, hint)))
    else:
        write_bytes(output, csv_bytes(table))


def _text_cells(text: Text) -> dict[str, object]:
    return dict(zip(TEXT_FIELDS, text, strict=False))


def _drop_downs(sheet: Sheet, schema: Schema, hint: str) -> list[DropDown]:
    """The verdicts to choose from in every row, and the classes of the row's own label column."""
    header = list(sheet[0])
    numbered = dict(enumerate(sheet, start=1))
    verdicts = list(map(word_for, Verdict))
    drop_downs = [DropDown(verdicts, header.index("verdict"), rows=list(numbered), hint=hint)]
    for column in schema.columns:
        numbers = [number for number, row in numbered.items() if row["column"] == column.name]
        if numbers:
            choices = [*column.classes, "[]"] if column.allows_none else column.classes
            # A new class, or several at once, must be typed.
            drop_downs.append(DropDown(choices, header.index("label"), rows=numbers, strict=False, hint=hint))
    return drop_downs
