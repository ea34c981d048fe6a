"""What a column's macro-F1 could gain by each thing that the user might do, judged from out-of-fold answers."""

from collections.abc import Sequence

import numpy as np

from dubclf.analysis.mistakes import confusion
from dubclf.analysis.score import class_metrics, macro_f1
from dubclf.portable.schema import Bools, Ints, Target

SMALL_CLASS_ROWS = 30
# Of the smaller class's rows, the share that must be taken for the larger before the two may be one.
CONFUSED_SHARE, CONFUSED_ROWS = 0.4, 5
# Of the labels that a model is surest are wrong, about this share are.
REALLY_WRONG = 0.5
# Each doubling of the rows gains a little less than the power law through the smaller sizes promises.
DAMPING = 0.8


def best_merge(truth: Target, predicted: Bools) -> tuple[float, int, int] | None:
    """The gain, the smaller class and the larger."""
    counts, sizes = confusion(truth.matrix[truth.given], predicted[truth.given]), truth.matrix.sum(axis=0)
    if len(sizes) < 3:
        return None
    is_smaller = np.argsort(np.argsort(sizes))[:, None] < np.argsort(np.argsort(sizes))
    # More often than it is told apart, too.
    least = np.maximum(CONFUSED_SHARE * sizes, np.maximum(counts.diagonal(), CONFUSED_ROWS))
    pairs = np.argwhere(is_smaller & (counts >= least[:, None]))
    f1, found = class_metrics(truth, predicted).f1, []
    for pair in pairs:
        given, said = (matrix[:, pair[:1]] | matrix[:, pair[1:]] for matrix in (truth.matrix, predicted))
        merged = macro_f1(Target(given, truth.given), said)
        smaller, larger = pair.tolist()
        found.append(((f1.sum() - f1[pair].sum() + merged) / (len(f1) - 1) - f1.mean(), smaller, larger))
    return max(found, default=None)


def small_and_weak(truth: Target, predicted: Bools, skipped: Bools) -> tuple[float, Ints]:
    """The classes, weakest first, and the gain if more rows took them halfway to the larger classes' F1."""
    metrics = class_metrics(truth, predicted)
    is_small = metrics.support < SMALL_CLASS_ROWS
    usual = np.median(metrics.f1[~is_small]) if not is_small.all() else np.quantile(metrics.f1, 0.75)
    weak = np.flatnonzero(is_small & ~skipped & (metrics.f1 < usual - 0.1))
    return float((usual - metrics.f1[weak]).sum() / 2 / len(is_small)), weak[
        np.argsort(metrics.f1[weak], kind="stable")
    ]


def by_correcting(truth: Target, predicted: Bools, rows: Ints) -> float:
    corrected = truth.matrix.copy()
    corrected[rows] = predicted[rows]
    if not corrected.any():
        return 0.0
    return REALLY_WRONG * (macro_f1(Target(corrected, truth.given), predicted) - macro_f1(truth, predicted))


def by_doubling(curve: Sequence[tuple[int, float]], score: float) -> float:
    """Errors tend to fall as a power of the number of rows. The curve gives the power."""
    sizes, scores = np.array(curve).T
    power = -np.polyfit(np.log2(sizes), np.log2(np.maximum(1 - scores, 1e-3)), 1)[0]
    return float(DAMPING * (1 - score) * (1 - 2 ** -max(power, 0)))
