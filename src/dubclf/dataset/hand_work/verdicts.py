"""Verdicts on labels. They name a row by its text and never by its line, so they outlast any snapshot."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from dubclf.dataset.hand_work.tables import CORRECTIONS, NamedRow, WholeTable, read_whole, save_table
from dubclf.dataset.identity import TextKey, loose_key, text_key
from dubclf.dataset.labels import Cell, ClassReader
from dubclf.dataset.rows import TEXT_FIELDS
from dubclf.dataset.settings import DataSettings
from dubclf.portable.text import Text, class_key
from dubclf.reading.table import MissingColumnsError, name_key
from dubclf.support.errors import UserError, listing, shorten
from dubclf.support.language import tr
from dubclf.support.messages import Message

COLUMNS = ["text", "column", "verdict", "label"]
# What else a review sheet tells about a row.
SHEET_COLUMNS = ["given", "сейчас", "suggested", "предлагается", "purpose", "group", "key", "new_class"]
# How a Russian sheet names these columns. Earlier releases gave it only `сейчас` and `предлагается`.
RUSSIAN_HEADERS = {
    "text": "текст",
    "text_pair": "текст_2",
    "column": "столбец",
    "verdict": "решение",
    "label": "метка",
    "given": "сейчас",
    "suggested": "предлагается",
    "purpose": "назначение",
    "group": "группа",
    "key": "ключ",
}
PURPOSE_COLUMN = "purpose"
TEST_PURPOSE = "test"
RUSSIAN_TEST_PURPOSE = "тест"
# Filled in the recorded verdicts whose class a person has started. Without it, an unknown class is taken for a slip.
NEW_CLASS_COLUMN = "new_class"
# Each verdict with its Russian. `undo` takes back an earlier one, and is not itself recorded.
VERDICTS = {"fix": "исправить", "keep": "оставить", "drop": "удалить", "add": "добавить", "undo": "отменить"}
VERDICT_BY_WORD = {word: verdict for verdict, russian in VERDICTS.items() for word in (verdict, russian)}
# Between the halves of a pair that stands in one cell.
PAIR_SEPARATOR = " || "


@dataclass(frozen=True)
class Correction:
    """One verdict on the rows that have this text."""

    text: Text
    # Empty for the whole row, whose labels `label` may then hold as a JSON object.
    column: str
    verdict: str
    # For a `fix` or an `add`, the right label. Otherwise the label that the row must have, or empty for any.
    label: str
    # The file and row that it was read from, for messages.
    place: str = field(default="", compare=False)
    # The row as it was read, with any other columns.
    cells: dict[str, str] = field(default_factory=dict, compare=False)

    @cached_property
    def key(self) -> TextKey:
        """What it shares with the rows that it may be about. `rows_meant` picks among those."""
        return text_key(self.text)

    @cached_property
    def subject(self) -> tuple[str, str]:
        """Equal for verdicts on the same text and column."""
        return loose_key(self.text), self.column

    @property
    def gives_label(self) -> bool:
        return self.verdict in ("fix", "add")

    @property
    def drops_whole_row(self) -> bool:
        return self.verdict == "drop" and not self.column

    @property
    def is_for_test(self) -> bool:
        """Whether its sheet marks it as the label of a test row, and so as no verdict on the labels file."""
        return self.cells.get(PURPOSE_COLUMN, "").casefold() in (TEST_PURPOSE, RUSSIAN_TEST_PURPOSE)

    @property
    def given(self) -> str:
        """The label that the sheet, English or Russian, showed in this row. Empty if it showed none."""
        return self.cells.get("given", self.cells.get("сейчас", "")) if self.column else ""

    @property
    def suggested(self) -> str:
        return self.cells.get("suggested", self.cells.get("предлагается", ""))

    def refusal(self, cause: str) -> UserError:
        """An error to raise, which names this verdict's row and text."""
        where = f"{self.place} ({self._quoted})" if self.place else self._quoted
        return UserError(f"{where}: {cause}")

    @property
    def where(self) -> str:
        """Its place, or if it is from no table its text."""
        return self.place or self._quoted

    @property
    def _quoted(self) -> str:
        return repr(shorten(PAIR_SEPARATOR.join(self.text), 40))

    @cached_property
    def starts_class(self) -> bool:
        return bool(self.cells.get(NEW_CLASS_COLUMN))

    def classes(self, reader: ClassReader) -> dict[str, str]:
        """The key of each class in its label, with its spelling there."""
        return reader.read(self.label, line=0)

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
        return columns if matching and self.verdict == "drop" else matching

    def label_in(self, column: str) -> str:
        """The label that it names for this column, or an empty string."""
        labels = self._labels_by_column()
        if labels is not None:
            return str(labels.get(column, ""))
        return self.label if self.column in ("", column) else ""

    def _labels_by_column(self) -> dict[str, object] | None:
        """The JSON object that a verdict on a whole row may have for its label."""
        if self.column:
            return None
        try:
            labels = json.loads(self.label)
        except ValueError:
            return None
        return labels if isinstance(labels, dict) else None

    def replaces(self, earlier: "Correction") -> bool:
        """Whether it takes the place of an earlier verdict on the same text."""
        if self.column != earlier.column:
            return False
        if earlier.verdict == "add":
            # The row itself would go with it. Later verdicts apply to an added row as to any other.
            return self.verdict == "add"
        if self.gives_label:
            return True
        same_label = class_key(self.label) == class_key(earlier.label)
        if earlier.verdict == "fix":
            # To keep or drop the label that a fix gave is no reason to undo the fix.
            return not same_label
        # Verdicts on two different labels are about different rows, and both stand.
        return same_label or not self.label or not earlier.label


