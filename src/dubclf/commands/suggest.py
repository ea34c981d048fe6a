"""`dubclf suggest`: what to label next."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dubclf.analysis.picking import pick, uncertainty
from dubclf.dataset.apply_corrections import take_snapshot
from dubclf.dataset.settings import data_settings
from dubclf.dataset.twins import twin_marks
from dubclf.portable.text import Text, text_key
from dubclf.reading.files import read_content
from dubclf.serving.classifier import Classifier
from dubclf.serving.predict import CHUNK_ROWS, check_output
from dubclf.serving.texts import open_texts
from dubclf.support.console import note, printable
from dubclf.support.errors import UserError, count
from dubclf.support.files import write_bytes
from dubclf.support.params import read_params
from dubclf.support.spreadsheet import csv_bytes, csv_text, workbook_bytes


def suggest(pool: Path | None, model: Path, pick_count: int, text_columns: list[str], output: Path | None) -> None:
    """Print or write the texts that are most worth a label, of the `pool` or else of the labels file's unlabelled."""
    if output and output.suffix.lower() not in (".csv", ".xlsx"):
        raise UserError("Name the output .csv or .xlsx.")
    check_output(output, pool)
    settings = data_settings(read_params())
    # The file as it is now, so that rows labelled since the last training are not suggested again.
    snapshot, test = take_snapshot(read_content(Path(settings.path)), settings)
    line_by_text = snapshot.unlabelled if pool is None else _read_pool(pool, text_columns or settings.text)
    if not line_by_text:
        raise UserError(f"{pool or settings.path} has no unlabelled texts. Name a file of them: `dubclf suggest POOL`.")
    pool_size = count(len(line_by_text), "text")
    labelled_keys = [*(entry.key for entry in snapshot.entries), *map(text_key, test.texts)]
    texts = _without_twins(list(line_by_text), labelled_keys, settings.twin_similarity)
    if not texts:
        raise UserError(f"All {pool_size} are twins of labelled rows, so none is worth a label.")

    classifier = Classifier(model)
    uncertainties = _uncertainties(classifier, texts)
    picks = pick([" ".join(text) for text in texts], uncertainties, pick_count)
    predictions = classifier.predict([texts[index] for index in picks])
    columns = classifier.schema.columns
    header = [*settings.text, *(f"pred.{column.name}" for column in columns), "uncertainty", "line"]
    table: list[Sequence[object]] = [header]
    for index, prediction in zip(picks, predictions, strict=True):
        labels = [column.as_cell(prediction[column.name]) for column in columns]
        table.append([*texts[index], *labels, round(float(uncertainties[index]), 3), line_by_text[texts[index]]])

    if output is None:
        print(printable(csv_text(table)), end="")
    else:
        write_bytes(output, workbook_bytes(table) if output.suffix.lower() == ".xlsx" else csv_bytes(table))
    note(f"Picked {len(picks):,} of {pool_size}; {len(line_by_text) - len(texts):,} were left out as twins.")
    if output:
        note(f"They are in {output}.")


def _read_pool(pool: Path, columns: list[str]) -> dict[Text, int]:
    """Each different text with its first line."""
    line_by_text: dict[Text, int] = {}
    with open_texts(pool, columns) as table:
        for row in table.rows:
            if any(row.text):
                line_by_text.setdefault(row.text, row.line)
    return line_by_text


def _without_twins(texts: list[Text], labelled_keys: list[str], similarity: float) -> list[Text]:
    """The texts that have no labelled twin. Of those that share a key only the first stays, in the last one's place."""
    by_key = {text_key(text): text for text in reversed(texts)}
    is_labelled = np.repeat([0, 1], [len(by_key), len(labelled_keys)])
    has_labelled_twin = twin_marks([*by_key, *labelled_keys], is_labelled, similarity)[: len(by_key)]
    backwards = [text for text, is_twin in zip(by_key.values(), has_labelled_twin, strict=True) if not is_twin]
    return backwards[::-1]


def _uncertainties(classifier: Classifier, texts: list[Text]) -> np.ndarray:
    """The model's uncertainty about each text, as the mean over its label columns."""
    chunks = []
    for start in range(0, len(texts), CHUNK_ROWS):
        probabilities = classifier.probabilities(texts[start : start + CHUNK_ROWS])
        by_column = [uncertainty(column, probabilities[column.name]) for column in classifier.schema.columns]
        chunks.append(np.mean(by_column, axis=0))
    return np.concatenate(chunks)
