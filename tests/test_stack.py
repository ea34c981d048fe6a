"""The stack: what it fits, that none of it sees its own fold, and the folder that it makes."""

import random

import numpy as np
import pyarrow as pa
import pytest
import torch

import dubclf
from dubclf.analysis import stacking
from dubclf.analysis.fit_calibration import fit_thresholds, with_coverage
from dubclf.analysis.nesting import find_nesting
from dubclf.analysis.oof import OutOfFold
from dubclf.analysis.reliability import reliability
from dubclf.analysis.score import score
from dubclf.analysis.stacking import fit_alone, fit_blend, fit_stack
from dubclf.dataset.rows import Manifest, Rows
from dubclf.portable.calibration import Calibration
from dubclf.portable.schema import LabelColumn, Schema
from support import fitted, messages

COUNT = 3000
FOLDS = np.arange(COUNT) % 3


def rows_of(separator=None, **labels):
    columns = [
        LabelColumn(name=name, classes=list(map(str, range(found.max() + 1))), separator=separator)
        for name, found in labels.items()
    ]
    cells = {f"label.{name}": [[str(at)] if separator else str(at) for at in found] for name, found in labels.items()}
    manifest = Manifest(dataset="", digest="", folds=3, labels=Schema(text_columns=["text"], columns=columns))
    return Rows(manifest, pa.table({"fold": FOLDS, "group": np.arange(COUNT).astype(str), **cells}))


def model_of(rows, seed, skill=1.5):
    """Its scores are the true log-likelihoods, less the sizes of the classes."""
    generator = np.random.default_rng(seed)
    return {
        name: skill * (skill * of.matrix + generator.normal(size=of.matrix.shape)) for name, of in rows.targets.items()
    }


def labels(classes, seed=0, shares=None):
    return np.random.default_rng(seed).choice(classes, COUNT, p=shares)


# What each way of fitting gives at this `stacking.VERSION`, for single-label columns and for multi-label ones.
FIXED_VERSION = 3
FIXED = {
    (fit_stack, None): {
        "members": ["warped", "plain"],
        "weights": [0.7644, 0.3215],
        "temperature": 1.543,
        "shift": [0.0, 0.892, 1.7638, 2.3883],
        "score": 0.7439,
        "confidence": 0.7339,
    },
    (fit_stack, "|"): {
        "members": ["warped", "plain"],
        "weights": [0.9839, 0.5098],
        "temperature": 1.0,
        "thresholds": [0.372, 0.315, 0.17, 0.127],
        "biases": [-0.9871, -0.8554, -0.525, -0.4314],
        "score": 0.6498,
        "confidence": 0.5531,
    },
    (fit_blend, None): {
        "members": ["plain", "warped"],
        "weights": [0.3215, 0.7644],
        "temperature": 1.0001,
        "score": 0.5466,
        "confidence": 0.7362,
    },
    (fit_blend, "|"): {
        "members": ["plain", "warped"],
        "weights": [0.6105, 0.5852],
        "temperature": 0.9999,
        "thresholds": [0.464, 0.381, 0.1955, 0.121],
        "score": 0.627,
        "confidence": 0.405,
    },
    (fit_alone, None): {
        "members": ["plain"],
        "weights": [1.0],
        "temperature": 2.0,
        "score": 0.478,
        "confidence": 0.6632,
    },
    (fit_alone, "|"): {
        "members": ["plain"],
        "weights": [1.0],
        "temperature": 1.8911,
        "thresholds": [0.204, 0.282, 0.184, 0.132],
        "score": 0.5515,
        "confidence": 0.27,
    },
}
RAISE_THE_VERSION = (
    "The same scores now give another stack or calibration. If that is meant, raise VERSION in analysis/stacking.py, "
    "so that stored stacks get new keys, and then renew FIXED and FIXED_VERSION here."
)


