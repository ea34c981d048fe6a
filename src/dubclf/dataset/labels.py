"""From the cells of a label column to its classes."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from dubclf.dataset.cells import likely_separator, list_items
from dubclf.dataset.slips import meant_classes, undressed
from dubclf.portable.text import class_key, clean
from dubclf.reading.table import LIST_SEPARATOR
from dubclf.support.errors import UserError, listing
from dubclf.support.messages import Message, message
from dubclf.support.params import as_yaml

MAX_CLASSES = 10_000

# The keys of the classes in one cell, sorted. Empty if the cell is.
Cell = tuple[str, ...]
# The answer "none of these". No class has an empty key.
NONE: Cell = ("",)


def looks_like_free_text(classes: int, rows: int) -> bool:
    return rows >= 20 and classes > 0.7 * rows


class ClassReader:
    """Reads one column's cells as class keys, and settles each class's spelling once all rows are in."""

    def __init__(self, column: str, separator: str | None, aliases: dict[str, str]) -> None:
        self.column, self.separator = column, separator
        self.aliases = {class_key(clean(old)): clean(new) for old, new in aliases.items()}
        self.spellings: dict[str, Counter[str]] = defaultdict(Counter)
        self.meant: dict[str, str] = {}

    def read(self, cell: str, line: int) -> dict[str, str]:
        """Each class key in the cell, with the spelling that it has there."""
        if self.separator is None:
            parts = [cell.strip()]
            if LIST_SEPARATOR in parts[0]:
                raise UserError(
                    f"Line {line}: {self.column!r} holds a list of labels. "
                    f'If it is multi-label, add `multi_label: {{{self.column}: "|"}}` under `data` in params.yaml.'
                )
        elif (items := list_items(cell)) == []:
            return {NONE[0]: ""}
        else:
            parts = items or cell.split(self.separator)
        found = {self.key(label): label for part in parts if (label := part.strip())}
        found.pop("", None)
        return found

    def unmask(self) -> dict[str, str]:
        """Merge each class in disguise into the one that was meant, and return which went where."""
        self.meant = meant_classes({key: counts.total() for key, counts in self.spellings.items()})
        for key, plain in self.meant.items():
            # They are listed as merged, but do not vote on the spelling.
            self.spellings[plain].update(dict.fromkeys(self.spellings.pop(key), 0))
        return self.meant

    def tally(self, found: dict[str, str]) -> None:
        for key, spelling in found.items():
            if key:
                self.spellings[key][spelling] += 1
        if len(self.spellings) > MAX_CLASSES:
            raise UserError(
                f"The label column {self.column!r} has over {MAX_CLASSES:,} classes, which is the limit. "
                "It looks like an id or free text. Check `data.labels` in params.yaml."
            )

    def name(self, key: str) -> str:
        if not key:
            return "[]"
        renamed = sorted(new for new in self.aliases.values() if new and class_key(new) == key)
        counts = self.spellings[key]
        # Ties go to the last in alphabetical order, which is the lower-case one, whatever the order of the rows.
        return renamed[0] if renamed else max(counts, key=lambda spelling: (counts[spelling], spelling))

    def spell(self, cell: Cell) -> str:
        """The cell as the labels file would have it."""
        return (self.separator or "").join(map(self.name, cell))

    def merges(self, keys: Iterable[str]) -> dict[str, list[str]]:
        others = {self.name(key): sorted(set(self.spellings[key]) - {self.name(key)}) for key in keys}
        return {name: spellings for name, spellings in sorted(others.items()) if spellings}

    def check(self, cells: list[str]) -> list[Message]:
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
            setting = f"`multi_label: {as_yaml({self.column: separator})}`"
            warnings.append(message("seems_multi_label", column=self.column, setting=setting))
        seen = {class_key(spelling) for counts in self.spellings.values() for spelling in counts}
        if unused := sorted(old for old, new in self.aliases.items() if new and old not in seen):
            warnings.append(message("unused_aliases", column=self.column, classes=unused))
        return warnings

    def key(self, label: str) -> str:
        key = class_key(label)
        alias = self.aliases.get(key, self.aliases.get(undressed(key))) if self.aliases else None
        key = key if alias is None else class_key(alias)
        return self.meant.get(key, key)
