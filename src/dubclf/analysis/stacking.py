"""Stacking: several models answer as one, through a weighted sum of their raw scores.

The models are the stack's members. They are not trained here. All that is fitted here is fitted to their out-of-fold
scores, which for each row come from a fit that never saw that row. A raw score is a logit or an SVM's margin,
which only calibration makes a probability. There are three ways to make a `Stack`:

- `fit_stack` chooses the members, by greedy forward selection.
- `fit_blend` makes a blend: a stack whose members are given.
- `fit_alone` makes a stack of one given member, which is how a single model is calibrated.

Each takes the same arguments. `schema` lists the label columns. A column is single-label (one class a row) or
multi-label (any number). `members[model][column]` is a matrix of raw scores, rows by classes. `truth[column].matrix`
holds the true classes in the same shape, and `truth[column].given` marks the rows that have a label in that column.

Only `fit_stack` heeds the other two: the `aim`, and each row's group, by which it tells a clear gain from chance.

"The score" is the aim's measure, averaged over the label columns. It is measured here on the very rows that the stack
is fitted to, so it is optimistic and serves only to choose. `OutOfFold.of_stack` gives the answers that are reported:
it calls one of the three functions once for each fold, on the other folds' rows (nested cross-validation).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dubclf.analysis.aim import USUAL_AIM, Aim
from dubclf.analysis.decision_rules import DecisionRules
from dubclf.analysis.fit_calibration import Weights, fit_calibration, fit_curve, fit_weights
from dubclf.analysis.nesting import find_nesting
from dubclf.analysis.score import score
from dubclf.portable.calibration import Calibrated, Calibration, Calibrations, calibrate, with_parents
from dubclf.portable.schema import LabelColumn, Schema, Scores, Target, Targets

# Part of a stack's key. Raise it whenever the same members' scores come to give another stack or calibration.
VERSION = 3

# What one more member must add to the score to be kept.
LEAST_GAIN = 0.002
# Where the labels show no member to be any good, each gets this weight. With none, all texts would get one answer.
LEAST_WEIGHT = 0.01

# Each model's raw scores, by its name.
Members = dict[str, Scores]


@dataclass(frozen=True)
class Stack:
    """How to sum the members' raw scores, and how to turn that sum into answers."""

    members: list[str]
    # For each label column, what each member's raw scores are multiplied by, in the order of `members`.
    weights: dict[str, list[float]]
    # For each label column, the way from the sum to probabilities, labels and confidences. `calibrate` follows it.
    calibrations: Calibrations

    @property
    def has_learned(self) -> bool:
        return any(max(weights) > LEAST_WEIGHT for weights in self.weights.values())

    def scores(self, members: Members) -> Scores:
        """The weighted sum of the members' raw scores: for each label column, rows by classes."""
        return {
            column: np.tensordot(weights, [members[name][column] for name in self.members], axes=1)
            for column, weights in self.weights.items()
        }


@dataclass(frozen=True)
class _Candidate:
    """A stack that the selection tries, with its predictions and its score on the rows that it was fitted to."""

    stack: Stack
    predictions: Calibrated
    score: float


def fit_alone(schema: Schema, members: Members, truth: Targets, *_: object) -> Stack:
    """The stack of one model: a weight of 1, temperature scaling, and thresholds in multi-label columns."""
    [scores] = members.values()
    weights = {column.name: [1.0] for column in schema.columns}
    return Stack(list(members), weights, _temperatures_and_thresholds(schema, scores, truth))


def fit_blend(schema: Schema, members: Members, truth: Targets, *_: object) -> Stack:
    """The stack whose members are given: all of `members`, with no selection.

    Their weighted sum is calibrated as a single model's scores are, with none of the refinements of `fit_stack`.
    """
    weights = {}
    for column in schema.columns:
        weights[column.name] = _weigh_members(column, members, truth[column.name], with_biases=False).weights
    blend = Stack(list(members), weights, calibrations={})
    return replace(blend, calibrations=_temperatures_and_thresholds(schema, blend.scores(members), truth))


