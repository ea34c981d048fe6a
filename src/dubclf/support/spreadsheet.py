"""Writing users' text so that a spreadsheet shows it and never runs it."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from dubclf.support.console import printable

FORMULA_START = re.compile(r"(?![-+]?\d+([.,]\d+)?$)[=+\-@\t\r]")
# Russian Excel splits a CSV line at semicolons, inside quotes too, and a formula could start there.
FORMULA_AFTER_SEMICOLON = re.compile(r';(?="?[=+@])')
EXCEL_CELL_LETTERS = 32_767
# Excel takes a CSV for UTF-8 only if it has a BOM.
CSV_ENCODING = "utf-8-sig"


def _inert(text: object) -> object:
    """CSV cannot mark a cell as text, so one that starts like a formula gets an apostrophe in front."""
    if not isinstance(text, str):
        return text
    return ("'" if FORMULA_START.match(text) else "") + FORMULA_AFTER_SEMICOLON.sub(";'", text)


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def csv_bytes(rows: Iterable[Sequence[object]]) -> bytes:
    return csv_text(rows).encode(CSV_ENCODING)


def workbook_bytes(rows: Sequence[Sequence[object]]) -> bytes:
    """The first row is the header."""
    from openpyxl import Workbook
    from openpyxl.styles import Font

    workbook = Workbook()
    sheet = workbook.worksheets[0]
    for line, row in enumerate(rows, start=1):
        for column, value in enumerate(row, start=1):
            cell = sheet.cell(line, column)
            if isinstance(value, str):
                cell.value = printable(value)[:EXCEL_CELL_LETTERS]
                cell.data_type, cell.number_format = "s", "@"
            else:
                cell.value = value
    for cells in sheet.columns:
        cells[0].font = Font(bold=True)
        sheet.column_dimensions[cells[0].column_letter].width = min(80, max(len(str(cell.value)) for cell in cells) + 4)
    sheet.freeze_panes, sheet.auto_filter.ref = "A2", sheet.dimensions
    content = io.BytesIO()
    workbook.save(content)
    return content.getvalue()
