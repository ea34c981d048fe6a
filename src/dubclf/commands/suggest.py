"""`dubclf suggest`: what to label next."""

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


def suggest(pool: Path | None, model: Path, wanted: int, text_columns: list[str], output: Path | None) -> None:
    if output and output.suffix.lower() not in (".csv", ".xlsx"):
        raise UserError("Name the output .csv or .xlsx.")
    check_output(output, pool)
    settings = data_settings(read_params())
    # The file as it is now, so that rows labelled since the last training are not suggested again.
    snapshot, test = take_snapshot(read_content(Path(settings.path)), settings)
    lines = snapshot.unlabelled if pool is None else _read_pool(pool, text_columns or settings.text)
    if not lines:
        raise UserError(f"{pool or settings.path} has no unlabelled texts. Name a file of them: `dubclf suggest POOL`.")
    labelled = [*(entry.key for entry in snapshot.entries), *map(text_key, test.texts)]
    texts = _without_twins(list(lines), labelled, settings.twin_similarity)
    if not texts:
        raise UserError(f"All {count(len(lines), 'text')} are twins of labelled rows, so none is worth a label.")
    classifier = Classifier(model)
    doubt = np.concatenate([_doubt(classifier, texts[at : at + CHUNK_ROWS]) for at in range(0, len(texts), CHUNK_ROWS)])
    picks = pick([" ".join(text) for text in texts], doubt, wanted)
    columns = classifier.schema.columns
    table: list[list[object]] = [
        [*settings.text, *(f"pred.{column.name}" for column in columns), "uncertainty", "line"]
    ]
    for index, labels in zip(picks, classifier.predict([texts[index] for index in picks]), strict=True):
        guesses = [column.as_cell(labels[column.name]) for column in columns]
        table.append([*texts[index], *guesses, round(float(doubt[index]), 3), lines[texts[index]]])
    if output is None:
        print(printable(csv_text(table)), end="")
    else:
        write_bytes(output, workbook_bytes(table) if output.suffix.lower() == ".xlsx" else csv_bytes(table))
    note(f"Picked {len(picks):,} of {count(len(lines), 'text')}; {len(lines) - len(texts):,} were left out as twins.")
    if output:
        note(f"They are in {output}.")


def _read_pool(pool: Path, columns: list[str]) -> dict[Text, int]:
    lines: dict[Text, int] = {}
    with open_texts(pool, columns) as table:
        for row in table.rows:
            if any(row.text):
                lines.setdefault(row.text, row.line)
    return lines


def _without_twins(texts: list[Text], labelled_keys: list[str], similarity: float) -> list[Text]:
    by_key = {text_key(text): text for text in reversed(texts)}
    is_labelled = np.repeat([0, 1], [len(by_key), len(labelled_keys)])
    has_labelled_twin = twin_marks([*by_key, *labelled_keys], is_labelled, similarity)
    return [text for text, twin in zip(by_key.values(), has_labelled_twin, strict=False) if not twin][::-1]


def _doubt(classifier: Classifier, texts: list[Text]) -> np.ndarray:
    probabilities = classifier.probabilities(texts)
    return np.mean([uncertainty(column, probabilities[column.name]) for column in classifier.schema.columns], axis=0)
