"""What every format is read into, and how a header is recognised."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from dubclf.portable.text import clean, fold_spelling
from dubclf.support.errors import UserError, listing
from dubclf.support.messages import Message, message

MAX_FILE_BYTES = 2 * 1024**3
MAX_CELL_BYTES = 1024**2
HEADER_SEARCH_ROWS = 50
# Joins the items of a cell that is a list, as JSON Lines and Parquet can hold. Alone, it is an empty list.
LIST_SEPARATOR = "\x1f"

LABEL_NAMES = {"label", "labels", "class", "category", "topic", "intent", "метка", "класс", "категория", "тема"}
# What a language model puts around a table.
CODE_FENCE = re.compile(r"```\w*\s*")

CUT_SHORT = message("cut_short")
OTHER_SEPARATOR = message("other_separator")
REPEATED_HEADER = message("repeated_header")
ABOVE_HEADER = message("above_header")
FENCE = message("code_fence")
# A cut last row this many times as long as any other, and of more letters than this, may be many rows.
LONGEST_CUT_ROW = (2, 200)


class Row(NamedTuple):
    line: int
    cells: list[str]


class Fault(NamedTuple):
    """A row that could not be read, from its first line to its last."""

    line: int
    last_line: int
    reason: Message

    @property
    def is_broken(self) -> bool:
        return self.reason not in (CUT_SHORT, REPEATED_HEADER, ABOVE_HEADER, FENCE)

    @property
    def loses_a_row(self) -> bool:
        return self.is_broken or self.reason == CUT_SHORT

    @property
    def lines(self) -> range:
        return range(self.line, self.last_line + 1)

    @property
    def place(self) -> str:
        return f"line {self.line}" if self.line == self.last_line else f"lines {self.line}-{self.last_line}"


@dataclass
class Table:
    """`rows` can be gone through once, and fills `faults` and `warnings` as it goes."""

    path: Path
    header: list[str]
    rows: Iterator[Row] = field(default_factory=lambda: iter(()))
    faults: list[Fault] = field(default_factory=list)
    warnings: list[Message] = field(default_factory=list)
    # Where every line is a row, as in JSON Lines, a row of empty cells is one too.
    keeps_blank_rows: bool = False
    # Of the first header, if later ones add columns.
    first_width: int | None = None
    text_name: str | None = None
    longest_row: int = 0

    def is_header(self, cells: list[str]) -> bool:
        """Labels may be named as columns are, so the row must also name the text, or failing that every column."""
        keys, names = set(map(name_key, cells)), set(map(name_key, self.header[: self.first_width])) - {""}
        if self.text_name in keys and len(keys) == 2 and keys & LABEL_NAMES - names:
            return True  # a file of two columns, whose label column is renamed
        return len(keys & names) > 1 and (self.text_name in keys if self.text_name else names <= keys)

    def add_fault(self, line: int, reason: Message, line_count: int = 1) -> None:
        self.faults.append(Fault(line, line + line_count - 1, reason))

    def cut_short(self, line: int, lines: list[str]) -> None:
        letters, (times, least) = sum(map(len, lines)), LONGEST_CUT_ROW
        if letters > max(times * self.longest_row, least):
            raise UserError(
                f"{self.path}, line {line}: the last row is unfinished, and with {letters:,} letters far longer than "
                "any other. Rows may have been appended there in another encoding, or after a quote that never "
                "closes. Mend the file from that line on, or run again if that row was still being written."
            )
        self.faults.append(Fault(line, line + len(lines) - 1, CUT_SHORT))

    def positions(self, columns: Sequence[str]) -> list[int]:
        keys = [name_key(name) for name in self.header]
        missing = [column for column in columns if name_key(column) not in keys]
        if missing:
            raise MissingColumnsError(self.path, missing, self.header)
        for column in columns:
            if keys.count(name_key(column)) > 1:
                raise UserError(f"{self.path} has more than one column named {column!r}. Rename the others.")
        return [keys.index(name_key(column)) for column in columns]


class MissingColumnsError(UserError):
    def __init__(self, path: Path, missing: list[str], header: list[str]) -> None:
        found = listing((repr(name) for name in header if name), limit=40)
        super().__init__(f"{path} has no column {listing(map(repr, missing))}. Its columns are: {found}.")


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    return "_".join(fold_spelling(clean(name)).split())


def trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells that trailing separators leave."""
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells[:end]


