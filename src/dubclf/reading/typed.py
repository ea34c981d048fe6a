"""Formats whose cells have types: Excel workbooks, JSON and Parquet. Every value becomes text."""

import json
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, NamedTuple
from zipfile import BadZipFile

from dubclf.portable.text import clean
from dubclf.reading.header import HEADER_SEARCH_ROWS, HeaderGuess, find_header, start_table, under_header
from dubclf.reading.nested import MOST_NESTED_COLUMNS, parts_of, records_in
from dubclf.reading.table import CODE_FENCE, FENCE, LIST_SEPARATOR, Row, Table, empty_file, name_key
from dubclf.support.errors import UserError
from dubclf.support.language import tr
from dubclf.support.messages import message

KEY_SEARCH_LINES = 1000
# Numbers stay as they are written, so that 1.10 and 1.1 are two labels.
DECODER = json.JSONDecoder(parse_int=str, parse_float=str)
ARRAY_START = re.compile(r"\s*\[?\s*")
BETWEEN_ITEMS = re.compile(r"[\s,]*")
ARRAY_END = re.compile(r"\]?\s*\Z")


def as_text(value: object) -> str:
    """A value as a cell: empty if it is missing, `1` for 1.0, and a list's items joined by `LIST_SEPARATOR`."""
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


class _Sheet(NamedTuple):
    title: str
    header: HeaderGuess
    top: list[Row]
    # The rows after `top`, not yet read.
    rest: Iterator[Row]


def read_workbook(path: Path, stream: BinaryIO, required: Sequence[str], every_sheet: bool) -> Table:
    """The first sheet that has the required columns, or `every_sheet` that has. Failing that, the first filled one."""
    sheets = list(_filled_sheets(path, stream, required))
    if not sheets:
        raise empty_file(path)
    fitting = [sheet for sheet in sheets if sheet.header.rank.names_required]
    if not fitting:
        return _as_table(path, sheets[0], required)
    if every_sheet and len(fitting) > 1:
        table = _one_after_another({sheet.title: _as_table(path, sheet, required) for sheet in fitting}, required)
    else:
        table = _as_table(path, fitting[0], required)
        if len(fitting) > 1:
            table.warnings.append(
                message("several_sheets", path=str(path), sheets=len(fitting), sheet=fitting[0].title)
            )
    for sheet in sheets:
        names = {name_key(cell) for row in sheet.top[: sheet.header.row_index + 1] for cell in row.cells}
        missing = [name for name in required if name_key(name) not in names]
        # A sheet that has none of the columns is about something else.
        if every_sheet and sheet not in fitting and 0 < len(missing) < len(required):
            table.warnings.append(message("sheet_left_out", path=str(path), sheet=sheet.title, missing=missing))
    return table


def _as_table(path: Path, sheet: _Sheet, required: Sequence[str]) -> Table:
    header_index = sheet.header.row_index
    table = start_table(path, [row.cells for row in sheet.top], header_index, required)
    table.rows = under_header(table, chain(sheet.top[header_index + 1 :], sheet.rest), required, exact_width=False)
    return table


def _one_after_another(sheets: dict[str, Table], required: Sequence[str]) -> Table:
    """One table with the columns and the rows of all these, which are given by their titles."""
    names: dict[str, str] = {}
    for sheet in sheets.values():
        sheet.positions(required)
        for name in sheet.header:
            names.setdefault(name_key(name), name)
    table = Table(next(iter(sheets.values())).path, list(names.values()))

    def rows() -> Iterator[Row]:
        for title, sheet in sheets.items():
            table.sheet = title
            for row in sheet.rows:
                cells = dict(zip(map(name_key, sheet.header), row.cells, strict=True))
                yield Row(row.line, [cells.get(key, "") for key in names])
            table.faults += sheet.faults
            table.warnings += sheet.warnings

    table.rows = rows()
    return table


def _filled_sheets(path: Path, stream: BinaryIO, required: Sequence[str]) -> Iterator[_Sheet]:
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            workbook = load_workbook(stream, read_only=True, data_only=True)
    except (BadZipFile, KeyError, ValueError, OSError) as error:
        raise UserError(tr("{} is not a whole .xlsx workbook ({}). Save it again.", path, error)) from error
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # some programs state a wrong size, and rows past it would be lost
        records = (
            Row(line, [as_text(unescape(value) if isinstance(value, str) else value) for value in values])
            for line, values in enumerate(sheet.iter_rows(values_only=True), start=1)
        )
        top = list(islice(records, HEADER_SEARCH_ROWS))
        if any(any(row.cells) for row in top):
            yield _Sheet(sheet.title, find_header([row.cells for row in top], required), top, rest=records)


class _JsonValue(NamedTuple):
    line: int
    value: object


class _JsonRow(NamedTuple):
    line: int
    cells: dict[str, str]


def read_json(path: Path, lines: Iterator[str], required: Sequence[str], one_a_line: bool) -> Table:
    """A table with a row for each object, of JSON Lines or of one array, and a column for each key."""
    table = Table(path, [], keeps_blank_rows=True)
    values = _values_by_line(table, lines) if one_a_line else _values_of_array(path, "".join(lines))
    return _table_of_objects(table, _unwrapped(path, values, required), required)


