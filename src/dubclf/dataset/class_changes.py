"""Noticing that classes have been renamed, merged or split.

Nothing here relabels a row. A rename is followed only once the user has put it in `data.aliases`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from dubclf.dataset.identity import hash_of_key, text_hash
from dubclf.dataset.inventory import ClassHistory, ClassSplit, Rename
from dubclf.dataset.labels import NONE_KEY, Cell, names_in
from dubclf.dataset.origins import Origins
from dubclf.dataset.snapshot import Snapshot
from dubclf.dataset.test_rows import ScoredRows
from dubclf.portable.schema import Label
from dubclf.portable.text import class_key

RENAMED_SHARE = 0.9
SPLIT_SHARE = 0.2
# Fewer rows that move are only a few mended labels.
LEAST_MOVED = 5


@dataclass
class Moves:
    """Where the rows of each class have gone between two labellings. Classes are known by their keys."""

    # Each class's rows before.
    sizes: Counter[str] = field(default_factory=Counter)
    # For a pair of classes, the rows that have left the first and have the second.
    moved: Counter[tuple[str, str]] = field(default_factory=Counter)

    def add(self, before: Iterable[str], after: Cell, rows: int) -> None:
        for old in set(before) - {NONE_KEY}:
            self.sizes[old] += rows
            if old not in after:
                self.moved.update({(old, new): rows for new in after if new != NONE_KEY})

    def share(self, old: str, new: str) -> float:
        return self.moved[old, new] / self.sizes[old]

    def of_at_least(self, share: float, rows: int) -> list[tuple[str, str]]:
        """The pairs of classes between which that much of the first has moved, the largest move first."""
        pairs = sorted(self.moved, key=lambda pair: (-self.moved[pair], pair))
        return [pair for pair in pairs if self.moved[pair] >= rows and self.share(*pair) >= share]


class ClassTracker:
    """Follows one label column from the last snapshot to this one, and keeps its history in the snapshot's inventory.

    It is made before the corrections are applied, and `update` is called after.
    """

    def __init__(self, snapshot: Snapshot, column: int, last_labels: list[Label]) -> None:
        """`last_labels` has the collector's label in the last snapshot for each of the snapshot's entries."""
        self.snapshot = snapshot
        self.column = column
        self.reader = snapshot.readers[column]
        self.history = snapshot.inventory.classes.setdefault(self.reader.column, ClassHistory())
        # The rows of each class, as the collector gives them.
        self.collected = self._class_sizes()
        self.collectors_moves = Moves()
        cells = (entry.cells[column] for entry in snapshot.entries)
        for (names, cell), rows in Counter(zip(map(names_in, last_labels), cells, strict=True)).items():
            if cell:
                self.collectors_moves.add(map(self.key, names), cell, rows)
        # The name of each class that the project has ever had, and that no alias has replaced.
        self.names = {class_key(new): new for new in self.reader.aliases.values() if new}
        self.names |= {class_key(name): name for name in self.history.names if self.key(name) == class_key(name)}
        self.reader.former_keys = set(map(self.key, self.history.names))

    def key(self, name: str) -> str:
        """Today's key for a class that had this name, which has already been through the aliases of its own day."""
        return self.reader.todays_key(name)

    def keys(self, label: Label) -> set[str]:
        return set(map(self.key, names_in(label)))

    def todays_name(self, name: str) -> str:
        return self.names.get(self.key(name), name)

    @cached_property
    def corrected(self) -> Counter[str]:
        """The rows of each class once the corrections are applied."""
        return self._class_sizes()

    @property
    def gone(self) -> set[str]:
        """The classes that have had rows and have none now, but for those whose rows are all in new halves."""
        shares: dict[str, float] = defaultdict(float)
        for split in self.history.splits:
            shares[self.key(split.parent)] += split.share
        return {key for key in self.reader.former_keys - self.corrected.keys() if shares[key] < RENAMED_SHARE}

    def unchecked_rows(self, name: str) -> int:
        """How many rows have this class on the collector's word alone."""
        key = self.key(name)
        column = self.column
        return sum(key in entry.cells[column] and column not in entry.checked for entry in self.snapshot.entries)

    def test_rows_of(self, name: str, test: ScoredRows) -> list[int]:
        labels = test.labels.get(self.reader.column, [])
        return [row for row, label in enumerate(labels) if self.key(name) in self.keys(label)]

    def update(self, test: ScoredRows) -> None:
        """Enter today's classes, renames and splits in the history, and take out those that no longer stand."""
        history = self.history
        todays_names = {key: self.reader.name(key) for key in self.collected | self.corrected}
        self.names |= todays_names
        history.names = sorted({*history.names, *todays_names.values()})

        renames = {rename.old: rename for rename in [*self._renames_since_last_snapshot(), *history.renames]}
        history.renames = [rename for _, rename in sorted(renames.items()) if self._rename_stands(rename)]

        history.splits = list(filter(self._split_stands, history.splits))
        known = {(self.key(split.parent), self.key(split.child)) for split in history.splits}
        for (parent, child), share in self._splits().items():
            if (parent, child) not in known:
                history.splits.append(self._new_split(parent, child, share, test))
        for split in history.splits:
            split.unchecked_rows = min(split.unchecked_rows, self.unchecked_rows(split.parent))

    def _class_sizes(self) -> Counter[str]:
        return Counter(key for entry in self.snapshot.entries for key in entry.cells[self.column] if key != NONE_KEY)

    def _renames_since_last_snapshot(self) -> Iterator[Rename]:
        """Of two for one class, as a multi-label column may give, the likelier comes last."""
        moves = self.collectors_moves
        for old, new in reversed(moves.of_at_least(RENAMED_SHARE, rows=1)):
            rows = moves.moved[old, new]
            yield Rename(
                old=self.names.get(old, old), new=self.names[new], rows=rows, file_digest=self.snapshot.file_digest
            )

    def _rename_stands(self, rename: Rename) -> bool:
        """Whether the new name has rows, while the old one has no alias and hardly any rows, unlike after a swap."""
        old = self.key(rename.old)
        is_nearly_gone = rename.rows >= RENAMED_SHARE * (rename.rows + self.collected[old])
        return self.key(rename.new) in self.collected and old == class_key(rename.old) and is_nearly_gone

    def _split_stands(self, split: ClassSplit) -> bool:
        """An alias may have merged its halves again, or its verdicts may have been taken back."""
        child = self.key(split.child)
        return child in self.corrected and child != self.key(split.parent)

    def _splits(self) -> dict[tuple[str, str], float]:
        """The share moved, for each class and new class between which the collector or verdicts have moved enough."""
        splits = {}
        for parent, child in self.collectors_moves.of_at_least(SPLIT_SHARE, LEAST_MOVED):
            share = self.collectors_moves.share(parent, child)
            is_renamed = share >= RENAMED_SHARE and parent not in self.collected
            if child not in self.reader.former_keys and not is_renamed:
                splits[parent, child] = share
        by_verdicts = Moves()
        cells = Counter((entry.collected[self.column], entry.cells[self.column]) for entry in self.snapshot.entries)
        for (before, after), rows in cells.items():
            by_verdicts.add(before, after, rows)
        for parent, child in by_verdicts.of_at_least(SPLIT_SHARE, LEAST_MOVED):
            # A class is new here if it is mostly of the verdicts' making.
            if 2 * self.collected[child] < by_verdicts.moved[parent, child]:
                splits[parent, child] = by_verdicts.share(parent, child)
        return splits

    def _new_split(self, parent: str, child: str, share: float, test: ScoredRows) -> ClassSplit:
        name = self.names[parent]
        return ClassSplit(
            parent=name,
            child=self.names[child],
            share=round(share, 3),
            test_rows=sorted(text_hash(test.texts[row]) for row in self.test_rows_of(name, test)),
            unchecked_rows=self.unchecked_rows(name),
            collected_rows=self.collected[child],
        )


def track_classes(snapshot: Snapshot, last: Origins | None) -> list[ClassTracker]:
    """A tracker for each label column. `last` are the rows that were last prepared, if they are still there."""
    position_by_hash = {key: position for position, key in enumerate(last.rows.text_hashes)} if last else {}
    positions = [position_by_hash.get(hash_of_key(entry.key)) if last else None for entry in snapshot.entries]
    trackers = []
    for column, reader in enumerate(snapshot.readers):
        last_labels: list[Label] = [None] * len(positions)
        if last and reader.column in last.columns:
            labels = last.collected_labels(reader.column)
            last_labels = [None if position is None else labels[position] for position in positions]
            # An earlier release kept no inventory.
            history = snapshot.inventory.classes.setdefault(reader.column, ClassHistory())
            last_names = {name for label in labels for name in names_in(label)}
            history.names = sorted({*history.names, *last_names, *last.columns[reader.column].classes})
        trackers.append(ClassTracker(snapshot, column, last_labels))
    return trackers
