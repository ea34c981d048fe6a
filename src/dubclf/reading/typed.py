"""Formats whose cells have types: Excel workbooks, JSON and Parquet. Every value becomes text."""

import json
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO
from zipfile import BadZipFile

from dubclf.portable.text import clean
from dubclf.reading.table import (
    CODE_FENCE,
    FENCE,
    HEADER_SEARCH_ROWS,
    LIST_SEPARATOR,
    Fault,
    Row,
    Table,
    empty_file,
    find_header,
    name_key,
    start_table,
    under_header,
)
from dubclf.support.errors import UserError
from dubclf.support.messages import message

KEY_SEARCH_LINES = 1000
# Numbers stay as they are written, so that 1.10 and 1.1 are two labels.
DECODER = json.JSONDecoder(parse_int=str, parse_float=str)
ARRAY_START, BETWEEN_ITEMS, ARRAY_END = re.compile(r"\s*\[?\s*"), re.compile(r"[\s,]*"), re.compile(r"\]?\s*\Z")
Values = Iterator[tuple[int, object]]


def as_text(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list):
        return LIST_SEPARATOR.join(filter(None, map(as_text, value))) or LIST_SEPARATOR
    if isinstance(value, dict):
        return clean(json.dumps(value, ensure_ascii=False, default=str))
    return clean(str(value))


def read_workbook(path: Path, stream: BinaryIO, wanted: Sequence[str]) -> Table:
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            workbook = load_workbook(stream, read_only=True, data_only=True)
    except (BadZipFile, KeyError, ValueError, OSError) as error:
        raise UserError(f"{path} is not a whole .xlsx workbook ({error}). Save it again.") from error
    sheets = []
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # some programs state a wrong size, and rows past it would be lost
        records = (
            Row(line, [as_text(unescape(value) if isinstance(value, str) else value) for value in values])
            for line, values in enumerate(sheet.iter_rows(values_only=True), start=1)
        )
        top = list(islice(records, HEADER_SEARCH_ROWS))
        if any(any(row.cells) for row in top):
            index, (names_wanted, *_) = find_header([row.cells for row in top], wanted)
            sheets.append((names_wanted, sheet.title, top, index, records))
    if not sheets:
        raise empty_file(path)
    fitting = [sheet for sheet in sheets if sheet[0]]
    _, title, top, index, rest = (fitting or sheets)[0]
    table = start_table(path, [row.cells for row in top], index, wanted)
    if len(fitting) > 1:
        table.warnings.append(message("several_sheets", path=str(path), sheets=len(fitting), sheet=title))
    table.rows = under_header(table, chain(top[index + 1 :], rest), wanted, exact_width=False)
    return table


def read_json(path: Path, lines: Iterator[str], wanted: Sequence[str], one_a_line: bool) -> Table:
    table = Table(path, [], keeps_blank_rows=True)
    names: dict[str, str] = {}
    values = _values_by_line(table, lines) if one_a_line else _values_of_array(path, "".join(lines))
    objects, top = _json_objects(table, values, names), []
    # The columns are the keys of the first lines, or of as many as it takes to meet a column that was added later.
    for item in objects:
        top.append(item)
        if len(top) >= KEY_SEARCH_LINES and all(name_key(name) in names for name in wanted):
            break
    if not names:
        raise UserError(f"{path} has no rows. It should hold a JSON object for each: one a line, or in an array.")
    table.header = list(names.values())

    def records() -> Iterator[Row]:
        for line, cells in chain(top, objects):
            yield Row(line, [cells.get(name, "") for name in table.header])
        if late := list(names.values())[len(table.header) :]:
            table.warnings.append(message("late_keys", path=str(path), line=top[-1][0], keys=late))

    table.rows = under_header(table, records(), wanted, exact_width=False)
    return table


def _json_objects(table: Table, values: Values, names: dict[str, str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's cells. `names` gathers the first spelling of each key."""
    for line, value in values:
        if isinstance(value, dict):
            yield line, {names.setdefault(name_key(name), clean(name)): as_text(cell) for name, cell in value.items()}
        else:
            table.faults.append(Fault(line, line, message("not_an_object")))


def _values_by_line(table: Table, lines: Iterator[str]) -> Values:
    for line, text in enumerate(lines, start=1):
        if CODE_FENCE.fullmatch(text):
            table.faults.append(Fault(line, line, FENCE))
        elif text.strip():
            try:
                value = DECODER.decode(text)
            except (json.JSONDecodeError, RecursionError):
                if not text.endswith("\n") and "}{" not in text:
                    return table.cut_short(line, [text])
                value = None
            table.longest_row = max(table.longest_row, len(text))
            yield line, value
    return None


def _values_of_array(path: Path, text: str) -> Values:
    """Each item with the line that it starts on. Where items share a line, as in a minified file, they are counted."""
    opening = ARRAY_START.match(text)
    start, line, counted, number = opening.end() if opening else 0, 1, 0, 0
    while not ARRAY_END.match(text, start):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = DECODER.raw_decode(text, start)
        except (json.JSONDecodeError, RecursionError) as error:
            raise UserError(f"{path} is not whole JSON from line {line} on. Write it again.") from error
        number = max(line, number + 1)
        yield number, value
        start = BETWEEN_ITEMS.match(text, end).end()  # type: ignore[union-attr]  # it matches nothing too


def read_parquet(path: Path, stream: BinaryIO, wanted: Sequence[str]) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(stream)
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{path} is not a whole Parquet file ({error}). Write it again.") from error
    table = Table(path, [clean(name) for name in file.schema_arrow.names], keeps_blank_rows=True)
    values = chain.from_iterable(
        zip(*(column.to_pylist() for column in batch.columns), strict=True) for batch in file.iter_batches(10_000)
    )
    records = (Row(number, [as_text(value) for value in row]) for number, row in enumerate(values, start=1))
    table.rows = under_header(table, records, wanted, exact_width=False)
    return table
