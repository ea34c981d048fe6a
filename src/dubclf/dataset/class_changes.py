"""Noticing that classes have been renamed, merged or split.

Each snapshot is compared with the samples that the inventory kept of the last one's classes. If nearly all of a class's
texts are now in another, it was renamed or merged. If a good share are in a new one, by the collector's labels or by
verdicts, it was split. Both stay in the inventory for as long as they hold.

Nothing here relabels a row. A rename is followed only once the user has put it in `data.aliases`.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from dubclf.dataset.identity import TextHash, hash_of_key, text_hash
from dubclf.dataset.inventory import ClassHistory, ClassSample, ClassSplit, Inventory, Rename
from dubclf.dataset.labels import NONE_KEY, ClassReader, names_in
from dubclf.dataset.labels_file import LabelsFile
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
    sizes: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    # For a pair of classes, the rows that have left the first and have the second.
    moved: dict[tuple[str, str], float] = field(default_factory=lambda: defaultdict(float))

    def add(self, before: Iterable[str], after: Collection[str], rows: float) -> None:
        for old in set(before) - {NONE_KEY}:
            self.sizes[old] += rows
            if old not in after:
                for new in set(after) - {NONE_KEY}:
                    self.moved[old, new] += rows

    def share(self, old: str, new: str) -> float:
        return self.moved[old, new] / self.sizes[old]

    def of_at_least(self, share: float, rows: int) -> list[tuple[str, str]]:
        """The pairs of classes between which that much of the first has moved, the largest move first."""
        pairs = sorted(self.moved, key=lambda pair: (-self.moved[pair], pair))
        return [pair for pair in pairs if self.moved[pair] >= rows and self.share(*pair) >= share]


@dataclass(frozen=True)
class ColumnClasses:
    """One label column's classes in this snapshot, and their history."""

    reader: ClassReader
    history: ClassHistory
    file_digest: str
    # The rows of each class by its key: as the collector gives them, once the verdicts are applied, and of the latter
    # those that have it on the collector's word alone.
    collected: Counter[str]
    corrected: Counter[str]
    unchecked: Counter[str]

    @property
    def name(self) -> str:
        return self.reader.column

    def key(self, name: str) -> str:
        return self.reader.todays_key(name)

    def keys(self, label: Label) -> set[str]:
        return set(map(self.key, names_in(label)))

    def todays_name(self, name: str) -> str:
        return self.names.get(self.key(name), name)

    @cached_property
    def names(self) -> dict[str, str]:
        """By its key, each class that the project has or ever had, and that no alias has replaced."""
        names = {class_key(new): new for new in self.reader.aliases.values() if new}
        names |= {class_key(name): name for name in self.history.names if self.key(name) == class_key(name)}
        return names | {key: self.reader.name(key) for key in self.collected | self.corrected}

    @property
    def gone(self) -> set[str]:
        """The classes that have had rows and have none now, but for those whose rows are all in new halves."""
        shares: dict[str, float] = defaultdict(float)
        for split in self.history.splits:
            shares[self.key(split.parent)] += split.share
        return {key for key in self.keys(self.history.names) - self.corrected.keys() if shares[key] < RENAMED_SHARE}

    def test_rows_of(self, name: str, test: ScoredRows) -> list[int]:
        labels = test.labels.get(self.name, [])
        return [row for row, label in enumerate(labels) if self.key(name) in self.keys(label)]


def former_keys(snapshot: Snapshot, inventory: Inventory) -> list[set[str]]:
    """For each label column, the classes that the project has had before, whether or not they have rows today."""
    return [set(map(reader.todays_key, _history_of(reader, inventory).names)) for reader in snapshot.readers]


def follow_classes(
    file: LabelsFile, corrected: Snapshot, test: ScoredRows, inventory: Inventory
) -> list[ColumnClasses]:
    """Each label column's classes, with the inventory's history of them brought up to date."""
    hashes = [hash_of_key(entry.key) for entry in file.snapshot.entries]
    columns = []
    for column, reader in enumerate(corrected.readers):
        unchecked = replace(corrected, entries=[entry for entry in corrected.entries if column not in entry.checked])
        classes = ColumnClasses(
            reader,
            _history_of(reader, inventory),
            file.digest,
            collected=file.snapshot.class_sizes(column),
            corrected=corrected.class_sizes(column),
            unchecked=unchecked.class_sizes(column),
        )
        members = _texts_by_class(file.snapshot, column, hashes)
        by_collector = _moves_since_last_snapshot(classes, members)
        history = ClassHistory(
            names=sorted({*classes.history.names, *map(reader.name, classes.collected | classes.corrected)}),
            samples={reader.name(key): ClassSample.of(members[key]) for key in sorted(classes.collected)},
            renames=_renames(classes, by_collector),
            splits=_splits(classes, by_collector, _moves_by_verdicts(corrected, column), test),
        )
        columns.append(replace(classes, history=history))
    return columns


