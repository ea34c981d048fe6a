"""What the user might do for a better model, judged from out-of-fold answers.

`predicted` is always one column's answers, rows by classes, and a class is named by its place in that column.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dubclf.analysis.mistakes import confusion
from dubclf.analysis.score import class_metrics
from dubclf.portable.schema import Bools, Target

SMALL_CLASS_ROWS = 30
# A class is weak if its F1 is this far below the usual.
WEAK_F1_GAP = 0.1
# Of the smaller class's rows, the share and the number that must be taken for the larger before the two may be one.
CONFUSED_SHARE = 0.4
CONFUSED_ROWS = 5
# Unseen groups nearly always gain at least this part of what the power law foretells (bench/advice.py).
DAMPING = 0.8


@dataclass(frozen=True)
class Merge:
    """Two classes that may be one."""

    smaller: int
    larger: int


def best_merge(truth: Target, predicted: Bools) -> Merge | None:
    """The class that is most often taken for a larger one, if that happens more often than it is told apart."""
    if truth.matrix.shape[1] < 3:
        return None
    counts = confusion(truth.matrix[truth.given], predicted[truth.given])
    sizes = truth.matrix.sum(axis=0)
    size_ranks = np.argsort(np.argsort(sizes))
    is_smaller = size_ranks[:, None] < size_ranks
    is_often = (counts >= CONFUSED_SHARE * sizes[:, None]) & (counts >= CONFUSED_ROWS)
    outnumbers_hits = counts >= counts.diagonal()[:, None]
    pairs = np.argwhere(is_smaller & is_often & outnumbers_hits).tolist()
    return Merge(*max(pairs, key=lambda pair: counts[tuple(pair)])) if pairs else None


def small_and_weak(truth: Target, predicted: Bools, skipped: Bools) -> list[int]:
    """The small classes whose F1 is well below the usual, the weakest first, but for those that `skipped` marks.

    The usual F1 is the median of the classes that are not small. If all are small, it is their upper quartile.
    """
    metrics = class_metrics(truth, predicted)
    is_small = metrics.support < SMALL_CLASS_ROWS
    usual_f1 = np.quantile(metrics.f1, 0.75) if is_small.all() else np.median(metrics.f1[~is_small])
    weak = np.flatnonzero(is_small & ~skipped & (metrics.f1 < usual_f1 - WEAK_F1_GAP))
    return weak[np.argsort(metrics.f1[weak], kind="stable")].tolist()


def by_doubling(curve: Sequence[tuple[int, float]], score: float) -> float:
    """A cautious gain over `score` from twice the rows. `curve` is a learning curve: points of (training rows, score).

    The error tends to fall as a power of the number of rows. That power is the slope of the curve on log-log axes.
    """
    sizes, scores = np.array(curve).T
    errors = np.maximum(1 - scores, 1e-3)
    slope, _ = np.polyfit(np.log2(sizes), np.log2(errors), deg=1)
    share_of_error_left = 2 ** min(slope, 0)
    return float(DAMPING * (1 - score) * (1 - share_of_error_left))
