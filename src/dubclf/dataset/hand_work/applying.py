"""What verdicts make of the rows. Preparing, recording and the queues all ask this, and so cannot disagree."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from dubclf.dataset.account import NO_LABEL, Checked
from dubclf.dataset.hand_work.verdicts import Correction, Verdict
from dubclf.dataset.identity import TextKey
from dubclf.dataset.labels import ClassReader
from dubclf.dataset.origins import BulkDrops
from dubclf.dataset.snapshot import Entry, Snapshot, by_text_key, group_of_its_own
from dubclf.support.messages import message

DROPPED = message("dropped")


class JudgedRow(NamedTuple):
    """A row with the labels that the verdicts leave it."""

    entry: Entry
    # Those that apply to it, in the order in which they do.
    verdicts: tuple[Correction, ...] = ()

    @property
    def is_dropped(self) -> bool:
        return any(verdict.drops_whole_row for verdict in self.verdicts)

    def verdicts_in(self, column: str) -> list[Correction]:
        """Those on its label in this column, or on the whole row."""
        return [verdict for verdict in self.verdicts if verdict.column in ("", column)]


@dataclass(frozen=True)
class Corrected:
    snapshot: Snapshot
    # The rows that have the `TextKey` of some verdict, dropped ones too.
    judged: list[JudgedRow]
    # For each label column, the classes that a fix gives and that no row has any more.
    gone_classes: list[set[str]]
    counts: Checked


def judge_rows(
    same_key: Sequence[Entry], corrections: Sequence[Correction], readers: list[ClassReader]
) -> list[JudgedRow]:
    """Apply the verdicts on one `TextKey`, in the order in which they were given, to the rows that have it."""
    rows = {entry.line: JudgedRow(entry) for entry in same_key}
    # A dropped row is named by the collector's labels, so those verdicts come before any fix.
    for correction in sorted(corrections, key=lambda correction: not correction.drops_whole_row):
        for reached in correction.rows_reached(same_key):
            entry, verdicts = rows[reached.line]
            columns = correction.matching_columns(entry.cells, readers)
            if not columns:
                continue
            if not correction.drops_whole_row:
                for column in columns:
                    entry = _with_verdict(entry, column, correction, readers[column])
            rows[entry.line] = JudgedRow(entry, (*verdicts, correction))
    return list(rows.values())


def _with_verdict(entry: Entry, column: int, correction: Correction, reader: ClassReader) -> Entry:
    if correction.verdict is Verdict.DROP:
        return entry.relabelled(column, ())
    if correction.gives_label:
        entry = entry.relabelled(column, correction.classes(reader))
    return entry._replace(checked=entry.checked | {column})


def added_rows(additions: Iterable[Correction], by_key: dict[TextKey, list[Entry]], columns: int) -> list[Entry]:
    """A row for each added text that these rows lack. It has no label until the verdicts are applied."""
    no_labels = ((),) * columns
    added: dict[TextKey, list[Entry]] = {}
    for line, addition in zip(count(-1, -1), additions):
        key = addition.key
        reached = addition.rows_reached([*by_key.get(key, []), *added.get(key, [])])
        if not any(row.text == addition.text or addition.reach.is_loose for row in reached):
            group = addition.group or group_of_its_own(key)
            added.setdefault(key, []).append(Entry(line, line, addition.text, key, group, no_labels, no_labels))
    return [entry for entries in added.values() for entry in entries]


def started_classes(corrections: Iterable[Correction], reader: ClassReader) -> dict[str, str]:
    """The name of each key of a class that these verdicts have started in the reader's column."""
    names: dict[str, str] = {}
    for correction in corrections:
        if correction.starts_class and correction.column == reader.column:
            names = correction.classes(reader) | names
    return names


