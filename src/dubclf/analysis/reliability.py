"""Whether a confidence means what it says. Every figure is measured on folds that its calibration did not see."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dubclf.analysis.fit_calibration import coverage_curve
from dubclf.analysis.oof import OutOfFold
from dubclf.portable.calibration import Calibration
from dubclf.portable.schema import Bools, Floats, Ints, LabelColumn, Target

BINS = 10


class Bin(NamedTuple):
    """The rows whose confidence lies in one tenth of the scale."""

    confidence: float
    accuracy: float
    rows: int


class Answered(NamedTuple):
    """What is left when the unsure rows get no answer."""

    accuracy: float
    share_of_rows: float


@dataclass(frozen=True)
class Reliability:
    """For each labelled row of one column: the answer's confidence, and whether it was right."""

    confidences: Floats
    correct: Bools

    def bins(self) -> list[Bin]:
        """The points of a reliability diagram, from the least confident. Empty bins are left out."""
        bin_of_row = np.minimum((self.confidences * BINS).astype(int), BINS - 1)
        bins = []
        for number in np.unique(bin_of_row):
            rows = bin_of_row == number
            bins.append(Bin(float(self.confidences[rows].mean()), float(self.correct[rows].mean()), int(rows.sum())))
        return bins

    @property
    def error(self) -> float:
        """The expected calibration error: the gap between confidence and accuracy in a row's bin, on average."""
        return sum(abs(part.confidence - part.accuracy) * part.rows for part in self.bins()) / len(self.correct)


def reliability(column: LabelColumn, truth: Target, oof: OutOfFold) -> Reliability:
    correct = truth.right(oof.predicted[column.name])
    return Reliability(oof.confidences[column.name][truth.given], correct[truth.given])


def abstaining(
    column: LabelColumn, truth: Target, oof: OutOfFold, folds: Ints, min_accuracies: tuple[float, ...]
) -> list[Answered | None]:
    """What `predict --min-accuracy` would give at each of these values, or None where it would answer no row.

    Each fold's threshold of confidence is chosen on the other folds. `folds` holds each row's fold.
    """
    labelled = reliability(column, truth, oof)
    folds = folds[truth.given]
    calibrations = {fold: _coverage_of(labelled, folds != fold) for fold in np.unique(folds)}
    outcomes: list[Answered | None] = []
    for min_accuracy in min_accuracies:
        answered = np.zeros(len(folds), dtype=bool)
        for fold, calibration in calibrations.items():
            threshold = calibration.confidence_for(min_accuracy)
            if threshold is not None:
                answered |= (folds == fold) & (labelled.confidences >= threshold)
        if answered.any():
            outcomes.append(Answered(float(labelled.correct[answered].mean()), float(answered.mean())))
        else:
            outcomes.append(None)
    return outcomes


def _coverage_of(labelled: Reliability, rows: Bools) -> Calibration:
    """A calibration that knows only how accurate these rows are at each level of confidence."""
    if not rows.any():
        return Calibration()
    return Calibration(
        coverage=coverage_curve(labelled.confidences[rows], labelled.correct[rows]), rows=int(rows.sum())
    )
