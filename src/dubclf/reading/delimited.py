"""CSV and its kin, as programs append to them and as Excel saves them.

A *record* is what CSV makes of one line, or of several if a quoted text has line breaks. One stray quote would make a
plain CSV reader take many rows for one text. So each record is parsed strictly and on its own, and a faulty one costs
its own lines and never those after it. To tell a text of several lines from rows that a quote has swallowed, the
reader remembers the short values that each column has had, such as its labels.
"""

import csv
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, count, islice, pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

from dubclf.portable.text import clean
from dubclf.reading.header import HEADER_SEARCH_ROWS, find_header, start_table, under_header
from dubclf.reading.lines import CUT_LETTER
from dubclf.reading.table import CUT_SHORT, MAX_CELL_BYTES, OTHER_SEPARATOR, Row, Table, cell_too_large, trimmed
from dubclf.support.errors import shorten
from dubclf.support.messages import Message, message

# A file of one column has no separator, and its commas belong to the text. Zero bytes are refused earlier.
NO_SEPARATOR = "\0"
SEPARATORS = (NO_SEPARATOR, ",", ";", "\t", "|")
# Excel's first line, such as `sep=;`.
SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\W*', re.IGNORECASE)
STRAY_QUOTE = message("stray_quote")
UNCLOSED_QUOTE = message("unclosed_quote")
SWALLOWED_ROWS = message("swallowed_rows")
# A quoted line is taken for a swallowed row by the values of other rows, this many later ones among them.
LOOKAHEAD_ROWS = 500
LONGEST_KNOWN_VALUE = 80
MOST_KNOWN_VALUES = 20_000
# After a line that does not parse, this many are looked at. If they all have the header's width, and are at least
# that many, they are rows.
LINES_AFTER_FAULT = 10
FEWEST_ROWS_AFTER_FAULT = 5


class CsvLayout(NamedTuple):
    separator: str
    # Which of the first lines is the header, from 0.
    header_index: int


def read_delimited(path: Path, lines: Iterator[str], required: Sequence[str]) -> Table:
    top = list(islice(lines, HEADER_SEARCH_ROWS))
    layout = find_layout(top, required)
    table = start_table(path, [split_line(line, layout.separator) for line in top], layout.header_index, required)
    lines_above = layout.header_index + 1
    body = _LineQueue(chain(top[lines_above:], lines), first_number=lines_above + 1)
    records = _RecordReader(table, body, layout.separator).sound_records()
    table.rows = under_header(table, records, required, exact_width=True)
    return table


def find_layout(top: list[str], required: Sequence[str]) -> CsvLayout:
    """The separator that the file states, or else the one under which its first lines look most like a table."""
    separators: Sequence[str] = SEPARATORS
    stated = SEPARATOR_LINE.fullmatch(top[0]) if top else None
    if stated:
        separators = [stated[1]]
        top = ["", *top[1:]]
    guesses = {separator: find_header(_cells_by_record(top, separator), required) for separator in separators}
    best = max(guesses, key=lambda separator: guesses[separator].rank)
    return CsvLayout(best, guesses[best].row_index)


def _cells_by_record(lines: list[str], separator: str) -> list[list[str]]:
    """An item for each line. A record of several lines has all its cells at its first, and none at the others."""
    rows: list[list[str]] = []
    while (start := len(rows)) < len(lines):
        reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
        try:
            cells = list(map(clean, next(reader)))
        except csv.Error as error:
            # Under a header, a text that goes on past these lines says nothing of the width.
            if start and "end of data" in str(error) and lines[start].count('"') == 1:
                return rows + [[]] * (len(lines) - start)
            rows.append(split_line(lines[start], separator))
        else:
            rows += [cells] + [[]] * (reader.line_num - 1)
    return rows


def split_line(line: str, separator: str) -> list[str]:
    """One line's cells, forgiving its quotes."""
    # A longer line could pass the csv module's own limit for a cell.
    reader = csv.reader([line[:100_000].rstrip("\n")], delimiter=separator, skipinitialspace=True)
    return [clean(cell) for cell in next(reader, [])]


class _LineQueue:
    """A stream of lines in which one can look ahead any distance."""

    def __init__(self, lines: Iterator[str], first_number: int) -> None:
        self.unread = lines
        # The lines that have been looked at and not yet taken.
        self.ahead: deque[str] = deque()
        # The number in the file of the next line to be taken.
        self.number = first_number

    def peek(self, offset: int = 0) -> str:
        """A line of those ahead, or the first after them. Empty past the end of the file."""
        if offset == len(self.ahead):
            self.ahead.extend(islice(self.unread, 1))
        return self.ahead[offset] if offset < len(self.ahead) else ""

    def upcoming(self) -> Iterator[str]:
        """The lines from here on, read as they are asked for, and not taken."""
        return takewhile(bool, map(self.peek, count()))

    def take(self, line_count: int) -> list[str]:
        self.number += line_count
        return [self.ahead.popleft() for _ in range(line_count)]


