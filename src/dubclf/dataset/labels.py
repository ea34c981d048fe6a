"""From the cells of a label column to its classes."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from dubclf.reading.table import LIST_SEPARATOR
from dubclf.reading.text import class_key, clean
from dubclf.support.errors import UserError, listing

MAX_CLASSES = 10_000

# The keys of the classes in one cell, sorted. Empty if the cell is.
Cell = tuple[str, ...]


def looks_like_free_text(classes: int, rows: int) -> bool:
    return rows >= 20 and classes > 0.7 * rows


def likely_separator(cells: list[str]) -> str | None:
    """The sign that joins several labels in these cells, if their parts also stand alone."""
    if any(LIST_SEPARATOR in cell for cell in cells):
        return "|"
    distinct = set(cells)
    for sign in "|;,":
        parts = {part.strip() for cell in distinct if sign in cell for part in cell.split(sign)}
        if len(parts) > 1 and len(parts & distinct) > len(parts) / 2:
            return sign
    return None


class ClassReader:
    """Reads one column's cells as class keys, and settles each class's spelling once all rows are in."""

    def __init__(self, column: str, separator: str | None, aliases: dict[str, str]) -> None:
        self.column, self.separator = column, separator
        self.aliases = {class_key(clean(old)): clean(new) for old, new in aliases.items()}
        self.spellings: dict[str, Counter[str]] = defaultdict(Counter)

    def read(self, cell: str, line: int) -> dict[str, str]:
        """Each class key in the cell, with the spelling that it has there."""
        if self.separator is None and LIST_SEPARATOR in cell:
            raise UserError(
                f"Line {line}: {self.column!r} holds a list of labels. "
                f'If it is multi-label, add `multi_label: {{{self.column}: "|"}}` under `data` in params.yaml.'
            )
        parts = cell.replace(LIST_SEPARATOR, self.separator).split(self.separator) if self.separator else [cell]
        found = {self._key(label): label for part in parts if (label := part.strip())}
        found.pop("", None)
        return found

    def tally(self, found: dict[str, str]) -> None:
        for key, spelling in found.items():
            self.spellings[key][spelling] += 1
        if len(self.spellings) > MAX_CLASSES:
            raise UserError(
                f"The label column {self.column!r} has over {MAX_CLASSES:,} classes, which is the limit. "
                "It looks like an id or free text. Check `data.labels` in params.yaml."
            )

    def name(self, key: str) -> str:
        renamed = sorted(new for new in self.aliases.values() if new and class_key(new) == key)
        counts = self.spellings[key]
        # Ties go to the last in alphabetical order, which is the lower-case one, whatever the order of the rows.
        return renamed[0] if renamed else max(counts, key=lambda spelling: (counts[spelling], spelling))

    def merges(self, keys: Iterable[str]) -> dict[str, list[str]]:
        others = {self.name(key): sorted(set(self.spellings[key]) - {self.name(key)}) for key in keys}
        return {name: spellings for name, spellings in sorted(others.items()) if spellings}

    def check(self, cells: list[str]) -> list[str]:
        """Refuse a column that cannot be a label, and return warnings. `cells` are its filled cells as written."""
        separator = None if self.separator else likely_separator(cells)
        advice = f'add `multi_label: {{{self.column}: "{separator}"}}` under `data` in params.yaml'
        if looks_like_free_text(len(self.spellings), len(cells)):
            raise UserError(
                f"The label column {self.column!r} looks like an id or free text: {len(self.spellings):,} different "
                f"values in {len(cells):,} rows, such as {listing(map(repr, cells[:3]))}. "
                + (f"If it is multi-label, {advice}." if separator else "Check `data.labels` in params.yaml.")
            )
        warnings = []
        if separator:
            warnings.append(f"{self.column!r} seems to hold several labels a row. If it does, {advice}.")
        seen = {class_key(spelling) for counts in self.spellings.values() for spelling in counts}
        if unused := sorted(old for old, new in self.aliases.items() if new and old not in seen):
            warnings.append(f"`data.aliases` names classes that {self.column!r} does not have: {listing(unused)}.")
        return warnings

    def _key(self, label: str) -> str:
        key = class_key(label)
        return class_key(self.aliases[key]) if key in self.aliases else key
