"""From a model's raw scores to probabilities and labels, in numpy alone."""

from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from .schema import Answers, Bools, Floats, LabelColumn, Scores

# Standard errors by which an accuracy must clear what is asked, to hold in 9 runs of 10.
MARGIN_OF_PROMISE = 1.65


class Promise(NamedTuple):
    """Answers with at least this `confidence` are at least this accurate, and were this `share` of the rows."""

    confidence: float
    accuracy: float
    share: float


class Calibration(BaseModel):
    """How one label column's raw scores become answers. The methods' matrices are rows by classes."""

    temperature: float = 1.0
    # In a multi-label column, one for each class. A single-label column has None.
    thresholds: list[float] | None = None
    allows_none: bool = False
    # Out of fold: a confidence, the accuracy of the rows at or above it, and their share of all `rows`.
    coverage: list[tuple[float, float, float]] = []
    rows: int = 0
    # For each of those, how many independent rows they are worth, as rows of one group go wrong together.
    # dubclf 0.1 and 0.2 stored none.
    effective_rows: list[float] = []

    # The rest is only in a stack. These are added to the scores of a multi-label column.
    biases: list[float] | None = None
    # A rising line through these points takes an answer's probability to its confidence.
    curve: list[tuple[float, float]] | None = None
    # Added to the log-probabilities to choose the label, and not to its confidence.
    shift: list[float] | None = None
    # The column that determines this one, and the class here of each class there.
    child: str | None = None
    parents: list[int] = []

    @classmethod
    def plain(cls, column: LabelColumn) -> "Calibration":
        """The calibration that changes nothing: a temperature of 1, and thresholds of one half."""
        thresholds = [0.5] * len(column.classes) if column.multi_label else None
        return cls(thresholds=thresholds, allows_none=column.allows_none)

    def probabilities(self, logits: Floats) -> Floats:
        """The softmax of the temperature-scaled logits, or in a multi-label column their sigmoid."""
        scaled = logits.astype(np.float64) / self.temperature + np.array(self.biases or 0)
        if self.thresholds is None:
            return np.exp(log_softmax(scaled))
        log_sigmoid = -np.logaddexp(0, -scaled)
        return np.exp(log_sigmoid)

    def decide(self, probabilities: Floats) -> Bools:
        """Each row's chosen classes: the likeliest, or in a multi-label column all that reach their thresholds.

        A row where none does gets the closest, unless the column allows none.
        """
        if self.thresholds is None:
            margins = probabilities * np.exp(self.shift or 0)
            chosen = np.zeros(probabilities.shape, dtype=bool)
        else:
            margins = probabilities - np.array(self.thresholds)
            chosen = margins >= 0
        if not self.allows_none:
            chosen[np.arange(len(chosen)), margins.argmax(axis=1)] = True
        return chosen

    def confidences(self, probabilities: Floats, chosen: Bools) -> Floats:
        """For each row, the probability that its answer is right: its class, or all of its classes and no other."""
        if self.thresholds is None:
            confidences = probabilities[chosen]
        else:
            confidences = np.where(chosen, probabilities, 1 - probabilities).prod(axis=1)
        if not self.curve:
            return confidences
        curve = np.array(self.curve)
        return np.interp(confidences, curve[:, 0], curve[:, 1])

    def promises(self) -> list[Promise]:
        """`coverage`, with each accuracy lowered to what can be promised of new rows."""
        effective_rows = self.effective_rows or [share * self.rows for _, _, share in self.coverage]
        return [
            Promise(confidence, wilson_lower_bound(accuracy, max(rows, 1)), share)
            for (confidence, accuracy, share), rows in zip(self.coverage, effective_rows, strict=True)
        ]

    def promise_for(self, accuracy: float) -> Promise | None:
        """The one that answers the most rows while it is this accurate, or None if there is none."""
        return min((promise for promise in self.promises() if promise.accuracy >= accuracy), default=None)

    def confidence_for(self, accuracy: float) -> float | None:
        """The lowest confidence at which answers can be promised to be this accurate, or None if there is none."""
        promise = self.promise_for(accuracy)
        return promise.confidence if promise else None


# By label column.
Calibrations = dict[str, Calibration]


class Calibrated(NamedTuple):
    """By label column: probabilities and answers as rows by classes, and a confidence for each row."""

    probabilities: Scores
    answers: Answers
    confidences: Scores


def calibrate(calibrations: Calibrations, scores: Scores) -> Calibrated:
    """The probabilities, answers and confidences that a model's raw scores stand for.

    A parent column's probabilities and answers follow from its child's, so the two agree.
    """
    scores = with_parents(calibrations, scores)
    probabilities: Scores = {}
    answers: Answers = {}
    confidences: Scores = {}
    for name, calibration in calibrations.items():
        if not calibration.child:
            probabilities[name] = calibration.probabilities(scores[name])
            answers[name] = calibration.decide(probabilities[name])
    for name, calibration in calibrations.items():
        if calibration.child:
            # The child's classes by this column's, with a 1 at each one's parent.
            membership = np.eye(scores[name].shape[1])[calibration.parents]
            probabilities[name] = probabilities[calibration.child] @ membership
            answers[name] = answers[calibration.child] @ membership > 0
    for name, calibration in calibrations.items():
        confidences[name] = calibration.confidences(probabilities[name], answers[name])
        if calibration.curve and calibration.thresholds is None:
            probabilities[name] = _match_confidences(probabilities[name], answers[name], confidences[name])
    return Calibrated(probabilities, answers, confidences)


def with_parents(calibrations: Calibrations, scores: Scores) -> Scores:
    """The scores with each child class made as likely as the product of its own probability and its parents'."""
    joint = dict(scores)
    for name, calibration in calibrations.items():
        if calibration.child:
            joint[calibration.child] = joint[calibration.child] + log_softmax(scores[name])[:, calibration.parents]
    return joint


def log_softmax(scores: Floats) -> Floats:
    shifted = scores - scores.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def _match_confidences(probabilities: Floats, chosen: Bools, confidences: Floats) -> Floats:
    """Probabilities in which the chosen class has its confidence, and the others share the rest as they did before."""
    confidences = confidences[:, None]
    # The tiny term keeps their sum above zero.
    others = (probabilities + 1e-300) * ~chosen
    return np.where(chosen, confidences, (1 - confidences) * others / others.sum(axis=1, keepdims=True))


def wilson_lower_bound(accuracy: float, rows: float) -> float:
    """The lower end of Wilson's score interval for an accuracy that was measured on so many rows."""
    z_squared = MARGIN_OF_PROMISE**2
    spread = (z_squared * (accuracy * (1 - accuracy) * rows + z_squared / 4)) ** 0.5
    return (accuracy * rows + z_squared / 2 - spread) / (rows + z_squared)
