"""The baseline: word and character n-grams under a linear SVM."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from dubclf.classifiers.folder import Saved
from dubclf.classifiers.protocol import FitLog, Kind, Model, Problem, Task, class_weights
from dubclf.dataset.schema import Floats, LabelColumn, Scores, Target
from dubclf.reading.text import Text, fold_spelling
from dubclf.support.files import json_bytes, read_json

NGRAMS = {"word": (1, 2), "char_wb": (2, 5)}
MAX_FEATURES = 200_000
# The margin of a class that the training rows lack. The SVM's own negatives sit near -1.
UNSEEN_MARGIN = -2.0


@dataclass(frozen=True)
class View:
    """One kind of n-gram over one half of the text."""

    part: int
    vectorizer: Any


@dataclass(frozen=True)
class LinearModel(Model):
    views: list[View]
    # For each label column, features by classes, with the bias as the last row.
    weights: dict[str, Floats]

    def scores(self, texts: Sequence[Text]) -> Scores:
        features = _join([view.vectorizer.transform([text[view.part] for text in texts]) for view in self.views])
        return {name: features @ weights[:-1] + weights[-1] for name, weights in self.weights.items()}

    def save(self, folder: Path) -> dict[str, Any]:
        views = [
            {
                "part": view.part,
                "analyzer": view.vectorizer.analyzer,
                "ngram_range": view.vectorizer.ngram_range,
                "terms": view.vectorizer.get_feature_names_out().tolist(),
            }
            for view in self.views
        ]
        (folder / "vocabulary.json").write_bytes(json_bytes(views))
        np.save(folder / "idf.npy", np.concatenate([view.vectorizer.idf_ for view in self.views]))
        np.save(folder / "weights.npy", np.hstack(list(self.weights.values())))
        return {}


class Linear(Kind):
    VERSION = 1
    kind: str = "linear"
    c: float = Field(default=1.0, gt=0)

    def fit(self, task: Task) -> tuple[LinearModel, FitLog]:
        views, blocks = [], []
        for part in range(len(task.schema.text_columns)):
            texts = [text[part] for text in task.train.texts]
            for analyzer, ngram_range in NGRAMS.items() if any(texts) else ():
                views.append(View(part, _vectorizer(analyzer, ngram_range)))
                blocks.append(views[-1].vectorizer.fit_transform(texts))
        features = _join(blocks)
        weights = {
            column.name: _fit_column(column, features, task.train.targets[column.name], self)
            for column in task.schema.columns
        }
        return LinearModel(views, weights), FitLog()

    @classmethod
    def load(cls, saved: Saved, device: str) -> LinearModel:
        folder, schema = saved.folder, saved.schema
        idf, views = np.load(folder / "idf.npy"), []
        for view in read_json(folder / "vocabulary.json"):
            vectorizer = _vectorizer(view["analyzer"], tuple(view["ngram_range"]), view["terms"])
            vectorizer.idf_, idf = np.split(idf, [len(view["terms"])])
            views.append(View(view["part"], vectorizer))
        edges = np.cumsum([len(column.classes) for column in schema.columns])[:-1]
        blocks = map(np.ascontiguousarray, np.hsplit(np.load(folder / "weights.npy"), edges))
        return LinearModel(views, {column.name: block for column, block in zip(schema.columns, blocks, strict=True)})

    def describe(self) -> str:
        return "n-grams and a linear SVM"

    def advise(self, problem: Problem) -> str:
        return "Raise its `c`, or set `class_weights: sqrt`."


def _vectorizer(analyzer: str, ngram_range: tuple[int, ...], terms: list[str] | None = None) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(
        analyzer=analyzer,
        ngram_range=ngram_range,
        preprocessor=fold_spelling,
        # One-letter words, signs and emoji carry much of a short text.
        token_pattern=r"\w+|[^\w\s]" if analyzer == "word" else None,
        sublinear_tf=True,
        max_features=MAX_FEATURES,
        vocabulary=terms,
        dtype=np.float32,
    )


def _join(blocks: list[Any]) -> Any:
    from scipy import sparse

    return sparse.hstack(blocks, format="csr") * np.float32(len(blocks) ** -0.5)


def _fit_column(column: LabelColumn, features: Any, target: Target, settings: Linear) -> Floats:
    """Each class against the rest, which serves both kinds of column."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    by_class = class_weights(target, column.multi_label, settings.class_weights)
    features, matrix = features[target.given].astype(np.float64), target.matrix[target.given]
    weights = np.zeros((features.shape[1] + 1, len(column.classes)), dtype=np.float32)
    for index, positive in enumerate(matrix.T):
        if positive.all() or not positive.any():
            weights[-1, index] = -UNSEEN_MARGIN if positive.any() else UNSEEN_MARGIN
            continue
        row_weights = (
            np.where(positive, by_class[index], 1.0) if column.multi_label else by_class[matrix.argmax(axis=1)]
        )
        svm = LinearSVC(C=settings.c, dual=True, tol=1e-2, random_state=settings.seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svm.fit(features, positive, sample_weight=row_weights)
        weights[:-1, index], weights[-1, index] = svm.coef_[0], svm.intercept_[0]
    return weights
