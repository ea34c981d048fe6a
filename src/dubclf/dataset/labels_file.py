"""Reading the labels file into a snapshot, as the collector wrote it."""

import hashlib
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path

from dubclf.dataset.account import NO_LABEL
from dubclf.dataset.columns import PickedRow, pick_columns, wanted_rows
from dubclf.dataset.fold_record import KnownTexts
from dubclf.dataset.guess import UnclearColumnsError, guess_columns
from dubclf.dataset.identity import TextKey, text_key
from dubclf.dataset.labels import NONE_KEY, Cell, ClassReader
from dubclf.dataset.settings import DataSettings
from dubclf.dataset.snapshot import REPEAT, Entry, Snapshot, group_of_its_own
from dubclf.portable.text import Text
from dubclf.reading.files import parse_table
from dubclf.reading.nested import are_items_of_one_list
from dubclf.reading.table import CUT_SHORT, OTHER_SEPARATOR, Fault, MissingColumnsError, Table
from dubclf.support.errors import UserError, count, listing
from dubclf.support.language import tr
from dubclf.support.messages import Message, message

# More broken lines than both of these mean a broken file, and a model of what is left would mislead.
MAX_BROKEN_SHARE = 0.1
MAX_BROKEN_LINES = 2
NO_TEXT = message("no_text")


@dataclass(frozen=True)
class LabelsFile:
    # Its distinct rows, with no verdict applied.
    snapshot: Snapshot
    # The SHA-256 of the bytes that were read.
    digest: str
    # All its columns, in use or not.
    header: list[str]
    rows_read: int
    # Texts that wait for a label, each with its first line.
    unlabelled: dict[Text, int]
    warnings: list[Message]

    @cached_property
    def known_texts(self) -> KnownTexts:
        keys = [entry.key for entry in self.snapshot.entries]
        if not any(reader.names for reader in self.snapshot.readers):
            # The user labels it, and it is the same file however far they have got.
            keys += map(text_key, self.unlabelled)
        return KnownTexts(keys)


def read_labels(content: bytes, settings: DataSettings, corrected: Container[TextKey] = ()) -> LabelsFile:
    """A row with no label is an entry only if its text is among the `corrected`, since a fix may label it."""
    table = _open_labels(content, settings)
    rows = _RowGatherer(settings, corrected)
    table.rows = wanted_rows(table, settings.where)
    for row in pick_columns(table, settings):
        rows.add(row)
    warnings = rows.check_columns()
    faults = sorted(table.faults, key=lambda fault: fault.line)
    broken = [fault for fault in faults if fault.is_broken]
    _refuse_mixed_separators(table.path, broken)
    _refuse_broken_file(table.path, broken, rows)
    for fault in faults:
        rows.add_unread(fault)
    snapshot = _without_disguised_classes(rows.snapshot())
    return LabelsFile(
        snapshot=_with_joined_labels(snapshot) if settings.on_conflict == "join" else snapshot,
        digest=hashlib.sha256(content).hexdigest(),
        header=[name for name in [*table.header, *table.late_columns] if name and name not in table.nested],
        rows_read=rows.count,
        unlabelled=rows.unlabelled,
        warnings=[*warnings, *table.warnings, *_warnings_of_faults(table.path, faults)],
    )


def labels_table(content: bytes, settings: DataSettings) -> Table:
    """A header is found by the columns in use, but for those that the user is to label and the file lacks."""
    columns = [*settings.columns, *settings.where]
    table = parse_table(Path(settings.path), content, columns)
    present = [name for name in columns if name in settings.required_columns or table.has(name)]
    return table if present == columns else parse_table(Path(settings.path), content, present)


def _open_labels(content: bytes, settings: DataSettings) -> Table:
    """The file as a table. If it lacks a column, the error offers a guess at the right settings."""
    path = Path(settings.path)
    table = labels_table(content, settings)
    try:
        table.positions(settings.required_columns)
    except MissingColumnsError as missing:
        try:
            block = guess_columns(parse_table(path, content, [])).data_block(settings.path)
        except UnclearColumnsError as error:
            if not error.naming_helps:
                raise UserError(f"{missing}\n{error.doubt}") from missing
            raise UserError(
                tr("{}\nName the right ones under `data` in params.yaml. {}", missing, error.doubt)
            ) from missing
        raise UserError(
            tr("{}\nThis guess is ready to paste over the `data:` block of params.yaml:\n\n{}", missing, block)
        ) from missing
    return table


