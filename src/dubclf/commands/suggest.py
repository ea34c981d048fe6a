"""`dubclf suggest`: what to label next."""

from collections.abc import Sequence
from pathlib import Path

from dubclf.analysis.picking import pick
from dubclf.checking.unlabelled import answers_for, labelled_keys, lacking_a_label, uncertainties, without_twins
from dubclf.dataset.identity import text_key
from dubclf.dataset.labels_file import labels_table
from dubclf.dataset.naming import columns_named, find_classes
from dubclf.dataset.settings import DataSettings, data_settings
from dubclf.dataset.steps import TrainAndTest, take_snapshot
from dubclf.portable.text import Text
from dubclf.reading.files import read_content
from dubclf.reading.table import name_key
from dubclf.serving.classifier import Classifier
from dubclf.serving.output import input_names
from dubclf.serving.texts import TextRow, TextTable, open_texts, text_table
from dubclf.support.console import note, printable
from dubclf.support.errors import UserError, count, listing
from dubclf.support.files import write_bytes
from dubclf.support.language import tr
from dubclf.support.params import read_params
from dubclf.support.protected import check_output
from dubclf.support.spreadsheet import csv_bytes, csv_text, workbook_bytes


class Pool:
    """The rows of a file that are to be chosen from, one for each different text."""

    def __init__(self, table: TextTable, column: str | None) -> None:
        """If the file has this column, the rows that fill it are left out."""
        self.header = table.header
        self.other_positions = [at for at in range(len(table.header)) if at not in table.text_positions]
        column_positions = [at for at, name in enumerate(table.header) if column and name_key(name) == name_key(column)]
        self.has_column = bool(column_positions)
        self.rows: dict[Text, TextRow] = {}
        self.filled_keys = []
        for row in table.rows:
            if any(row.cells[at] for at in column_positions):
                self.filled_keys.append(text_key(row.text))
            elif any(row.text):
                self.rows.setdefault(row.text, row)


def suggest(
    pool: Path | None,
    model: Path,
    pick_count: int,
    text_columns: list[str],
    output: Path | None,
    class_name: str | None = None,
    column: str | None = None,
) -> None:
    """Print or write the texts that are most worth a label, of the `pool` or else of the labels file's unlabelled.

    With a `column`, a text need lack only that label. With a `class_name`, the likeliest of that class are picked.
    """
    if output and output.suffix.lower() not in (".csv", ".xlsx"):
        raise UserError(tr("Name the output .csv or .xlsx."))
    check_output(output, pool, model)
    settings = data_settings(read_params())
    column = next((name for name in settings.labels if name_key(name) == name_key(column or "")), column)
    # The file as it is now, so that rows labelled since the last training are not suggested again.
    content = read_content(Path(settings.path))
    current = take_snapshot(content, settings)
    if pool:
        with open_texts(pool, text_columns or settings.text) as table:
            candidates = Pool(table, column)
    else:
        candidates = _pool_in_labels_file(content, current, settings, column)
    if column and column not in settings.labels and not candidates.has_column:
        raise UserError(tr("--column should be one of {}; found {!r}.", listing(settings.labels), column))
    if not candidates.rows:
        raise UserError(
            tr("{} has no unlabelled texts. Name a file of them: `dubclf suggest POOL`.", pool or settings.path)
        )
    pool_size = count(len(candidates.rows), "text")
    labelled = [*labelled_keys(current, column), *candidates.filled_keys]
    texts = without_twins(candidates.rows, labelled, settings.twin_similarity)
    if not texts:
        raise UserError(tr("Every text ({:,}) has a labelled twin, so none is worth a label.", len(candidates.rows)))

    table_of_picks = _picks(texts, candidates, Classifier(model), pick_count, class_name, column, settings)
    if output is None:
        print(printable(csv_text(table_of_picks)), end="")
    elif output.suffix.lower() == ".xlsx":
        write_bytes(output, workbook_bytes(table_of_picks))
    else:
        write_bytes(output, csv_bytes(table_of_picks))
    note(tr("Picked {:,} of {}.", len(table_of_picks) - 1, pool_size))
    if twins := len(candidates.rows) - len(texts):
        note(tr("Twins that were left out: {:,}.", twins))
    if output:
        note(tr("They are in {}.", output))


def _pool_in_labels_file(content: bytes, current: TrainAndTest, settings: DataSettings, column: str | None) -> Pool:
    table = labels_table(content, settings)
    pool = Pool(text_table(table, table.positions(settings.text), table.rows), column)
    # Of a column that is not in use yet, only the file can tell where it is empty.
    if column is None or column in settings.labels:
        lacking = lacking_a_label(current, column)
        pool.rows = {text: row for text, row in pool.rows.items() if text in lacking}
    return pool


def _picks(
    texts: list[Text],
    pool: Pool,
    classifier: Classifier,
    pick_count: int,
    class_name: str | None,
    column: str | None,
    settings: DataSettings,
) -> list[Sequence[object]]:
    """A header, and for each pick its text, the model's answers, its uncertainty, its line and its other cells."""
    columns = classifier.schema.columns
    wanted_class = None if class_name is None else find_classes([class_name], columns_named(column, columns))
    probabilities = answers_for(texts, classifier).probabilities
    doubt = uncertainties(probabilities, columns, column)
    worth = doubt
    if wanted_class:
        class_column, [position] = wanted_class
        worth = probabilities[class_column.name][:, position]
    picks = pick([" ".join(text) for text in texts], worth, pick_count)

    header = [*settings.text, *(f"pred.{one.name}" for one in columns), "uncertainty", "line"]
    other_names = input_names([pool.header[at] for at in pool.other_positions], reserved=header)
    table: list[Sequence[object]] = [[*header, *other_names]]
    for index, prediction in zip(picks, classifier.predict([texts[index] for index in picks]), strict=True):
        row = pool.rows[texts[index]]
        labels = [one.as_cell(prediction[one.name]) for one in columns]
        other_cells = [row.cells[at] for at in pool.other_positions]
        table.append([*row.text, *labels, round(float(doubt[index]), 3), row.line, *other_cells])
    return table
