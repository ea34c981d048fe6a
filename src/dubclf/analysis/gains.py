"""What a column's macro-F1 could gain by each thing that the user might do, judged from out-of-fold answers.

`predicted` is always one column's answers, rows by classes, and a class is named by its place in that column.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dubclf.analysis.mistakes import confusion
from dubclf.analysis.score import class_metrics, macro_f1
from dubclf.portable.schema import Bools, Ints, Target

SMALL_CLASS_ROWS = 30
# A class is weak if its F1 is this far below the usual.
WEAK_F1_GAP = 0.1
# Of the smaller class's rows, the share and the number that must be taken for the larger before the two may be one.
CONFUSED_SHARE = 0.4
CONFUSED_ROWS = 5
# Of the labels that a model is surest are wrong, about this share are.
REALLY_WRONG = 0.5
# Each doubling of the rows gains a little less than the power law through the smaller sizes promises.
DAMPING = 0.8


@dataclass(frozen=True, order=True)
class Merge:
    """Two classes that may be one, and the gain if they were."""

    gain: float
    smaller: int
    larger: int


@dataclass(frozen=True)
class WeakClasses:
    # The weakest first.
    classes: Ints
    # If more rows took each of them halfway to the usual F1.
    gain: float


def best_merge(truth: Target, predicted: Bools) -> Merge | None:
    """The merge that gains most, among classes that are often taken for a larger one. None if there is no such."""
    class_count = truth.matrix.shape[1]
    if class_count < 3:
        return None
    f1 = class_metrics(truth, predicted).f1
    merges = []
    for smaller, larger in _pairs_that_may_be_one(truth, predicted):
        merged_truth = Target(truth.matrix[:, [smaller]] | truth.matrix[:, [larger]], truth.given)
        merged_f1 = macro_f1(merged_truth, predicted[:, [smaller]] | predicted[:, [larger]])
        macro_f1_after = (f1.sum() - (f1[smaller] + f1[larger]) + merged_f1) / (class_count - 1)
        merges.append(Merge(macro_f1_after - f1.mean(), smaller, larger))
    return max(merges, default=None)


def _pairs_that_may_be_one(truth: Target, predicted: Bools) -> list[list[int]]:
    """Each [smaller class, larger class] where the first is often taken for the second."""
    counts = confusion(truth.matrix[truth.given], predicted[truth.given])
    sizes = truth.matrix.sum(axis=0)
    size_ranks = np.argsort(np.argsort(sizes))
    is_smaller = size_ranks[:, None] < size_ranks
    is_often = (counts >= CONFUSED_SHARE * sizes[:, None]) & (counts >= CONFUSED_ROWS)
    outnumbers_hits = counts >= counts.diagonal()[:, None]
    return np.argwhere(is_smaller & is_often & outnumbers_hits).tolist()


def small_and_weak(truth: Target, predicted: Bools, skipped: Bools) -> WeakClasses:
    """The small classes whose F1 is well below the usual, but for those that `skipped` marks.

    The usual F1 is the median of the classes that are not small. If all are small, it is their upper quartile.
    """
    metrics = class_metrics(truth, predicted)
    is_small = metrics.support < SMALL_CLASS_ROWS
    usual_f1 = np.quantile(metrics.f1, 0.75) if is_small.all() else np.median(metrics.f1[~is_small])
    weak = np.flatnonzero(is_small & ~skipped & (metrics.f1 < usual_f1 - WEAK_F1_GAP))
    gain = (usual_f1 - metrics.f1[weak]).sum() / 2 / len(metrics.f1)
    weakest_first = weak[np.argsort(metrics.f1[weak], kind="stable")]
    return WeakClasses(weakest_first, float(gain))


def by_correcting(truth: Target, predicted: Bools, rows: Ints) -> float:
    """The gain from reviewing these rows, if the model is right about the share `REALLY_WRONG` of them."""
    corrected = truth.matrix.copy()
    corrected[rows] = predicted[rows]
    if not corrected.any():
        return 0.0
    return REALLY_WRONG * (macro_f1(Target(corrected, truth.given), predicted) - macro_f1(truth, predicted))


def by_doubling(curve: Sequence[tuple[int, float]], score: float) -> float:
    """The gain over `score` from twice the rows. `curve` is a learning curve: points of (training rows, score).

    The error tends to fall as a power of the number of rows. That power is the slope of the curve on log-log axes.
    """
    sizes, scores = np.array(curve).T
    errors = np.maximum(1 - scores, 1e-3)
    slope, _ = np.polyfit(np.log2(sizes), np.log2(errors), deg=1)
    share_of_error_left = 2 ** min(slope, 0)
    return float(DAMPING * (1 - score) * (1 - share_of_error_left))
