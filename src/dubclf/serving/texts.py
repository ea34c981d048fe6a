"""The texts of a user's file, as `predict`, `suggest` and `export` read them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from dubclf.portable.text import Text
from dubclf.reading.files import open_table
from dubclf.reading.table import CUT_SHORT, LIST_SEPARATOR, MissingColumnsError, Row, Table
from dubclf.support.console import warn
from dubclf.support.errors import UserError
from dubclf.support.language import tr
from dubclf.support.messages import message


class TextRow(NamedTuple):
    line: int
    text: Text
    # The whole row, with the text's cells among them.
    cells: list[str]


class TextTable(NamedTuple):
    header: list[str]
    # Where the text columns are in the header.
    text_positions: list[int]
    rows: Iterator[TextRow]


@contextmanager
def open_texts(path: Path, columns: list[str]) -> Iterator[TextTable]:
    """The file as a table whose rows are read as they are asked for. `columns` names its text columns."""
    with open_table(path, columns) as table:
        try:
            positions = table.positions(columns)
        except MissingColumnsError as error:
            raise UserError(
                tr("{}\nName the text column with --text. A list of texts with no header should be a .txt file.", error)
            ) from error
        yield text_table(table, positions, _unbroken_rows(table))


def text_table(table: Table, text_positions: list[int], rows: Iterator[Row]) -> TextTable:
    """Without the parts of nested values, but for the texts: each such value is passed on whole."""
    kept = [at for at, name in enumerate(table.header) if name not in table.nested or at in text_positions]
    positions = list(map(kept.index, text_positions))

    def text_row(row: Row) -> TextRow:
        cells = [row.cells[at].strip(LIST_SEPARATOR).replace(LIST_SEPARATOR, "|") for at in kept]
        return TextRow(row.line, tuple(cells[position] for position in positions), cells)

    return TextTable([table.header[at] for at in kept], positions, map(text_row, rows))


def _unbroken_rows(table: Table) -> Iterator[Row]:
    for row in table.rows:
        _refuse_broken(table)
        yield row
    _refuse_broken(table)
    for warning in table.warnings:
        warn(str(warning))


def _refuse_broken(table: Table) -> None:
    # Answers are matched to rows by their order, so no row may be skipped.
    while table.faults:
        fault = table.faults.pop(0)
        if fault.is_broken:
            raise UserError(tr("{}, {}: {}. Mend that row and run again.", table.path, fault.place, fault.reason))
        if fault.reason == CUT_SHORT:
            table.warnings.append(message("last_row_cut", path=str(table.path), line=fault.line))
