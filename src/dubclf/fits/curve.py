"""A learning curve for a cheap model: two more fits, on a half and a quarter of a fold's training rows."""

from collections import Counter

import numpy as np

from dubclf.analysis.score import score
from dubclf.analysis.stacking import fit_alone
from dubclf.dataset.rows import Rows
from dubclf.portable.calibration import calibrate
from dubclf.portable.schema import Bools, Scores, take
from dubclf.support.files import digest

LEAST_ROWS = 20


def scored_rows(rows: Rows) -> Bools:
    """The later folds. Small training sets leave many rows to score on, which keeps the curve steady."""
    return rows.folds >= rows.manifest.folds // 2


def training_sets(rows: Rows) -> list[Bools]:
    """Whole groups of the earlier folds, with no twin of a scored row. The smaller set is part of the larger."""
    folds = rows.manifest.folds
    pool = np.all([rows.trains(fold) for fold in range(folds // 2, folds)], axis=0)
    sizes = Counter(group for group, usable in zip(rows.groups, pool, strict=True) if usable)
    order = sorted(sizes, key=digest)
    before = dict(zip(order, np.cumsum([0, *map(sizes.get, order)]), strict=False))
    rank, half = np.array([before.get(group, 0) for group in rows.groups]), len(rows) * (folds - 1) / folds / 2
    quarter, larger = pool & (rank < half / 2), pool & (rank < half)
    return [quarter, larger] if LEAST_ROWS <= quarter.sum() < larger.sum() else []


def score_on_scored_rows(rows: Rows, logits: Scores) -> float:
    """Every point's thresholds are fitted on these same rows, so only their differences mean anything."""
    truth = take(rows.targets, scored_rows(rows))
    return score(truth, calibrate(fit_alone(rows.schema, {"": logits}, truth).calibrations, logits).answers)
