"""The score: macro-F1 over the classes present in the scored rows, averaged over the label columns."""

from dataclasses import dataclass

import numpy as np

from dubclf.portable.schema import Answers, Bools, Floats, Ints, Target, Targets


@dataclass(frozen=True)
class ClassMetrics:
    """An entry per class."""

    precision: Floats
    recall: Floats
    f1: Floats
    support: Ints


def class_metrics(truth: Target, predicted: Bools) -> ClassMetrics:
    predicted = predicted & truth.given[:, None]
    hits, support, said = (truth.matrix & predicted).sum(axis=0), truth.matrix.sum(axis=0), predicted.sum(axis=0)
    return ClassMetrics(
        hits / np.maximum(said, 1), hits / np.maximum(support, 1), 2 * hits / np.maximum(support + said, 1), support
    )


def macro_f1(truth: Target, predicted: Bools) -> float:
    metrics = class_metrics(truth, predicted)
    return float(metrics.f1[metrics.support > 0].mean())


def accuracy(truth: Target, predicted: Bools) -> float:
    """The share of labelled rows that are exactly right, in all their classes if they have several."""
    return float(truth.right(predicted)[truth.given].mean())


def column_metrics(truth: Targets, predicted: Answers) -> dict[str, dict[str, float]]:
    return {
        name: {"accuracy": accuracy(truth[name], predicted[name]), "macro_f1": macro_f1(truth[name], predicted[name])}
        for name in truth
    }


def score(truth: Targets, predicted: Answers) -> float:
    scores = [macro_f1(target, predicted[name]) for name, target in truth.items() if target.matrix.any()]
    return float(np.mean(scores or 0))
