"""What every format is read into: a header, a stream of rows of text, and the lines that could not be read."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from dubclf.portable.text import clean, fold_spelling
from dubclf.support.errors import UserError, listing
from dubclf.support.language import tr
from dubclf.support.messages import Message, message

MAX_FILE_BYTES = 2 * 1024**3
MAX_CELL_BYTES = 1024**2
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
NOT_WANTED = message("not_wanted")
# A cut last row this many times as long as any other, and of more letters than this, may be many rows.
SUSPECT_CUT_RATIO = 2
SUSPECT_CUT_LETTERS = 200


class Row(NamedTuple):
    # The line that it starts on, from 1.
    line: int
    cells: list[str]


class Fault(NamedTuple):
    """Lines that did not become a row, from the first to the last."""

    line: int
    last_line: int
    reason: Message

    @property
    def is_broken(self) -> bool:
        """Whether it needs mending. A row that is still being written does not, nor do lines that are no rows."""
        return self.reason not in (CUT_SHORT, REPEATED_HEADER, ABOVE_HEADER, FENCE, NOT_WANTED)

    @property
    def loses_a_row(self) -> bool:
        return self.is_broken or self.reason == CUT_SHORT

    @property
    def lines(self) -> range:
        return range(self.line, self.last_line + 1)

    @property
    def place(self) -> str:
        return tr("line {}", self.line) if self.line == self.last_line else tr("lines {}-{}", self.line, self.last_line)


@dataclass
class Table:
    """A file that is being read. `rows` can be gone through once, and fills `faults` and `warnings` as it goes.

    Every row has one cell for each name in `header`.
    """

    path: Path
    header: list[str]
    rows: Iterator[Row] = field(default_factory=lambda: iter(()))
    faults: list[Fault] = field(default_factory=list)
    warnings: list[Message] = field(default_factory=list)
    # Where every line is a row, as in JSON Lines, a row of empty cells is one too.
    keeps_blank_rows: bool = False
    # The width of the first header, if later ones add columns.
    first_width: int | None = None
    # Those of `header` that are parts of a nested value, which has a column of its own too.
    nested: set[str] = field(default_factory=set)
    # Those that a header further down names, and that `header` lacks.
    late_columns: list[str] = field(default_factory=list)
    # The `name_key` of the text column, if the caller has named it.
    text_name: str | None = None
    # The letters of the longest whole row so far.
    longest_row: int = 0
    # Where several worksheets are read: the title of the one that the latest row came from.
    sheet: str | None = None

    @property
    def source(self) -> str:
        """Where the latest row came from, for messages."""
        return f"{self.path} [{self.sheet}]" if self.sheet else str(self.path)

    def has(self, column: str) -> bool:
        return bool(self._matching(column))

    def positions(self, columns: Sequence[str]) -> list[int]:
        """Where each of these columns stands in a row. One that is missing, or there twice, is refused."""
        missing = [column for column in columns if not self.has(column)]
        if missing:
            raise MissingColumnsError(self.path, missing, self.header)
        for column in columns:
            if len(self._matching(column)) > 1:
                raise UserError(tr("{} has more than one column named {!r}. Rename the others.", self.path, column))
        return [self._matching(column)[0] for column in columns]

    def _matching(self, column: str) -> list[int]:
        """The positions of the columns with this name, or else of the only nested one whose path ends in it."""
        key = name_key(column)
        named = [position for position, name in enumerate(self.header) if name_key(name) == key]
        nested = [(position, name) for position, name in enumerate(self.header) if name in self.nested]
        ending = [position for position, name in nested if name_key(name).endswith(f".{key}")]
        return named or (ending if len(ending) == 1 else [])

    def is_header(self, cells: list[str]) -> bool:
        """Whether a row further down is a header again, perhaps with other columns.

        Labels may be named as columns are, so the row must also name the text, or failing that every column.
        """
        keys = set(map(name_key, cells))
        first_names = set(map(name_key, self.header[: self.first_width])) - {""}
        if self.text_name in keys and len(keys) == 2 and keys & (LABEL_NAMES - first_names):
            return True  # a file of two columns, whose label column is renamed
        if len(keys & first_names) < 2:
            return False
        return self.text_name in keys if self.text_name else first_names <= keys

    def add_fault(self, line: int, reason: Message, line_count: int = 1) -> None:
        self.faults.append(Fault(line, line + line_count - 1, reason))

    def add_cut_row(self, line: int, lines: list[str]) -> None:
        """Enter the file's unfinished last row as a fault, or refuse the file if that is too long to be one row."""
        letters = sum(map(len, lines))
        if letters > max(SUSPECT_CUT_RATIO * self.longest_row, SUSPECT_CUT_LETTERS):
            raise UserError(
                tr(
                    "{}, line {}: the last row is unfinished, and with {:,} letters far longer than any other. "
                    "Rows may have been appended there in another encoding, or after a quote that never closes. "
                    "Mend the file from that line on, or run again if that row was still being written.",
                    self.path,
                    line,
                    letters,
                )
            )
        self.add_fault(line, CUT_SHORT, len(lines))


class MissingColumnsError(UserError):
    def __init__(self, path: Path, missing: list[str], header: list[str]) -> None:
        self.missing = missing
        columns = listing((repr(name) for name in header if name), limit=40)
        super().__init__(tr("{} has no column {}. Its columns are: {}.", path, listing(map(repr, missing)), columns))


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """Equal for column names that differ only in case, ё, or a space for an underscore."""
    return "_".join(fold_spelling(clean(name)).split())


def trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells that trailing separators leave."""
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells[:end]


def empty_file(path: Path) -> UserError:
    return UserError(tr("{} is empty. It needs a header and rows under it.", path))


def cell_too_large(path: Path, line: int) -> UserError:
    return UserError(tr("{}, line {}: a cell is over the limit of 1 MB. Shorten it, or close its quote.", path, line))
