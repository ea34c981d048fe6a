"""Writing users' text so that a spreadsheet shows it and never runs it."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from dubclf.support.console import printable
from dubclf.support.errors import UserError

FORMULA_START = re.compile(r"(?![-+]?\d+([.,]\d+)?$)[=+\-@\t\r]")
# Russian Excel splits a CSV line at semicolons, inside quotes too, and a formula could start there.
FORMULA_AFTER_SEMICOLON = re.compile(r';(?="?[=+@])')
EXCEL_CELL_LETTERS = 32_767
EXCEL_ROWS = 1_048_576
# Excel takes a CSV for UTF-8 only if it has a BOM.
CSV_ENCODING = "utf-8-sig"


def _inert(text: object) -> object:
    """CSV cannot mark a cell as text, so one that starts like a formula gets an apostrophe in front."""
    if not isinstance(text, str):
        return text
    return ("'" if FORMULA_START.match(text) else "") + FORMULA_AFTER_SEMICOLON.sub(";'", text)


def as_typed(cell: str) -> str:
    """A cell of a CSV that dubclf wrote, without the apostrophes that made it inert."""
    plain = re.sub(";'(?=\"?[=+@])", ";", cell.removeprefix("'") if FORMULA_START.match(cell, 1) else cell)
    return plain if _inert(plain) == cell else cell


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def csv_bytes(rows: Iterable[Sequence[object]]) -> bytes:
    return csv_text(rows).encode(CSV_ENCODING)


class DropDown(NamedTuple):
    choices: list[str]
    column: int
    rows: list[int]
    # Otherwise anything may be typed too.
    strict: bool = True
    hint: str = ""


def workbook_bytes(rows: Sequence[Sequence[object]], drop_downs: Sequence[DropDown] = ()) -> bytes:
    """The first row is the header. Rows and columns count from zero."""
    from openpyxl import Workbook
    from openpyxl.styles import Font
    from openpyxl.worksheet.datavalidation import DataValidation

    workbook = Workbook()
    sheet = workbook.worksheets[0]
    for line, row in enumerate(rows, start=1):
        for column, value in enumerate(row, start=1):
            _put(sheet.cell(line, column), value)
    for cells in sheet.columns:
        cells[0].font = Font(bold=True)
        sheet.column_dimensions[cells[0].column_letter].width = min(60, max(len(str(cell.value)) for cell in cells) + 4)
    sheet.freeze_panes, sheet.auto_filter.ref = "A2", sheet.dimensions
    # Excel takes only 255 letters of choices in a rule itself, so they stand on a sheet of their own.
    lists: Any = workbook.create_sheet("choices") if drop_downs else None
    for at, drop_down in enumerate(drop_downs, start=1):
        for line, choice in enumerate(drop_down.choices, start=1):
            _put(lists.cell(line, at), choice)
        letter = lists.cell(1, at).column_letter
        source = f"choices!${letter}$1:${letter}${len(drop_down.choices)}"
        rule = DataValidation(type="list", formula1=source, allow_blank=True, showErrorMessage=drop_down.strict)
        rule.prompt, rule.showInputMessage = drop_down.hint.replace("`", ""), True
        for filled in drop_down.rows:
            rule.add(cell := sheet.cell(filled + 1, drop_down.column + 1))
            sheet.column_dimensions[cell.column_letter].width = 24
        sheet.add_data_validation(rule)
    content = io.BytesIO()
    workbook.save(content)
    return content.getvalue()


@contextmanager
def streamed_workbook(path: Path) -> Iterator[Callable[[Iterable[Sequence[object]]], None]]:
    """Yield a function that appends rows, in the same memory however many there are."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    workbook, lines = Workbook(write_only=True), itertools.count(1)
    sheet = workbook.create_sheet()

    def append(rows: Iterable[Sequence[object]]) -> None:
        for row in rows:
            if next(lines) > EXCEL_ROWS:
                raise UserError(f"A workbook can have {EXCEL_ROWS:,} rows. Name the output .csv or .jsonl.")
            sheet.append([_put(WriteOnlyCell(sheet), value) for value in row])

    try:
        yield append
    finally:
        workbook.save(path)  # which also removes its temporary file


def _put(cell: Any, value: object) -> Any:
    cell.value = printable(value)[:EXCEL_CELL_LETTERS] if isinstance(value, str) else value
    if isinstance(value, str):
        cell.data_type, cell.number_format = "s", "@"
    return cell
