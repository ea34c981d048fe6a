"""The one way in for a user's file, whatever its format."""

import io
import re
import sys
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

from dubclf.portable.text import clean
from dubclf.reading.delimited import find_layout, read_delimited, split_line
from dubclf.reading.header import HEADER_SEARCH_ROWS, under_header
from dubclf.reading.lines import CUT_LETTER, decode_lines
from dubclf.reading.table import MAX_FILE_BYTES, Row, Table, name_key
from dubclf.reading.typed import read_json, read_parquet, read_workbook
from dubclf.support.errors import UserError
from dubclf.support.language import tr

STANDARD_INPUT = Path("-")
UNREAD_FORMATS = (".xls", ".xlsb", ".ods", ".zip", ".gz")
# How files of the other formats open. One line of JSON may be a title above a header, so JSON Lines takes two.
OPENINGS = {
    ".xlsx": re.compile(rb"PK\x03\x04"),
    ".parquet": re.compile(rb"PAR1\x15"),
    ".jsonl": re.compile(rb'\{".*\n\{"'),
    ".json": re.compile(rb'\[\s*\{\s*"|\{\s+"'),
}
OPENING_BYTES = 65_536


def read_content(path: Path) -> bytes:
    """The file's bytes, for `parse_table`. One that is missing or over the size limit is refused."""
    _check_file(path)
    return path.read_bytes()


def parse_table(path: Path, content: bytes, required: Sequence[str]) -> Table:
    """The content as a table, in the format that the path's suffix names.

    `required` names the columns that the caller needs, the text first. The header is told from titles above it by
    them, but it is for `Table.positions` to refuse a table that lacks one.
    """
    table = _read(path, io.BytesIO(content), required)
    if not all(map(table.has, required)):
        # A collector that was started again with another column has written its header far down.
        first_pass = _read(path, io.BytesIO(content), required)
        deque(first_pass.rows, maxlen=0)
        table.header += first_pass.late_columns
    return table


@contextmanager
def open_table(path: Path, required: Sequence[str] = (), every_sheet: bool = False) -> Iterator[Table]:
    """As `parse_table`, but in the same memory whatever the size of the file. The path `-` is standard input.

    Of a workbook, one sheet is read unless `every_sheet` is asked for. Rows of several sheets can share a line number.
    """
    if path == STANDARD_INPUT:
        yield _read_text(Path("standard input"), sys.stdin.buffer, required, suffix=".txt")
        return
    _check_file(path)
    with path.open("rb") as stream:
        yield _read(path, stream, required, every_sheet)


def _check_file(path: Path) -> None:
    if not path.is_file():
        raise UserError(tr("There is no file {} (looked for {}).", path, path.resolve()))
    size = path.stat().st_size
    if size > MAX_FILE_BYTES:
        raise UserError(tr("{} is {:.1f} GB, over the limit of 2 GB. Split it, or take a part.", path, size / 1024**3))


def _read(path: Path, stream: BinaryIO, required: Sequence[str], every_sheet: bool = False) -> Table:
    suffix = path.suffix.lower()
    if suffix in UNREAD_FORMATS:
        raise UserError(tr("{}: {} files are not read. Save it as .csv, .xlsx, .jsonl or .parquet.", path, suffix))
    if suffix == ".csv":
        _refuse_other_formats(path, stream)
    if suffix in (".xlsx", ".xlsm"):
        return read_workbook(path, stream, required, every_sheet)
    if suffix == ".parquet":
        return read_parquet(path, stream, required)
    return _read_text(path, stream, required, suffix)


def _refuse_other_formats(path: Path, stream: BinaryIO) -> None:
    """Users copy their collector's file over labels.csv, whatever it is."""
    opening = stream.read(OPENING_BYTES).removeprefix(BOM_UTF8)
    stream.seek(0)
    for suffix, pattern in OPENINGS.items():
        if pattern.match(opening):
            raise UserError(
                tr(
                    "{} is not CSV inside. Rename it to {}, and if it is the labels file, put that in `data.path`.",
                    path,
                    path.with_suffix(suffix),
                )
            )


def _read_text(path: Path, stream: BinaryIO, required: Sequence[str], suffix: str) -> Table:
    lines = decode_lines(path, stream)
    top = list(islice(lines, HEADER_SEARCH_ROWS))
    lines = chain(top, lines)
    if suffix in (".json", ".jsonl", ".ndjson"):
        return read_json(path, lines, required, one_a_line=suffix != ".json")
    # These name no format, so the first lines must tell.
    if suffix in (".txt", ".log"):
        if top and top[0].startswith('{"'):
            return read_json(path, lines, required, one_a_line=True)
        if len(required) == 1 and not _has_header(top, required[0]):
            return _read_one_text_a_line(path, lines, column=required[0])
    return read_delimited(path, lines, required)


def _read_one_text_a_line(path: Path, lines: Iterator[str], column: str) -> Table:
    table = Table(path, [column], keeps_blank_rows=True)
    rows = (Row(number, [clean(line.rstrip(CUT_LETTER))]) for number, line in enumerate(lines, start=1))
    table.rows = under_header(table, rows, [column], exact_width=False)
    return table


def _has_header(top: list[str], column: str) -> bool:
    layout = find_layout(top, [column])
    cells = split_line(top[layout.header_index], layout.separator) if top else []
    # Further down a list of texts, the column's name alone on a line is one more text.
    return name_key(column) in map(name_key, cells) and (layout.header_index == 0 or len(cells) > 1)
