"""The rows in use at one step of preparing, and why each other row is set aside.

A step takes a `Snapshot` and returns another. Each row that leaves `entries` is entered in `set_aside`, so that the
account can say what became of every line.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from dubclf.dataset.identity import CollectedId, Place, RowId, TextKey, collected_id, hash_of_key, place_of, row_id
from dubclf.dataset.labels import NONE_KEY, Cell, ClassReader
from dubclf.portable.text import Text
from dubclf.support.messages import Message, message

# Starts the name of the group that a row with none is given, which it shares with the rows of the same text.
TEXT_GROUP_PREFIX = "text:"
# The names that dubclf has given: after a text, after half of a pair, and in 0.3 to rows that were added together.
MADE_UP_GROUP = re.compile(r"(text|half):[0-9a-f]+|added:[\d-]+")
REPEAT = message("repeat")


class Entry(NamedTuple):
    """A row in use, which stands for its exact repeats too."""

    # Rows that a person has added have no line, and are told apart by negative numbers.
    line: int
    # Where the row, or its last exact repeat, stands.
    last_line: int
    text: Text
    key: TextKey
    group: str
    # One for each label column.
    cells: tuple[Cell, ...]
    # `cells` as the collector gave them, before any verdict or setting changed them.
    collected: tuple[Cell, ...]
    # The columns in which a person has kept or fixed its label.
    checked: frozenset[int] = frozenset()

    @property
    def is_added(self) -> bool:
        return self.line < 0

    @property
    def id(self) -> RowId:
        return row_id(self.text, self.group, self.cells)

    @property
    def collected_id(self) -> CollectedId:
        return collected_id(self.key, self.collected)

    @property
    def place(self) -> Place:
        return place_of(hash_of_key(self.key), self.group)

    def is_fixed(self, column: int) -> bool:
        return column in self.checked and self.cells[column] != self.collected[column]

    def relabelled(self, column: int, keys: Iterable[str]) -> "Entry":
        cell = tuple(sorted(set(keys)))
        return self._replace(cells=(*self.cells[:column], cell, *self.cells[column + 1 :]))


def group_of_its_own(key: TextKey) -> str:
    return TEXT_GROUP_PREFIX + hash_of_key(key)


def by_text_key(entries: Iterable[Entry]) -> dict[TextKey, list[Entry]]:
    by_key = defaultdict(list)
    for entry in entries:
        by_key[entry.key].append(entry)
    return dict(by_key)


@dataclass(frozen=True)
class Snapshot:
    """A label column is known by its position, both in `readers` and in each entry's `cells`."""

    readers: list[ClassReader]
    entries: list[Entry]
    # For each reason, the lines of the rows that are not used.
    set_aside: dict[Message, list[int]] = field(default_factory=dict)

    def class_sizes(self, column: int) -> Counter[str]:
        """The number of rows of each class, by its key."""
        return Counter(key for entry in self.entries for key in entry.cells[column] if key != NONE_KEY)

    def without(self, lines: Collection[int], reason: Message) -> "Snapshot":
        if not lines:
            return self
        leaving = set(lines)
        entries = [entry for entry in self.entries if entry.line not in leaving]
        set_aside = self.set_aside | {reason: [*self.set_aside.get(reason, []), *lines]}
        return Snapshot(self.readers, entries, set_aside)

    def without_unlabelled(self, reason: Message) -> "Snapshot":
        return self.without([entry.line for entry in self.entries if not any(entry.cells)], reason)

    def without_repeats(self) -> "Snapshot":
        """Rows become repeats when their labels change. The first of them stands for all."""
        firsts: dict[tuple[Text, str, tuple[Cell, ...]], Entry] = {}
        repeats = []
        for entry in self.entries:
            row = (entry.text, entry.group, entry.cells)
            first = firsts.setdefault(row, entry)
            if first is not entry:
                last_line = max(first.last_line, entry.last_line)
                firsts[row] = first._replace(last_line=last_line, checked=first.checked | entry.checked)
                repeats.append(entry.line)
        return replace(self, entries=list(firsts.values())).without(repeats, REPEAT)
