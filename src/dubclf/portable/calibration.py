"""From a model's raw scores to probabilities and labels, in numpy alone."""

from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from .schema import Answers, Bools, Floats, LabelColumn, Scores

# Standard errors by which an accuracy must clear what is asked, to hold in 9 runs of 10.
MARGIN_OF_PROMISE = 1.65


class Calibration(BaseModel):
    """One label column's."""

    temperature: float = 1.0
    # In a multi-label column, one for each class.
    thresholds: list[float] | None = None
    allows_none: bool = False
    # Out of fold: a confidence, the accuracy of the rows at or above it, and their share of all `rows`.
    coverage: list[tuple[float, float, float]] = []
    rows: int = 0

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
        thresholds = [0.5] * len(column.classes) if column.multi_label else None
        return cls(thresholds=thresholds, allows_none=column.allows_none)

    def probabilities(self, logits: Floats) -> Floats:
        scaled = logits.astype(np.float64) / self.temperature + np.array(self.biases or 0)
        return np.exp(log_softmax(scaled) if self.thresholds is None else -np.logaddexp(0, -scaled))

    def decide(self, probabilities: Floats) -> Bools:
        if self.thresholds is None:
            margins, chosen = probabilities * np.exp(self.shift or 0), np.zeros(probabilities.shape, dtype=bool)
        else:
            margins = probabilities - np.array(self.thresholds)
            chosen = margins >= 0
        if not self.allows_none:
            chosen[np.arange(len(chosen)), margins.argmax(axis=1)] = True
        return chosen

    def confidences(self, probabilities: Floats, chosen: Bools) -> Floats:
        """The probability that each row's answer is right: its class, or all of its classes and no other."""
        if self.thresholds is None:
            plain = probabilities[chosen]
        else:
            plain = np.where(chosen, probabilities, 1 - probabilities).prod(axis=1)
        return np.interp(plain, *np.array(self.curve).T) if self.curve else plain

    def promises(self) -> list[tuple[float, float, float]]:
        """`coverage`, with each accuracy's lower bound (Wilson's) in its place."""
        found, square = [], MARGIN_OF_PROMISE**2
        for level, accuracy, share in self.coverage:
            rows = max(share * self.rows, 1)
            spread = (square * (accuracy * (1 - accuracy) * rows + square / 4)) ** 0.5
            found.append((level, (accuracy * rows + square / 2 - spread) / (rows + square), share))
        return found

    def confidence_for(self, accuracy: float) -> float | None:
        """The lowest confidence at which answers can be promised to be this accurate, or None if there is none."""
        return min((level for level, promised, _ in self.promises() if promised >= accuracy), default=None)


Calibrations = dict[str, Calibration]


def log_softmax(scores: Floats) -> Floats:
    shifted = scores - scores.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def with_parents(calibrations: Calibrations, scores: Scores) -> Scores:
    """A child class is as likely as the product of its own probability and its parents'."""
    joint = dict(scores)
    for name, calibration in calibrations.items():
        if calibration.child:
            joint[calibration.child] = joint[calibration.child] + log_softmax(scores[name])[:, calibration.parents]
    return joint


class Calibrated(NamedTuple):
    """By label column."""

    probabilities: Scores
    answers: Answers
    confidences: Scores


def calibrate(calibrations: Calibrations, scores: Scores) -> Calibrated:
    """A parent column's probabilities and answers follow from its child's, so the two agree."""
    scores = with_parents(calibrations, scores)
    probabilities = {name: own.probabilities(scores[name]) for name, own in calibrations.items() if not own.child}
    answers, confidences = {name: calibrations[name].decide(found) for name, found in probabilities.items()}, {}
    for name, own in calibrations.items():
        if own.child:
            membership = np.eye(scores[name].shape[1])[own.parents]
            probabilities[name] = probabilities[own.child] @ membership
            answers[name] = answers[own.child] @ membership > 0
    for name, own in calibrations.items():
        confidences[name] = own.confidences(probabilities[name], answers[name])
        if own.curve and own.thresholds is None:
            # The answer's probability becomes its confidence, and the other classes share the rest as before.
            sure, others = confidences[name][:, None], (probabilities[name] + 1e-300) * ~answers[name]
            probabilities[name] = np.where(answers[name], sure, (1 - sure) * others / others.sum(axis=1, keepdims=True))
    return Calibrated(probabilities, answers, confidences)