def fixed_rows(separator):
    """`fine` has classes of unequal size, and lies within `coarse`."""
    fine = labels(4, shares=[0.6, 0.25, 0.1, 0.05])
    return rows_of(separator, fine=fine, coarse=fine // 2)


def fixed_members(rows):
    """`warped` is sure of itself in a way that no temperature mends."""
    priors = {name: np.log(target.matrix.mean(axis=0)) for name, target in rows.targets.items()}
    plain = {name: 2 * (scores + priors[name]) for name, scores in model_of(rows, 2, 0.8).items()}
    warped = {name: np.exp(0.8 * (scores + priors[name])) for name, scores in model_of(rows, 3, 1.2).items()}
    return {"noise": model_of(rows, 1, 0.01), "plain": plain, "warped": warped}


def numbers_of(fit, separator):
    rows = fixed_rows(separator)
    offered = {fit_stack: ["noise", "plain", "warped"], fit_blend: ["plain", "warped"], fit_alone: ["plain"]}[fit]
    members = {name: scores for name, scores in fixed_members(rows).items() if name in offered}
    stack = fit(rows.schema, members, rows.targets)
    nested = OutOfFold.of_stack(rows, members, fit)
    calibration = stack.calibrations["fine"]
    numbers = {
        "members": stack.members,
        "weights": stack.weights["fine"],
        "temperature": calibration.temperature,
        "thresholds": calibration.thresholds,
        "biases": calibration.biases,
        "shift": calibration.shift,
        "score": score(rows.targets, nested.predicted),
        "confidence": nested.confidences["fine"].mean(),
    }
    return {name: value for name, value in numbers.items() if value is not None}


@pytest.mark.parametrize(("fit", "separator"), FIXED)
def test_the_same_scores_give_the_same_stack_until_its_version_is_raised(fit, separator):
    assert stacking.VERSION == FIXED_VERSION, "Renew FIXED and FIXED_VERSION for the new version."
    expected = {name: pytest.approx(value, abs=2e-3) for name, value in FIXED[fit, separator].items()}
    if separator:
        # F1 is nearly level around its peak, so another machine's rounding may pick a neighbouring threshold.
        expected["thresholds"] = pytest.approx(FIXED[fit, separator]["thresholds"], abs=0.015)
    assert numbers_of(fit, separator) == expected, RAISE_THE_VERSION


def test_a_member_stays_only_if_it_raises_the_score():
    rows = rows_of(a=labels(4))
    members = {"noise": model_of(rows, 1, 0.01), "one": model_of(rows, 2), "other": model_of(rows, 3, 1.2)}
    stack = fit_stack(rows.schema, members | {"copy": members["one"]}, rows.targets)
    assert stack.members == ["one", "other"]
    assert stack.weights["a"] == pytest.approx([1, 1], abs=0.1)


@pytest.mark.parametrize("fit", [fit_stack, fit_blend, fit_alone])
@pytest.mark.parametrize("separator", [None, "|"])
def test_a_folds_own_labels_reach_nothing_that_answers_it(fit, separator):
    child = labels(6, shares=[0.5, 0.2, 0.1, 0.1, 0.05, 0.05])
    changed = np.where(FOLDS == 0, (child + 1) % 6, child)
    rows, spoiled = rows_of(separator, a=child, b=child // 2), rows_of(separator, a=changed, b=child // 2)
    members = {name: model_of(rows, name) for name in range(1 if fit is fit_alone else 2)}
    one, other = (OutOfFold.of_stack(given, members, fit) for given in (rows, spoiled))
    for field, name in ((field, name) for field in ("probabilities", "predicted") for name in "ab"):
        assert np.array_equal(getattr(one, field)[name][FOLDS == 0], getattr(other, field)[name][FOLDS == 0])
    assert not np.array_equal(one.probabilities["a"][FOLDS == 1], other.probabilities["a"][FOLDS == 1])


def test_nested_columns_agree_and_gain_by_it():
    child = labels(12)
    rows = rows_of(
        top=child // 6, child=child, middle=np.where(np.arange(COUNT) % 100, child // 2, 0), free=labels(2, 5)
    )
    assert {name: found.child for name, found in find_nesting(rows.schema, rows.targets).items()} == {
        "top": "child",
        "middle": "child",
    }
    scores = model_of(rows, 1)
    alone, stacked = OutOfFold.from_logits(rows, scores), OutOfFold.of_stack(rows, {"": scores}, fit_stack)
    said = {name: matrix.argmax(axis=1) for name, matrix in stacked.predicted.items()}
    assert (said["top"] == said["child"] // 6).all()
    assert (said["middle"] == said["child"] // 2).all()
    assert score(rows.targets, stacked.predicted) > score(rows.targets, alone.predicted) + 0.05


def test_a_column_of_nearly_one_class_is_nobodys_parent():
    rows = rows_of(a=labels(6), b=labels(2, 1, [0.99, 0.01]))
    assert find_nesting(rows.schema, rows.targets) == {}


def test_a_shift_helps_small_classes_and_leaves_the_confidence_true():
    rows = rows_of(a=labels(2, shares=[0.9, 0.1]))
    scores = {"a": model_of(rows, 1, 0.6)["a"] + np.log([0.9, 0.1])}
    alone, stacked = OutOfFold.from_logits(rows, scores), OutOfFold.of_stack(rows, {"": scores}, fit_stack)
    assert score(rows.targets, stacked.predicted) > score(rows.targets, alone.predicted) + 0.04
    assert reliability(rows.schema.columns[0], rows.targets["a"], stacked).error < 0.03


def test_a_curve_mends_what_one_temperature_cannot():
    rows = rows_of(a=labels(20))
    scores = {"a": np.exp(0.4 * model_of(rows, 1, 2)["a"])}
    alone, stacked = (
        reliability(rows.schema.columns[0], rows.targets["a"], oof).error
        for oof in (OutOfFold.from_logits(rows, scores), OutOfFold.of_stack(rows, {"": scores}, fit_stack))
    )
    assert stacked < min(0.03, alone / 2)


@pytest.mark.parametrize(("group_size", "least_answered"), [(1, 250), (20, 100)])
def test_a_promised_accuracy_holds_in_nine_runs_of_ten(group_size, least_answered):
    """An answer is right as often as its confidence says, but all rows of a group have the same luck."""
    generator, kept = np.random.default_rng(0), []
    groups = np.arange(2000) // group_size
    for _ in range(300):
        confidences = generator.uniform(0.5, 1, 2000)
        correct = generator.random(2000)[groups] < confidences
        if (level := with_coverage(Calibration(), confidences, correct, groups).confidence_for(0.9)) is not None:
            kept.append((level + 1) / 2 >= 0.9)
    assert len(kept) > least_answered
    assert np.mean(kept) >= 0.9


def test_a_threshold_never_falls_between_two_tied_peaks():
    # F1 is 0.8 at thresholds from 0.79 to 0.8, and again from 0.26 to 0.3. Between them it is lower.
    probabilities = np.repeat([0.8, 0.79, 0.3, 0.26], [20, 15, 10, 100])[:, None]
    truth = np.repeat([True, False, True, False], [20, 15, 10, 100])[:, None]
    assert fit_thresholds(probabilities, truth) == pytest.approx([0.28], abs=0.001)


@pytest.fixture
def stacked(project, bert):
    """The encoder is cut off before the word that tells the urgency, and only the order of words tells the topic."""
    rows = [
        [f"да {'карта да чек' if at % 2 else 'чек да карта'} да {'я ' * 8}{text}", f"t{at % 2}", urgency, group]
        for at, (text, _, urgency, group) in enumerate(messages(60))
    ]
    project.write(rows).with_encoder(bert, max_len=10, epochs=12).set(best__stack=True).run(
        "train", "--models", "small"
    )
    return project, rows


def test_the_stack_answers_from_a_folder_that_plain_torch_still_loads(stacked):
    project, rows = stacked
    best = project.json("reports/final_best.json")
    assert best["score"] > max(project.score("small"), project.score("tfidf")) + 0.1
    assert best.keys() >= project.json("reports/final_small.json").keys()
    assert dubclf.load().predict([rows[1][0]]) == [{"topic": "t1", "urgency": rows[1][2]}]
    for name in ("model.pt", "dub_config.json", "calibration.json", "train_config.json"):
        assert (project / "models/best" / name).read_bytes() == (project / "models/small" / name).read_bytes()
    assert "heads.0.weight" in torch.load("models/best/model.pt")
    assert project.json("models/best/dub_config.json")["format_version"] == 1
    assert "Plain torch gets small" in project.text("reports/summary.md")
    assert fitted(project.set(best__stack=False).run("train").err) == []
    assert not (project / "models/best/stack").exists()


def test_a_random_label_for_each_group_leaves_the_stack_at_chance(project, bert):
    rows = [[text, f"c{random.Random(group).randrange(3)}", group] for text, _, _, group in messages(90)]
    project.write(
        [[f"{text} {group} {group}", *rest, group] for text, *rest, group in rows], ["text", "topic", "dialog"]
    )
    project.set(data__labels=["topic"], run=["tfidf", "frozen"], best__stack=True)
    project.set(models__frozen={"kind": "frozen", "checkpoint": str(bert)}).run("train")
    assert project.json("reports/final_best.json")["score"] < 0.45
