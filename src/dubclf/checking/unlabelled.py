"""Texts that lack a label, and the order in which they are most worth one."""

from collections.abc import Iterable

import numpy as np

from dubclf.analysis.picking import uncertainty
from dubclf.dataset.identity import TextKey, text_key
from dubclf.dataset.steps import TrainAndTest
from dubclf.dataset.twins import twin_bits, without_look_alikes
from dubclf.portable.answering import Answering
from dubclf.portable.calibration import Calibrated, calibrate
from dubclf.portable.schema import Floats, LabelColumn, Scores
from dubclf.portable.text import Text
from dubclf.serving.predict import CHUNK_ROWS


def lacking_a_label(current: TrainAndTest, column: str | None) -> dict[Text, int]:
    """The labels file's texts that have no label, or none in this label column, each with its first line."""
    snapshot = current.snapshot
    line_by_text = dict(current.file.unlabelled)
    for position, reader in enumerate(snapshot.readers):
        if reader.column != column:
            continue
        for entry in snapshot.entries:
            if not (entry.cells[position] or entry.is_added or entry.key in current.withdrawn):
                line_by_text.setdefault(entry.text, entry.line)
    return line_by_text


def labelled_keys(current: TrainAndTest, column: str | None) -> list[TextKey]:
    """The `text_key`s of the test rows, and of the rows that have any label, or one in this label column."""
    snapshot = current.snapshot
    positions = [position for position, reader in enumerate(snapshot.readers) if column in (None, reader.column)]
    keys = [entry.key for entry in snapshot.entries if any(entry.cells[position] for position in positions)]
    return [*keys, *map(text_key, current.test.texts)]


def without_twins(texts: Iterable[Text], labelled: list[TextKey], similarity: float) -> list[Text]:
    """The texts that have no twin among the labelled keys. Of those that share a key, only the first."""
    by_key: dict[TextKey, Text] = {}
    for text in texts:
        by_key.setdefault(TextKey(without_look_alikes(text_key(text))), text)
    is_labelled = np.repeat([0, 1], [len(by_key), len(labelled)])
    has_labelled_twin = twin_bits([*by_key, *labelled], is_labelled, similarity)[: len(by_key)]
    return [text for text, is_twin in zip(by_key.values(), has_labelled_twin, strict=True) if not is_twin]


def answers_for(texts: list[Text], model: Answering) -> Calibrated:
    chunks = [model.model.scores(texts[start : start + CHUNK_ROWS]) for start in range(0, len(texts), CHUNK_ROWS)]
    scores = {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}
    return calibrate(model.saved.calibration, scores)


def uncertainties(probabilities: Scores, columns: list[LabelColumn], column: str | None) -> Floats:
    """The model's uncertainty about each text: in this column if it has it, or else as the mean over its columns."""
    chosen = [one for one in columns if one.name == column] or columns
    return np.mean([uncertainty(one, probabilities[one.name]) for one in chosen], axis=0)
