"""The score: macro-F1 over the classes present in the scored rows, averaged over the label columns."""

import numpy as np

from dubclf.dataset.schema import Bools, Targets, labelled


def macro_f1(truth: Bools, predicted: Bools) -> float:
    scored = labelled(truth)
    truth, predicted = truth[scored], predicted[scored]
    support = truth.sum(axis=0)
    present = support > 0
    hits = (truth & predicted).sum(axis=0)
    return float(np.mean(2 * hits[present] / (support + predicted.sum(axis=0))[present]))


def accuracy(truth: Bools, predicted: Bools) -> float:
    """The share of labelled rows that are exactly right, in all their classes if they have several."""
    return float((truth == predicted).all(axis=1)[labelled(truth)].mean())


def column_metrics(truth: Targets, predicted: Targets) -> dict[str, dict[str, float]]:
    return {
        name: {"accuracy": accuracy(truth[name], predicted[name]), "macro_f1": macro_f1(truth[name], predicted[name])}
        for name in truth
    }


def score(truth: Targets, predicted: Targets) -> float:
    return float(np.mean([macro_f1(truth[name], predicted[name]) for name in truth if truth[name].any()]))
