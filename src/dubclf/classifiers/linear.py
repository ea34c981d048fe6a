"""`kind: linear`, the baseline: word and character n-grams under a linear SVM."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from dubclf.classifiers.protocol import FitLog, Kind, Problem, Task, class_weights
from dubclf.portable.ngrams import LinearModel
from dubclf.portable.saved import Saved
from dubclf.portable.schema import Floats, LabelColumn, Target
from dubclf.support.language import tr


class Linear(Kind):
    VERSION = 2
    kind: str = "linear"
    # The SVM's C: the larger it is, the closer the fit to the training rows.
    c: float = Field(default=1.0, gt=0)

    def fit(self, task: Task) -> tuple[LinearModel, FitLog]:
        from dubclf.classifiers.svm import fit_svms
        from dubclf.classifiers.tfidf import fit_tfidf

        tfidf = fit_tfidf(task.train.texts)
        # Each class gets an SVM of its own, so the classes of all label columns are fitted side by side.
        targets = task.train.targets
        positive = np.hstack([targets[column.name].matrix for column in task.schema.columns])
        costs = np.hstack([self._costs(column, targets[column.name]) for column in task.schema.columns])
        weights = fit_svms(tfidf.features, positive, costs, self.c, self.seed)
        return LinearModel(tfidf.views, weights, task.schema), FitLog()

    def _costs(self, column: LabelColumn, target: Target) -> Floats:
        """The weight of each row in the loss of each class: (rows, classes). A row with an empty cell has none."""
        by_class = class_weights(target, column.multi_label, self.class_weights)
        if column.multi_label:
            costs = np.where(target.matrix, by_class, 1)
        else:
            # A row has its own class's weight, also where it is another class's negative.
            by_row = by_class[target.matrix.argmax(axis=1)]
            costs = np.broadcast_to(by_row[:, None], target.matrix.shape)
        return costs * target.given[:, None]

    @classmethod
    def load(cls, saved: Saved, device: str) -> LinearModel:
        return LinearModel.load(saved.folder, saved.schema)

    @classmethod
    def export_onnx(cls, saved: Saved, folder: Path, int8: bool) -> dict[str, Any]:
        """Counting n-grams is no work for a graph, and numpy already runs the rest."""
        return saved.config | cls.load(saved, "cpu").save(folder, halved=int8)

    def describe(self) -> str:
        return tr("n-grams and a linear SVM")

    def advise(self, problem: Problem) -> str:
        if self.c < 0.3 and problem != "out of memory":
            return tr("Raise its `c` from {:g} towards 1.", self.c)
        return super().advise(problem)
