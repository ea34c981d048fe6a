"""CSV and its kin, as programs append to them and as Excel saves them."""

import csv
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, count, islice, pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

from dubclf.portable.text import clean
from dubclf.reading.lines import CUT_LETTER
from dubclf.reading.table import (
    CUT_SHORT,
    HEADER_SEARCH_ROWS,
    MAX_CELL_BYTES,
    OTHER_SEPARATOR,
    Fault,
    Row,
    Table,
    cell_too_large,
    find_header,
    start_table,
    trimmed,
    under_header,
)
from dubclf.support.errors import shorten
from dubclf.support.messages import Message, message

# A file of one column has no separator, and its commas belong to the text. Zero bytes are refused earlier.
NO_SEPARATOR = "\0"
SEPARATORS = (NO_SEPARATOR, ",", ";", "\t", "|")
SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\W*', re.IGNORECASE)
STRAY_QUOTE = message("stray_quote")
UNCLOSED_QUOTE = message("unclosed_quote")
SWALLOWED_ROWS = message("swallowed_rows")
# A quoted line is taken for a swallowed row by the values of other rows, this many later ones among them.
LOOKAHEAD_ROWS = 500
LONGEST_KNOWN_VALUE = 80
MOST_KNOWN_VALUES = 20_000


class _Record(NamedTuple):
    first: int
    lines: list[str]
    cells: list[str]
    # Of the last header above it.
    width: int


def read_delimited(path: Path, lines: Iterator[str], wanted: Sequence[str]) -> Table:
    top = list(islice(lines, HEADER_SEARCH_ROWS))
    separator, header_index = find_layout(top, wanted)
    table = start_table(path, [split_line(line, separator) for line in top], header_index, wanted)
    rows = _Records(table, chain(top[header_index + 1 :], lines), header_index + 2, separator).rows()
    table.rows = under_header(table, rows, wanted, exact_width=True)
    return table


def find_layout(top: list[str], wanted: Sequence[str]) -> tuple[str, int]:
    """The separator, and which of the first lines is the header."""
    stated = SEPARATOR_LINE.fullmatch(top[0]) if top else None
    lines = ["", *top[1:]] if stated else top
    readings = {
        separator: find_header([split_line(line, separator) for line in lines], wanted)
        for separator in ((stated[1],) if stated else SEPARATORS)
    }
    separator = max(readings, key=lambda separator: readings[separator][1])
    return separator, readings[separator][0]


def split_line(line: str, separator: str) -> list[str]:
    """One line's cells, forgiving its quotes."""
    cells = next(csv.reader([line[:100_000].rstrip("\n")], delimiter=separator, skipinitialspace=True), [])
    return [clean(cell) for cell in cells]


