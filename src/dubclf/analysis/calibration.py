"""From a model's raw scores to probabilities and labels."""

import numpy as np
from pydantic import BaseModel
from scipy.special import expit, log_expit, log_softmax, softmax

from dubclf.dataset.schema import Bools, Floats, LabelColumn, Target

# Enough positives to place a class's own threshold; rarer classes share the column's.
OWN_THRESHOLD_ROWS = 20
# On a hard task F1 is highest when every row gets every class, which tells the user nothing.
MOST_GIVEN_PER_TRUE = 1.5
COVERAGE_POINTS = 100
# An accuracy seen on fewer rows than this promises nothing.
LEAST_COVERED_ROWS = 50
# Fine, since a weak model's probabilities of a class may all lie within a hundredth.
THRESHOLD_GRID = np.arange(20, 901) / 1000


class Calibration(BaseModel):
    """One column's temperature and, if it is multi-label, a threshold per class."""

    temperature: float = 1.0
    thresholds: list[float] | None = None
    allows_none: bool = False
    # Out of fold: a confidence, the accuracy of the rows at or above it, and their share of all rows.
    coverage: list[tuple[float, float, float]] = []

    @classmethod
    def plain(cls, column: LabelColumn) -> "Calibration":
        return cls(
            thresholds=[0.5] * len(column.classes) if column.multi_label else None, allows_none=column.allows_none
        )

    def probabilities(self, logits: Floats) -> Floats:
        scaled = logits.astype(np.float64) / self.temperature
        return softmax(scaled, axis=1) if self.thresholds is None else expit(scaled)

    def decide(self, probabilities: Floats) -> Bools:
        margins = probabilities if self.thresholds is None else probabilities - np.array(self.thresholds)
        chosen = np.zeros(margins.shape, dtype=bool) if self.thresholds is None else margins >= 0
        if not self.allows_none:
            chosen[np.arange(len(chosen)), margins.argmax(axis=1)] = True
        return chosen

    def confidence_for(self, accuracy: float) -> float | None:
        """The lowest confidence at which answers were this accurate, or None if they never were."""
        return min((confidence for confidence, reached, _ in self.coverage if reached >= accuracy), default=None)


def confidence(column: LabelColumn, probabilities: Floats, chosen: Bools) -> Floats:
    """The probability that each row's answer is right: its class, or all of its classes and no other."""
    if column.multi_label:
        return np.where(chosen, probabilities, 1 - probabilities).prod(axis=1)
    return probabilities[chosen]


def log_loss(column: LabelColumn, logits: Floats, truth: Bools) -> float:
    """The mean loss of rows that are all labelled."""
    if column.multi_label:
        return float(-log_expit(np.where(truth, logits, -logits)).mean())
    return float(-log_softmax(logits, axis=1)[truth].mean())


def fit_calibration(column: LabelColumn, logits: Floats, target: Target) -> Calibration:
    from scipy.optimize import minimize_scalar  # slow to import, and prediction does not need it

    rows = target.given
    if not rows.any():
        return Calibration.plain(column)
    logits, truth = logits[rows].astype(np.float64), target.matrix[rows]
    # One doubt in all the rows keeps a flawless model's temperature from running to zero.
    doubt = 1 / (len(truth) + 2)

    def loss(log_temperature: float) -> float:
        scaled = logits / np.exp(log_temperature)
        wrong = log_loss(column, scaled, ~truth)
        return (1 - doubt) * log_loss(column, scaled, truth) + doubt * wrong

    temperature = round(float(np.exp(minimize_scalar(loss, bounds=(-4, 4), method="bounded").x)), 4)
    thresholds = _thresholds(expit(logits / temperature), truth) if column.multi_label else None
    fitted = Calibration(temperature=temperature, thresholds=thresholds, allows_none=column.allows_none)
    probabilities = fitted.probabilities(logits)
    chosen = fitted.decide(probabilities)
    fitted.coverage = coverage_curve(confidence(column, probabilities, chosen), (chosen == truth).all(axis=1))
    return fitted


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


def cross_calibrate(column: LabelColumn, logits: Floats, truth: Target, folds: np.ndarray) -> tuple[Floats, Bools]:
    """Each fold's probabilities and labels under a calibration fitted on the other folds."""
    probabilities, predicted = np.zeros(logits.shape), np.zeros_like(truth.matrix)
    for fold in np.unique(folds):
        held_out = folds == fold
        calibration = fit_calibration(column, logits[~held_out], truth[~held_out])
        probabilities[held_out] = calibration.probabilities(logits[held_out])
        predicted[held_out] = calibration.decide(probabilities[held_out])
    return probabilities, predicted


def _thresholds(probabilities: Floats, truth: Bools) -> list[float]:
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
    # A class that separates well ties over a range of thresholds, and its edges are the riskiest.
    return np.array([np.median(THRESHOLD_GRID[values == values.max()]) for values in f1.T])