class Verdicts(NamedTuple):
    rows: list[Correction]
    # About the table that they were read from.
    warnings: list[Message]
    # Its rows that have neither a verdict nor a label, which may be someone's notes.
    blank_rows: list[dict[str, str]]


def read_verdicts(path: Path, settings: DataSettings) -> Verdicts:
    """The rows of a table that have a verdict or a label. They are not yet checked."""
    label_columns = {name_key(name): name for name in settings.labels}
    table = _read_in_either_language(path, optional=[*SHEET_COLUMNS, *_names_of_second_half(settings)])
    verdicts = []
    blank_rows = []
    for row in table.rows:
        cells = row.cells
        if not (cells["verdict"] or cells["label"]):
            blank_rows.append(cells)
            continue
        verdict = VERDICT_BY_WORD.get(cells["verdict"].casefold(), cells["verdict"])
        column = label_columns.get(name_key(cells["column"]), cells["column"])
        # The only label column need not be named, but a `drop` with no column, or its `undo`, means the whole row.
        if not column and verdict not in ("drop", "undo") and len(label_columns) == 1:
            column = settings.labels[0]
        verdicts.append(Correction(_text_in(cells, settings), column, verdict, cells["label"], row.place, cells))
    return Verdicts(verdicts, table.warnings, blank_rows)


def _read_in_either_language(path: Path, optional: list[str]) -> WholeTable:
    """The rows under English headers and those under Russian ones, all by the English names."""
    english_names = {russian: english for english, russian in RUSSIAN_HEADERS.items()}
    both = WholeTable(rows=[], warnings=[])
    refusals = {}
    for code, required in (("en", COLUMNS), ("ru", [RUSSIAN_HEADERS[name] for name in COLUMNS])):
        # Only a workbook can have both, on different sheets.
        if both.rows and path.suffix.lower() not in (".xlsx", ".xlsm"):
            break
        try:
            table = read_whole(path, required, [*optional, *english_names] if code == "ru" else optional)
        except MissingColumnsError as refusal:
            refusals[code] = refusal
            continue
        names = english_names if code == "ru" else {}
        for row in table.rows:
            both.rows.append(NamedRow(row.place, {names.get(name, name): cell for name, cell in row.cells.items()}))
        both.warnings.extend(table.warnings)
    if len(refusals) == 2:
        raise min(refusals.values(), key=lambda refusal: len(refusal.missing))
    return both


def _names_of_second_half(settings: DataSettings) -> list[str]:
    if len(settings.text) == 1:
        return []
    return [name for name in (TEXT_FIELDS[1], "text_2", "text2", settings.text[1]) if name not in COLUMNS]


def _text_in(cells: dict[str, str], settings: DataSettings) -> Text:
    """The row's text. A pair's second half has a column of its own, or follows the first in its cell."""
    if len(settings.text) == 1:
        return (cells["text"],)
    for name in _names_of_second_half(settings):
        if name in cells:
            return cells["text"], cells[name]
    first, _, second = cells["text"].partition(PAIR_SEPARATOR)
    return first, second


def check_verdict(correction: Correction) -> None:
    """Refuse a missing or unknown verdict, an empty text, and a `fix` that lacks its label or its column."""
    if correction.verdict not in VERDICTS:
        if not correction.verdict:
            raise correction.refusal(tr("it has a label and no verdict. To change the label, say `fix`."))
        choices = f"{listing(VERDICTS)} ({listing(VERDICTS.values())})"
        raise correction.refusal(tr("the verdict should be one of {}; found {!r}.", choices, correction.verdict))
    if not any(correction.text):
        raise correction.refusal(tr("the text is empty."))
    if correction.gives_label and not correction.column:
        raise correction.refusal(tr("`{}` needs its column.", correction.verdict))
    if correction.gives_label and not correction.label:
        raise correction.refusal(tr("`{}` needs the right class under `label`.", correction.verdict))


def read_corrections(settings: DataSettings) -> Verdicts:
    """The recorded verdicts. A person may have edited them, so each is checked."""
    recorded = read_verdicts(CORRECTIONS, settings) if CORRECTIONS.exists() else Verdicts([], [], [])
    for correction in recorded.rows:
        check_verdict(correction)
        if correction.verdict == "undo":
            raise correction.refusal(
                tr("`undo` belongs in a sheet. Put its verdict back, and use `dubclf review --recorded`.")
            )
    return recorded


def save_corrections(
    corrections: list[Correction], settings: DataSettings, blank_rows: Sequence[dict[str, str]] = ()
) -> None:
    """Write these as the recorded verdicts, keeping the columns and the notes that a person has added."""
    header = [*TEXT_FIELDS[: len(settings.text)], *COLUMNS[1:]]
    rows = []
    for correction in corrections:
        values = [*correction.text, correction.column, correction.verdict, correction.label]
        rows.append(correction.cells | dict(zip(header, values, strict=True)))
    save_table(CORRECTIONS, header, [*rows, *blank_rows])