def fit_stack(
    schema: Schema, members: Members, truth: Targets, aim: Aim = USUAL_AIM, groups: Sequence[str] = ()
) -> Stack:
    """The stack of those `members` that are worth having, chosen by greedy forward selection.

    It starts from the member that scores best alone. Each round tries every remaining member beside the chosen ones,
    fitting the whole stack afresh, and takes the best trial if that adds `LEAST_GAIN`. If not, the selection ends.
    A member that has joined never leaves, and all label columns have the same members.
    """
    # The hierarchy among the label columns, as of intents within scenarios.
    nesting = find_nesting(schema, truth)
    # A column with a promised recall must be free to answer for itself.
    nesting = {name: parent for name, parent in nesting.items() if name not in aim.recall}
    rules = DecisionRules(schema, truth, aim, groups)

    def best_addition(chosen: list[str]) -> _Candidate:
        trials = []
        for newcomer in members:
            if newcomer not in chosen:
                trial_members = {name: members[name] for name in [*chosen, newcomer]}
                trials.append(_fit_candidate(schema, trial_members, rules, nesting))
        return max(trials, key=lambda trial: trial.score)

    best = best_addition(chosen=[])
    while len(best.stack.members) < len(members):
        candidate = best_addition(chosen=best.stack.members)
        if candidate.score < best.score + LEAST_GAIN:
            break
        best = candidate

    # A confidence curve changes no label, and so no score: only the winner needs one.
    calibrations = _with_confidence_curves(best.stack.calibrations, best.predictions, truth)
    return replace(best.stack, calibrations=calibrations)


def _fit_candidate(schema: Schema, members: Members, rules: DecisionRules, nesting: Calibrations) -> _Candidate:
    """The stack of exactly these members, scored. Its probabilities are fitted by log loss, and then its labels.

    `nesting` has a calibration for each parent column: a coarse column, such as a scenario, whose class follows from
    that of a finer child column, such as an intent.
    """
    truth = rules.truth
    weights = {}
    calibrations = {}
    for column in schema.columns:
        fitted = _weigh_members(column, members, truth[column.name], with_biases=column.multi_label)
        weights[column.name] = fitted.weights
        # The temperature stays at 1, since weights that need not sum to 1 have already set the scale.
        calibrations[column.name] = Calibration.plain(column).model_copy(update={"biases": fitted.biases})
    stack = Stack(list(members), weights, calibrations)
    scores = stack.scores(members)

    calibrations = _with_nesting(schema, calibrations, nesting, scores, truth)
    calibrations = rules.fitted(calibrations, scores)
    predictions = calibrate(calibrations, scores)
    return _Candidate(
        replace(stack, calibrations=calibrations), predictions, score(truth, predictions.answers, rules.aim)
    )


def _weigh_members(column: LabelColumn, members: Members, target: Target, with_biases: bool) -> Weights:
    """The members' weights, none below zero, that give one column the lowest log loss. Equal if it has no labels."""
    if not target.given.any():
        return Weights([1 / len(members)] * len(members), biases=None)
    labelled_scores = np.stack([scores[column.name][target.given] for scores in members.values()])
    fitted = fit_weights(column, labelled_scores, target.matrix[target.given], with_biases)
    if max(fitted.weights) <= LEAST_WEIGHT:
        return replace(fitted, weights=[LEAST_WEIGHT] * len(members))
    return fitted


def _temperatures_and_thresholds(schema: Schema, scores: Scores, truth: Targets) -> Calibrations:
    return {column.name: fit_calibration(column, scores[column.name], truth[column.name]) for column in schema.columns}


def _with_nesting(
    schema: Schema, calibrations: Calibrations, nesting: Calibrations, scores: Scores, truth: Targets
) -> Calibrations:
    """The calibrations, with each parent column answered from its child, so that the two always agree.

    The parent's own scores still count: each child class's probability is multiplied by that of its parent class. The
    two say much the same, so their product is overconfident, and the child gets a temperature to undo that.
    """
    nested = calibrations | nesting
    joint_scores = with_parents(nested, scores)
    children = {parent.child for parent in nesting.values()}
    for column in schema.columns:
        if column.name in children:
            nested[column.name] = fit_calibration(column, joint_scores[column.name], truth[column.name])
    return nested


def _with_confidence_curves(calibrations: Calibrations, predictions: Calibrated, truth: Targets) -> Calibrations:
    """The calibrations, with a rising map from an answer's probability to how often such answers are right.

    The map is fitted by isotonic regression. A column whose probabilities are already true enough gets none.
    """
    with_curves = dict(calibrations)
    for name, target in truth.items():
        if target.given.any():
            correct = target.right(predictions.answers[name])
            curve = fit_curve(predictions.confidences[name][target.given], correct[target.given])
            with_curves[name] = calibrations[name].model_copy(update={"curve": curve})
    return with_curves
