"""A saved model's answers on labelled rows, and which of those it has seen."""

from pathlib import Path

import numpy as np

from dubclf.analysis.aim import USUAL_AIM, Aim
from dubclf.analysis.oof import OutOfFold
from dubclf.analysis.scorecard import Scorecard, scorecard
from dubclf.classifiers.folder import trained_keys
from dubclf.classifiers.loading import open_model
from dubclf.dataset.identity import hash_of_key, text_key
from dubclf.dataset.rows import Rows
from dubclf.dataset.test_rows import ScoredRows
from dubclf.dataset.twins import twin_bits
from dubclf.portable.calibration import calibrate
from dubclf.portable.schema import Answers, Bools, Schema

# Outside a project, where there is no `data.twin_similarity`.
TWIN_SIMILARITY = 0.9


class Trial:
    """The model in `folder`, tried on the labelled rows `test`. `rows` are the project's, if there is one."""

    def __init__(self, folder: Path, test: ScoredRows, rows: Rows | None, device: str, cache: Path | None) -> None:
        saved, model = open_model(folder, device, cache)
        calibrated = calibrate(saved.calibration, model.scores(test.texts))
        self.test = test
        self.training = saved.training
        # The model's label columns, widened by the classes that only the test rows have.
        self.schema, self.truth = test.under(saved.schema)
        # By label column and in today's names, its answers and the classes that it has.
        self.labels = {}
        self.classes = {}
        for column in saved.schema.columns:
            self.labels[column.name] = test.as_scored(column, column.decode(calibrated.answers[column.name]))
            self.classes[column.name] = [test.todays_name(column.name, name) for name in column.classes]
        self.confidences = calibrated.confidences
        self.truncated_rows = model.count_truncated(test.texts)
        # The test rows that it has trained on, themselves or through a twin. None if that cannot be known.
        self.seen = seen_in_training(folder, saved.training["data"]["digest"], test, rows)

    def answers_under(self, schema: Schema) -> Answers:
        """For each label column of `schema`, test rows by its classes."""
        return {column.name: column.encode_loosely(self.labels[column.name]) for column in schema.columns}

    def scorecard(self, aim: Aim = USUAL_AIM) -> Scorecard:
        predictions = OutOfFold({}, {}, self.answers_under(self.schema), self.confidences)
        return scorecard(self.schema, self.truth, self.test.resampled_by, predictions, aim) | {
            "trained_rows": None if self.seen is None else int(self.seen.sum()),
            "checkpoint": self.training.get("settings", {}).get("checkpoint"),
            "truncated_rows": self.truncated_rows,
            "folds": self.training["metrics"]["folds"],
            "quick": bool(self.training["quick"]),
        }


def seen_in_training(folder: Path, trained_digest: str, test: ScoredRows, rows: Rows | None) -> Bools | None:
    """A model keeps only hashes of its texts, so their twins are found through the texts at hand."""
    trained = trained_keys(folder)
    if trained is None and rows and rows.manifest.digest == trained_digest:
        trained = set(rows.text_hashes)
    if trained is None:
        return None
    keys = [text_key(text) for text in [*test.texts, *test.twins]]
    similarity = TWIN_SIMILARITY
    if rows:
        keys += rows.text_keys
        similarity = rows.manifest.twin_similarity
    is_trained = np.array([hash_of_key(key) in trained for key in keys], dtype=np.int64)
    return twin_bits(keys, is_trained, similarity)[: len(test.texts)] > 0
