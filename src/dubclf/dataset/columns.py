"""From a table's rows to the texts, label cells and group that params.yaml names."""

from collections.abc import Iterator
from typing import NamedTuple

from dubclf.dataset.cells import FLAGS
from dubclf.dataset.settings import DataSettings
from dubclf.portable.text import Text, text_key
from dubclf.reading.table import LIST_SEPARATOR, Fault, Table
from dubclf.support.errors import shorten
from dubclf.support.files import digest
from dubclf.support.messages import Message, message

# A column that is nearly always filled has stopped when it is empty in this many rows on end.
GAP_ROWS = 5
USUALLY_FILLED = 0.95


class Picked(NamedTuple):
    line: int
    text: Text
    labels: tuple[str, ...]
    group: str


def pick_columns(table: Table, settings: DataSettings) -> Iterator[Picked]:
    at = dict(zip(settings.columns, table.positions(settings.columns), strict=True))
    gaps = _Gaps(table, [at[name] for name in at if name not in settings.empty_is_none])
    for line, cells in table.rows:
        gaps.see(line, cells)
        labels = []
        for label in settings.labels:
            if flags := settings.flags.get(label):
                values = {name: cells[at[name]].casefold() for name in flags}
                if odd := next((name for name in flags if values[name] not in FLAGS), None):
                    table.faults.append(
                        Fault(line, line, message("not_a_flag", column=odd, value=shorten(values[odd], 20)))
                    )
                    break
                raised = [name for name in flags if FLAGS[values[name]]]
                cell = LIST_SEPARATOR.join([*raised, ""]) or LIST_SEPARATOR * any(values.values())
            else:
                cell = cells[at[label]]
            labels.append(cell or LIST_SEPARATOR * (label in settings.empty_is_none))
        else:
            group = cells[at[settings.group]].strip() if settings.group else ""
            if group and settings.group in settings.text:
                group = "half:" + digest(text_key((group,)))  # the names of groups go into git
            yield Picked(line, tuple(cells[at[name]].strip() for name in settings.text), tuple(labels), group)
    table.warnings += gaps.warnings()


class _Gaps:
    """Notices a column that stops being filled, as when a collector renames a key, and what came in its place."""

    def __init__(self, table: Table, watched: list[int]) -> None:
        self.table, self.rows = table, 0
        # For each column, its stretches of empty cells: the last row, rows, first and last line, and a row's cells.
        self.stretches: dict[int, list[tuple[int, int, int, int, list[str]]]] = {at: [] for at in watched}
        self.usual: list[str] = []

    def see(self, line: int, cells: list[str]) -> None:
        self.rows += 1
        self.usual = self.usual or cells
        for at, stretches in self.stretches.items():
            if cells[at]:
                continue
            if stretches and stretches[-1][0] == self.rows - 1:
                _, rows, first, _, sample = stretches.pop()
                stretches.append((self.rows, rows + 1, first, line, sample))
            else:
                stretches.append((self.rows, 1, line, line, cells))

    def warnings(self) -> Iterator[Message]:
        header = self.table.header
        for at, stretches in self.stretches.items():
            end, rows, first, last, sample = max(stretches, key=lambda found: found[1], default=(0, 0, 0, 0, []))
            elsewhere = sum(found[1] for found in stretches) - rows
            if rows >= GAP_ROWS and end > rows and elsewhere <= (1 - USUALLY_FILLED) * (self.rows - rows):
                new = [name for name, was, now in zip(header, self.usual, sample, strict=True) if now and not was]
                gap = f"{self.table.path}: {header[at]!r}"
                if new:
                    yield message("column_renamed", place=gap, first=first, last=last, columns=list(map(repr, new)))
                else:
                    yield message("column_emptied", place=gap, first=first, last=last)
