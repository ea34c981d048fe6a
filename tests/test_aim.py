"""`best.aim` and `best.recall`, and a decision rule that stays sane."""

import re

import numpy as np
import pytest

import dubclf
from dubclf.analysis import decision_rules
from dubclf.analysis.aim import Aim
from dubclf.analysis.score import class_metrics
from dubclf.analysis.stacking import fit_stack
from dubclf.portable.calibration import calibrate
from support import fitted, messages
from test_daily import best
from test_stack import labels, model_of, rows_of


def with_priors(rows, seed, skill):
    priors = {name: np.log(target.matrix.mean(axis=0)) for name, target in rows.targets.items()}
    return {name: scores + priors[name] for name, scores in model_of(rows, seed, skill).items()}


def answers_on_fresh_scores(rows, skill, **aim):
    stack = fit_stack(rows.schema, {"": with_priors(rows, 1, skill)}, rows.targets, Aim(**aim))
    return calibrate(stack.calibrations, stack.scores({"": with_priors(rows, 2, skill)})).answers


@pytest.mark.parametrize(("size", "most"), [(2, 0), (6, 9)])
def test_a_shift_does_not_give_a_tiny_class_to_far_more_rows_than_have_it(size, most):
    classes = labels(30)
    classes[:size] = 30
    rows = rows_of(None, topic=classes)
    scores = {"topic": 0.5 * model_of(rows, 1, 1.0)["topic"]}
    scores["topic"][:, 30] -= 1
    stack = fit_stack(rows.schema, {"": scores}, rows.targets)
    calibration = stack.calibrations["topic"]
    probabilities = calibrate(stack.calibrations, stack.scores({"": scores})).probabilities["topic"]
    without_a_shift = (probabilities.argmax(axis=1) == 30).sum()
    assert calibration.decide(probabilities)[:, 30].sum() <= max(most, without_a_shift)


def test_a_shift_that_clearly_costs_accuracy_is_kept_only_for_a_clear_gain(monkeypatch):
    monkeypatch.setattr(decision_rules, "SHIFT_STRENGTHS", (1.0,))
    monkeypatch.setattr(decision_rules, "WEAKER_SHIFTS", (1,))
    rows = rows_of(None, topic=labels(2, shares=[0.85, 0.15]))
    weak, strong = (
        fit_stack(rows.schema, {"": with_priors(rows, 1, skill)}, rows.targets).calibrations["topic"].shift
        for skill in (0.5, 2)
    )
    assert weak[1] > 0.5
    assert strong == [0, 0]


def test_the_aim_of_accuracy_takes_a_shift_only_if_that_clearly_raises_it():
    rows = rows_of(None, topic=labels(2, shares=[0.7, 0.3]))
    true = with_priors(rows, 1, 1.5)
    biased = {"topic": true["topic"] - [0, 2]}
    none, some = (
        fit_stack(rows.schema, {"": scores}, rows.targets, Aim(measure="accuracy")).calibrations["topic"].shift
        for scores in (true, biased)
    )
    assert none == [0, 0]
    assert some[1] > 0.4


@pytest.mark.parametrize("separator", [None, "|"])
def test_a_promised_recall_holds_on_new_scores_without_taking_every_row(separator):
    rows = rows_of(separator, topic=labels(3, shares=[0.6, 0.25, 0.15]))
    rare = rows.schema.columns[0].classes[2]
    plain, promised = (
        class_metrics(rows.targets["topic"], answers_on_fresh_scores(rows, 2, recall=recall)["topic"])
        for recall in ({}, {"topic": {rare: 0.95}})
    )
    assert plain.recall[2] < 0.95 <= promised.recall[2]
    assert promised.precision[2] > 0.22


def uneven():
    return [row for number, row in enumerate(messages(200, noise=0.6)) if row[1] == "доставка" or number % 3 == 0]


