"""`kind: linear`, the baseline: word and character n-grams under a linear SVM."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from dubclf.classifiers.protocol import FitLog, Kind, Problem, Task, class_weights
from dubclf.portable.ngrams import NGRAMS, LinearModel, View
from dubclf.portable.saved import Saved
from dubclf.portable.schema import Floats, LabelColumn, Target
from dubclf.support.language import tr


class Linear(Kind):
    VERSION = 2
    kind: str = "linear"
    c: float = Field(default=1.0, gt=0)

    def fit(self, task: Task) -> tuple[LinearModel, FitLog]:
        from dubclf.classifiers.svm import fit_svms, side_by_side

        texts, targets = task.train.texts, [task.train.targets[column.name] for column in task.schema.columns]
        halves = [part for part in range(len(task.schema.text_columns)) if any(text[part] for text in texts)]
        views, blocks = zip(*(View.learn(part, analyzer, texts) for part in halves for analyzer in NGRAMS), strict=True)
        features = side_by_side(blocks, [(len(texts), len(view.terms)) for view in views])
        costs = np.hstack(list(map(self._costs, task.schema.columns, targets)))
        weights = fit_svms(features, np.hstack([target.matrix for target in targets]), costs, self.c, self.seed)
        return LinearModel(list(views), weights, task.schema), FitLog()

    def _costs(self, column: LabelColumn, target: Target) -> Floats:
        """Of an error, rows by classes. An empty cell costs nothing."""
        by_class = class_weights(target, column.multi_label, self.class_weights)
        by_row = np.broadcast_to(by_class[target.matrix.argmax(axis=1), None], target.matrix.shape)
        return (np.where(target.matrix, by_class, 1) if column.multi_label else by_row) * target.given[:, None]

    @classmethod
    def load(cls, saved: Saved, device: str) -> LinearModel:
        return LinearModel.load(saved.folder, saved.schema)

    @classmethod
    def export_onnx(cls, saved: Saved, folder: Path, int8: bool) -> dict[str, Any]:
        """Counting n-grams is no work for a graph, and numpy already runs the rest."""
        return saved.config | cls.load(saved, "cpu").save(folder)

    def describe(self) -> str:
        return tr("n-grams and a linear SVM")

    def advise(self, problem: Problem) -> str:
        return tr("Raise its `c` from {:g} towards 1.", self.c) if self.c < 0.3 else super().advise(problem)
