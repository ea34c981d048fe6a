"""Whether a confidence means what it says. Every figure is measured on folds that its calibration did not see."""

from dataclasses import dataclass

import numpy as np

from dubclf.analysis.fit_calibration import coverage_curve
from dubclf.analysis.oof import OutOfFold
from dubclf.portable.calibration import Calibration
from dubclf.portable.schema import Bools, Floats, Ints, LabelColumn, Target

BINS = 10


@dataclass(frozen=True)
class Reliability:
    """An entry per labelled row."""

    confidences: Floats
    correct: Bools

    def bins(self) -> list[tuple[float, float, int]]:
        """The mean confidence, the accuracy and the number of rows in each tenth of the scale that has any."""
        index = np.minimum((self.confidences * BINS).astype(int), BINS - 1)
        members = [index == value for value in np.unique(index)]
        return [
            (float(self.confidences[rows].mean()), float(self.correct[rows].mean()), int(rows.sum()))
            for rows in members
        ]

    @property
    def error(self) -> float:
        """The expected calibration error."""
        return sum(abs(stated - reached) * rows for stated, reached, rows in self.bins()) / len(self.correct)


def reliability(column: LabelColumn, truth: Target, oof: OutOfFold) -> Reliability:
    return Reliability(oof.confidences[column.name][truth.given], truth.right(oof.predicted[column.name])[truth.given])


def abstaining(
    column: LabelColumn, truth: Target, oof: OutOfFold, folds: Ints, targets: tuple[float, ...]
) -> list[tuple[float, float] | None]:
    """For each --min-accuracy: the accuracy reached and the share of rows answered, or None if none were."""
    seen, scored_folds = reliability(column, truth, oof), folds[truth.given]
    answered = np.zeros((len(targets), len(scored_folds)), dtype=bool)
    for fold in np.unique(scored_folds):
        others = scored_folds != fold
        curve = coverage_curve(seen.confidences[others], seen.correct[others]) if others.any() else []
        calibration = Calibration(coverage=curve, rows=int(others.sum()))
        for index, target in enumerate(targets):
            if (threshold := calibration.confidence_for(target)) is not None:
                answered[index] |= (scored_folds == fold) & (seen.confidences >= threshold)
    return [(float(seen.correct[rows].mean()), float(rows.mean())) if rows.any() else None for rows in answered]
