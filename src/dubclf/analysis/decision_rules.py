"""The rules that pick a stack's labels from its probabilities. A change here must raise `VERSION` in stacking.py.

A multi-label column has a threshold for each class. A single-label one has a *shift*: what to add to each class's
log-probability before the highest is picked. A parent column needs no rule, since it follows its child.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress

import numpy as np

from dubclf.analysis.aim import Aim
from dubclf.analysis.fit_calibration import MOST_PREDICTED_PER_TRUE, fit_thresholds
from dubclf.analysis.intervals import Resampling
from dubclf.analysis.recall import help_needed
from dubclf.analysis.score import score
from dubclf.dataset.account import ROWS_TO_SCORE
from dubclf.portable.calibration import Calibrations, calibrate
from dubclf.portable.schema import Answers, Floats, Schema, Scores, Target, Targets

# The shifts towards rare classes that are tried. At 1, a class ten times as rare has its probability multiplied by ten.
SHIFT_STRENGTHS = (0.0, 0.25, 0.5, 0.75, 1.0)
# A strength that scores this much less than another has 1/e of its weight.
SHIFT_TOLERANCE = 0.01
# A shift that costs too much is tried at these parts of its strength, and then given up.
WEAKER_SHIFTS = (1, 0.75, 0.5, 0.25)
# Changing one class's shift moves rows to or from the others, so it is done in rounds.
MOST_ROUNDS = 20
# Enough to tip a row that lies right on the border, even once the shift is rounded.
NUDGE = 1e-3


class DecisionRules:
    """Fits them to these labels. With no `groups`, each row is one of its own."""

    def __init__(self, schema: Schema, truth: Targets, aim: Aim, groups: Sequence[str]) -> None:
        self.truth = truth
        self.aim = aim
        self._groups = groups or list(map(str, range(len(truth[schema.columns[0].name].given))))
        self._promised = aim.promised(schema)

    def fitted(self, calibrations: Calibrations, scores: Scores) -> Calibrations:
        """The calibrations, with rules that serve the aim. No probability changes."""
        probabilities = calibrate(calibrations, scores).probabilities
        tuned = dict(calibrations)
        for name, calibration in calibrations.items():
            if calibration.child is not None or not self.truth[name].given.any():
                continue
            if calibration.thresholds is not None:
                rule = {"thresholds": self._thresholds(name, probabilities[name], calibration.thresholds)}
            else:
                rule = {"shift": self._shift(name, np.log(probabilities[name].clip(1e-30)), calibrations)}
            tuned[name] = calibration.model_copy(update=rule)
        return tuned

    def _thresholds(self, column: str, probabilities: Floats, plain: list[float]) -> list[float]:
        target = self.truth[column]
        thresholds = list(plain)
        if self.aim.measure == "macro_f1":
            thresholds = fit_thresholds(probabilities[target.given], target.matrix[target.given])
        for index in self._promised_classes(column):
            highest = -self._help_needed(column, index, needs=-probabilities[:, index]) * (1 - NUDGE)
            thresholds[index] = min(thresholds[index], highest)
        return thresholds

    def _shift(self, column: str, log_probabilities: Floats, calibrations: Calibrations) -> list[float]:
        shift = self._shift_towards_rare_classes(column, log_probabilities, calibrations)
        return np.round(self._keeping_promises(column, log_probabilities, shift), 4).tolist()

    def _shift_towards_rare_classes(self, column: str, log_probabilities: Floats, calibrations: Calibrations) -> Floats:
        """Post-hoc logit adjustment. Macro-F1 counts a rare class as much as a common one, so this can raise it.

        It can raise accuracy too, as a model fitted by least squares gives rare classes too seldom.
        A shift is judged on this column and on its parents, whose labels move with this column's.
        """
        target = self.truth[column]
        parents = {name: one.parents for name, one in calibrations.items() if one.child == column}
        truth = {name: self.truth[name] for name in [column, *parents]}

        def shift_of(strength: float) -> Floats:
            return _capped(strength * _log_rarity(target), log_probabilities, target)

        def answers_with(shift: Floats) -> Answers:
            labels = (log_probabilities + shift).argmax(axis=1)
            by_column = {column: labels} | {name: np.take(classes, labels) for name, classes in parents.items()}
            return {name: by_column[name][:, None] == np.arange(truth[name].matrix.shape[1]) for name in truth}

        scores = np.array([score(truth, answers_with(shift_of(strength)), self.aim) for strength in SHIFT_STRENGTHS])
        # The best strength jumps about from one snapshot to the next. A mean of the good ones is steadier.
        strength = np.average(SHIFT_STRENGTHS, weights=np.exp(scores / SHIFT_TOLERANCE))
        plain = self._resampling.measure(truth, answers_with(shift_of(0)))
        for part in WEAKER_SHIFTS:
            shift = shift_of(part * strength)
            shifted = self._resampling.measure(truth, answers_with(shift))
            costs_accuracy = (shifted.mean_accuracy - plain.mean_accuracy).high < 0
            needs_clear_gain = costs_accuracy or self.aim.measure == "accuracy"
            if not needs_clear_gain or (shifted.score - plain.score).low > 0:
                return shift
        return shift_of(0)

    def _keeping_promises(self, column: str, log_probabilities: Floats, shift: Floats) -> Floats:
        """Each promised class's shift, raised as far as need be. That wins first the rows that cost the rest least."""
        shift = shift.copy()
        for _ in range(MOST_ROUNDS):
            before = shift.copy()
            for index in self._promised_classes(column):
                rivals = np.delete(log_probabilities + shift, index, axis=1).max(axis=1)
                needed = self._help_needed(column, index, needs=rivals - log_probabilities[:, index])
                shift[index] = max(shift[index], needed + NUDGE)
            if np.array_equal(shift, before):
                break
        return shift

    def _promised_classes(self, column: str) -> list[int]:
        """Those that have rows here."""
        return [index for index in self._promised.get(column, {}) if self.truth[column].matrix[:, index].any()]

    def _help_needed(self, column: str, index: int, needs: Floats) -> float:
        members = self.truth[column].matrix[:, index]
        return help_needed(needs[members], list(compress(self._groups, members)), self._promised[column][index])

    @cached_property
    def _resampling(self) -> Resampling:
        return Resampling(self._groups, aim=self.aim)


def _capped(shift: Floats, log_probabilities: Floats, target: Target) -> Floats:
    """The shift, lowered for each class that it would give to far more rows than have it, at most to none."""
    shift = shift.copy()
    labelled = log_probabilities[target.given]
    most_rows = (MOST_PREDICTED_PER_TRUE * target.matrix.sum(axis=0)).astype(int)
    for _ in range(MOST_ROUNDS):
        labels = (labelled + shift).argmax(axis=1)
        excess = np.bincount(labels, minlength=len(shift)) - most_rows
        too_common = np.flatnonzero((excess > 0) & (shift > 0))
        if not len(too_common):
            break
        for index in too_common:
            second, first = np.sort(labelled[labels == index] + shift, axis=1)[:, -2:].T
            shift[index] = max(0, shift[index] - np.sort(first - second)[excess[index] - 1] - NUDGE)
    return shift


def _log_rarity(target: Target) -> Floats:
    """For each class, log(rows of the largest class / its own rows). A tiny class gets 0, and so no help.

    A fold that holds one of its rows has learned from far fewer than the final model, which gives it more readily.
    """
    sizes = target.matrix.sum(axis=0)
    largest = sizes.max()
    return np.log(largest / np.where(sizes >= ROWS_TO_SCORE, sizes, largest))