def _unwrapped(path: Path, values: Iterator[_JsonValue], required: Sequence[str]) -> Iterator[_JsonValue]:
    """If the file is one object that is no row itself, its records. They are numbered in place of lines."""
    first_two = list(islice(values, 2))
    wrapper = first_two[0].value if len(first_two) == 1 else None
    if isinstance(wrapper, dict) and not (required and name_key(required[0]) in map(name_key, wrapper)):
        records = records_in(path, wrapper)
        if records:
            return (_JsonValue(number, record) for number, record in enumerate(records, start=1))
    return chain(first_two, values)


def _table_of_objects(table: Table, values: Iterator[_JsonValue], required: Sequence[str]) -> Table:
    """A nested value has its own column, and then one for each of its parts."""
    path = table.path
    # The first spelling of each key so far, by its `name_key`.
    names: dict[str, str] = {}

    def cells_of(record: dict[str, object]) -> dict[str, str]:
        cells = {}
        for key, value in record.items():
            name = names.setdefault(name_key(key), clean(key))
            table.nested.discard(name)
            cells[name] = as_text(value)
        for key, value in record.items():
            for part_path, part in parts_of(key, value):
                if name_key(part_path) not in names and len(table.nested) < MOST_NESTED_COLUMNS:
                    names[name_key(part_path)] = clean(part_path)
                    table.nested.add(clean(part_path))
                # A key with a dot in it keeps its own value.
                if name_key(part_path) in names:
                    cells.setdefault(names[name_key(part_path)], as_text(part))
        return cells

    def json_rows() -> Iterator[_JsonRow]:
        for line, value in values:
            if isinstance(value, dict):
                yield _JsonRow(line, cells_of(value))
            else:
                table.add_fault(line, message("not_an_object"))

    # The columns are the keys of the first lines, or of as many as it takes to meet a column that was added later.
    rest = json_rows()
    top = []
    for row in rest:
        top.append(row)
        if len(top) % KEY_SEARCH_LINES == 0:
            table.header = list(names.values())
            if all(map(table.has, required)):
                break
    if not names:
        raise UserError(
            tr(
                "{} has no rows. A .jsonl file needs a JSON object on each line, and a .json file an array of them.",
                path,
            )
        )
    table.header = list(names.values())

    def records() -> Iterator[Row]:
        for row in chain(top, rest):
            yield Row(row.line, [row.cells.get(name, "") for name in table.header])
        late_keys = [name for name in list(names.values())[len(table.header) :] if name not in table.nested]
        if late_keys:
            table.warnings.append(message("late_keys", path=str(path), line=top[-1].line, keys=late_keys))

    table.rows = under_header(table, records(), required, exact_width=False)
    return table


def _values_by_line(table: Table, lines: Iterator[str]) -> Iterator[_JsonValue]:
    """The value on each filled line, which is None where that is not JSON."""
    for line, text in enumerate(lines, start=1):
        if CODE_FENCE.fullmatch(text):
            table.add_fault(line, FENCE)
        elif text.strip():
            try:
                value = DECODER.decode(text)
            except (json.JSONDecodeError, RecursionError):
                # Objects with no line ends between them are broken, and not one row that is still being written.
                if not text.endswith("\n") and "}{" not in text:
                    table.add_cut_row(line, [text])
                    return
                value = None
            table.longest_row = max(table.longest_row, len(text))
            yield _JsonValue(line, value)


def _values_of_array(path: Path, text: str) -> Iterator[_JsonValue]:
    """Each item with the line that it starts on. Where items share a line, as in a minified file, they are counted."""
    previous_start = 0
    start = _skip(ARRAY_START, text, 0)
    line = 1
    row_number = 0
    while not ARRAY_END.match(text, start):
        line += text.count("\n", previous_start, start)
        try:
            value, end = DECODER.raw_decode(text, start)
        except (json.JSONDecodeError, RecursionError) as error:
            broken = error.lineno if isinstance(error, json.JSONDecodeError) else line
            raise UserError(tr("{} is not whole JSON from line {} on. Write it again.", path, broken)) from error
        row_number = max(line, row_number + 1)
        yield _JsonValue(row_number, value)
        previous_start = start
        start = _skip(BETWEEN_ITEMS, text, end)


def _skip(pattern: re.Pattern[str], text: str, start: int) -> int:
    """The position after whatever the pattern matches at `start`."""
    match = pattern.match(text, start)
    return match.end() if match else start


def read_parquet(path: Path, stream: BinaryIO, required: Sequence[str]) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(stream)
    except (pa.ArrowException, OSError) as error:
        raise UserError(tr("{} is not a whole Parquet file ({}). Write it again.", path, error)) from error
    table = Table(path, [clean(name) for name in file.schema_arrow.names], keeps_blank_rows=True)
    values = chain.from_iterable(
        zip(*(column.to_pylist() for column in batch.columns), strict=True) for batch in file.iter_batches(10_000)
    )
    if any("struct<" in str(field.type) for field in file.schema_arrow):
        objects = (dict(zip(table.header, row, strict=True)) for row in values)
        numbered = (_JsonValue(number, row) for number, row in enumerate(objects, start=1))
        return _table_of_objects(Table(path, [], keeps_blank_rows=True), numbered, required)
    records = (Row(number, [as_text(value) for value in row]) for number, row in enumerate(values, start=1))
    table.rows = under_header(table, records, required, exact_width=False)
    return table
