"""From the cells of a label column to its classes.

A class is known by its *key*, which all its spellings share. Its *name* is the spelling that the user sees.
"""

from collections import Counter
from collections.abc import Iterable
from copy import copy, deepcopy
from typing import Self

from dubclf.dataset.aliases import aliases_from, renamed, todays_name
from dubclf.dataset.cells import likely_separator, list_items
from dubclf.dataset.settings import DataSettings
from dubclf.dataset.slips import meant_classes
from dubclf.portable.schema import Label
from dubclf.portable.text import class_key
from dubclf.reading.table import LIST_SEPARATOR
from dubclf.support.errors import UserError, listing
from dubclf.support.language import tr
from dubclf.support.messages import Message, message
from dubclf.support.params import as_yaml

MAX_CLASSES = 10_000

# The keys of the classes in one cell, sorted. Empty if the cell is.
Cell = tuple[str, ...]
# The answer "none of these". No class has an empty key.
NONE_KEY = ""
NONE: Cell = (NONE_KEY,)


def names_in(label: Label) -> tuple[str, ...]:
    return (label,) if isinstance(label, str) else tuple(label or ())


def looks_like_free_text(classes: int, rows: int) -> bool:
    """Whether a column has too many different values for its rows to be a label."""
    return rows >= 20 and classes > 0.7 * rows


class ClassReader:
    """Reads one column's cells as class keys, and settles each class's name once all rows are in."""

    def __init__(self, column: str, separator: str | None, aliases: dict[str, str]) -> None:
        self.column = column
        # None unless the column is multi-label.
        self.separator = separator
        self.aliases = aliases_from(aliases)
        # For each class key, how many rows spell it each way.
        self.spellings: dict[str, Counter[str]] = {}
        # For the key of each class in disguise, the key that was meant. `unmasked` fills it.
        self.meant: dict[str, str] = {}

    @classmethod
    def for_column(cls, column: str, settings: DataSettings) -> Self:
        return cls(column, settings.separator(column), settings.aliases.get(column, {}))

    def read(self, cell: str, line: int) -> dict[str, str]:
        """Each class key in the cell, with the spelling that it has there. `line` is for the error message."""
        if self.separator is None:
            if LIST_SEPARATOR in cell.strip():
                raise UserError(
                    tr(
                        'Line {}: {!r} holds a list of labels. If it is multi-label, add `multi_label: {{{}: "|"}}` '
                        "under `data` in params.yaml.",
                        line,
                        self.column,
                        self.column,
                    )
                )
            parts = [cell]
        else:
            items = list_items(cell)
            if items == []:
                return {NONE_KEY: ""}
            parts = items or cell.split(self.separator)
        spellings = {self.key(label): label for label in map(str.strip, parts) if label}
        # An alias may have turned a label into nothing.
        spellings.pop("", None)
        return spellings

    def key(self, label: str) -> str:
        """The key of the class that the label stands for, after aliases and unmasking."""
        key = class_key(renamed(label, self.aliases))
        return self.meant.get(key, key)

    def todays_key(self, name: str) -> str:
        """As `key`, for a class of an earlier day."""
        key = class_key(todays_name(name, self.aliases, self.spellings))
        return self.meant.get(key, key)

    def has(self, key: str) -> bool:
        """Whether a row has been counted in this class. "None of these" is always there."""
        return key == NONE_KEY or key in self.spellings

    @property
    def names(self) -> list[str]:
        return list(map(self.name, self.spellings))

    @property
    def written_names(self) -> set[str]:
        """Every spelling that has been counted, before any alias."""
        return {spelling for counts in self.spellings.values() for spelling in counts}

    def tally(self, spellings: dict[str, str]) -> None:
        """Count one row's spellings, as `read` gave them, towards the names of its classes."""
        for key, spelling in spellings.items():
            if key != NONE_KEY:
                self.spellings.setdefault(key, Counter())[spelling] += 1
        if len(self.spellings) > MAX_CLASSES:
            raise UserError(
                tr(
                    "The label column {!r} has over {:,} classes, which is the limit. It looks like an id or free"
                    " text. Check `data.labels` in params.yaml.",
                    self.column,
                    MAX_CLASSES,
                )
            )

    def check(self, cells: list[str]) -> list[Message]:
        """Refuse a column that cannot be a label, and return warnings. `cells` are its filled cells as written."""
        separator = None if self.separator else likely_separator(cells)
        if looks_like_free_text(len(self.spellings), len(cells)):
            advice = tr("Check `data.labels` in params.yaml.")
            if separator:
                setting = f'`multi_label: {{{self.column}: "{separator}"}}`'
                advice = tr("If it is multi-label, add {} under `data` in params.yaml.", setting)
            raise UserError(
                tr(
                    "The label column {!r} looks like an id or free text: {:,} different values in {:,} rows, "
                    "such as {}. {}",
                    self.column,
                    len(self.spellings),
                    len(cells),
                    listing(map(repr, cells[:3])),
                    advice,
                )
            )
        if not separator:
            return []
        setting = f"`multi_label: {as_yaml({self.column: separator})}`"
        return [message("seems_multi_label", column=self.column, setting=setting)]

    def unmasked(self) -> Self:
        """A reader in which each class in disguise is merged into the one that was meant."""
        reader = deepcopy(self)
        reader.meant = meant_classes({key: counts.total() for key, counts in self.spellings.items()})
        for disguised, plain in reader.meant.items():
            # They are listed as merged, but do not vote on the spelling.
            reader.spellings[plain].update(dict.fromkeys(reader.spellings.pop(disguised), 0))
        return reader

    def with_classes(self, spellings: dict[str, str]) -> Self:
        """A reader that also has these classes, given by key and spelling."""
        reader = copy(self)
        new = {key: Counter([spelling]) for key, spelling in spellings.items() if not self.has(key)}
        reader.spellings = self.spellings | new
        return reader

    def name(self, key: str) -> str:
        """The name that an alias gives the class, or else its commonest spelling."""
        if key == NONE_KEY:
            return "[]"
        alias_names = [new for new in self.aliases.values() if new and class_key(new) == key]
        if alias_names:
            return min(alias_names)
        counts = self.spellings[key]
        # Ties go to the last in alphabetical order, which is the lower-case one, whatever the order of the rows.
        return max(counts, key=lambda spelling: (counts[spelling], spelling))

    def spell(self, cell: Cell) -> str:
        """The cell as the labels file would have it."""
        return (self.separator or "").join(map(self.name, cell))

    def other_spellings(self, keys: Iterable[str]) -> dict[str, list[str]]:
        """Those of these classes that the file also spells otherwise, each by its name with the other spellings."""
        others = {self.name(key): sorted(set(self.spellings[key]) - {self.name(key)}) for key in keys}
        return {name: spellings for name, spellings in sorted(others.items()) if spellings}


def descriptions_of(reader: ClassReader, classes: list[str], settings: DataSettings) -> dict[str, str]:
    """What `data.descriptions` says of each class, under its name among `classes` if it is one of them."""
    names = {reader.key(name): name for name in classes}
    described = settings.descriptions.get(reader.column, {})
    return {names.get(reader.key(name), name): words for name, words in described.items() if reader.key(name)}
