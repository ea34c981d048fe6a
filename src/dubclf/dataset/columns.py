"""From a table's rows to the texts, label cells and group that params.yaml names."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from dubclf.dataset.cells import FLAGS
from dubclf.dataset.identity import text_key
from dubclf.dataset.settings import DataSettings
from dubclf.portable.text import Text
from dubclf.reading.table import LIST_SEPARATOR, NOT_WANTED, Row, Table
from dubclf.support.errors import shorten
from dubclf.support.files import digest
from dubclf.support.messages import Message, message

# A column that is nearly always filled has stopped when it is empty in this many rows on end.
GAP_ROWS = 5
USUALLY_FILLED = 0.95
# The cell that says "none of these".
EMPTY_LIST = LIST_SEPARATOR


class PickedRow(NamedTuple):
    line: int
    text: Text
    # One cell for each of `data.labels`, as written. Columns of flags are joined into one cell, a list.
    labels: tuple[str, ...]
    # Empty if the row has none.
    group: str


def wanted_rows(table: Table, where: dict[str, list[str]]) -> Iterator[Row]:
    """For `table.rows`: those that `data.where` lets through. The others become the table's faults."""
    wanted = [
        (at, set(map(_value_key, values)))
        for at, values in zip(table.positions(list(where)), where.values(), strict=True)
    ]

    def filtered(rows: Iterator[Row]) -> Iterator[Row]:
        for row in rows:
            if all(_value_key(row.cells[at]) in values for at, values in wanted):
                yield row
            else:
                table.add_fault(row.line, NOT_WANTED)

    return filtered(table.rows)


def _value_key(cell: str) -> str | bool:
    """YAML's `true` is also `1`, `да` and Excel's `ИСТИНА`. An empty cell is no `false`."""
    key = cell.strip().casefold()
    return FLAGS.get(key, key) if key else key


def pick_columns(table: Table, settings: DataSettings) -> Iterator[PickedRow]:
    """The table's rows, cut down to the columns in use. As with `table.rows`, faults and warnings go to the table."""
    present = [name for name in settings.columns if name in settings.required_columns or table.has(name)]
    position = dict(zip(present, table.positions(present), strict=True))
    gaps = _GapWatcher(table, [position[name] for name in position if name not in settings.empty_is_none])
    label_positions = [at for name, at in position.items() if name not in (*settings.text, settings.group)]
    flag_values: Counter[tuple[str, bool | None]] = Counter()
    for row in table.rows:
        gaps.see(row, has_label=any(row.cells[at] for at in label_positions))
        flag_fault = _flag_fault(row, position, settings) if settings.flags else None
        if flag_fault:
            table.add_fault(row.line, flag_fault)
            continue
        flag_values.update(_flag_values(row, position, settings))
        text = tuple([row.cells[position[name]].strip() for name in settings.text])
        labels = tuple([label_cell(label, row, position, settings) for label in settings.labels])
        group = row.cells[position[settings.group]].strip() if settings.group else ""
        if group and settings.group in settings.text:
            group = "half:" + digest(text_key((group,)))  # the names of groups go into git, and texts must not
        yield PickedRow(row.line, text, labels, group)
    table.warnings += gaps.warnings()
    for (name, value), rows in flag_values.items():
        # Where a column spells out "no", an empty cell is more likely a class that was not asked about.
        if value is None and flag_values[name, False]:
            table.warnings.append(message("flags_missing", column=name, rows=rows))


def _flag_values(row: Row, position: dict[str, int], settings: DataSettings) -> Iterator[tuple[str, bool | None]]:
    """Each flag of the labels that the row has, and whether it says yes. None if it is empty."""
    for names in settings.flags.values():
        cells = {name: row.cells[position[name]].casefold() for name in names}
        if any(cells.values()):
            yield from ((name, FLAGS[cell] if cell else None) for name, cell in cells.items())


def _flag_fault(row: Row, position: dict[str, int], settings: DataSettings) -> Message | None:
    """What to say of the row's first flag that means neither yes nor no, if it has one."""
    for label in settings.labels:
        for name in settings.flags.get(label, ()):
            value = row.cells[position[name]].casefold()
            if value not in FLAGS:
                return message("not_a_flag", column=name, value=shorten(value, 20))
    return None


def label_cell(label: str, row: Row, position: dict[str, int], settings: DataSettings) -> str:
    if label in settings.flags:
        cell = _joined_flags({name: row.cells[position[name]].casefold() for name in settings.flags[label]})
    else:
        if label not in position:
            return ""
        cell = row.cells[position[label]]
    if not cell and label in settings.empty_is_none:
        return EMPTY_LIST
    return cell


def _joined_flags(values: dict[str, str]) -> str:
    """The names of the raised flags as a list. With none raised it is an empty list, and with none filled, no label."""
    raised = [name for name, value in values.items() if FLAGS.get(value)]
    if raised:
        # The last separator makes even one name a list.
        return LIST_SEPARATOR.join(raised) + LIST_SEPARATOR
    return EMPTY_LIST if any(values.values()) else ""


@dataclass(slots=True)
class _Gap:
    """Rows on end in which one column is empty. Rows are numbered from 1, apart from their lines in the file."""

    first_row: int
    last_row: int
    first_line: int
    last_line: int
    first_cells: list[str]

    @property
    def rows(self) -> int:
        return self.last_row - self.first_row + 1


class _GapWatcher:
    """Notices a column that stops being filled, as when a collector renames a key, and what came in its place."""

    def __init__(self, table: Table, watched_columns: list[int]) -> None:
        self.table = table
        self.rows_seen = 0
        self.last_labelled_row = 0
        self.first_cells: list[str] = []
        self.gaps_by_column: dict[int, list[_Gap]] = {column: [] for column in watched_columns}

    def see(self, row: Row, has_label: bool) -> None:
        self.rows_seen += 1
        if has_label:
            self.last_labelled_row = self.rows_seen
        if self.rows_seen == 1:
            self.first_cells = row.cells
        for column, gaps in self.gaps_by_column.items():
            if row.cells[column]:
                continue
            if gaps and gaps[-1].last_row == self.rows_seen - 1:
                gaps[-1].last_row = self.rows_seen
                gaps[-1].last_line = row.line
            else:
                gaps.append(_Gap(self.rows_seen, self.rows_seen, row.line, row.line, row.cells))

    def warnings(self) -> Iterator[Message]:
        """One for each column that has a long gap and is otherwise nearly always filled."""
        for column, gaps in self.gaps_by_column.items():
            if not gaps:
                continue
            longest = max(gaps, key=lambda gap: gap.rows)
            empty_elsewhere = sum(gap.rows for gap in gaps) - longest.rows
            is_usually_filled = empty_elsewhere <= (1 - USUALLY_FILLED) * (self.rows_seen - longest.rows)
            # A gap at the very top is a column that was added later.
            if longest.rows >= GAP_ROWS and longest.first_row > 1 and is_usually_filled:
                yield from self._warning(column, longest)

    def _warning(self, column: int, gap: _Gap) -> Iterator[Message]:
        header = self.table.header
        place = f"{self.table.path}: {header[column]!r}"
        unused = [position for position in range(len(header)) if position not in self.gaps_by_column]
        new_names = [repr(header[at]) for at in unused if gap.first_cells[at] and not self.first_cells[at]]
        if new_names:
            yield message("column_renamed", place=place, first=gap.first_line, last=gap.last_line, columns=new_names)
        # Rows at the end that have no label at all are only waiting for one.
        elif gap.first_row <= self.last_labelled_row:
            yield message("column_emptied", place=place, first=gap.first_line, last=gap.last_line)
