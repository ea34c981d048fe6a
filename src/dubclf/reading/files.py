"""The one way in for a user's file, whatever its format."""

import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

from dubclf.portable.text import clean
from dubclf.reading.delimited import find_layout, read_delimited, split_line
from dubclf.reading.lines import CUT_LETTER, decode_lines
from dubclf.reading.table import HEADER_SEARCH_ROWS, MAX_FILE_BYTES, Row, Table, name_key, under_header
from dubclf.reading.typed import read_json, read_parquet, read_workbook
from dubclf.support.errors import UserError

STANDARD_INPUT = Path("-")
UNREAD_FORMATS = (".xls", ".xlsb", ".ods", ".zip", ".gz")


def read_content(path: Path) -> bytes:
    _check_file(path)
    return path.read_bytes()


def parse_table(path: Path, content: bytes, wanted: Sequence[str]) -> Table:
    """`wanted` names the columns that the caller needs, by which the header is told from titles above it."""
    return _read(path, io.BytesIO(content), wanted)


@contextmanager
def open_table(path: Path, wanted: Sequence[str] = ()) -> Iterator[Table]:
    """The same as a stream, in the same memory whatever the size of the file."""
    if path != STANDARD_INPUT:
        _check_file(path)
    with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb") as stream:
        yield _read(path, stream, wanted)


def _check_file(path: Path) -> None:
    if not path.is_file():
        raise UserError(f"There is no file {path} (looked for {path.resolve()}).")
    size = path.stat().st_size
    if size > MAX_FILE_BYTES:
        raise UserError(f"{path} is {size / 1024**3:.1f} GB, over the limit of 2 GB. Split it, or take a part.")


def _read(path: Path, stream: BinaryIO, wanted: Sequence[str]) -> Table:
    suffix = path.suffix.lower()
    if suffix in UNREAD_FORMATS:
        raise UserError(f"{path}: {suffix} files are not read. Save it as .csv, .xlsx, .jsonl or .parquet.")
    if suffix in (".xlsx", ".xlsm"):
        return read_workbook(path, stream, wanted)
    if suffix == ".parquet":
        return read_parquet(path, stream, wanted)
    unnamed_format = suffix == ".txt" or path == STANDARD_INPUT
    path = Path("standard input") if path == STANDARD_INPUT else path
    lines = decode_lines(path, stream)
    top = list(islice(lines, HEADER_SEARCH_ROWS))
    lines = chain(top, lines)
    if suffix in (".json", ".jsonl", ".ndjson") or (unnamed_format and top and top[0].startswith('{"')):
        return read_json(path, lines, wanted, one_a_line=suffix != ".json")
    if unnamed_format and len(wanted) == 1 and not _has_header(top, wanted[0]):
        table = Table(path, [wanted[0]], keeps_blank_rows=True)
        rows = (Row(number, [clean(line.rstrip(CUT_LETTER))]) for number, line in enumerate(lines, start=1))
        table.rows = under_header(table, rows, wanted, exact_width=False)
        return table
    return read_delimited(path, lines, wanted)


def _has_header(top: list[str], column: str) -> bool:
    separator, index = find_layout(top, [column])
    cells = split_line(top[index], separator) if top else []
    # Further down a list of texts, the column's name alone on a line is one more text.
    return name_key(column) in map(name_key, cells) and (index == 0 or len(cells) > 1)
