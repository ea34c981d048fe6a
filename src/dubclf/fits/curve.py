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
    """Two masks over the rows, the smaller a part of the larger, or none if there are too few rows.

    They hold whole groups of the earlier folds, with no twin of a scored row.
    """
    folds = rows.manifest.folds
    pool = np.all([rows.trains(fold) for fold in range(folds // 2, folds)], axis=0)
    sizes = Counter(group for group, usable in zip(rows.groups, pool, strict=True) if usable)
    # The groups stand in the order of their hashes, and a set takes them until it is large enough.
    rows_ahead_of = {}
    total = 0
    for group in sorted(sizes, key=digest):
        rows_ahead_of[group] = total
        total += sizes[group]
    rows_ahead = np.array([rows_ahead_of.get(group, 0) for group in rows.groups])
    training_rows = len(rows) * (folds - 1) / folds
    quarter = pool & (rows_ahead < training_rows / 4)
    half = pool & (rows_ahead < training_rows / 2)
    return [quarter, half] if LEAST_ROWS <= quarter.sum() < half.sum() else []


def score_on_scored_rows(rows: Rows, logits: Scores) -> float:
    """Its thresholds are fitted on these same rows, so only the differences between such scores mean anything."""
    truth = take(rows.targets, scored_rows(rows))
    return score(truth, calibrate(fit_alone(rows.schema, {"": logits}, truth).calibrations, logits).answers)
