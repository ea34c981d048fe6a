"""The texts of `review --input`, with the labels that the file gives them. A model's own answers are no labels."""

from collections.abc import Callable
from pathlib import Path

from dubclf.dataset.columns import label_cell
from dubclf.dataset.labels import ClassReader
from dubclf.dataset.settings import DataSettings
from dubclf.portable.text import Text
from dubclf.reading.files import open_table
from dubclf.reading.table import LIST_SEPARATOR, MissingColumnsError, Row, Table
from dubclf.support.console import note, warn
from dubclf.support.errors import UserError, count
from dubclf.support.language import tr
from dubclf.support.messages import message

# The model must answer each text before the first can be shown.
MOST_TEXTS = 10_000
# Nobody reads a longer one, and a spreadsheet would cut it.
MOST_LETTERS = 30_000
# Where a log and the JSON of `predict` have the text, or a pair as a list, and the answers.
TEXT_KEY = "text"
ANSWERS_KEY = "labels"

# By label column, as the labels file would have them.
Labels = dict[str, str]


def read_input(
    path: Path, text_columns: list[str], settings: DataSettings, readers: dict[str, ClassReader]
) -> dict[Text, Labels]:
    """Each distinct text, and of a long file only the latest."""
    halves = len(settings.text)
    if text_columns and len(text_columns) != halves:
        raise UserError(tr("This model takes {}, so give --text as often.", count(halves, "text column")))
    found: dict[Text, Labels] = {}
    is_cut = False
    long_texts = 0
    with open_table(path, text_columns or settings.text) as table:
        positions = _text_positions(table, text_columns, settings)
        cells_of = _label_cells(table, settings)
        for row in table.rows:
            text = tuple(half.strip() for at in positions for half in row.cells[at].split(LIST_SEPARATOR))
            if len(text) != halves or not any(text):
                continue
            if max(map(len, text)) > MOST_LETTERS:
                long_texts += 1
                continue
            labels = {name: _spelt(cell, row.line, readers[name]) for name, cell in cells_of(row).items() if cell}
            found[text] = found.pop(text, {}) | labels
            if len(found) > MOST_TEXTS:
                del found[next(iter(found))]
                is_cut = True
    for warning in table.warnings:
        warn(str(warning))
    if broken := [fault.line for fault in table.faults if fault.is_broken]:
        warn(str(message("broken_rows", path=str(path), lines=broken)))
    if long_texts:
        note(tr("Texts of over {:,} letters are left out ({:,}).", MOST_LETTERS, long_texts))
    if is_cut:
        note(tr("Only the last {:,} different texts of {} are listed.", MOST_TEXTS, path))
    return found


def _has_answers(table: Table) -> bool:
    return any(name.startswith(f"{ANSWERS_KEY}.") and name.endswith(".confidence") for name in table.nested)


def _text_positions(table: Table, text_columns: list[str], settings: DataSettings) -> list[int]:
    try:
        return table.positions(text_columns or ([TEXT_KEY] if _has_answers(table) else settings.text))
    except MissingColumnsError as error:
        raise UserError(
            tr("{}\nName the text column with --text. A list of texts with no header should be a .txt file.", error)
        ) from error


def _label_cells(table: Table, settings: DataSettings) -> Callable[[Row], dict[str, str]]:
    """What takes a row to its cell in each label column that the file has."""
    if all(map(table.has, ("column", "given", "predicted"))):
        # `evaluate --errors` has a row for each wrong label.
        column, given = table.positions(["column", "given"])
        return lambda row: {row.cells[column]: row.cells[given]} if row.cells[column] in settings.labels else {}
    position = {name: table.positions([name])[0] for name in settings.columns if table.has(name)}
    if _has_answers(table):
        position = {name: at for name, at in position.items() if table.header[at].partition(".")[0] != ANSWERS_KEY}
    labels = [label for label in settings.labels if position.keys() >= set(settings.flags.get(label, [label]))]
    return lambda row: {label: label_cell(label, row, position, settings) for label in labels}


def _spelt(cell: str, line: int, reader: ClassReader) -> str:
    classes = reader.read(cell, line)
    return (reader.separator or "").join(
        reader.name(key) if reader.has(key) else classes[key] for key in sorted(classes)
    )
