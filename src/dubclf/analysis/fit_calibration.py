"""Fitting the parts of a calibration to out-of-fold scores: weights, a temperature, thresholds and curves.

A change to the answers that these give must raise `VERSION` in stacking.py.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtrit

from dubclf.portable.calibration import MARGIN_OF_PROMISE, Calibration, log_softmax
from dubclf.portable.schema import Bools, Floats, Ints, LabelColumn, Target

# The least and the greatest that 1 / temperature may be.
INVERSE_TEMPERATURE_RANGE = (np.exp(-4), np.exp(4))

# Enough positives to place a class's own threshold; rarer classes share the column's.
OWN_THRESHOLD_ROWS = 20
# On a hard task F1 is highest when every row gets every class, which tells the user nothing.
MOST_PREDICTED_PER_TRUE = 1.5
# Fine, since a weak model's probabilities of a class may all lie within a hundredth.
THRESHOLD_GRID = np.arange(20, 901) / 1000

MOST_CURVE_BINS = 12
CURVE_BIN_ROWS = 100

COVERAGE_POINTS = 100
# An accuracy seen on fewer rows than this promises nothing.
LEAST_COVERED_ROWS = 50


@dataclass(frozen=True)
class Weights:
    # One for each model.
    weights: list[float]
    # One for each class, if they were asked for.
    biases: list[float] | None


class _Loss(NamedTuple):
    """Summed over the rows, with its gradient by the logits, rows by classes."""

    total: float
    gradient: Floats


def log_loss(column: LabelColumn, logits: Floats, truth: Bools) -> float:
    """The mean cross-entropy of rows that are all labelled. `logits` and `truth` are rows by classes."""
    if column.multi_label:
        return float(np.logaddexp(0, np.where(truth, -logits, logits)).mean())
    return float(-log_softmax(logits)[truth].mean())


def fit_calibration(column: LabelColumn, logits: Floats, target: Target) -> Calibration:
    """A single model's calibration of one column: temperature scaling, and thresholds if it is multi-label."""
    calibration = Calibration.plain(column)
    if not target.given.any():
        return calibration
    logits = logits[target.given]
    truth = target.matrix[target.given]
    # To divide by a temperature is to multiply by the weight of a lone model.
    [weight] = fit_weights(column, logits[None], truth).weights
    calibration.temperature = round(1 / float(np.clip(weight, *INVERSE_TEMPERATURE_RANGE)), 4)
    if column.multi_label:
        calibration.thresholds = fit_thresholds(calibration.probabilities(logits), truth)
    return calibration


def fit_weights(column: LabelColumn, scores: Floats, truth: Bools, with_biases: bool = False) -> Weights:
    """The weights, none below zero, under which the sum of several models' scores has the lowest log loss.

    This is logistic regression with one coefficient for each model, solved by L-BFGS-B. `scores` is models by rows by
    classes, and `truth` is rows by classes, all labelled. `with_biases` adds an intercept for each class.
    """
    from scipy.optimize import minimize  # slow to import, and a stage with nothing to fit does not need it

    model_count, row_count, class_count = scores.shape
    bias_count = class_count if with_biases else 0
    targets = _smoothed_targets(column, truth)
    cross_entropy = _sigmoid_cross_entropy if column.multi_label else _softmax_cross_entropy

    scores = scores.astype(np.float32)
    if not column.multi_label:
        # Softmax ignores a row's mean, so it must not count towards the spread.
        scores -= scores.mean(axis=2, keepdims=True)
    # In units of each model's spread (its root mean square), the solver takes half the steps.
    spreads = np.maximum(np.sqrt(np.einsum("mrc,mrc->m", scores, scores) / truth.size), 1e-3)
    features = scores.reshape(model_count, -1) / spreads[:, None]

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        """`parameters` holds the weights, and then any biases."""
        logits = (parameters[:model_count].astype(np.float32) @ features).reshape(truth.shape)
        if with_biases:
            logits += parameters[model_count:]
        loss = cross_entropy(logits, targets)
        gradient = features @ loss.gradient.ravel()
        if with_biases:
            gradient = np.concatenate([gradient, loss.gradient.sum(axis=0)])
        return loss.total / row_count, gradient.astype(np.float64) / row_count

    start = np.concatenate([np.full(model_count, 1 / model_count), np.zeros(bias_count)])
    bounds = [(0, None)] * model_count + [(None, None)] * bias_count
    solution = minimize(loss_and_gradient, start, jac=True, bounds=bounds, options={"ftol": 1e-6, "gtol": 1e-4}).x
    weights = np.round(solution[:model_count] / spreads, 4).tolist()
    biases = np.round(solution[model_count:], 4).tolist()
    return Weights(weights, biases if with_biases else None)


