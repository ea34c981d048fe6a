"""The rules that pick a stack's labels from its probabilities. A change here must raise `VERSION` in stacking.py."""

import numpy as np

from dubclf.analysis.fit_calibration import fit_thresholds
from dubclf.analysis.score import score
from dubclf.portable.calibration import Calibrations, calibrate
from dubclf.portable.schema import Answers, Floats, Ints, Scores, Target, Targets

# The shifts towards rare classes that are tried. At 1, a class ten times as rare has its probability multiplied by ten.
SHIFT_STRENGTHS = (0.0, 0.25, 0.5, 0.75, 1.0)
# A strength that scores this much less than another has 1/e of its weight.
SHIFT_TOLERANCE = 0.01


def with_decision_rules(calibrations: Calibrations, scores: Scores, truth: Targets) -> Calibrations:
    """The calibrations, with the rules that pick labels from probabilities tuned for F1. No probability changes.

    A multi-label column gets a threshold for each class, and a single-label one a shift towards rare classes.
    A parent column needs no rule, since it follows its child.
    """
    probabilities = calibrate(calibrations, scores).probabilities
    tuned = dict(calibrations)
    for name, calibration in calibrations.items():
        target = truth[name]
        is_parent = calibration.child is not None
        is_multi_label = calibration.thresholds is not None
        if is_parent or not target.given.any():
            continue
        if is_multi_label:
            thresholds = fit_thresholds(probabilities[name][target.given], target.matrix[target.given])
            tuned[name] = calibration.model_copy(update={"thresholds": thresholds})
        else:
            shift = _fit_shift(name, probabilities[name], calibrations, truth)
            tuned[name] = calibration.model_copy(update={"shift": shift})
    return tuned


def _fit_shift(column: str, probabilities: Floats, calibrations: Calibrations, truth: Targets) -> list[float]:
    """What to add to each class's log-probability before the highest is picked.

    This is post-hoc logit adjustment. Macro-F1 counts a rare class as much as a common one, so favouring rare classes
    can raise it. A shift is judged on this column and on its parents, whose labels move with this column's.
    """

    def score_with(shift: Floats) -> float:
        labels = (probabilities * np.exp(shift)).argmax(axis=1)
        answers = _answers_with_parents(column, labels, calibrations, truth)
        return score({name: truth[name] for name in answers}, answers)

    rarity = _log_rarity(truth[column])
    scores = np.array([score_with(strength * rarity) for strength in SHIFT_STRENGTHS])
    # The best strength jumps about from one snapshot to the next. A mean of the good ones is steadier.
    strength = np.average(SHIFT_STRENGTHS, weights=np.exp(scores / SHIFT_TOLERANCE))
    return np.round(strength * rarity, 4).tolist()


def _log_rarity(target: Target) -> Floats:
    """For each class, log(rows of the largest class / its own rows). A class with no rows gets 0, and so no help."""
    sizes = target.matrix.sum(axis=0)
    largest = sizes.max()
    return np.log(largest / np.where(sizes > 0, sizes, largest))


def _answers_with_parents(column: str, labels: Ints, calibrations: Calibrations, truth: Targets) -> Answers:
    """One-hot answers, rows by classes, for a column and its parents. `labels` is each row's class in that column."""
    labels_by_column = {column: labels}
    for name, calibration in calibrations.items():
        if calibration.child == column:
            # `parents` holds the parent class of each child class.
            labels_by_column[name] = np.take(calibration.parents, labels)
    answers = {}
    for name, column_labels in labels_by_column.items():
        class_count = truth[name].matrix.shape[1]
        answers[name] = column_labels[:, None] == np.arange(class_count)
    return answers
