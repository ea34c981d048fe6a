"""One reading of the labels file: the rows to use, and why each other row is set aside.

`labels_file.read_snapshot` makes a `Snapshot`, and its methods then correct it and thin it out. Each row that leaves
`entries` is entered in `set_aside`, so that the account can say what became of every line.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count, product

from dubclf.dataset.account import NO_LABEL, Checked, Conflict
from dubclf.dataset.hand_work.reach import rows_meant
from dubclf.dataset.hand_work.verdicts import Correction, Verdict
from dubclf.dataset.identity import (
    CollectedId,
    Place,
    RowId,
    TextKey,
    collected_id,
    emoticons,
    hash_of_key,
    place_of,
    row_id,
)
from dubclf.dataset.inventory import Inventory
from dubclf.dataset.labels import NONE, NONE_KEY, Cell, ClassReader
from dubclf.portable.text import Text
from dubclf.support.messages import Message, message

# Starts the name of the group that a row with none is given, which it shares with the rows of the same text.
TEXT_GROUP_PREFIX = "text:"
REPEAT = message("repeat")
DROPPED = message("dropped")

# A row's text, group and labels. Rows that agree in all three are repeats.
Identity = tuple[Text, str, tuple[Cell, ...]]


@dataclass(slots=True)
class Entry:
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
    # The columns in which a person has kept or fixed its label.
    checked: frozenset[int] = frozenset()
    # `cells` as the collector gave them, before any verdict or setting changed them.
    collected: tuple[Cell, ...] = ()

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

    def relabel(self, column: int, keys: Iterable[str]) -> None:
        cell = tuple(sorted(set(keys)))
        self.cells = (*self.cells[:column], cell, *self.cells[column + 1 :])


@dataclass
class Snapshot:
    """A label column is known by its position, both in `readers` and in each entry's `cells`."""

    readers: list[ClassReader]
    # The SHA-256 of the bytes that were read.
    file_digest: str = ""
    # All the file's columns, in use or not.
    header: list[str] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    rows_read: int = 0
    # For each reason, the lines of the rows that are not used.
    set_aside: dict[Message, list[int]] = field(default_factory=lambda: defaultdict(list))
    # For each label column, the classes that were taken out as too rare, with their sizes.
    rare_classes: dict[str, dict[str, int]] = field(default_factory=dict)
    conflicts: list[Conflict] = field(default_factory=list)
    # Texts that wait for a label, each with its first line.
    unlabelled: dict[Text, int] = field(default_factory=dict)
    warnings: list[Message] = field(default_factory=list)
    # Those that a run ends with and the summary opens with.
    urgent: list[Message] = field(default_factory=list)
    checked: Checked = field(default_factory=Checked)
    # What the next snapshot is to be compared with.
    inventory: Inventory = field(default_factory=Inventory)
    # The keys of the texts that a verdict drops, of the test rows, and of their twins.
    withdrawn: set[TextKey] = field(default_factory=set)

    def entries_by_text(self) -> dict[TextKey, list[Entry]]:
        """The entries by their `key`. A text that has none gives an empty list."""
        by_text = defaultdict(list)
        for entry in self.entries:
            by_text[entry.key].append(entry)
        return by_text

    def set_lines_aside(self, lines: set[int], reason: Message) -> None:
        if lines:
            self.set_aside[reason] += lines
            self.entries = [entry for entry in self.entries if entry.line not in lines]

    def tidy(self, why_emptied: Message | None) -> None:
        """After labels have changed, set aside the rows that are now repeats, and those that have no label left.

        With no reason given for the latter, they stay.
        """
        distinct: dict[Identity, Entry] = {}
        for entry in self.entries:
            if why_emptied and not any(entry.cells):
                self.set_aside[why_emptied].append(entry.line)
                continue
            first = distinct.setdefault((entry.text, entry.group, entry.cells), entry)
            if first is not entry:
                first.last_line = max(first.last_line, entry.last_line)
                first.checked |= entry.checked
                self.set_aside[REPEAT].append(entry.line)
        self.entries = list(distinct.values())

    def merge_disguised_classes(self, column: int) -> None:
        """Give the rows of a class in disguise, such as `**оплата**`, to the class that was meant."""
        meant = self.readers[column].unmask()
        if meant:
            for entry in self.entries:
                entry.relabel(column, (meant.get(key, key) for key in entry.cells[column]))
            self.tidy(why_emptied=None)

    def add_rows(self, additions: list[Correction]) -> None:
        """Make a row of each text that the file lacks. It has no label until the verdicts are applied."""
        by_text = self.entries_by_text()
        no_labels = ((),) * len(self.readers)
        for line, addition in zip(count(-1, -1), additions):
            if not rows_meant(addition.text, by_text[addition.key]):
                group = addition.group or TEXT_GROUP_PREFIX + hash_of_key(addition.key)
                entry = Entry(line, line, addition.text, addition.key, group, no_labels, collected=no_labels)
                self.entries.append(entry)
                by_text[addition.key].append(entry)

    def apply_corrections(self, corrections: list[Correction]) -> None:
        """Fix, keep and drop as the verdicts say, and count in `checked` what came of them."""
        self.checked.corrections = len(corrections)
        self._start_classes(corrections)
        by_text = self.entries_by_text()
        never_labelled = {entry.line for entry in self.entries if not any(entry.cells)}
        dropped_lines = set()
        # A dropped row is named by the collector's labels, so those verdicts come before any fix.
        for correction in sorted(corrections, key=lambda correction: not correction.drops_whole_row):
            is_matched = False
            for entry in rows_meant(correction.text, by_text[correction.key]):
                for column in correction.matching_columns(entry.cells, self.readers):
                    is_matched = True
                    if correction.drops_whole_row:
                        dropped_lines.add(entry.line)
                    else:
                        self._correct_label(entry, column, correction)
            if not is_matched:
                self.checked.unmatched += 1
        self.checked.dropped_rows = len(dropped_lines)
        self.set_lines_aside(dropped_lines, DROPPED)
        without_label = {entry.line for entry in self.entries if not any(entry.cells)}
        self.set_lines_aside(without_label & never_labelled, NO_LABEL)
        self.tidy(why_emptied=DROPPED)

    def _start_classes(self, corrections: list[Correction]) -> None:
        """Make the classes that a person has started known to the readers."""
        for correction, reader in product(corrections, self.readers):
            if correction.starts_class and correction.column == reader.column:
                reader.tally({key: name for key, name in correction.classes(reader).items() if not reader.has(key)})

    def _correct_label(self, entry: Entry, column: int, correction: Correction) -> None:
        if correction.verdict is Verdict.DROP:
            self.checked.dropped_labels += bool(entry.cells[column])
            entry.relabel(column, ())
            return
        entry.checked |= {column}
        if not correction.gives_label:
            self.checked.kept_labels += bool(entry.cells[column])
            return
        cell = _cell_given_by(correction, self.readers[column])
        if cell and cell != entry.cells[column] and not entry.is_added:
            self.checked.fixed_labels += 1
        entry.relabel(column, cell)

    def settle_conflicts(self, keep: str) -> None:
        """List the texts that have several labels in one column, and `keep` "all" of those, the "last" or "none"."""
        for entries in self.entries_by_text().values():
            if len(entries) == 1:
                continue
            by_emoticons = defaultdict(list)
            for entry in entries:
                by_emoticons[emoticons(entry.text)].append(entry)
            for same_text, column in product(by_emoticons.values(), range(len(self.readers))):
                self._settle_conflict(same_text, column, keep)
        if keep != "all":
            self.tidy(why_emptied=message("conflict", rule=keep))

    def _settle_conflict(self, same_text: list[Entry], column: int, keep: str) -> None:
        labelled = [entry for entry in same_text if entry.cells[column]]
        if len({entry.cells[column] for entry in labelled}) < 2:
            return
        reader = self.readers[column]
        lines_by_label = defaultdict(list)
        for entry in labelled:
            lines_by_label[reader.spell(entry.cells[column])].append(max(entry.line, 0))
        text = " | ".join(labelled[0].text)
        self.conflicts.append(Conflict(text=text, column=reader.column, lines_by_label=lines_by_label))
        if keep == "all":
            return
        last_label = max(labelled, key=lambda entry: entry.last_line).cells[column]
        for entry in labelled:
            if keep == "none" or entry.cells[column] != last_label:
                entry.relabel(column, ())

    def drop_rare_classes(self, min_rows: int) -> None:
        """Take the classes with fewer rows out of every label, and list them in `rare_classes`."""
        for column, reader in enumerate(self.readers):
            sizes = Counter(key for entry in self.entries for key in entry.cells[column])
            rare = {key for key, size in sizes.items() if key != NONE_KEY and size < min_rows}
            self.rare_classes[reader.column] = {reader.name(key): sizes[key] for key in sorted(rare)}
            if not rare:
                continue
            # In a column where "none of these" is an answer, a row that loses all its classes has that answer.
            emptied = NONE if NONE_KEY in sizes else ()
            for entry in self.entries:
                if rare.intersection(entry.cells[column]):
                    remaining = set(entry.cells[column]) - rare
                    entry.relabel(column, remaining or emptied)
        if min_rows > 1:
            self.tidy(why_emptied=message("rare_class", rows=min_rows))


def _cell_given_by(correction: Correction, reader: ClassReader) -> Cell:
    """Empty if one of its classes is gone, since the collector's label is known to be wrong. A slip is refused."""
    classes = correction.classes(reader)
    lacking = {key: name for key, name in classes.items() if not reader.has(key)}
    unknown = [name for key, name in lacking.items() if key not in reader.former_keys]
    if unknown:
        raise correction.refusal_of_classes(unknown, reader.names, reader)
    reader.stranded_names.update(lacking.values())
    return () if lacking else tuple(sorted(classes))