def _smoothed_targets(column: LabelColumn, truth: Bools) -> Floats:
    """Platt's target smoothing: a true class's target is (N + 1) / (N + 2), and the wrong answers share the rest.

    It keeps a flawless model's confidence from running to 1. Platt counts positives and negatives apart; here N is
    the number of all rows.
    """
    doubt = 1 / (len(truth) + 2)
    # In a multi-label column each class is a question of its own, with one wrong answer.
    wrong_answers = 1 if column.multi_label else truth.shape[1] - 1
    return np.where(truth, 1 - doubt, doubt / wrong_answers).astype(np.float32)


def _sigmoid_cross_entropy(logits: Floats, targets: Floats) -> _Loss:
    softplus = np.logaddexp(0, logits)
    probabilities = np.exp(logits - softplus)
    return _Loss((softplus - targets * logits).sum(dtype=np.float64), probabilities - targets)


def _softmax_cross_entropy(logits: Floats, targets: Floats) -> _Loss:
    shifted = logits - logits.max(axis=1, keepdims=True)
    exponentials = np.exp(shifted)
    normalisers = exponentials.sum(axis=1, keepdims=True)
    target_logits = np.einsum("rc,rc->r", targets, shifted)
    total = np.log(normalisers).sum(dtype=np.float64) - target_logits.sum(dtype=np.float64)
    return _Loss(total, exponentials / normalisers - targets)


def fit_thresholds(probabilities: Floats, truth: Bools) -> list[float]:
    """For each class of a multi-label column, the threshold with the best F1. The arguments are rows by classes."""
    class_count = truth.shape[1]
    f1 = np.zeros((len(THRESHOLD_GRID), class_count))
    for index in range(class_count):
        f1[:, index] = _f1_at_each_threshold(probabilities[:, index], truth[:, index])
    own_thresholds = [_middle_of_best(class_f1) for class_f1 in f1.T]
    shared_threshold = _middle_of_best(f1.mean(axis=1))
    return np.where(truth.sum(axis=0) >= OWN_THRESHOLD_ROWS, own_thresholds, shared_threshold).tolist()


def _f1_at_each_threshold(probabilities: Floats, positive: Bools) -> Floats:
    """One class's F1 along `THRESHOLD_GRID`, and 0 wherever the class would be given to too many rows."""
    support = positive.sum()
    predicted = _count_at_or_above_thresholds(probabilities)
    hits = _count_at_or_above_thresholds(probabilities[positive])
    f1 = 2 * hits / np.maximum(support + predicted, 1)
    return np.where(predicted <= MOST_PREDICTED_PER_TRUE * support, f1, 0)


def _count_at_or_above_thresholds(probabilities: Floats) -> Ints:
    return len(probabilities) - np.searchsorted(np.sort(probabilities), THRESHOLD_GRID)


def _middle_of_best(f1: Floats) -> float:
    """The threshold in the middle of the widest stretch of `THRESHOLD_GRID` where `f1` is at its highest."""
    # A class that separates well ties over a stretch of thresholds, and its edges are the riskiest. The middle of all
    # the ties will not do, as the thresholds between two stretches may be poor.
    best = np.flatnonzero(f1 == f1.max())
    stretches = np.split(best, np.flatnonzero(np.diff(best) > 1) + 1)
    return float(np.median(THRESHOLD_GRID[max(stretches, key=len)]))


