"""Texts that have several labels in one column."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

from dubclf.dataset.account import Conflict
from dubclf.dataset.guess import column_that_ends_conflicts
from dubclf.dataset.identity import loose_key
from dubclf.dataset.labels import Cell, ClassReader
from dubclf.dataset.settings import DataSettings
from dubclf.dataset.snapshot import Entry, Snapshot, by_text_key
from dubclf.portable.text import Text
from dubclf.reading.files import parse_table
from dubclf.reading.table import name_key
from dubclf.support.messages import Message, message
from dubclf.support.params import as_yaml

# For each row of the file.
MANY_CONFLICTS = 0.05
FINAL_QUESTION_MARK = re.compile(r"\?[^\w?]*$")


def settle_conflicts(snapshot: Snapshot, keep: str) -> tuple[Snapshot, list[Conflict]]:
    """List the conflicts, and `keep` "all" of their labels, the "last" or "none"."""
    conflicts = []
    emptied: dict[int, Entry] = {}
    for same_text, column in product(_repeated_texts(snapshot), range(len(snapshot.readers))):
        labelled = [entry for entry in same_text if entry.cells[column]]
        if len({entry.cells[column] for entry in labelled}) < 2:
            continue
        conflicts.append(_conflict(labelled, column, snapshot.readers[column]))
        staying = _labels_that_stay(labelled, column, keep)
        for entry in labelled:
            if entry.cells[column] not in staying:
                emptied[entry.line] = emptied.get(entry.line, entry).relabelled(column, ())
    if not emptied:
        return snapshot, conflicts
    settled = replace(snapshot, entries=[emptied.get(entry.line, entry) for entry in snapshot.entries])
    return settled.without_unlabelled(message("conflict", rule=keep)).without_repeats(), conflicts


def _labels_that_stay(labelled: list[Entry], column: int, keep: str) -> set[Cell]:
    """Unless all do, one that a person has given goes before any of the collector's."""
    if keep in ("all", "join"):
        return {entry.cells[column] for entry in labelled}
    fixed = {entry.cells[column] for entry in labelled if entry.is_fixed(column)}
    if fixed or keep == "none":
        return fixed
    return {max(labelled, key=lambda entry: entry.last_line).cells[column]}


def _repeated_texts(snapshot: Snapshot) -> Iterator[list[Entry]]:
    for same_key in by_text_key(snapshot.entries).values():
        if len(same_key) == 1:
            continue
        by_text = defaultdict(list)
        for entry in same_key:
            by_text[loose_key(entry.text), _are_questions(entry.text)].append(entry)
        yield from by_text.values()


def _are_questions(text: Text) -> tuple[bool, ...]:
    """A question may rightly have another label than the statement in the same words."""
    return tuple(bool(FINAL_QUESTION_MARK.search(half)) for half in text)


def _conflict(labelled: list[Entry], column: int, reader: ClassReader) -> Conflict:
    lines_by_label = defaultdict(list)
    for entry in labelled:
        lines_by_label[reader.spell(entry.cells[column])].append(max(entry.line, 0))
    return Conflict(text=" | ".join(labelled[0].text), column=reader.column, lines_by_label=lines_by_label)


def conflicts_warning(
    conflicts: list[Conflict], rows_read: int, content: bytes, settings: DataSettings
) -> Iterator[Message]:
    """If many texts have several labels. It names any other column of the file that says what each is about."""
    conflicts = [conflict for conflict in conflicts if conflict.column not in settings.flags]
    if len(conflicts) < max(2, MANY_CONFLICTS * rows_read):
        return
    table = parse_table(Path(settings.path), content, settings.columns)
    unused = {name for name in table.header if name_key(name) not in map(name_key, settings.columns)}
    label = conflicts[0].column
    column = column_that_ends_conflicts(table, settings.text[0], label, unused) if table.has(label) else None
    if column and len(settings.text) == 1:
        yield message("second_text", conflicts=len(conflicts), column=column, text=as_yaml([*settings.text, column]))
    elif settings.on_conflict == "all":
        yield message("many_conflicts", conflicts=len(conflicts))
        setting = as_yaml(settings.multi_label | {label: settings.multi_label.get(label, "|")})
        yield message("may_be_multi_label", setting=setting)
