"""Finding a table's header among titles, and lining its rows up under it when later headers differ.

Here and throughout the package, `required` names the columns that the caller needs, the text first. It may be empty.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from dubclf.reading.table import (
    ABOVE_HEADER,
    CODE_FENCE,
    FENCE,
    MAX_CELL_BYTES,
    REPEATED_HEADER,
    Row,
    Table,
    cell_too_large,
    empty_file,
    name_key,
    trimmed,
)
from dubclf.support.messages import message

HEADER_SEARCH_ROWS = 50
# A title above a table may take this many filled rows.
TITLE_ROWS = 3


class Rank(NamedTuple):
    """How much a reading of a file looks like a table. Ranks compare field by field, and the greater is better."""

    names_required: bool
    # If it names them, how near the top. If not, how many of the rows have one width.
    plausibility: float
    header_width: int = 0


class HeaderGuess(NamedTuple):
    row_index: int
    rank: Rank


def find_header(top: list[list[str]], required: Sequence[str]) -> HeaderGuess:
    """Which of a file's first rows is its header, and a rank to compare with other readings of the file.

    It is the first row that names the required columns. Failing that, it is the first with the table's usual width,
    since a title above a table is narrower. An earlier header, from before a column was added, comes before either.
    """
    required_keys = {name_key(name) for name in required}
    keys_by_row = [set(map(name_key, cells)) - {""} for cells in top]
    widths = [len(trimmed(cells)) for cells in top]
    filled_widths = [width for width in widths if width]
    if not filled_widths:
        return HeaderGuess(0, Rank(names_required=False, plausibility=-1))

    naming_rows = [index for index, keys in enumerate(keys_by_row) if required_keys and required_keys <= keys]
    if naming_rows:
        # A title may be the very word that names a column, so a wider row just below it wins.
        near_rows = [index for index in naming_rows if _count_filled(widths[naming_rows[0] : index]) <= TITLE_ROWS]
        widest = max(near_rows, key=lambda index: widths[index])
        header = _earliest_header(keys_by_row, widest)
        rows_too_low = max(0, _count_filled(widths[:header]) - TITLE_ROWS)
        return HeaderGuess(header, Rank(names_required=True, plausibility=-rows_too_low, header_width=widths[header]))

    usual_width = max(set(filled_widths), key=lambda width: (filled_widths.count(width), width))
    first_full_row = next(index for index, width in enumerate(widths) if width >= usual_width)
    plausibility = 0.0
    # A wrong separator gives every row one cell, so that width shows nothing.
    if usual_width > 1:
        plausibility = filled_widths.count(usual_width) / len(filled_widths) + usual_width / 100
    header = _earliest_header(keys_by_row, first_full_row)
    return HeaderGuess(header, Rank(names_required=False, plausibility=plausibility))


def _count_filled(widths: list[int]) -> int:
    return sum(width > 0 for width in widths)


def _earliest_header(keys_by_row: list[set[str]], header: int) -> int:
    """The first row above this header that shares two names with it, or else the header itself."""
    for index in range(header):
        if len(keys_by_row[index] & keys_by_row[header]) > 1:
            return index
    return header


def start_table(path: Path, top: list[list[str]], header_index: int, required: Sequence[str]) -> Table:
    """A table with no rows yet, whose header is one of the first rows, with any columns that a later one there adds."""
    header = trimmed(top[header_index]) if top else []
    if not header:
        raise empty_file(path)
    table = Table(path, header, first_width=len(header), text_name=name_key(required[0]) if required else None)
    above = top[:header_index]
    for line, cells in enumerate(above, start=1):
        if any(cells):
            table.add_fault(line, ABOVE_HEADER)
    # Titles are narrow. Several rows of full width up there may be data that is now left out.
    if sum(len(trimmed(cells)) >= len(header) for cells in above) > 2:
        table.warnings.append(message("late_header", path=str(path), line=header_index + 1))
    for cells in top[header_index + 1 :]:
        if table.is_header(cells):
            known_keys = set(map(name_key, table.header))
            table.header += [name for name in cells if name and name_key(name) not in known_keys]
    return table


def under_header(table: Table, records: Iterable[Row], required: Sequence[str], exact_width: bool) -> Iterator[Row]:
    """The records as rows with the table's columns, for `table.rows`. Those that are no rows become its faults.

    With `exact_width`, so does a record that has more cells than its header, or stops before a required one.
    """
    columns = _CurrentColumns(table, required)
    has_one_column = len(table.header) == 1
    blank_lines: list[int] = []
    short_lines = []
    for line, cells in records:
        if len(cells) == 1 and not has_one_column and CODE_FENCE.fullmatch(cells[0]):
            table.add_fault(line, FENCE)
            continue
        if not any(cells) and not table.keeps_blank_rows:
            # In a single column, a blank line is how an empty cell is written, but only if a row follows it.
            if has_one_column:
                blank_lines.append(line)
            continue
        for blank_line in blank_lines:
            yield Row(blank_line, [""])
        blank_lines.clear()
        _check_sizes(table.path, line, cells)
        if columns.is_header(cells):
            columns.follow_header(line, cells)
            continue
        if exact_width and len(cells) != columns.width:
            if not columns.can_hold(cells):
                # Trailing separators past the header's width are not counted as fields.
                fields = max(len(trimmed(cells)), min(len(cells), columns.width))
                table.add_fault(line, message("other_width", fields=fields, expected=columns.width))
                continue
            if len(cells) < columns.width:
                short_lines.append(line)
        yield Row(line, columns.in_table_order(cells))
    if short_lines:
        table.warnings.append(message("short_rows", path=str(table.path), lines=short_lines))


class _CurrentColumns:
    """The columns that the last header named. A collector that starts again may write others, or in another order."""

    def __init__(self, table: Table, required: Sequence[str]) -> None:
        self.table = table
        self.table_keys = [name_key(name) for name in table.header]
        self.named_keys = set(self.table_keys) - {""}
        self.required_keys = {name_key(name) for name in required}
        self.longest_name = max(map(len, table.header)) + 20
        self.keys = self.table_keys[: table.first_width]
        self.width = len(self.keys)

    def is_header(self, cells: list[str]) -> bool:
        # This runs on every row, so the full test is only for one with a short cell that names a column.
        names_a_column = any(len(cell) <= self.longest_name and name_key(cell) in self.named_keys for cell in cells)
        return names_a_column and self.table.is_header(cells)

    def follow_header(self, line: int, cells: list[str]) -> None:
        self.keys = [name_key(cell) for cell in trimmed(cells)]
        self.width = len(self.keys)
        self.table.add_fault(line, REPEATED_HEADER)
        known_keys = self.named_keys.union(map(name_key, self.table.late_columns))
        self.table.late_columns += [name for name in cells if name and name_key(name) not in known_keys]
        missing = sorted(self.required_keys.difference(self.keys))
        if missing:
            path = str(self.table.path)
            self.table.warnings.append(message("header_lacks", path=path, line=line, missing=missing, columns=cells))

    def can_hold(self, cells: list[str]) -> bool:
        """Whether any extra cells are empty, and any missing ones are not needed."""
        needed_keys = self.required_keys or self.named_keys
        return not any(cells[self.width :]) and needed_keys.isdisjoint(self.keys[len(cells) :])

    def in_table_order(self, cells: list[str]) -> list[str]:
        padded = (cells + [""] * self.width)[: self.width]
        if self.keys == self.table_keys:
            return padded
        by_key = dict(zip(self.keys, padded, strict=True))
        return [by_key.get(key, "") for key in self.table_keys]


def _check_sizes(path: Path, line: int, cells: list[str]) -> None:
    for cell in cells:
        # A letter takes at most four bytes, so a shorter cell need not be encoded.
        if len(cell) > MAX_CELL_BYTES // 4 and len(cell.encode("utf-8")) > MAX_CELL_BYTES:
            raise cell_too_large(path, line)