def find_header(top: list[list[str]], wanted: Sequence[str]) -> tuple[int, tuple[bool, float, int]]:
    """Which of a file's first rows is its header, and a rank to compare with other readings of the file.

    It is the first row that names the wanted columns. Failing that, it is the first with the table's usual width,
    since a title above a table is narrower. An earlier header, from before a column was added, comes before either.
    """
    keys, rows = {name_key(name) for name in wanted}, [set(map(name_key, cells)) - {""} for cells in top]
    widths = [len(trimmed(cells)) for cells in top]
    filled = [width for width in widths if width]
    if not filled:
        return 0, (False, -1, 0)
    usual = max(set(filled), key=lambda width: (filled.count(width), width))
    naming = [index for index, names in enumerate(rows) if keys and keys <= names]
    # A title may be the very word that names a column, so a wider row just below it wins.
    near = [index for index in naming if sum(map(bool, widths[naming[0] : index])) <= 3]
    found = max(near, key=widths.__getitem__) if near else next(at for at, width in enumerate(widths) if width >= usual)
    index = next((index for index in range(found) if len(rows[index] & rows[found]) > 1), found)
    if naming:
        return index, (True, -max(0, sum(map(bool, widths[:index])) - 3), widths[index])
    return index, (False, filled.count(usual) / len(filled) + usual / 100 if usual > 1 else 0, 0)


def start_table(path: Path, top: list[list[str]], index: int, wanted: Sequence[str]) -> Table:
    """A table whose header is row `index` of the first rows, with any columns that a later header there adds."""
    table = Table(path, trimmed(top[index]) if top else [])
    if not table.header:
        raise empty_file(path)
    table.faults = [Fault(line, line, ABOVE_HEADER) for line, cells in enumerate(top[:index], start=1) if any(cells)]
    if sum(len(trimmed(cells)) >= len(table.header) for cells in top[:index]) > 2:
        table.warnings.append(message("late_header", path=str(path), line=index + 1))
    table.first_width, table.text_name = len(table.header), name_key(wanted[0]) if wanted else None
    for cells in top[index + 1 :]:
        if table.is_header(cells):
            table.header += [name for name in cells if name and name_key(name) not in map(name_key, table.header)]
    return table


def under_header(table: Table, records: Iterable[Row], wanted: Sequence[str], exact_width: bool) -> Iterator[Row]:
    """The records as rows of the header's width. With `exact_width`, a record of another width is suspect."""
    names = [name_key(name) for name in table.header]
    needed = {name_key(name) for name in wanted} or set(names) - {""}
    longest_name, known = max(map(len, table.header)) + 20, set(names) - {""}
    order, short_lines = names[: table.first_width], []
    blank_lines: list[int] = []
    for line, cells in records:
        if len(cells) == 1 < len(names) and CODE_FENCE.fullmatch(cells[0]):
            table.faults.append(Fault(line, line, FENCE))
            continue
        if not any(cells) and not table.keeps_blank_rows:
            # Between the rows of a single column, a blank line is how an empty cell is written.
            blank_lines += [line] if len(names) == 1 else []
            continue
        yield from (Row(blank, [""]) for blank in blank_lines)
        blank_lines.clear()
        _check_sizes(table.path, line, cells)
        if any(len(cell) <= longest_name and name_key(cell) in known for cell in cells) and table.is_header(cells):
            # A collector that starts again may write other columns, or the same in another order.
            order = [name_key(cell) for cell in trimmed(cells)]
            table.faults.append(Fault(line, line, REPEATED_HEADER))
            if wanted and (gone := needed.difference(order)):
                table.warnings.append(
                    message("header_lacks", path=str(table.path), line=line, missing=sorted(gone), columns=cells)
                )
            continue
        if exact_width and (any(cells[len(order) :]) or needed.intersection(order[len(cells) :])):
            found = max(len(trimmed(cells)), min(len(cells), len(order)))
            table.faults.append(Fault(line, line, message("other_width", fields=found, expected=len(order))))
            continue
        if exact_width and len(cells) < len(order):
            short_lines.append(line)
        cells = (cells + [""] * len(order))[: len(order)]
        if order != names:
            by_name = dict(zip(order, cells, strict=True))
            cells = [by_name.get(name, "") for name in names]
        yield Row(line, cells)
    if short_lines:
        table.warnings.append(message("short_rows", path=str(table.path), lines=short_lines))


def empty_file(path: Path) -> UserError:
    return UserError(f"{path} is empty. It needs a header and rows under it.")


def cell_too_large(path: Path, line: int) -> UserError:
    return UserError(f"{path}, line {line}: a cell is over the limit of 1 MB. Shorten it, or close its quote.")


def _check_sizes(path: Path, line: int, cells: list[str]) -> None:
    for cell in cells:
        if len(cell) > MAX_CELL_BYTES // 4 and len(cell.encode("utf-8")) > MAX_CELL_BYTES:
            raise cell_too_large(path, line)
