"""Fitting a calibration to out-of-fold scores."""

import numpy as np

from dubclf.portable.calibration import Calibration, log_softmax
from dubclf.portable.schema import Bools, Floats, LabelColumn, Target

# Enough positives to place a class's own threshold; rarer classes share the column's.
OWN_THRESHOLD_ROWS = 20
# On a hard task F1 is highest when every row gets every class, which tells the user nothing.
MOST_GIVEN_PER_TRUE = 1.5
WEIGHT_RANGE = (np.exp(-4), np.exp(4))
CURVE_BINS, CURVE_BIN_ROWS = 12, 100
COVERAGE_POINTS = 100
# An accuracy seen on fewer rows than this promises nothing.
LEAST_COVERED_ROWS = 50
# Fine, since a weak model's probabilities of a class may all lie within a hundredth.
THRESHOLD_GRID = np.arange(20, 901) / 1000


def log_loss(column: LabelColumn, logits: Floats, truth: Bools) -> float:
    """The mean loss of rows that are all labelled."""
    if column.multi_label:
        return float(np.logaddexp(0, np.where(truth, -logits, logits)).mean())
    return float(-log_softmax(logits)[truth].mean())


def doubted(column: LabelColumn, truth: Bools) -> Floats:
    """Targets with one doubt in all the rows, which keeps a flawless model's confidence from running to 1."""
    doubt, others = 1 / (len(truth) + 2), 1 if column.multi_label else truth.shape[1] - 1
    return np.where(truth, 1 - doubt, doubt / others).astype(np.float32)


def fit_weights(column: LabelColumn, parts: Floats, truth: Bools, biased: bool = False) -> Floats:
    """The weights of `parts`, each rows by classes, whose sum has the lowest log loss. Then any biases of classes."""
    from scipy.optimize import minimize  # slow to import, and a stage with nothing to fit does not need it

    wanted, count = doubted(column, truth), len(parts)
    parts = parts.astype(np.float32)
    if not column.multi_label:
        parts -= parts.mean(axis=2, keepdims=True)
    # In units of each part's spread, the solver takes half the steps.
    spreads = np.maximum(np.sqrt(np.einsum("mrc,mrc->m", parts, parts) / truth.size), 1e-3)
    flat = parts.reshape(count, -1) / spreads[:, None]

    def loss(values: Floats) -> tuple[float, Floats]:
        scores = (values[:count].astype(np.float32) @ flat).reshape(truth.shape)
        if column.multi_label:
            scores += values[count:] if biased else 0
            normalisers = np.logaddexp(0, scores)
            total, errors = (normalisers - wanted * scores).sum(dtype=np.float64), np.exp(scores - normalisers) - wanted
        else:
            scores -= scores.max(axis=1, keepdims=True)
            total, errors = -np.einsum("rc,rc->r", wanted, scores).sum(dtype=np.float64), np.exp(scores)
            sums = errors.sum(axis=1, keepdims=True)
            total, errors = total + np.log(sums).sum(dtype=np.float64), errors / sums - wanted
        slope = np.concatenate([flat @ errors.ravel(), errors.sum(axis=0) if biased else []])
        return total / len(truth), slope.astype(np.float64) / len(truth)

    free = truth.shape[1] * biased
    start = np.concatenate([np.full(count, 1 / count), np.zeros(free)])
    bounds = [(0, None)] * count + [(None, None)] * free
    fitted = minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-6, "gtol": 1e-4}).x
    return np.round(np.concatenate([fitted[:count] / spreads, fitted[count:]]), 4)


def fit_calibration(column: LabelColumn, logits: Floats, target: Target) -> Calibration:
    """A single model's: one temperature, and thresholds if the column is multi-label."""
    fitted = Calibration.plain(column)
    if target.given.any():
        logits, truth = logits[target.given], target.matrix[target.given]
        [weight] = fit_weights(column, logits[None], truth)
        fitted.temperature = round(1 / float(np.clip(weight, *WEIGHT_RANGE)), 4)
        if column.multi_label:
            fitted.thresholds = fit_thresholds(fitted.probabilities(logits), truth)
    return fitted


def fit_curve(confidences: Floats, correct: Bools) -> list[tuple[float, float]] | None:
    """A rising map from confidence to accuracy, or None if the confidences are already true enough."""
    from scipy.optimize import isotonic_regression

    bins = np.array_split(
        np.argsort(confidences, kind="stable"), int(np.clip(len(correct) // CURVE_BIN_ROWS, 1, CURVE_BINS))
    )
    stated = np.array([confidences[rows].mean() for rows in bins])
    reached = isotonic_regression([correct[rows].mean() for rows in bins], weights=list(map(len, bins))).x
    # A little of the stated value keeps rows in their order where the accuracy is level.
    points = np.array([(0, 0), *zip(stated, 0.9 * reached + 0.1 * stated, strict=True), (1, 1)]).round(6)

    def loss(sure: Floats) -> float:
        return float(-np.log(np.where(correct, sure, 1 - sure).clip(1e-3)).sum())

    # By chance alone each point takes about a half off the loss.
    worth_it = loss(confidences) - loss(np.interp(confidences, *points.T)) > len(bins) + 1
    return list(map(tuple, points.tolist())) if worth_it else None


def coverage_curve(confidences: Floats, correct: Bools) -> list[tuple[float, float, float]]:
    ordered = np.sort(confidences)
    right_from = np.cumsum(correct[np.argsort(confidences)][::-1])[::-1]
    levels = np.floor(np.quantile(ordered, np.linspace(0, 1, COVERAGE_POINTS, endpoint=False)) * 1e6) / 1e6
    curve = []
    for level in np.unique([0.0, *levels[1:]]):
        start = int(np.searchsorted(ordered, level))
        kept = len(ordered) - start
        if kept >= min(LEAST_COVERED_ROWS, len(ordered)):
            curve.append((float(level), round(float(right_from[start] / kept), 4), round(kept / len(ordered), 4)))
    return curve


def fit_thresholds(probabilities: Floats, truth: Bools) -> list[float]:
    support = truth.sum(axis=0)
    f1 = np.zeros((len(THRESHOLD_GRID), truth.shape[1]))
    for index, (values, positive) in enumerate(zip(probabilities.T, truth.T, strict=True)):
        given, hits = (
            len(part) - np.searchsorted(np.sort(part), THRESHOLD_GRID) for part in (values, values[positive])
        )
        allowed = given <= MOST_GIVEN_PER_TRUE * support[index]
        f1[:, index] = allowed * 2 * hits / np.maximum(support[index] + given, 1)
    own, shared = _middle_of_best(f1), _middle_of_best(f1.mean(axis=1, keepdims=True))
    return np.where(support >= OWN_THRESHOLD_ROWS, own, shared).tolist()


def _middle_of_best(f1: Floats) -> Floats:
    # A class that separates well ties over a range of thresholds, and its edges are the riskiest. Of several such
    # ranges the widest is taken, as the thresholds between two may be poor.
    middles = []
    for values in f1.T:
        best = np.flatnonzero(values == values.max())
        widest = max(np.split(best, np.flatnonzero(np.diff(best) > 1) + 1), key=len)
        middles.append(np.median(THRESHOLD_GRID[widest]))
    return np.array(middles)
