"""Reading a table of verdicts: a review sheet, one that a person has typed, or corrections.csv itself."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dubclf.dataset.hand_work.reach import Reach
from dubclf.dataset.hand_work.tables import NamedRow, WholeTable, read_whole
from dubclf.dataset.hand_work.verdicts import PAIR_SEPARATOR, RUSSIAN_VERDICTS, AboutText, Verdict, labels_in_cell
from dubclf.dataset.rows import TEXT_FIELDS
from dubclf.dataset.settings import DataSettings
from dubclf.portable.text import Text
from dubclf.reading.table import MissingColumnsError, name_key
from dubclf.support.errors import listing
from dubclf.support.language import tr
from dubclf.support.messages import Message

COLUMNS = ["text", "column", "verdict", "label"]
# What else corrections.csv holds of a verdict, and what else a review sheet tells about a row.
RECORDED_COLUMNS = ["reach", "bulk", "group", "new_class"]
SHEET_COLUMNS = [*RECORDED_COLUMNS, "given", "сейчас", "suggested", "предлагается", "recorded", "purpose", "key"]
# How a Russian sheet names these columns. dubclf 0.2 gave it only `сейчас` and `предлагается`.
RUSSIAN_HEADERS = {
    "text": "текст",
    "text_pair": "текст_2",
    "column": "столбец",
    "verdict": "решение",
    "label": "метка",
    "given": "сейчас",
    "suggested": "предлагается",
    "recorded": "записано",
    "purpose": "назначение",
    "group": "группа",
    "key": "ключ",
}
PURPOSE_COLUMN = "purpose"
TEST_PURPOSE = "test"
INPUT_PURPOSE = "new"
RUSSIAN_PURPOSES = {TEST_PURPOSE: "тест", INPUT_PURPOSE: "новая"}
VERDICT_BY_WORD = {word: verdict for verdict, russian in RUSSIAN_VERDICTS.items() for word in (verdict, russian)}


@dataclass(frozen=True)
class SheetRow(AboutText):
    """What a person has filled in, in a table or on the review page. It is not yet checked."""

    column: str
    # A `Verdict`, unless it is empty or mistyped.
    word: str
    label: str = ""
    # The label and the model's answer that they were shown, if any.
    given: str = ""
    suggested: str = ""
    # For a verdict on the whole row: the column whose label is `given`, if that is known.
    given_in: str = ""
    # In a sheet of the recorded verdicts, the one that this row shows.
    recorded: Verdict | None = None
    # Whether it is the label of a test row, and so no verdict on the labels file.
    is_for_test: bool = False
    # Whether its text came from `review --input`, so that to label or keep it is to `add` it.
    is_from_input: bool = False
    group: str = ""
    # As `Correction` has these three, in a row of corrections.csv. The reach is None if the table has no such column.
    reach: Reach | None = None
    is_bulk: bool = False
    starts_class: bool = False
    # In a sheet that `review` wrote: its text's `SheetKey`, a hyphen, and a stamp of the row's own.
    stamped_key: str = ""
    # In the columns for which a recorded verdict has no field.
    own_cells: dict[str, str] = field(default_factory=dict)

    def checked_verdict(self) -> Verdict:
        """Refuse a missing or unknown verdict, an empty text, and a `fix` that lacks its label or its column."""
        if not self.word:
            raise self.refusal(tr("it has a label and no verdict. To change the label, say `fix`."))
        if self.word not in VERDICT_BY_WORD:
            choices = f"{listing(RUSSIAN_VERDICTS)} ({listing(RUSSIAN_VERDICTS.values())})"
            raise self.refusal(tr("the verdict should be one of {}; found {!r}.", choices, self.word))
        verdict = VERDICT_BY_WORD[self.word]
        if not any(self.text):
            raise self.refusal(tr("the text is empty."))
        if verdict.gives_label and not self.column:
            raise self.refusal(tr("`{}` needs its column.", verdict))
        if verdict.gives_label and not self.label:
            raise self.refusal(tr("`{}` needs the right class under `label`.", verdict))
        return verdict


class FilledSheet(NamedTuple):
    # Those that have a verdict or a label.
    rows: list[SheetRow]
    warnings: list[Message]
    # The others, which may be someone's notes.
    blank_rows: list[dict[str, str]]


def read_sheet(path: Path, settings: DataSettings) -> FilledSheet:
    table = _read_in_either_language(path, optional=[*SHEET_COLUMNS, *_names_of_second_half(settings)])
    rows = []
    blank_rows = []
    for row in table.rows:
        if row.cells["verdict"] or row.cells["label"]:
            rows.append(_sheet_row(row, settings))
        else:
            blank_rows.append(row.cells)
    return FilledSheet(rows, table.warnings, blank_rows)


def _sheet_row(row: NamedRow, settings: DataSettings) -> SheetRow:
    cells = row.cells
    word = VERDICT_BY_WORD.get(cells["verdict"].casefold(), cells["verdict"])
    label_columns = {name_key(name): name for name in settings.labels}
    column = label_columns.get(name_key(cells["column"]), cells["column"])
    given = cells.get("given", cells.get("сейчас", ""))
    # The only label column need not be named, but a `drop` with no column, or its `undo`, means the whole row.
    if not column and word not in (Verdict.DROP, Verdict.UNDO) and len(label_columns) == 1:
        column = settings.labels[0]
        given = str((labels_in_cell(given) or {}).get(column, given))
    recorded = {*COLUMNS, *RECORDED_COLUMNS, *TEXT_FIELDS[: len(settings.text)]}
    return SheetRow(
        _text_in(cells, settings),
        column,
        word,
        cells["label"],
        given=given,
        recorded=VERDICT_BY_WORD.get(cells.get("recorded", "")),
        reach=Reach.from_cell(cells["reach"]) if "reach" in cells else None,
        is_bulk=bool(cells.get("bulk")),
        suggested=cells.get("suggested", cells.get("предлагается", "")),
        is_for_test=_has_purpose(cells, TEST_PURPOSE),
        is_from_input=_has_purpose(cells, INPUT_PURPOSE),
        group=cells.get("group", ""),
        starts_class=bool(cells.get("new_class")),
        stamped_key=cells.get("key", ""),
        own_cells={name: cell for name, cell in cells.items() if name not in recorded},
        source=row.source,
    )


def _has_purpose(cells: dict[str, str], purpose: str) -> bool:
    return cells.get(PURPOSE_COLUMN, "").casefold() in (purpose, RUSSIAN_PURPOSES[purpose])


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
            both.rows.append(NamedRow(row.source, {names.get(name, name): cell for name, cell in row.cells.items()}))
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
