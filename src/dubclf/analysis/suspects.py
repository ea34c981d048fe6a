"""Labels that are likely to be wrong, judged by models that never saw them."""

from dataclasses import dataclass

import numpy as np

from dubclf.portable.schema import Bools, Floats, Ints, LabelColumn, Target


@dataclass(frozen=True)
class Suspects:
    """An entry per row whose label the model disputes, the likeliest error first."""

    rows: Ints
    # How believable the label is: the lower, the likelier the error. Comparable between columns.
    plausibility: Floats


def find_suspects(column: LabelColumn, truth: Target, probabilities: Floats, predicted: Bools) -> Suspects:
    """The labelled rows whose out-of-fold answer differs from the label. The arrays are rows by classes.

    They are ranked by self-confidence, as confident learning calls it: the probability that the model gives to the
    label. In a multi-label column that is taken for each class's yes or no, and the lowest counts.
    """
    rows = np.flatnonzero(truth.given & ~truth.right(predicted))
    labels = truth.matrix[rows]
    probabilities = probabilities[rows]
    if column.multi_label:
        plausibility = np.where(labels, probabilities, 1 - probabilities).min(axis=1)
    else:
        # A slip lands on any other class alike, while a model errs between the same few. So a low probability says
        # less among many classes, and less again for a pair that the model often confuses.
        other_classes = len(column.classes) - 1
        usualness = _usualness_of_pairs(predicted[rows].argmax(axis=1), labels.argmax(axis=1), len(column.classes))
        plausibility = probabilities[labels] * other_classes * usualness
    order = np.argsort(plausibility, kind="stable")
    return Suspects(rows[order], plausibility[order])


def _usualness_of_pairs(predicted: Ints, labelled: Ints, class_count: int) -> Floats:
    """For each disputed row, how common its label is among the disputed rows with its prediction.

    It is 1 where those rows' labels are spread evenly over the other classes. The shares have Laplace smoothing.
    """
    other_classes = class_count - 1
    _, pair_of_row, pair_sizes = np.unique(predicted * class_count + labelled, return_inverse=True, return_counts=True)
    rows_with_same_pair = pair_sizes[pair_of_row]
    rows_with_same_prediction = np.bincount(predicted)[predicted]
    return other_classes * (rows_with_same_pair + 1) / (rows_with_same_prediction + other_classes)