class _Parsed(NamedTuple):
    # As written, not yet cleaned.
    cells: list[str]
    line_count: int


class _Record(NamedTuple):
    first_line: int
    lines: list[str]
    cells: list[str]
    # Of the last header above it.
    header_width: int

    @property
    def is_finished(self) -> bool:
        """Only the last record of a file can lack its line end."""
        return self.lines[-1].endswith("\n")


class _RecordReader:
    """Reads the records under a header, and enters the faulty ones in the table's faults."""

    def __init__(self, table: Table, lines: _LineQueue, separator: str) -> None:
        self.table = table
        self.lines = lines
        self.separator = separator
        # Of the last header that has been parsed.
        self.width = table.first_width or 0
        # For each column's position, the short values that it has had in sound rows.
        self.known_values: dict[int, set[str]] = defaultdict(set)
        # A closing quote, after any doubled ones, with spaces between it and the end of its cell.
        self.padded_quote = re.compile(rf'(?<!")((?:"")*") +(?={re.escape(separator)}|$)')

    def sound_records(self) -> Iterator[Row]:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_BYTES + 1))
        records = self._parsed_records()
        # Parsing runs ahead of judging, so that the values of later rows are known too.
        waiting = deque(islice(records, LOOKAHEAD_ROWS))
        while waiting:
            waiting.extend(islice(records, 1))
            record = waiting.popleft()
            fault = self._fault_in(record)
            if fault is None:
                if not record.is_finished:
                    self._warn_if_last_cell_may_be_cut(record)
                yield Row(record.first_line, record.cells)
            elif fault == CUT_SHORT:
                self.table.add_cut_row(record.first_line, record.lines)
            else:
                self.table.add_fault(record.first_line, fault, len(record.lines))

    # Parsing

    def _parsed_records(self) -> Iterator[_Record]:
        while self.lines.peek():
            try:
                parsed = self._parse_next()
            except csv.Error as error:
                self._skip_unparsable(str(error))
                continue
            first_line = self.lines.number
            cells = [clean(cell) for cell in parsed.cells]
            record = _Record(first_line, self.lines.take(parsed.line_count), cells, self.width)
            if len(cells) != self.width and self.table.is_header(cells):
                self.width = len(trimmed(cells))
            if record.is_finished:
                self._remember(record)
            yield record

    def _remember(self, record: _Record) -> None:
        self.table.longest_row = max(self.table.longest_row, sum(map(len, record.lines)))
        if len(record.lines) == 1 and len(record.cells) >= self.width:
            for column, cell in enumerate(record.cells):
                if len(cell) <= LONGEST_KNOWN_VALUE and len(self.known_values[column]) < MOST_KNOWN_VALUES:
                    self.known_values[column].add(cell)

    def _parse_next(self) -> _Parsed:
        """The record that starts at the next line, which is not taken. A `csv.Error` if there is none."""
        line = self.lines.peek()
        try:
            parsed = self._parse_allowing_padding()
        except csv.Error:
            # Without a line end it may as well be a quoted text that is cut short, unless it ends as rows do.
            if self._is_unquoted_tsv_row(line) and (line.endswith("\n") or self._ends_in_known_value(line)):
                return _Parsed(line.split("\t"), line_count=1)
            raise
        if parsed.line_count > 1 and all(map(self._is_unquoted_tsv_row, islice(self.lines.ahead, parsed.line_count))):
            return _Parsed(line.split("\t"), line_count=1)
        return parsed

    def _parse_allowing_padding(self) -> _Parsed:
        """People pad cells, and a strict reader takes a space after a closing quote for a fault."""
        try:
            return self._parse_strictly(self.lines.upcoming())
        except csv.Error:
            return self._parse_strictly(map(self._without_padding, self.lines.upcoming()))

    def _parse_strictly(self, lines: Iterable[str]) -> _Parsed:
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        cells = next(reader)
        return _Parsed(cells, reader.line_num)

    def _without_padding(self, line: str) -> str:
        return self.padded_quote.sub(r"\1", line)

    def _is_unquoted_tsv_row(self, line: str) -> bool:
        """Many TSV files quote nothing, so a quote there may be just the first sign of a text."""
        return self.separator == "\t" and line.count("\t") == self.width - 1 and not line.endswith(CUT_LETTER)

    def _ends_in_known_value(self, line: str) -> bool:
        return clean(line.split(self.separator)[-1]) in self.known_values[self.width - 1]

    # Lines that do not parse

    def _skip_unparsable(self, csv_error: str) -> None:
        """Take the next line as a fault, or all the rest if the file ends inside the record that starts there."""
        first_line = self.lines.number
        lines = list(islice(self.lines.upcoming(), 1 + LINES_AFTER_FAULT))
        rows_follow = self._all_have_row_width(lines[1:]) or self._has_row_boundary(lines)
        if not rows_follow and self._is_cut_after_its_line_breaks():
            self.table.add_cut_row(first_line, self.lines.take(len(self.lines.ahead)))
            return
        # The csv module tells its errors apart only by their words.
        if "field limit" in csv_error and (len(lines[0]) > MAX_CELL_BYTES or not rows_follow):
            raise cell_too_large(self.table.path, first_line)
        ends_inside_quotes = "end of data" in csv_error and not rows_follow
        if ends_inside_quotes or not lines[0].endswith("\n"):
            rest = self.lines.take(len(self.lines.ahead))
            if any(map(self._has_enough_separators, rest[1:])):
                self.table.add_fault(first_line, UNCLOSED_QUOTE, len(rest))
            else:
                self.table.add_cut_row(first_line, rest)
            return
        self.lines.take(1)
        self.table.add_fault(first_line, OTHER_SEPARATOR if self._has_other_separator(lines[0]) else STRAY_QUOTE)

    def _all_have_row_width(self, lines: list[str]) -> bool:
        if len(lines) < FEWEST_ROWS_AFTER_FAULT:
            return False
        return all(len(split_line(line, self.separator)) == self.width for line in lines)

    def _is_cut_after_its_line_breaks(self) -> bool:
        """Whether the lines ahead are one last record, cut short after its text of several lines was closed.

        Such a record does not parse if half a letter follows a closing quote, or if a later cell's quote is open.
        """
        *whole_lines, last_line = self.lines.ahead
        if not whole_lines or last_line.endswith("\n"):
            return False
        for missing_quote in ("", '"'):
            lines = [*whole_lines, last_line.removesuffix(CUT_LETTER) + missing_quote]
            with suppress(csv.Error):
                parsed = self._parse_strictly(map(self._without_padding, lines))
                is_still_in_text = bool(missing_quote) and "\n" in parsed.cells[-1]
                return parsed.line_count == len(lines) and not is_still_in_text
        return False

    # Judging

    def _fault_in(self, record: _Record) -> Message | None:
        """Why a record that parsed is no row, if it is none. Its width is for `under_header` to judge."""
        is_narrow = len(record.cells) < record.header_width
        if len(record.lines) > 1 and self._has_row_boundary(record.lines):
            return SWALLOWED_ROWS
        if is_narrow and self._has_other_separator(record.lines[0]):
            return OTHER_SEPARATOR
        if not record.is_finished and any(record.cells) and (is_narrow or record.lines[-1].endswith(CUT_LETTER)):
            return CUT_SHORT
        return None

    def _warn_if_last_cell_may_be_cut(self, record: _Record) -> None:
        """A last row with all its cells but no line end is used. A last value that no other row has may be half one."""
        if record.header_width <= 1 or not any(record.cells):
            return
        column = record.header_width - 1
        value = record.cells[column]
        if value not in self.known_values[column]:
            path = str(self.table.path)
            warning = message("last_row_may_be_cut", path=path, line=record.first_line, value=shorten(value))
            self.table.warnings.append(warning)

    def _has_enough_separators(self, line: str) -> bool:
        return line.count(self.separator) >= self.width - 1

    def _has_other_separator(self, line: str) -> bool:
        """As when Excel has saved the file with semicolons, and the collector goes on with commas."""
        if self._has_enough_separators(line) or not line.endswith("\n"):
            return False
        for separator in SEPARATORS:
            cells = split_line(line, separator)
            if len(cells) == self.width and self._has_known_value(cells, first_column=0):
                return True
        return False

    def _has_row_boundary(self, lines: list[str]) -> bool:
        """Whether a line break among these lines falls where one row would end and another begin."""
        if self.width <= 1:
            return False
        for line, next_line in pairwise(lines):
            before = line.split(self.separator)
            after = next_line.split(self.separator)
            if min(len(before), len(after)) < self.width:
                continue
            if self._ends_as_rows_do(before) or self._has_known_value(after[:1], first_column=0):
                return True
            # With a quote it may be the text's own last line, which ends in the row's own labels.
            if '"' not in next_line and self._ends_as_rows_do(after):
                return True
        return False

    def _ends_as_rows_do(self, cells: list[str]) -> bool:
        # The first cell may be a text that holds separators, so the columns after it are counted from the end.
        return self._has_known_value(cells[-(self.width - 1) :], first_column=1)

    def _has_known_value(self, cells: list[str], first_column: int) -> bool:
        values = enumerate(map(clean, cells), start=first_column)
        return any(value and value in self.known_values[column] for column, value in values)
