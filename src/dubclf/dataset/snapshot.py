"""One reading of the labels file: the rows to use, and why each other row is set aside."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from dubclf.dataset.account import NO_LABEL, Checked, Conflict
from dubclf.dataset.columns import pick_columns
from dubclf.dataset.guess import UnclearColumnsError, guess_columns
from dubclf.dataset.labels import NONE, Cell, ClassReader
from dubclf.dataset.settings import DataSettings
from dubclf.portable.text import Text, text_key
from dubclf.reading.files import parse_table
from dubclf.reading.table import CUT_SHORT, OTHER_SEPARATOR, MissingColumnsError, Table
from dubclf.support.errors import UserError, count, listing
from dubclf.support.files import digest
from dubclf.support.messages import Message, message

# More broken rows than this mean a broken file, and a model of what is left would mislead.
MAX_BROKEN_SHARE = 0.1
TEXT_GROUP_PREFIX = "text:"
NO_TEXT = message("no_text")
REPEAT = message("repeat")


@dataclass(slots=True)
class Entry:
    line: int
    # Where the row, or its last exact repeat, stands.
    last_line: int
    text: Text
    key: str
    group: str
    cells: tuple[Cell, ...]
    # The columns in which a person has kept or fixed its label.
    checked: frozenset[int] = frozenset()

    @property
    def id(self) -> str:
        return digest(self.text, self.group, self.cells)

    def relabel(self, column: int, keys: Iterable[str]) -> None:
        self.cells = (*self.cells[:column], tuple(sorted(set(keys))), *self.cells[column + 1 :])


@dataclass
class Snapshot:
    classes: list[ClassReader]
    entries: list[Entry] = field(default_factory=list)
    rows_read: int = 0
    set_aside: dict[Message, list[int]] = field(default_factory=lambda: defaultdict(list))
    rare_classes: dict[str, dict[str, int]] = field(default_factory=dict)
    conflicts: list[Conflict] = field(default_factory=list)
    # Texts that wait for a label, each with its first line.
    unlabelled: dict[Text, int] = field(default_factory=dict)
    warnings: list[Message] = field(default_factory=list)
    checked: Checked = field(default_factory=Checked)
    rows_in_file: int = 0

    def set_apart(self, lines: set[int], reason: Message) -> None:
        if lines:
            self.set_aside[reason] += lines
            self.entries = [entry for entry in self.entries if entry.line not in lines]

    def tidy(self, why_emptied: Message | None) -> None:
        """After labels have changed: set aside the rows that have none left, and those that are now repeats."""
        distinct: dict[object, Entry] = {}
        for entry in self.entries:
            if why_emptied and not any(entry.cells):
                self.set_aside[why_emptied].append(entry.line)
            elif (first := distinct.setdefault((entry.text, entry.group, entry.cells), entry)) is not entry:
                first.last_line, first.checked = max(first.last_line, entry.last_line), first.checked | entry.checked
                self.set_aside[REPEAT].append(entry.line)
        self.entries = list(distinct.values())


def read_snapshot(content: bytes, settings: DataSettings, corrected: Container[str] = ()) -> Snapshot:
    """The rows as the collector wrote them. One with no label is kept only if its text is among the `corrected`."""
    table = _open(content, settings)
    snapshot = Snapshot(
        [ClassReader(name, settings.separator(name), settings.aliases.get(name, {})) for name in settings.labels]
    )
    _read_entries(snapshot, table, settings, corrected)
    _note_faults(snapshot, table)
    snapshot.rows_in_file = len(snapshot.entries)
    return snapshot


def settle(snapshot: Snapshot, settings: DataSettings) -> None:
    _settle_conflicts(snapshot, settings.on_conflict)
    _drop_rare_classes(snapshot, settings.min_class_rows)
    if not snapshot.entries:
        reasons = "; ".join(f"{count(len(lines), 'row')}: {reason}" for reason, lines in snapshot.set_aside.items())
        raise UserError(
            f"{settings.path} has no rows with a text and a label"
            + (f" ({reasons})." if reasons else ", only a header.")
        )


def _open(content: bytes, settings: DataSettings) -> Table:
    path = Path(settings.path)
    table = parse_table(path, content, settings.columns)
    try:
        table.positions(settings.columns)
        return table
    except MissingColumnsError as missing:
        try:
            block = guess_columns(parse_table(path, content, [])).data_block(settings.path)
        except UnclearColumnsError as error:
            raise UserError(f"{missing}\nName the right ones under `data` in params.yaml. {error.doubt}") from missing
        raise UserError(
            f"{missing}\nThis guess is ready to paste over the `data:` block of params.yaml:\n\n{block}"
        ) from missing


def _read_entries(snapshot: Snapshot, table: Table, settings: DataSettings, corrected: Container[str]) -> None:
    distinct: dict[tuple[Text, str, tuple[Cell, ...]], Entry] = {}
    # One object for each different value: a large file has few of them, in very many rows.
    shared_cells: dict[tuple[Cell, ...], tuple[Cell, ...]] = {}
    spelled: set[tuple[int, tuple[str, ...]]] = set()
    filled: list[list[str]] = [[] for _ in snapshot.classes]
    for line, text, written, group in pick_columns(table, settings):
        snapshot.rows_read += 1
        if not any(text):
            snapshot.set_aside[NO_TEXT].append(line)
            continue
        found = [reader.read(cell, line) for reader, cell in zip(snapshot.classes, written, strict=True)]
        key = text_key(text)
        if not any(found) and key not in corrected:
            snapshot.set_aside[NO_LABEL].append(line)
            snapshot.unlabelled.setdefault(text, line)
            continue
        group = group or TEXT_GROUP_PREFIX + digest(key)
        cells = tuple(tuple(sorted(keys)) for keys in found)
        cells = shared_cells.setdefault(cells, cells)
        entry = distinct.setdefault((text, group, cells), Entry(line, line, text, key, group, cells))
        if entry.line != line:
            entry.last_line = line
            snapshot.set_aside[REPEAT].append(line)
        # A row votes once for each way it is spelled, so neither repeats nor their order can rename a class.
        if (entry.line, written) not in spelled:
            spelled.add((entry.line, written))
            for reader, keys, cell, seen in zip(snapshot.classes, found, written, filled, strict=True):
                reader.tally(keys)
                if keys:
                    seen.append(cell)
    snapshot.entries = list(distinct.values())
    for column, (reader, cells_as_written) in enumerate(zip(snapshot.classes, filled, strict=True)):
        snapshot.warnings += reader.check(cells_as_written)
        if meant := reader.unmask():
            for entry in snapshot.entries:
                entry.relabel(column, (meant.get(key, key) for key in entry.cells[column]))
            snapshot.tidy(None)


def _note_faults(snapshot: Snapshot, table: Table) -> None:
    snapshot.warnings += table.warnings
    faults = sorted(table.faults, key=lambda fault: fault.line)
    broken = [fault for fault in faults if fault.is_broken]
    if strangers := [fault.line for fault in faults if fault.reason == OTHER_SEPARATOR]:
        # Every row that the collector adds from now on would be lost too.
        raise UserError(
            f"{table.path} mixes separators: line {listing(strangers)} has another one than the header. "
            "Excel may have saved it with its own. Bring all rows to the collector's separator."
        )
    described = [f"{fault.place}: {fault.reason}" for fault in broken]
    broken_lines = sum(fault.last_line - fault.line + 1 for fault in broken)
    if broken_lines > max(2, MAX_BROKEN_SHARE * (snapshot.rows_read + broken_lines)) or (
        broken and not snapshot.entries
    ):
        raise UserError(
            f"{table.path} has {count(broken_lines, 'broken line')} beside "
            f"{count(snapshot.rows_read, 'whole row')}:\n  "
            + "\n  ".join(described[:5])
            + "\nAll rows need the header's separator, and a text that holds it or a quote must be in quotes."
        )
    if broken:
        first_lines = [fault.line for fault in broken]
        snapshot.warnings.append(message("broken_rows", path=str(table.path), lines=first_lines))
    for fault in faults:
        if fault.reason == CUT_SHORT:
            snapshot.warnings.append(message("last_row_cut", path=str(table.path), line=fault.line))
        # A broken stretch may hold a row on each of its lines.
        lines = range(fault.line, fault.last_line + 1) if fault.is_broken else [fault.line]
        snapshot.set_aside[fault.reason] += lines
        snapshot.rows_read += len(lines)


def _settle_conflicts(snapshot: Snapshot, keep: str) -> None:
    by_text: dict[str, list[Entry]] = defaultdict(list)
    for entry in snapshot.entries:
        by_text[entry.key].append(entry)
    for entries in by_text.values():
        for column, reader in enumerate(snapshot.classes if len(entries) > 1 else []):
            voters = [entry for entry in entries if entry.cells[column]]
            if len({entry.cells[column] for entry in voters}) < 2:
                continue
            lines = defaultdict(list)
            for entry in voters:
                lines[(reader.separator or "").join(map(reader.name, entry.cells[column]))].append(entry.line)
            text = " | ".join(voters[0].text)
            snapshot.conflicts.append(Conflict(text=text, column=reader.column, lines_by_label=lines))
            winner = max(voters, key=lambda entry: entry.last_line).cells[column] if keep == "last" else None
            for entry in voters:
                if keep != "all" and entry.cells[column] != winner:
                    entry.relabel(column, ())
    if keep != "all":
        snapshot.tidy(message("conflict", rule=keep))


def _drop_rare_classes(snapshot: Snapshot, min_rows: int) -> None:
    for column, reader in enumerate(snapshot.classes):
        sizes = Counter(key for entry in snapshot.entries for key in entry.cells[column])
        rare = {key for key, size in sizes.items() if key and size < min_rows}
        snapshot.rare_classes[reader.column] = {reader.name(key): sizes[key] for key in sorted(rare)}
        for entry in snapshot.entries if rare else []:
            if rare.intersection(entry.cells[column]):
                entry.relabel(column, set(entry.cells[column]) - rare or NONE * (NONE[0] in sizes))
    if min_rows > 1:
        snapshot.tidy(message("rare_class", rows=min_rows))