class _RowGatherer:
    """Takes the file's rows one by one."""

    def __init__(self, settings: DataSettings, corrected: Container[TextKey]) -> None:
        self.corrected = corrected
        self.readers = [ClassReader.for_column(name, settings) for name in settings.labels]
        self.count = 0
        self.set_aside: dict[Message, list[int]] = defaultdict(list)
        self.unlabelled: dict[Text, int] = {}
        # By their text, group and labels.
        self.distinct: dict[tuple[Text, str, tuple[Cell, ...]], Entry] = {}
        # One object for each different value: a large file has few of them, in very many rows.
        self.shared_cells: dict[tuple[Cell, ...], tuple[Cell, ...]] = {}
        # The line of each entry, with each way of writing its labels that has been counted.
        self.tallied: set[tuple[int, tuple[str, ...]]] = set()
        # For each label column, its filled cells as they are written.
        self.written_cells: list[list[str]] = [[] for _ in self.readers]

    def add(self, row: PickedRow) -> None:
        self.count += 1
        if not any(row.text):
            self.set_aside[NO_TEXT].append(row.line)
            return
        spellings = [reader.read(cell, row.line) for reader, cell in zip(self.readers, row.labels, strict=True)]
        key = text_key(row.text)
        if not any(spellings) and key not in self.corrected:
            self.set_aside[NO_LABEL].append(row.line)
            self.unlabelled.setdefault(row.text, row.line)
            return
        group = row.group or group_of_its_own(key)
        cells = tuple(tuple(sorted(class_keys)) for class_keys in spellings)
        cells = self.shared_cells.setdefault(cells, cells)
        entry = Entry(row.line, row.line, row.text, key, group, cells, collected=cells)
        first = self.distinct.setdefault((row.text, group, cells), entry)
        if first is not entry:
            self.distinct[row.text, group, cells] = first._replace(last_line=row.line)
            self.set_aside[REPEAT].append(row.line)
        # A row votes once for each way it is spelled, so neither repeats nor their order can rename a class.
        if (first.line, row.labels) not in self.tallied:
            self.tallied.add((first.line, row.labels))
            for column, reader in enumerate(self.readers):
                if spellings[column]:
                    reader.tally(spellings[column])
                    self.written_cells[column].append(row.labels[column])

    def add_unread(self, fault: Fault) -> None:
        # A broken stretch may hold a row on each of its lines.
        lines = fault.lines if fault.is_broken else [fault.line]
        self.set_aside[fault.reason] += lines
        self.count += len(lines)

    def check_columns(self) -> list[Message]:
        """Refuse a column that cannot be a label, and return warnings."""
        warnings = []
        for reader, cells in zip(self.readers, self.written_cells, strict=True):
            warnings += reader.check(cells)
        for (first, one), (second, other) in combinations(enumerate(self.readers), 2):
            if are_items_of_one_list(one.column, other.column) and one.spellings.keys() & other.spellings.keys():
                # Two questions with the same answers would sometimes agree.
                agree = any(entry.cells[first] == entry.cells[second] != () for entry in self.distinct.values())
                warnings += [] if agree else [message("shuffled_items", one=one.column, other=other.column)]
        return warnings

    def snapshot(self) -> Snapshot:
        return Snapshot(self.readers, list(self.distinct.values()), dict(self.set_aside))


def _without_disguised_classes(snapshot: Snapshot) -> Snapshot:
    """The rows of a class in disguise, such as `**оплата**`, go to the class that was meant."""
    readers = [reader.unmasked() for reader in snapshot.readers]
    if not any(reader.meant for reader in readers):
        return snapshot
    entries = []
    for entry in snapshot.entries:
        for column, reader in enumerate(readers):
            entry = entry.relabelled(column, (reader.meant.get(key, key) for key in entry.cells[column]))
        entries.append(entry._replace(collected=entry.cells))
    return Snapshot(readers, entries, snapshot.set_aside).without_repeats()


def _with_joined_labels(snapshot: Snapshot) -> Snapshot:
    """For a file with a row for each label: in its multi-label columns, each row gets all the labels of its text."""
    entries = snapshot.entries
    for column in (column for column, reader in enumerate(snapshot.readers) if reader.separator):
        keys: dict[Text, set[str]] = defaultdict(set)
        for entry in entries:
            keys[entry.text].update(entry.cells[column])
        entries = [entry.relabelled(column, keys[entry.text] - {NONE_KEY} or keys[entry.text]) for entry in entries]
    entries = [entry._replace(collected=entry.cells) for entry in entries]
    return Snapshot(snapshot.readers, entries, snapshot.set_aside).without_repeats()


def _warnings_of_faults(path: Path, faults: list[Fault]) -> Iterator[Message]:
    first_lines = [fault.line for fault in faults if fault.is_broken]
    if first_lines:
        yield message("broken_rows", path=str(path), lines=first_lines)
    for fault in faults:
        if fault.reason == CUT_SHORT:
            yield message("last_row_cut", path=str(path), line=fault.line)


def _refuse_mixed_separators(path: Path, broken: list[Fault]) -> None:
    """Even one such row is too many, since every row that the collector adds from now on would be lost too."""
    lines = [fault.line for fault in broken if fault.reason == OTHER_SEPARATOR]
    if lines:
        raise UserError(
            tr(
                "{} mixes separators: line {} has another one than the header. Excel may have saved it with "
                "its own. Bring all rows to the collector's separator.",
                path,
                listing(lines),
            )
        )


def _refuse_broken_file(path: Path, broken: list[Fault], rows: _RowGatherer) -> None:
    broken_lines = sum(len(fault.lines) for fault in broken)
    allowed = max(MAX_BROKEN_LINES, MAX_BROKEN_SHARE * (rows.count + broken_lines))
    if broken_lines > allowed or (broken and not rows.distinct):
        examples = "\n  ".join(f"{fault.place}: {fault.reason}" for fault in broken[:5])
        raise UserError(
            tr(
                "{} has {} beside {}:\n"
                "  {}\n"
                "All rows need the header's separator, and a text that holds it or a quote must be in quotes.",
                path,
                count(broken_lines, "broken line"),
                count(rows.count, "whole row"),
                examples,
            )
        )