def fit_curve(confidences: Floats, correct: Bools) -> list[tuple[float, float]] | None:
    """The points of a rising map from confidence to accuracy, or None if the confidences are already true enough.

    This is isotonic regression on bins of equally many rows. Both arguments have an entry for each row.
    """
    from scipy.optimize import isotonic_regression

    bin_count = int(np.clip(len(correct) // CURVE_BIN_ROWS, 1, MOST_CURVE_BINS))
    bins = np.array_split(np.argsort(confidences, kind="stable"), bin_count)
    bin_confidences = np.array([confidences[rows].mean() for rows in bins])
    bin_accuracies = [correct[rows].mean() for rows in bins]
    rising_accuracies = isotonic_regression(bin_accuracies, weights=[len(rows) for rows in bins]).x
    # A little of the confidence keeps rows in their order where the accuracy is level.
    heights = 0.9 * rising_accuracies + 0.1 * bin_confidences
    points = np.array([(0, 0), *zip(bin_confidences, heights, strict=True), (1, 1)]).round(6)

    mapped = np.interp(confidences, points[:, 0], points[:, 1])
    gain = _summed_log_loss(confidences, correct) - _summed_log_loss(mapped, correct)
    # By chance alone each bin takes about a half off the loss. As in Akaike's criterion, each must earn twice that.
    if gain > bin_count + 1:
        return [(confidence, accuracy) for confidence, accuracy in points.tolist()]
    return None


def _summed_log_loss(confidences: Floats, correct: Bools) -> float:
    likelihoods = np.where(correct, confidences, 1 - confidences)
    return float(-np.log(likelihoods.clip(1e-3)).sum())


def with_coverage(calibration: Calibration, confidences: Floats, correct: Bools, groups: Sequence[str]) -> Calibration:
    """A copy that knows how accurate these answers are at each level of confidence, and how surely."""
    curve = coverage_curve(confidences, correct)
    _, group_of_row = np.unique(groups, return_inverse=True)
    effective_rows = []
    for level, _, _ in curve:
        kept = confidences >= level
        effective_rows.append(round(effective_rows_of(correct[kept], group_of_row[kept]), 1))
    return calibration.model_copy(update={"coverage": curve, "rows": len(correct), "effective_rows": effective_rows})


def effective_rows_of(correct: Bools, group_of_row: Ints) -> float:
    """How many independent rows would measure this accuracy as well, by Korn and Graubard's method."""
    accuracy = correct.mean()
    group_size = len(correct) / len(np.unique(group_of_row))
    if accuracy in (0, 1) or group_size == 1:
        return len(correct) / group_size
    # Groups that go badly wrong may be too rare to have been seen. So one is added, with about half its rows wrong.
    squares = np.append(np.bincount(group_of_row, weights=correct - accuracy), (group_size - 1) / 2) ** 2
    cluster_robust_variance = squares.sum() / len(correct) ** 2
    # That is itself uncertain when a few groups hold most errors: Student's t, with Satterthwaite's degrees of freedom.
    # Small groups cannot hide much, so their size limits it.
    freedom = squares.sum() ** 2 / (squares**2).sum()
    widening = min((stdtrit(freedom, ndtr(MARGIN_OF_PROMISE)) / MARGIN_OF_PROMISE) ** 2, group_size)
    return float(min(accuracy * (1 - accuracy) / (widening * cluster_robust_variance), len(correct)))


def coverage_curve(confidences: Floats, correct: Bools) -> list[tuple[float, float, float]]:
    """What keeping only the confident answers gives, at 0 and at each percentile of `confidences`.

    Each point is a confidence, the accuracy of the rows at or above it, and their share of all rows, which is the form
    that `Calibration.coverage` stores. Both arguments have an entry for each row.
    """
    order = np.argsort(confidences)
    ascending = confidences[order]
    # Entry i counts the correct rows from place i of `ascending` to its end.
    correct_from = np.cumsum(correct[order][::-1])[::-1]
    percentiles = np.quantile(ascending, np.linspace(0, 1, COVERAGE_POINTS, endpoint=False))
    # Rounded down, so that a level still keeps the row that it was taken from.
    levels = np.floor(percentiles * 1e6) / 1e6
    curve = []
    for level in np.unique([0.0, *levels[1:]]):
        first_kept = int(np.searchsorted(ascending, level))
        kept = len(ascending) - first_kept
        if kept >= min(LEAST_COVERED_ROWS, len(ascending)):
            accuracy = float(correct_from[first_kept] / kept)
            curve.append((float(level), round(accuracy, 4), round(kept / len(ascending), 4)))
    return curve
