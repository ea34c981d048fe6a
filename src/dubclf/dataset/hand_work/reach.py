"""Which rows a verdict reaches: those with exactly its text, and only if there are none, those that are nearly it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from dubclf.dataset.identity import SheetKey, emoticons, sheet_key
from dubclf.dataset.twins import HasText, RowT
from dubclf.portable.text import Text


@dataclass(frozen=True)
class Reach:
    # A verdict of dubclf 0.3 or earlier reaches the rows that are nearly its text even beside one that has it exactly.
    is_loose: bool = False
    # The texts that it never reaches, such as those that stood beside its own when it was recorded.
    spared: frozenset[SheetKey] = frozenset()

    def rows(self, text: Text, same_key: Sequence[RowT]) -> list[RowT]:
        """Of the rows that share the text's `TextKey`, those that it reaches."""
        exact = [row for row in same_key if row.text == text]
        if exact and not self.is_loose:
            return exact
        return [row for row in _nearly(text, same_key) if sheet_key(row.text) not in self.spared]

    def sparing(self, texts: Iterable[Text]) -> "Reach":
        return replace(self, spared=self.spared.union(map(sheet_key, texts)))

    def as_cell(self) -> str:
        """For corrections.csv."""
        return " ".join(["loose" if self.is_loose else "exact", *sorted(self.spared)])

    @staticmethod
    def from_cell(cell: str) -> "Reach":
        words = cell.casefold().split()
        return Reach("loose" in words, frozenset(SheetKey(word) for word in words if word.startswith("k")))


def reach_among(text: Text, same_key: Sequence[HasText]) -> Reach:
    """For a verdict that is given now. If a row has exactly its text, the others are spared for good."""
    texts = {row.text for row in same_key}
    return Reach().sparing(texts - {text}) if text in texts else Reach()


def _nearly(text: Text, same_key: Sequence[RowT]) -> list[RowT]:
    """Those that have its emoticons. A text that was typed with none means them all, unless they differ in theirs."""
    wanted = emoticons(text)
    faces = [emoticons(row.text) for row in same_key]
    if not wanted and len(set(faces)) == 1:
        return list(same_key)
    return [row for row, face in zip(same_key, faces, strict=True) if face == wanted]