class _Records:
    """The records under a header. A faulty one costs its own lines and never those after it."""

    def __init__(self, table: Table, lines: Iterator[str], first_line: int, separator: str) -> None:
        self.table, self.separator, self.width = table, separator, table.first_width or 0
        self.unread, self.line = lines, first_line
        # Lines that have been read and not yet made into a record, from `self.line` on.
        self.ahead: deque[str] = deque()
        self.known_values: dict[int, set[str]] = defaultdict(set)
        self.padded_quote = re.compile(rf'(?<!")((?:"")*") +(?={re.escape(separator)}|$)')

    def rows(self) -> Iterator[Row]:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_BYTES + 1))
        records = self._parse()
        waiting = deque(islice(records, LOOKAHEAD_ROWS))
        while waiting:
            waiting.extend(islice(records, 1))
            record = waiting.popleft()
            if (reason := self._fault(record)) == CUT_SHORT:
                self.table.cut_short(record.first, record.lines)
            elif reason:
                self.table.faults.append(Fault(record.first, record.first + len(record.lines) - 1, reason))
            else:
                yield Row(record.first, record.cells)

    def _fault(self, record: _Record) -> Message | None:
        if len(record.lines) > 1 and self._has_rows(record.lines):
            return SWALLOWED_ROWS
        if len(record.cells) < record.width and self._has_other_separator(record.lines[0]):
            return OTHER_SEPARATOR
        if record.lines[-1].endswith("\n") or not any(record.cells):
            return None
        if record.lines[-1].endswith(CUT_LETTER) or len(record.cells) < record.width:
            return CUT_SHORT
        last_value = record.cells[record.width - 1]
        if record.width > 1 and last_value not in self.known_values[record.width - 1]:
            self.table.warnings.append(
                message("last_row_may_be_cut", path=str(self.table.path), line=record.first, value=shorten(last_value))
            )
        return None

    def _parse(self) -> Iterator[_Record]:
        while self._peek(0):
            try:
                line_count, cells = self._next_record()
            except csv.Error as error:
                self._skip_fault(str(error))
                continue
            record = _Record(self.line, self._take(line_count), cells, self.width)
            if len(cells) != self.width and self.table.is_header(cells):
                self.width = len(trimmed(cells))
            if record.lines[-1].endswith("\n"):
                self.table.longest_row = max(self.table.longest_row, sum(map(len, record.lines)))
                for column, cell in enumerate(cells if line_count == 1 and len(cells) >= self.width else ()):
                    if len(cell) <= LONGEST_KNOWN_VALUE and len(self.known_values[column]) < MOST_KNOWN_VALUES:
                        self.known_values[column].add(cell)
            yield record

    def _next_record(self) -> tuple[int, list[str]]:
        try:
            try:
                line_count, cells = self._one_record(self._coming())
            except csv.Error:
                # People pad cells, and a strict reader takes a space after a closing quote for a fault.
                line_count, cells = self._one_record(self.padded_quote.sub(r"\1", line) for line in self._coming())
            if line_count == 1 or not all(map(self._is_bare_row, islice(self.ahead, line_count))):
                return line_count, cells
        except csv.Error:
            # Without a line end it may as well be a quoted text that is cut short.
            if not self._is_bare_row(self.ahead[0]) or not (self.ahead[0].endswith("\n") or self._ends_as_rows_do()):
                raise
        return 1, [clean(cell) for cell in self.ahead[0].split("\t")]

    def _is_bare_row(self, line: str) -> bool:
        """Many TSV files quote nothing, so a quote there may be just the first sign of a text."""
        return self.separator == "\t" and line.count("\t") == self.width - 1 and not line.endswith(CUT_LETTER)

    def _ends_as_rows_do(self) -> bool:
        return clean(self.ahead[0].rpartition("\t")[2]) in self.known_values[self.width - 1]

    def _one_record(self, lines: Iterable[str]) -> tuple[int, list[str]]:
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        cells = [clean(cell) for cell in next(reader)]
        return reader.line_num, cells

    def _skip_fault(self, cause: str) -> None:
        first, lines = self.line, list(islice(self._coming(), 11))
        all_fit = len(lines) > 5 and all(len(split_line(line, self.separator)) == self.width for line in lines[1:])
        rows_follow = all_fit or self._has_rows(lines)
        if not rows_follow and self._is_cut_after_its_line_breaks():
            self.table.cut_short(first, self._take(len(self.ahead)))
            return
        if "field limit" in cause and (len(lines[0]) > MAX_CELL_BYTES or not rows_follow):
            raise cell_too_large(self.table.path, first)
        if ("end of data" in cause and not rows_follow) or not lines[0].endswith("\n"):
            rest = self._take(len(self.ahead))
            if any(line.count(self.separator) >= self.width - 1 for line in rest[1:]):
                self.table.faults.append(Fault(first, self.line - 1, UNCLOSED_QUOTE))
            else:
                self.table.cut_short(first, rest)
            return
        reason = OTHER_SEPARATOR if self._has_other_separator(self._take(1)[0]) else STRAY_QUOTE
        self.table.faults.append(Fault(first, first, reason))

    def _is_cut_after_its_line_breaks(self) -> bool:
        """Whether the lines ahead are one last record, cut short after its text of several lines was closed.

        The reader refuses such a record if half a letter follows a closing quote, or if a later cell's quote is open.
        """
        *whole_lines, last_line = self.ahead
        if not whole_lines or last_line.endswith("\n"):
            return False
        for missing_quote in ("", '"'):
            lines = [*whole_lines, last_line.removesuffix(CUT_LETTER) + missing_quote]
            unpadded = [self.padded_quote.sub(r"\1", line) for line in lines]
            reader = csv.reader(unpadded, delimiter=self.separator, skipinitialspace=True, strict=True)
            with suppress(csv.Error):
                cells = next(reader)
                is_still_in_text = bool(missing_quote) and "\n" in cells[-1]
                return reader.line_num == len(lines) and not is_still_in_text
        return False

    def _has_other_separator(self, line: str) -> bool:
        """As when Excel has saved the file with semicolons, and the collector goes on with commas."""
        if self.width == 1 or line.count(self.separator) >= self.width - 1 or not line.endswith("\n"):
            return False
        readings = (split_line(line, separator) for separator in SEPARATORS)
        return any(
            len(cells) == self.width and any(cell and cell in self.known_values[at] for at, cell in enumerate(cells))
            for cells in readings
        )

    def _has_rows(self, lines: list[str]) -> bool:
        """Whether a line break among these lines falls where one row would end and another begin."""
        for line, next_line in pairwise(lines if self.width > 1 else []):
            before, after = line.split(self.separator), next_line.split(self.separator)
            if min(len(before), len(after)) < self.width:
                continue
            # The text may hold separators, so the columns after it are counted from the end.
            values = [(0, after[0]), *zip(range(1, self.width), before[1 - self.width :], strict=True)]
            if '"' not in next_line:  # otherwise it may be the text's own last line, with the row's own labels
                values += zip(range(1, self.width), after[1 - self.width :], strict=True)
            if any(clean(value) and clean(value) in self.known_values[column] for column, value in values):
                return True
        return False

    def _peek(self, offset: int) -> str:
        if offset == len(self.ahead):
            self.ahead.extend(islice(self.unread, 1))
        return self.ahead[offset] if offset < len(self.ahead) else ""

    def _coming(self) -> Iterator[str]:
        return takewhile(bool, map(self._peek, count()))

    def _take(self, line_count: int) -> list[str]:
        self.line += line_count
        return [self.ahead.popleft() for _ in range(line_count)]