def test_the_aim_trains_nothing_and_every_score_goes_by_it(project):
    project.write(uneven()).set(data__labels=["topic"], best__stack=True, best__guard=True).run("train")
    before = best(project)
    assert not fitted(project.set(best__aim="accuracy").run("train").err)
    after = best(project)
    assert after["held_back"] is None
    assert after["score"] == after["labels"]["topic"]["accuracy"] >= before["labels"]["topic"]["accuracy"]
    single = project.json("reports/final_tfidf.json")
    assert single["score"] == single["labels"]["topic"]["accuracy"] <= after["score"]
    assert dubclf.load().saved.training["metrics"]["cv_score"] == pytest.approx(after["score"])
    assert "accuracy, in which every row counts alike" in project.text("reports/summary.md")
    evaluated = project.run("evaluate", "data/labels.csv", "--json").records[0]
    assert evaluated["score"] == evaluated["labels"]["topic"]["accuracy"]


@pytest.mark.parametrize("stack", [True, False])
def test_a_recall_is_kept_whatever_it_costs_and_the_guard_lets_it_in(project, stack):
    project.write(messages(120, noise=0.6)).set(best__stack=stack, best__guard=True).run("train")
    before = best(project)["score"]
    assert not fitted(project.set(best__recall={"topic": {"Возврат": 0.9}}).run("train").err)
    assert best(project)["held_back"] is None
    assert best(project)["score"] < before - 0.05
    new = [text for text, topic, *_ in messages(100, first=500, noise=0.6) if topic == "возврат"]
    assert np.mean([answer["topic"] == "возврат" for answer in dubclf.load().predict(new)]) >= 0.9
    summary = project.text("reports/summary.md")
    assert re.search(r"Recall of «возврат» in topic: you asked for 90%, and CV finds 9\d%, at a precision of", summary)
    assert "too few rows" not in summary
    assert "too few rows" in project.set(best__recall={"topic": {"возврат": 0.99}}).run("train").err
    project.set(best__recall={}).run("train")
    assert " best.recall.topic.возврат: 0.99 → —" in project.text("reports/summary.md")


def test_a_lowered_recall_is_a_new_promise_and_a_dropped_one_is_not():
    high, low = (Aim(recall={"topic": {"возврат": share}}) for share in (0.95, 0.9))
    assert low.promises_anew(high)
    assert not Aim().promises_anew(high)
    assert not high.promises_anew(high)


def test_a_recall_of_an_unknown_class_is_refused_before_any_training(project):
    assert "«доставка»" in project.set(best__recall={"topic": {"нет": 0.9}}).refuse("train")
    assert "topic, urgency" in project.set(best__recall={"тема": {"оплата": 0.9}}).refuse("train")
    assert "less than or equal to 1" in project.set(best__recall={"topic": {"оплата": 95}}).refuse("train")
    assert not (project / "models").exists()


def test_with_one_row_a_class_a_plain_model_is_installed_with_no_score(project, bert):
    rows = [[text, f"класс {number}", "", f"d{number}"] for number, (text, *_) in enumerate(messages(4))]
    project.write(rows).set(data__labels=["topic"], best__stack=True, best__guard=True, run=["tfidf", "frozen"])
    said = project.set(models__frozen={"kind": "frozen", "checkpoint": str(bert)}).run("train").err
    assert (best(project)["name"], best(project)["score"]) == ("frozen", None)
    assert [answer["topic"] for answer in dubclf.load().predict(row[0] for row in rows)] == [row[1] for row in rows]
    for words in (said, project.text("reports/summary.md")):
        assert "It has no CV score" in words
        assert not re.search(r"\b0\.\d{3}\b", words)


def test_a_run_after_a_change_of_settings_says_so_with_the_paired_difference(project):
    project.write(uneven()).set(data__labels=["topic"]).run("train")
    project.set(models__tfidf__c=0.001)
    for _ in range(2):
        project.run("train")
        summary = project.text("reports/summary.md")
        assert "**The change of settings lowered the score.** Changed: tfidf.c: 1.0 → 0.001." in summary
        assert re.search(r"the score moved by -0\.\d+ ± 0\.\d+", summary)
    project.set(models__tfidf__c=1).run("train")
    assert "**The change of settings helped.**" in project.text("reports/summary.md")
