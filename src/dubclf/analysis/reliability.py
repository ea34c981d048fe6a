"""Whether a confidence means what it says. Every figure is measured on folds that its calibration did not see."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dubclf.analysis.oof import OutOfFold
from dubclf.portable.schema import Bools, Floats, LabelColumn, Target

BINS = 10


class Bin(NamedTuple):
    """The rows whose confidence lies in one tenth of the scale."""

    confidence: float
    accuracy: float
    rows: int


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