def apply_corrections(
    snapshot: Snapshot, corrections: list[Correction], additions: list[Correction], former_keys: list[set[str]]
) -> Corrected:
    """Add, fix, keep and drop as the verdicts say. `additions` are those of them that add a row to this data set.

    `former_keys` has, for each label column, every class that the project has had.
    """
    if not corrections:
        return Corrected(snapshot, [], [set() for _ in snapshot.readers], Checked())
    readers = [reader.with_classes(started_classes(corrections, reader)) for reader in snapshot.readers]
    entries = [*snapshot.entries, *added_rows(additions, by_text_key(snapshot.entries), len(readers))]
    judged = _judge_all(entries, corrections, readers)
    applied = {verdict for row in judged for verdict in row.verdicts}
    fixes = [correction for correction in corrections if correction.gives_label and correction in applied]
    gone_classes = [_gone_classes(fixes, reader, keys) for reader, keys in zip(readers, former_keys, strict=True)]
    judged = [JudgedRow(_without_gone_classes(row.entry, readers), row.verdicts) for row in judged]

    by_line = {row.entry.line: row.entry for row in judged}
    corrected = Snapshot(readers, [by_line.get(entry.line, entry) for entry in entries], snapshot.set_aside)
    corrected = corrected.without([row.entry.line for row in judged if row.is_dropped], DROPPED)
    never_labelled = [entry.line for entry in corrected.entries if not any((*entry.collected, *entry.cells))]
    corrected = corrected.without(never_labelled, NO_LABEL).without_unlabelled(DROPPED).without_repeats()
    counts = _counts(judged, readers)
    counts.corrections = len(corrections)
    counts.unmatched = sum(correction not in applied for correction in corrections)
    return Corrected(corrected, judged, gone_classes, counts)


def bulk_drops(corrected: Corrected, corrections: list[Correction]) -> BulkDrops:
    applied = {verdict for row in corrected.judged for verdict in row.verdicts}
    texts = {drop.text for drop in corrections if drop.is_bulk and drop.drops_whole_row and drop not in applied}
    back = []
    still_dropped = []
    for row in corrected.judged:
        if any(verdict.is_bulk and verdict.drops_whole_row for verdict in row.verdicts):
            still_dropped.append(row.entry.place)
        elif row.entry.text in texts and not row.is_dropped:
            back.append(row.entry.place)
    return BulkDrops(back=sorted(back), still_dropped=sorted(still_dropped))


def _judge_all(entries: list[Entry], corrections: list[Correction], readers: list[ClassReader]) -> list[JudgedRow]:
    verdicts_by_key: dict[TextKey, list[Correction]] = {}
    for correction in corrections:
        verdicts_by_key.setdefault(correction.key, []).append(correction)
    judged = []
    for key, same_key in by_text_key(entry for entry in entries if entry.key in verdicts_by_key).items():
        judged += judge_rows(same_key, verdicts_by_key[key], readers)
    return judged


def _gone_classes(fixes: list[Correction], reader: ClassReader, former_keys: set[str]) -> set[str]:
    """A class that the project never had is a slip, and is refused."""
    gone: set[str] = set()
    for fix in fixes:
        if fix.column != reader.column:
            continue
        lacking = {key: name for key, name in fix.classes(reader).items() if not reader.has(key)}
        unknown = [name for key, name in lacking.items() if key not in former_keys]
        if unknown:
            raise fix.refusal_of_classes(unknown, reader.names, reader)
        gone.update(lacking.values())
    return gone


def _without_gone_classes(entry: Entry, readers: list[ClassReader]) -> Entry:
    """Such a label is left empty, since the collector's is known to be wrong."""
    for column, reader in enumerate(readers):
        if not all(map(reader.has, entry.cells[column])):
            entry = entry.relabelled(column, ())
    return entry


def _counts(judged: list[JudgedRow], readers: list[ClassReader]) -> Checked:
    counts = Checked(dropped_rows=sum(row.is_dropped for row in judged))
    for entry, _ in (row for row in judged if not row.is_dropped and not row.entry.is_added):
        for column in range(len(readers)):
            if entry.collected[column] and not entry.cells[column]:
                counts.dropped_labels += 1
            elif entry.cells[column] != entry.collected[column]:
                counts.fixed_labels += 1
            elif entry.cells[column] and column in entry.checked:
                counts.kept_labels += 1
    return counts
