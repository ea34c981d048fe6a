"""Writing users' text so that a spreadsheet shows it and never runs it."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from dubclf.support.console import printable
from dubclf.support.errors import UserError
from dubclf.support.language import tr

FORMULA_START = re.compile(r"(?![-+]?\d+([.,]\d+)?$)[=+\-@\t\r]")
# Russian Excel splits a CSV line at semicolons, inside quotes too, and a formula could start there.
FORMULA_AFTER_SEMICOLON = re.compile(r';(?="?[=+@])')
INERT_AFTER_SEMICOLON = re.compile(""";'(?="?[=+@])""")
# In a workbook, `_x000D_` stands for the character with that code, unless its first sign is written so too.
LOOKS_ESCAPED = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")
EXCEL_CELL_LETTERS = 32_767
EXCEL_ROWS = 1_048_576
# Excel takes a CSV for UTF-8 only if it has a BOM.
CSV_ENCODING = "utf-8-sig"


@lru_cache(maxsize=10_000, typed=True)  # the review page writes the same table again at every key
def _inert(text: object) -> object:
    """CSV cannot mark a cell as text, so one that starts like a formula gets an apostrophe in front."""
    if not isinstance(text, str):
        return text
    prefix = "'" if FORMULA_START.match(text) else ""
    return prefix + FORMULA_AFTER_SEMICOLON.sub(";'", text)


def as_typed(cell: str) -> str:
    """A cell of a CSV that dubclf wrote, without the apostrophes that made it inert."""
    plain = cell.removeprefix("'") if FORMULA_START.match(cell, 1) else cell
    plain = INERT_AFTER_SEMICOLON.sub(";", plain)
    # Apostrophes that writing would not have put there are the user's own.
    return plain if _inert(plain) == cell else cell


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def csv_bytes(rows: Iterable[Sequence[object]]) -> bytes:
    return csv_text(rows).encode(CSV_ENCODING)


class DropDown(NamedTuple):
    """A list to choose from in some rows of one column. Both count from zero, and row 0 is the header."""

    choices: list[str]
    column: int
    rows: list[int]
    # Otherwise anything may be typed too.
    strict: bool = True
    hint: str = ""


def workbook_bytes(rows: Sequence[Sequence[object]], drop_downs: Sequence[DropDown] = ()) -> bytes:
    """An .xlsx file of these rows. The first is the header, which stays in view and has filters."""
    from openpyxl import Workbook
    from openpyxl.styles import Font

    workbook = Workbook()
    sheet = workbook.worksheets[0]
    for line, row in enumerate(rows, start=1):
        for column, value in enumerate(row, start=1):
            _put(sheet.cell(line, column), value)
    for cells in sheet.columns:
        heading = cells[0]
        heading.font = Font(bold=True)
        longest = max(len(str(cell.value)) for cell in cells)
        sheet.column_dimensions[heading.column_letter].width = min(60, longest + 4)
    sheet.freeze_panes = "A2"
    sheet.auto_filter.ref = sheet.dimensions
    if drop_downs:
        _add_drop_downs(workbook, drop_downs)
    content = io.BytesIO()
    workbook.save(content)
    return content.getvalue()


def _add_drop_downs(workbook: Any, drop_downs: Sequence[DropDown]) -> None:
    from openpyxl.worksheet.datavalidation import DataValidation

    sheet = workbook.worksheets[0]
    # Excel takes only 255 letters of choices in a rule itself, so each list is a column on a sheet of their own.
    choices_sheet = workbook.create_sheet("choices")
    for choices_column, drop_down in enumerate(drop_downs, start=1):
        for line, choice in enumerate(drop_down.choices, start=1):
            _put(choices_sheet.cell(line, choices_column), choice)
        letter = choices_sheet.cell(1, choices_column).column_letter
        own_letter = sheet.cell(1, drop_down.column + 1).column_letter
        rule = DataValidation(
            # All at once: adding a cell to a rule looks through those that it has.
            sqref=" ".join(f"{own_letter}{first}:{own_letter}{last}" for first, last in _runs(drop_down.rows)),
            type="list",
            formula1=f"choices!${letter}$1:${letter}${len(drop_down.choices)}",
            allow_blank=True,
            showErrorMessage=drop_down.strict,
            showInputMessage=True,
            prompt=drop_down.hint.replace("`", ""),
        )
        sheet.column_dimensions[own_letter].width = 24
        sheet.add_data_validation(rule)


def _runs(rows: list[int]) -> list[tuple[int, int]]:
    """The first and last line of each unbroken run of these rows."""
    lines = {row + 1 for row in rows}
    firsts = sorted(line for line in lines if line - 1 not in lines)
    lasts = sorted(line for line in lines if line + 1 not in lines)
    return list(zip(firsts, lasts, strict=True))


@contextmanager
def streamed_workbook(path: Path) -> Iterator[Callable[[Iterable[Sequence[object]]], None]]:
    """Yield a function that appends rows, in the same memory however many there are."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    workbook = Workbook(write_only=True)
    lines = itertools.count(1)
    sheet = workbook.create_sheet()

    def append(rows: Iterable[Sequence[object]]) -> None:
        for row in rows:
            if next(lines) > EXCEL_ROWS:
                raise UserError(tr("A workbook can have {:,} rows. Name the output .csv or .jsonl.", EXCEL_ROWS))
            sheet.append([_put(WriteOnlyCell(sheet), value) for value in row])

    try:
        yield append
    finally:
        workbook.save(path)  # which also removes its temporary file


def _put(cell: Any, value: object) -> Any:
    """The cell, now holding the value. A string is marked as text, so that it is never taken for a formula."""
    if isinstance(value, str):
        cell.value = LOOKS_ESCAPED.sub("_x005F_", printable(value))[:EXCEL_CELL_LETTERS]
        cell.data_type = "s"
        cell.number_format = "@"
    else:
        cell.value = value
    return cell