def _history_of(reader: ClassReader, inventory: Inventory) -> ClassHistory:
    return inventory.classes.get(reader.column, ClassHistory())


def _texts_by_class(snapshot: Snapshot, column: int, hashes: list[TextHash]) -> dict[str, set[TextHash]]:
    members = defaultdict(set)
    for entry, hashed in zip(snapshot.entries, hashes, strict=True):
        for key in entry.cells[column]:
            members[key].add(hashed)
    return members


def _moves_since_last_snapshot(classes: ColumnClasses, members: dict[str, set[TextHash]]) -> Moves:
    """Each sampled text stands for its share of its class. One that is gone or has lost its label says nothing."""
    sampled = {hashed for sample in classes.history.samples.values() for hashed in sample.hashes}
    todays_keys = defaultdict(list)
    for key, hashes in members.items():
        for hashed in hashes & sampled:
            todays_keys[hashed].append(key)
    moves = Moves()
    for name, sample in classes.history.samples.items():
        hashes_then = sample.hashes
        for hashed in hashes_then:
            if hashed in todays_keys:
                moves.add([classes.key(name)], todays_keys[hashed], sample.size / len(hashes_then))
    return moves


def _moves_by_verdicts(corrected: Snapshot, column: int) -> Moves:
    moves = Moves()
    cells = Counter((entry.collected[column], entry.cells[column]) for entry in corrected.entries)
    for (before, after), rows in cells.items():
        moves.add(before, after, rows)
    return moves


def _renames(classes: ColumnClasses, by_collector: Moves) -> list[Rename]:
    """The earlier ones and this snapshot's, as far as they stand."""
    renames = {rename.old: rename for rename in classes.history.renames}
    # Of two for one class, as a multi-label column may give, the likelier comes first.
    for old, new in by_collector.of_at_least(RENAMED_SHARE, rows=1):
        name = classes.names.get(old, old)
        rows = round(by_collector.moved[old, new])
        renames.setdefault(name, Rename(old=name, new=classes.names[new], rows=rows, file_digest=classes.file_digest))
    return [renames[name] for name in sorted(renames) if _rename_stands(renames[name], classes)]


def _rename_stands(rename: Rename, classes: ColumnClasses) -> bool:
    """Whether the new name has rows, while the old one has no alias and hardly any rows, unlike after a swap."""
    old = classes.key(rename.old)
    is_nearly_gone = rename.rows >= RENAMED_SHARE * (rename.rows + classes.collected[old])
    return classes.key(rename.new) in classes.collected and old == class_key(rename.old) and is_nearly_gone


def _splits(classes: ColumnClasses, by_collector: Moves, by_verdicts: Moves, test: ScoredRows) -> list[ClassSplit]:
    """The earlier ones that stand, and then this snapshot's."""
    splits = []
    shares = _shares_split_off(classes, by_collector, by_verdicts)
    for split in classes.history.splits:
        parent = classes.key(split.parent)
        child = classes.key(split.child)
        # An alias may have merged its halves again, or its verdicts may have been taken back.
        if child in classes.corrected and child != parent:
            fewest = min(split.unchecked_rows, classes.unchecked[parent])
            share = round(shares.pop((parent, child), split.share), 3)
            splits.append(split.model_copy(update={"unchecked_rows": fewest, "share": share}))
    return splits + [_new_split(parent, child, share, classes, test) for (parent, child), share in shares.items()]


def _shares_split_off(classes: ColumnClasses, by_collector: Moves, by_verdicts: Moves) -> dict[tuple[str, str], float]:
    """For each class and new class between which the collector or verdicts have moved enough rows."""
    shares = {}
    former = classes.keys(classes.history.names)
    for parent, child in by_collector.of_at_least(SPLIT_SHARE, LEAST_MOVED):
        share = by_collector.share(parent, child)
        is_renamed = share >= RENAMED_SHARE and parent not in classes.collected
        if child not in former and not is_renamed:
            shares[parent, child] = share
    for parent, child in by_verdicts.of_at_least(SPLIT_SHARE, LEAST_MOVED):
        # A class is new here if it is mostly of the verdicts' making.
        if 2 * classes.collected[child] < by_verdicts.moved[parent, child]:
            shares[parent, child] = by_verdicts.share(parent, child)
    return shares


def _new_split(parent: str, child: str, share: float, classes: ColumnClasses, test: ScoredRows) -> ClassSplit:
    name = classes.names[parent]
    return ClassSplit(
        parent=name,
        child=classes.names[child],
        share=round(share, 3),
        test_rows=sorted(text_hash(test.texts[row]) for row in classes.test_rows_of(name, test)),
        unchecked_rows=classes.unchecked[parent],
        collected_rows=classes.collected[child],
    )
