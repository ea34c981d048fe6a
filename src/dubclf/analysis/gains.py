"""What the user might do for a better model, judged from out-of-fold answers.

`predicted` is always one column's answers, rows by classes, and a class is named by its place in that column.
"""

from collections.abc import Sequence

import numpy as np

from dubclf.analysis.mistakes import confusion
from dubclf.analysis.score import class_metrics
from dubclf.portable.schema import Bools, Target

SMALL_CLASS_ROWS = 30
# A class is weak if its F1 is this far below the usual.
WEAK_F1_GAP = 0.1
# Of a class's rows, the share and the number that must be taken for one other before the pair is worth a review.
CONFUSED_SHARE = 0.4
CONFUSED_ROWS = 5
# Unseen groups nearly always gain at least this part of what the power law foretells (bench/advice.py).
DAMPING = 0.8


def most_confused(truth: Target, predicted: Bools, unchecked: Bools) -> tuple[int, int] | None:
    """A class, and the one that it is taken for more often than it is told apart, on rows that nobody has checked."""
    if truth.matrix.shape[1] < 3:
        return None
    rows = truth.given & unchecked
    counts = confusion(truth.matrix[rows], predicted[rows])
    hits = counts.diagonal().copy()
    np.fill_diagonal(counts, 0)
    is_often = (counts >= CONFUSED_SHARE * truth.matrix.sum(axis=0)[:, None]) & (counts >= CONFUSED_ROWS)
    pairs = [(labelled, answered) for labelled, answered in np.argwhere(is_often & (counts >= hits[:, None])).tolist()]
    return max(pairs, key=lambda pair: counts[pair], default=None)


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
