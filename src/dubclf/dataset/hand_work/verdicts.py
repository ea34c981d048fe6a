"""Verdicts on labels. They name a row by its text and never by its line, so they outlast any snapshot."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from dubclf.dataset.hand_work.reach import Reach
from dubclf.dataset.identity import TextKey, text_key
from dubclf.dataset.labels import Cell, ClassReader
from dubclf.dataset.twins import HasText, RowT
from dubclf.portable.text import Text
from dubclf.support.errors import UserError, listing, shorten
from dubclf.support.language import language, tr

# Between the halves of a pair that stands in one cell.
PAIR_SEPARATOR = " || "


class Verdict(StrEnum):
    FIX = "fix"
    KEEP = "keep"
    DROP = "drop"
    ADD = "add"
    # It takes back an earlier verdict, and is not itself recorded.
    UNDO = "undo"

    @property
    def gives_label(self) -> bool:
        return self in (Verdict.FIX, Verdict.ADD)


RUSSIAN_VERDICTS = {
    Verdict.FIX: "исправить",
    Verdict.KEEP: "оставить",
    Verdict.DROP: "удалить",
    Verdict.ADD: "добавить",
    Verdict.UNDO: "отменить",
}


def word_for(verdict: Verdict) -> str:
    """In the current language."""
    return RUSSIAN_VERDICTS[verdict] if language.get() == "ru" else str(verdict)


def labels_as_cell(labels: dict[str, str]) -> str:
    """The label of a verdict on a whole row, from the row's label in some columns."""
    return json.dumps(labels, ensure_ascii=False)


def labels_in_cell(cell: str) -> dict[str, object] | None:
    """The reverse. None if the cell holds a plain label."""
    try:
        labels = json.loads(cell)
    except ValueError:
        return None
    return labels if isinstance(labels, dict) else None


def quoted(text: Text) -> str:
    """For a message."""
    return repr(shorten(PAIR_SEPARATOR.join(text), 40))


@dataclass(frozen=True)
class AboutText:
    """Something that a person has said about a text, and how a message points to it."""

    text: Text
    # The file and row that it was read from, if any.
    source: str = field(default="", compare=False, kw_only=True)

    @cached_property
    def key(self) -> TextKey:
        return text_key(self.text)

    @property
    def where(self) -> str:
        return self.source or quoted(self.text)

    def refusal(self, cause: str) -> UserError:
        """An error to raise, which names its row and text."""
        where = f"{self.source} ({quoted(self.text)})" if self.source else quoted(self.text)
        return UserError(f"{where}: {cause}")

    def refusal_of_classes(self, unknown: list[str], known: list[str], reader: ClassReader) -> UserError:
        advice = tr("Join several with {!r}. ", reader.separator) if reader.separator else ""
        return self.refusal(
            tr(
                "{!r} has no class {}. It has: {}. {}To start a class, give its name to `dubclf correct "
                "--new-class`. If one has been renamed, put both names under `data.aliases`.",
                reader.column,
                listing(map(repr, unknown)),
                listing(sorted(known), 30),
                advice,
            )
        )


@dataclass(frozen=True)
class Correction(AboutText):
    """A verdict as it is recorded."""

    # Empty for the whole row, whose labels `label` may then hold as a JSON object.
    column: str
    verdict: Verdict
    # For a `fix` or an `add`, the right label. Otherwise the label that the row must have, or empty for any.
    label: str
    reach: Reach
    # Whether it is a `drop` that came with a whole batch or range of lines, and goes when those are taken back.
    is_bulk: bool = False
    # Whether the label has a class that the person has started. Any other unknown class is taken for a slip.
    starts_class: bool = False
    # Of an added row.
    group: str = field(default="", compare=False)
    # What a person has written beside it in corrections.csv, by column.
    own_cells: dict[str, str] = field(default_factory=dict, compare=False)

    @property
    def gives_label(self) -> bool:
        return self.verdict.gives_label

    @property
    def drops_whole_row(self) -> bool:
        return self.verdict is Verdict.DROP and not self.column

    @property
    def in_words(self) -> str:
        """Such as `topic: fix оплата`."""
        said = f"{word_for(self.verdict)} {self.label}".strip()
        return f"{self.column}: {said}" if self.column else said

    def rows_reached(self, same_key: Sequence[RowT]) -> list[RowT]:
        """Whatever their labels."""
        return self.reach.rows(self.text, same_key)

    def texts_reached(self, same_key: Sequence[HasText]) -> set[Text]:
        """Its own, if it reaches no row."""
        return {row.text for row in self.rows_reached(same_key)} or {self.text}

    def says_the_same(self, other: "Correction") -> bool:
        return (self.column, self.verdict, self.label) == (other.column, other.verdict, other.label)

    def makes_needless(self, later: "Correction") -> bool:
        """Whether a later one adds nothing to it, their reach aside."""
        is_as_firm = self.starts_class >= later.starts_class and self.is_bulk <= later.is_bulk
        return self.says_the_same(later) and is_as_firm

    def classes(self, reader: ClassReader) -> dict[str, str]:
        """The key of each class in its label, with its spelling there."""
        return reader.read(self.label, line=0)

    def matching_columns(self, cells: tuple[Cell, ...], readers: list[ClassReader]) -> list[int]:
        """The positions of the label columns that it applies to, in a row with its text and these labels."""
        columns = [column for column, reader in enumerate(readers) if self.column in ("", reader.column)]
        if self.gives_label or not self.label:
            return columns

        def has_label(column: int, label: str) -> bool:
            return cells[column] == tuple(sorted(readers[column].read(label, line=0)))

        labels = self._labels_by_column()
        if labels is not None:
            named = [column for column in columns if readers[column].column in labels]
            all_agree = all(has_label(column, str(labels[readers[column].column])) for column in named)
            return columns if named and all_agree else []
        matching = [column for column in columns if has_label(column, self.label)]
        # A `drop` of the whole row needs its label in only one of the columns.
        return columns if matching and self.verdict is Verdict.DROP else matching

    def label_in(self, column: str) -> str:
        """The label that it names for this column, or an empty string."""
        labels = self._labels_by_column()
        if labels is not None:
            return str(labels.get(column, ""))
        return self.label if self.column in ("", column) else ""

    def _labels_by_column(self) -> dict[str, object] | None:
        """The JSON object that a verdict on a whole row may have for its label."""
        return None if self.column else labels_in_cell(self.label)

    def replaces(self, earlier: "Correction", reader: ClassReader) -> bool:
        """Whether it takes the place of an earlier verdict on the same text. The reader is that of its column."""
        if self.column != earlier.column:
            return False
        if earlier.verdict is Verdict.ADD:
            # The row itself would go with it. Later verdicts apply to an added row as to any other.
            return self.verdict is Verdict.ADD
        if self.gives_label:
            return True
        same_label = self.classes(reader).keys() == earlier.classes(reader).keys()
        if earlier.verdict is Verdict.FIX:
            # To keep or drop the label that a fix gave is no reason to undo the fix.
            return not same_label
        # Verdicts on two different labels are about different rows, and both stand.
        return same_label or not self.label or not earlier.label
