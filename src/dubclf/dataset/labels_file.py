"""Reading the labels file into a snapshot, as the collector wrote it."""

import hashlib
from collections.abc import Container
from pathlib import Path

from dubclf.dataset.account import NO_LABEL
from dubclf.dataset.columns import PickedRow, pick_columns
from dubclf.dataset.guess import UnclearColumnsError, guess_columns
from dubclf.dataset.identity import hash_of_key, text_key
from dubclf.dataset.labels import Cell, ClassReader
from dubclf.dataset.settings import DataSettings
from dubclf.dataset.snapshot import REPEAT, TEXT_GROUP_PREFIX, Entry, Identity, Snapshot
from dubclf.reading.files import parse_table
from dubclf.reading.table import CUT_SHORT, OTHER_SEPARATOR, Fault, MissingColumnsError, Table
from dubclf.support.errors import UserError, count, listing
from dubclf.support.language import tr
from dubclf.support.messages import message

# More broken lines than both of these mean a broken file, and a model of what is left would mislead.
MAX_BROKEN_SHARE = 0.1
MAX_BROKEN_LINES = 2
NO_TEXT = message("no_text")


def read_snapshot(content: bytes, settings: DataSettings, corrected: Container[str] = ()) -> Snapshot:
    """The distinct rows of the labels file, with no correction applied.

    A row with no label is an entry only if the key of its text is among the `corrected`, since a fix may label it.
    """
    table = _open_labels(content, settings)
    builder = _SnapshotBuilder(settings, corrected)
    for row in pick_columns(table, settings):
        builder.add_row(row)
    builder.settle_classes()
    for entry in builder.snapshot.entries:
        entry.collected = entry.cells
    builder.add_faults(table)
    builder.snapshot.header = [
        name for name in [*table.header, *table.late_columns] if name and name not in table.nested
    ]
    builder.snapshot.file_digest = hashlib.sha256(content).hexdigest()
    return builder.snapshot


def _open_labels(content: bytes, settings: DataSettings) -> Table:
    """The file as a table. If it lacks a column, the error offers a guess at the right settings."""
    path = Path(settings.path)
    table = parse_table(path, content, settings.columns)
    try:
        table.positions(settings.columns)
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


class _SnapshotBuilder:
    """Fills a snapshot: each row in turn, then the classes, then the lines that could not be read."""

    def __init__(self, settings: DataSettings, corrected: Container[str]) -> None:
        self.corrected = corrected
        self.readers = [ClassReader.for_column(name, settings) for name in settings.labels]
        self.snapshot = Snapshot(self.readers)
        self.distinct: dict[Identity, Entry] = {}
        # One object for each different value: a large file has few of them, in very many rows.
        self.shared_cells: dict[tuple[Cell, ...], tuple[Cell, ...]] = {}
        # The line of each entry, with each way of writing its labels that has been counted.
        self.tallied: set[tuple[int, tuple[str, ...]]] = set()
        # For each label column, its filled cells as they are written.
        self.written_cells: list[list[str]] = [[] for _ in self.readers]

    def add_row(self, row: PickedRow) -> None:
        snapshot = self.snapshot
        snapshot.rows_read += 1
        if not any(row.text):
            snapshot.set_aside[NO_TEXT].append(row.line)
            return
        spellings = [reader.read(cell, row.line) for reader, cell in zip(self.readers, row.labels, strict=True)]
        key = text_key(row.text)
        if not any(spellings) and key not in self.corrected:
            snapshot.set_aside[NO_LABEL].append(row.line)
            snapshot.unlabelled.setdefault(row.text, row.line)
            return
        group = row.group or TEXT_GROUP_PREFIX + hash_of_key(key)
        cells = tuple(tuple(sorted(class_keys)) for class_keys in spellings)
        cells = self.shared_cells.setdefault(cells, cells)
        entry = Entry(row.line, row.line, row.text, key, group, cells)
        first = self.distinct.setdefault((row.text, group, cells), entry)
        if first.line != row.line:
            first.last_line = row.line
            snapshot.set_aside[REPEAT].append(row.line)
        # A row votes once for each way it is spelled, so neither repeats nor their order can rename a class.
        if (first.line, row.labels) not in self.tallied:
            self.tallied.add((first.line, row.labels))
            for column, reader in enumerate(self.readers):
                if spellings[column]:
                    reader.tally(spellings[column])
                    self.written_cells[column].append(row.labels[column])

    def settle_classes(self) -> None:
        self.snapshot.entries = list(self.distinct.values())
        for column, reader in enumerate(self.readers):
            self.snapshot.warnings += reader.check(self.written_cells[column])
            self.snapshot.merge_disguised_classes(column)

    def add_faults(self, table: Table) -> None:
        """Enter the lines that could not be read, or refuse the file for them."""
        snapshot = self.snapshot
        faults = sorted(table.faults, key=lambda fault: fault.line)
        broken = [fault for fault in faults if fault.is_broken]
        _refuse_mixed_separators(table.path, broken)
        _refuse_broken_file(table.path, broken, snapshot)
        snapshot.warnings += table.warnings
        if broken:
            first_lines = [fault.line for fault in broken]
            snapshot.warnings.append(message("broken_rows", path=str(table.path), lines=first_lines))
        for fault in faults:
            if fault.reason == CUT_SHORT:
                snapshot.warnings.append(message("last_row_cut", path=str(table.path), line=fault.line))
            # A broken stretch may hold a row on each of its lines.
            lines = fault.lines if fault.is_broken else [fault.line]
            snapshot.set_aside[fault.reason] += lines
            snapshot.rows_read += len(lines)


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


def _refuse_broken_file(path: Path, broken: list[Fault], snapshot: Snapshot) -> None:
    broken_lines = sum(len(fault.lines) for fault in broken)
    allowed = max(MAX_BROKEN_LINES, MAX_BROKEN_SHARE * (snapshot.rows_read + broken_lines))
    if broken_lines > allowed or (broken and not snapshot.entries):
        examples = "\n  ".join(f"{fault.place}: {fault.reason}" for fault in broken[:5])
        raise UserError(
            tr(
                "{} has {} beside {}:\n"
                "  {}\n"
                "All rows need the header's separator, and a text that holds it or a quote must be in quotes.",
                path,
                count(broken_lines, "broken line"),
                count(snapshot.rows_read, "whole row"),
                examples,
            )
        )
