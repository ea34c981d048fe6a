"""Verdicts on many rows at once. They leave the person's own fixes and drops alone. Nothing here writes."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from dubclf.dataset.hand_work.applying import JudgedRow
from dubclf.dataset.hand_work.current_rows import CurrentRows
from dubclf.dataset.hand_work.reach import reach_among
from dubclf.dataset.hand_work.verdicts import Correction, Verdict, labels_as_cell
from dubclf.dataset.snapshot import Entry
from dubclf.portable.text import Text

Fate = Literal["dropped", "fixed", "stands elsewhere"]


def drop_rows(inside: list[Entry], outside: list[Entry], current: CurrentRows) -> Counter[Fate]:
    """Drop the rows `inside`, and count what became of them."""
    # A verdict cannot tell two rows with the same text and labels apart, and the one outside must stay.
    elsewhere = {(entry.text, entry.cells) for entry in outside}
    fates: Counter[Fate] = Counter()
    for row, copies in _distinct(inside, current):
        labels = _collectors_labels(row, current)
        if (row.entry.text, row.entry.collected) in elsewhere:
            fates["stands elsewhere"] += copies
        elif any(verdict.gives_label for verdict in row.verdicts):
            fates["fixed"] += copies
            for column, label in labels.items():
                if label and not row.verdicts_in(column):
                    _enter(row, column, Verdict.DROP, label, current)
        else:
            fates["dropped"] += copies
            if not row.is_dropped:
                # It names the row's labels, so it spares the same text with other labels.
                _enter(row, "", Verdict.DROP, labels_as_cell(labels), current)
    return fates


def restore_rows(entries: list[Entry], current: CurrentRows) -> int:
    """Take back what `drop_rows` did to them, and return for how many rows it had done anything."""
    restored = 0
    for row, copies in _distinct(entries, current):
        drops = [verdict for verdict in row.verdicts if verdict.is_bulk]
        for drop in [*drops, *_outdated_drops(row.entry.text, current)]:
            current.work.withdraw(drop, {row.entry.text}, current.alike(row.entry.text))
        if drops:
            restored += copies
    return restored


def _outdated_drops(text: Text, current: CurrentRows) -> list[Correction]:
    """Those that name labels which the collector has since changed."""
    applied = {verdict for row in current.meant_by(text) for verdict in row.verdicts}
    verdicts = current.work.verdicts_alike(text)
    return [verdict for verdict in verdicts if verdict.is_bulk and verdict.text == text and verdict not in applied]


def keep_rows(entries: list[Entry], current: CurrentRows) -> None:
    """Restore them, and keep each label that the person has not fixed or dropped."""
    restore_rows(entries, current)
    for row, _ in _distinct(entries, current):
        for column, label in _collectors_labels(row, current).items():
            if label and not any(verdict.column == column for verdict in row.verdicts):
                _enter(row, column, Verdict.KEEP, label, current)


def _distinct(entries: list[Entry], current: CurrentRows) -> Iterator[tuple[JudgedRow, int]]:
    """One row for each text and labels, as the verdicts leave it by then, and how many rows it stands for."""
    for (text, cells), copies in Counter((entry.text, entry.cells) for entry in entries).items():
        yield next(row for row in current.meant_by(text) if row.entry.collected == cells), copies


def _collectors_labels(row: JudgedRow, current: CurrentRows) -> dict[str, str]:
    """As the labels file spells them. Empty where the row has none."""
    readers = current.collected.readers.values()
    return {reader.column: reader.spell(cell) for reader, cell in zip(readers, row.entry.collected, strict=True)}


def _enter(row: JudgedRow, column: str, verdict: Verdict, label: str, current: CurrentRows) -> None:
    text = row.entry.text
    alike = current.alike(text)
    correction = Correction(text, column, verdict, label, reach_among(text, alike), is_bulk=verdict is Verdict.DROP)
    current.work.add(correction, alike)
