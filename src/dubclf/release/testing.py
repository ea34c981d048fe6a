"""A saved model's answers on labelled rows, and which of those it has seen."""

from pathlib import Path

import numpy as np

from dubclf.analysis.oof import OutOfFold
from dubclf.analysis.scorecard import Scorecard, scorecard
from dubclf.classifiers.folder import trained_keys
from dubclf.classifiers.loading import open_model
from dubclf.dataset.rows import Rows
from dubclf.dataset.test_rows import ScoredRows
from dubclf.dataset.twins import twin_marks
from dubclf.portable.calibration import calibrate
from dubclf.portable.schema import Bools
from dubclf.portable.text import text_key
from dubclf.support.files import digest


class Trial:
    """`rows` are the project's. A model keeps only hashes, so its twins are found through the texts at hand."""

    def __init__(self, folder: Path, test: ScoredRows, rows: Rows | None, device: str, cache: Path | None) -> None:
        saved, model = open_model(folder, device, cache)
        said = calibrate(saved.calibration, model.scores(test.texts))
        self.test, self.training, self.confidences = test, saved.training, said.confidences
        self.schema, self.truth = test.under(saved.schema)
        self.labels = {column.name: column.decode(said.answers[column.name]) for column in saved.schema.columns}

        self.truncated_rows = model.count_truncated(test.texts)

        trained = trained_keys(folder)
        if trained is None and rows and rows.manifest.digest == saved.training["data"]["digest"]:
            trained = set(rows.keys)
        # None if that cannot be known.
        self.seen: Bools | None = None
        if trained is not None:
            keys = [*map(text_key, [*test.texts, *test.twins]), *(rows.text_keys if rows else [])]
            marks = np.array([digest(key) in trained for key in keys], dtype=np.int64)
            self.seen = twin_marks(keys, marks, rows.manifest.twin_similarity if rows else 0.9)[: len(test.texts)] > 0

    def scorecard(self) -> Scorecard:
        predicted = {column.name: column.encode(self.labels[column.name]) for column in self.schema.columns}
        found = scorecard(
            self.schema, self.truth, self.test.resampled_by, OutOfFold({}, {}, predicted, self.confidences)
        )
        return found | {
            "trained_rows": None if self.seen is None else int(self.seen.sum()),
            "checkpoint": self.training.get("settings", {}).get("checkpoint"),
            "truncated_rows": self.truncated_rows,
            "folds": self.training["metrics"]["folds"],
            "quick": bool(self.training["quick"]),
        }
