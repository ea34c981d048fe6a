"""A stack: a weighted sum of models' raw scores, with all else that is fitted to their out-of-fold predictions."""

from dataclasses import dataclass, replace

import numpy as np

from dubclf.analysis.fit_calibration import fit_calibration, fit_curve, fit_thresholds, fit_weights
from dubclf.analysis.nesting import find_nesting
from dubclf.analysis.score import score
from dubclf.portable.calibration import Calibration, Calibrations, calibrate, with_parents
from dubclf.portable.schema import Floats, Schema, Scores, Target, Targets

# What a member, or a shift, must add to the score.
LEAST_GAIN = 0.002
# Powers of the class sizes that the probabilities may be divided by.
SHIFTS = (0.25, 0.5, 0.75, 1.0)

# Each model's raw scores, by its name.
Members = dict[str, Scores]


@dataclass(frozen=True)
class Stack:
    members: list[str]
    # For each label column, what each member's raw scores are multiplied by.
    weights: dict[str, list[float]]
    calibrations: Calibrations

    def scores(self, members: Members) -> Scores:
        return {
            column: np.tensordot(weights, [members[name][column] for name in self.members], 1)
            for column, weights in self.weights.items()
        }


def fit_alone(schema: Schema, members: Members, truth: Targets) -> Stack:
    """What a single model gets: its own scores, under a temperature and thresholds."""
    [scores] = members.values()
    fitted = {
        column.name: fit_calibration(column, scores[column.name], truth[column.name]) for column in schema.columns
    }
    return Stack(list(members), {name: [1.0] for name in fitted}, fitted)


def fit_blend(schema: Schema, members: Members, truth: Targets) -> Stack:
    """All these members, and then what a single model gets."""
    blend = _weigh(schema, members, truth, biased=False)
    return replace(blend, calibrations=fit_alone(schema, {"": blend.scores(members)}, truth).calibrations)


def fit_stack(schema: Schema, members: Members, truth: Targets) -> Stack:
    """Members join one at a time, the most useful first, for as long as one raises the score."""
    nesting, chosen, best = find_nesting(schema, truth), list[str](), None
    while others := [name for name in members if name not in chosen]:
        trials = []
        for other in others:
            stack = _weigh(schema, {name: members[name] for name in [*chosen, other]}, truth, biased=True)
            stack.calibrations.update({name: found.model_copy() for name, found in nesting.items()})
            scores = stack.scores(members)
            joint = with_parents(stack.calibrations, scores)
            for column in schema.columns:
                # A child and its parent say much the same, so their product is too sure.
                if any(found.child == column.name for found in nesting.values()):
                    stack.calibrations[column.name] = fit_calibration(column, joint[column.name], truth[column.name])
            trials.append((_fit_decisions(stack.calibrations, scores, truth), stack))
        trial = max(trials, key=lambda trial: trial[0])
        if best and trial[0] < best[0] + LEAST_GAIN:
            break
        best, chosen = trial, trial[1].members
    assert best is not None
    said = calibrate(best[1].calibrations, best[1].scores(members))
    for name, target in truth.items():
        if target.given.any():
            right = target.right(said.answers[name])
            best[1].calibrations[name].curve = fit_curve(said.confidences[name][target.given], right[target.given])
    return best[1]


def _weigh(schema: Schema, members: Members, truth: Targets, biased: bool) -> Stack:
    stack = Stack(list(members), {}, {})
    for column in schema.columns:
        target, calibration = truth[column.name], Calibration.plain(column)
        parts = np.stack([member[column.name][target.given] for member in members.values()])
        fitted = [1 / len(members)] * len(members)
        if target.given.any():
            fitted = fit_weights(
                column, parts, target.matrix[target.given], biased=biased and column.multi_label
            ).tolist()
        stack.weights[column.name], calibration.biases = fitted[: len(members)], fitted[len(members) :] or None
        stack.calibrations[column.name] = calibration
    return stack


def _rarity(target: Target) -> Floats:
    """The log of how many times smaller than the largest each class is. One with no rows gets no help."""
    sizes = target.matrix.sum(axis=0)
    return np.log(sizes.max() / np.where(sizes, sizes, sizes.max()))


def _fit_decisions(calibrations: Calibrations, scores: Scores, truth: Targets) -> float:
    """Set the thresholds and the shifts by class size, and return the score that they reach."""
    probabilities, answers, _ = calibrate(calibrations, scores)
    for name, calibration in calibrations.items():
        target = truth[name]
        if calibration.child or not target.given.any():
            continue
        if calibration.thresholds is not None:
            calibration.thresholds = fit_thresholds(probabilities[name][target.given], target.matrix[target.given])
            answers[name] = calibration.decide(probabilities[name])
            continue
        parents = {other: found.parents for other, found in calibrations.items() if found.child == name}
        trials = []
        for power in (0, *SHIFTS):
            shift = np.round(power * _rarity(target), 4).tolist() if power else None
            labels = (probabilities[name] * np.exp(shift or 0)).argmax(axis=1)
            family = {name: labels} | {other: np.take(found, labels) for other, found in parents.items()}
            said = {other: found[:, None] == np.arange(scores[other].shape[1]) for other, found in family.items()}
            trials.append(
                (score({other: truth[other] for other in said}, said) - LEAST_GAIN * bool(power), shift, said)
            )
        _, calibration.shift, said = max(trials, key=lambda trial: trial[0])
        answers |= said
    return score(truth, answers)
