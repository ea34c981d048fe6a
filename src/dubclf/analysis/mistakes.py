"""Where a model fails: by class, by pair of classes and by group."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from dubclf.portable.schema import Answers, Bools, Floats, Ints, Target, Targets

LEAST_GROUP_ROWS = 5


@dataclass(frozen=True)
class ConfusedPair:
    """Two classes, by their places in their column, and the rows where one was taken for the other."""

    labelled: int
    predicted: int
    # The most confident mistake first.
    rows: Ints


@dataclass(frozen=True)
class GroupAccuracy:
    name: str
    rows: int
    # The share of its labels, in all columns, that is predicted right.
    accuracy: float


def confusion(truth: Bools, predicted: Bools) -> Ints:
    """The confusion matrix, true classes by predicted ones, of two matrices of rows by classes.

    Hits are on the diagonal. Entry (i, j) off it counts the rows where class i was missed and class j wrongly given,
    which has a meaning in a multi-label column too.
    """
    missed = sparse.csr_array(truth & ~predicted, dtype=np.int64)
    wrongly_given = sparse.csr_array(predicted & ~truth, dtype=np.int64)
    hits = (truth & predicted).sum(axis=0)
    return (missed.T @ wrongly_given).toarray() + np.diag(hits)


def confused_pairs(truth: Bools, predicted: Bools, probabilities: Floats, limit: int) -> list[ConfusedPair]:
    """Up to `limit` kinds of mistake, the commonest first. The arrays are rows by classes."""
    counts = confusion(truth, predicted)
    np.fill_diagonal(counts, 0)
    commonest_first = np.argsort(-counts[counts > 0], kind="stable")
    pairs = []
    for true_class, wrong_class in np.argwhere(counts)[commonest_first[:limit]].tolist():
        missed = truth[:, true_class] & ~predicted[:, true_class]
        wrongly_given = predicted[:, wrong_class] & ~truth[:, wrong_class]
        rows = np.flatnonzero(missed & wrongly_given)
        surest_first = np.argsort(-probabilities[rows, wrong_class], kind="stable")
        pairs.append(ConfusedPair(true_class, wrong_class, rows[surest_first]))
    return pairs


def worst_groups(groups: Sequence[str], truth: Targets, predicted: Answers, limit: int) -> list[GroupAccuracy]:
    """Up to `limit` groups that have mistakes and at least `LEAST_GROUP_ROWS` rows, the least accurate first."""
    names, group_of_row, sizes = np.unique(np.array(groups, dtype=object), return_inverse=True, return_counts=True)
    labels_by_row = np.sum([target.given for target in truth.values()], axis=0)
    correct_by_row = np.sum([target.right(predicted[name]) for name, target in truth.items()], axis=0)
    labels = np.bincount(group_of_row, weights=labels_by_row)
    correct = np.bincount(group_of_row, weights=correct_by_row)
    with_mistakes = [
        GroupAccuracy(names[group], int(sizes[group]), float(correct[group] / labels[group]))
        for group in np.flatnonzero((sizes >= LEAST_GROUP_ROWS) & (correct < labels))
    ]
    return sorted(with_mistakes, key=lambda group: group.accuracy)[:limit]


def majority_predictions(truth: Target) -> Bools:
    """Answers, rows by classes, that give every row the commonest class. "None of these" counts as a class.

    It is that of all the rows. Among even classes, that of the other folds would be a fold's rarest.
    """
    class_sizes = truth.matrix.sum(axis=0)
    predicted = np.zeros_like(truth.matrix)
    predicted[:, class_sizes.argmax()] = class_sizes.max() >= (truth.given & ~truth.matrix.any(axis=1)).sum()
    return predicted
