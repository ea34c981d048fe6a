"""The score: the aim's measure, which is macro-F1 unless it is accuracy, averaged over the label columns."""

from dataclasses import dataclass

import numpy as np

from dubclf.analysis.aim import USUAL_AIM, Aim
from dubclf.portable.schema import Answers, Bools, Floats, Ints, Target, Targets


@dataclass(frozen=True)
class ClassMetrics:
    """An entry per class."""

    precision: Floats
    recall: Floats
    f1: Floats
    support: Ints


def class_metrics(truth: Target, predicted: Bools) -> ClassMetrics:
    """Each class's precision, recall, F1 and rows, on the labelled rows. `predicted` is rows by classes."""
    predicted = predicted & truth.given[:, None]
    hits = (truth.matrix & predicted).sum(axis=0)
    support = truth.matrix.sum(axis=0)
    times_predicted = predicted.sum(axis=0)
    return ClassMetrics(
        precision=hits / np.maximum(times_predicted, 1),
        recall=hits / np.maximum(support, 1),
        f1=2 * hits / np.maximum(support + times_predicted, 1),
        support=support,
    )


def macro_f1(truth: Target, predicted: Bools) -> float:
    """The mean F1 of the classes that some row truly has."""
    metrics = class_metrics(truth, predicted)
    return float(metrics.f1[metrics.support > 0].mean())


def accuracy(truth: Target, predicted: Bools) -> float:
    """The share of labelled rows that are exactly right, in all their classes if they have several."""
    return float(truth.right(predicted)[truth.given].mean())


def column_metrics(truth: Targets, predicted: Answers) -> dict[str, dict[str, float]]:
    """For each label column, its `accuracy` and `macro_f1`."""
    return {
        name: {"accuracy": accuracy(truth[name], predicted[name]), "macro_f1": macro_f1(truth[name], predicted[name])}
        for name in truth
    }


def score(truth: Targets, predicted: Answers, aim: Aim = USUAL_AIM) -> float:
    """The mean over the label columns in which some row has a class, or 0 if there is none."""
    measure = accuracy if aim.measure == "accuracy" else macro_f1
    scores = [measure(target, predicted[name]) for name, target in truth.items() if target.matrix.any()]
    return float(np.mean(scores)) if scores else 0.0
