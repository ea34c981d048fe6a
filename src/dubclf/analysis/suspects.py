"""Labels that are likely to be wrong, judged by models that never saw them."""

from dataclasses import dataclass

import numpy as np

from dubclf.portable.schema import Bools, Floats, Ints, LabelColumn, Target


@dataclass(frozen=True)
class Suspects:
    """An entry per row whose label the model disputes, the likeliest error first."""

    rows: Ints
    # The lower, the likelier the error. Comparable between columns.
    support: Floats


def find_suspects(column: LabelColumn, truth: Target, probabilities: Floats, predicted: Bools) -> Suspects:
    rows = np.flatnonzero(truth.given & ~truth.right(predicted))
    given, probabilities = truth.matrix[rows], probabilities[rows]
    if column.multi_label:
        support = np.where(given, probabilities, 1 - probabilities).min(axis=1)
    else:
        # A slip lands on any other class alike, while a model errs between the same few. So a low probability says
        # less among many classes, and less again for a pair that the model often confuses.
        others = len(column.classes) - 1
        said = predicted[rows].argmax(axis=1)
        _, pair, pair_rows = np.unique(
            said * (others + 1) + given.argmax(axis=1), return_inverse=True, return_counts=True
        )
        usualness = others * (pair_rows[pair] + 1) / (np.bincount(said)[said] + others)
        support = probabilities[given] * others * usualness
    order = np.argsort(support, kind="stable")
    return Suspects(rows[order], support[order])
