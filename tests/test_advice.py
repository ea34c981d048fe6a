"""The summary's first screen and its advice."""

import re

import numpy as np
import pytest

from dubclf.analysis.gains import by_doubling
from dubclf.classifiers.encoder.kind import Encoder
from dubclf.classifiers.linear import Linear
from dubclf.portable.ngrams import LinearModel
from support import FILLERS, HEADER, messages
from test_daily import mislabelled


def first_screen(project):
    return project.text("reports/summary.md").partition("\n## ")[0]


def actions(project):
    return re.findall(r"^\d\. About \+([\d.]+): (.*)", first_screen(project), re.MULTILINE)


def warnings(project):
    section = project.text("reports/summary.md").partition("## Is something off?")[2].partition("\n## ")[0]
    return dict(re.findall(r"^- \*\*(.+?)\.\*\* (.*)", section, re.MULTILINE))


def test_the_headline_names_the_measure_and_the_answers_in_a_hundred(project):
    project.write(messages(noise=0.4)).set(data__labels=["topic"]).run("train")
    accuracy = project.json("reports/final_best.json")["labels"]["topic"]["accuracy"]
    assert "macro-F1" in first_screen(project).splitlines()[2]
    assert f"Of 100 answers about {round(100 * accuracy)} are right" in first_screen(project)


def test_six_classes_at_zero_come_before_the_suspects(project):
    rare = [[" ".join(FILLERS[3 * at : 3 * at + 3]), f"редкий{at % 6}", "", f"r{at}"] for at in range(18)]
    project.write([*mislabelled(messages(60), every=60), *rare]).run("train")
    gains, lines = zip(*actions(project), strict=True)
    assert len(lines) == 3
    assert list(gains) == sorted(gains, key=float, reverse=True)
    assert lines[0].startswith("**Label more of these in topic**")
    assert all(f"редкий{at}" in lines[0] for at in range(6))


def test_two_names_for_one_class_get_the_line_that_merges_them_and_the_gain_comes_true(project):
    rows = [
        [text, "платежи" if topic == "оплата" and at % 3 == 0 else topic, *rest]
        for at, (text, topic, *rest) in enumerate(messages(60))
    ]
    project.write(rows).run("train")
    (gain, line), before = actions(project)[0], project.score("tfidf")
    assert "`aliases: {topic: {платежи: оплата}}`" in line
    project.set(data__aliases={"topic": {"платежи": "оплата"}}).fit("tfidf")
    assert 100 * (project.score("tfidf") - before) == pytest.approx(float(gain), abs=2)


def test_a_bad_batch_and_a_missing_model_are_actions(project, bert):
    project.set(models__features={"kind": "frozen", "checkpoint": str(bert)}).write(messages(60, noise=0.1)).run(
        "train"
    )
    assert any("dubclf train --models features" in line for _, line in actions(project))
    project.write(messages(60, noise=0.1) + mislabelled(messages(20, 60), every=2)).run("train")
    assert "--drop-lines 242-321" in actions(project)[0][1]


def test_no_advice_turns_on_what_is_on_or_names_what_a_model_lacks(project):
    assert "epochs" not in Linear().advise("collapsed")
    assert "class_weights" in Linear().advise("collapsed")
    assert "class_weights" not in Linear(class_weights="sqrt").advise("collapsed")
    assert "Lower its `lr`" in Encoder(checkpoint="x", lr=0.5).advise("collapsed")
    project.set(cv__stratify=True, best={"stack": True, "blend": True, "baseline": True}).run("prepare")
    spoiled = {row["group"] for row in project.table() if row["fold"] == 0}
    project.write(
        [[text[::-1] if group in spoiled else text, *labels, group] for text, *labels, group in messages()]
    ).run("train")
    assert "Folds disagree widely" in warnings(project)
    assert not re.search(r"(stratify|stack|blend|baseline): true", project.text("reports/summary.md"))


def test_one_cause_is_one_warning(project):
    project.write([*messages(), ["один", "одинокий", "", "d1"]]).set(data__labels=["topic"], cv__folds=2).run("train")
    assert list(warnings(project)) in (
        ["A class lives in one group"],
        ["A class lives in one group", "Folds disagree widely"],
    )
    assert "no training rows" not in project.text("reports/summary.md")
    assert f"**{len(warnings(project))} warning" in first_screen(project)


def test_labels_that_nothing_can_learn_are_one_warning(project, bert):
    rows = [
        [text, "частый" if at % 10 else "редкий", "", group]
        for at, (text, topic, _, group) in enumerate(messages(noise=1))
    ]
    project.write(rows).with_encoder(bert, epochs=2, lr=1e-3, patience=None).set(data__labels=["topic"]).run("train")
    assert list(warnings(project)) == ["No better than the majority class"]


def test_a_collapsed_model_is_flagged_beside_a_good_one_and_lr_is_named(project, bert):
    project.with_encoder(bert, lr=0.5, epochs=2).set(best__baseline=True).run("train")
    assert project.json("reports/final_best.json")["name"] == "tfidf"
    [(name, text)] = warnings(project).items()
    assert name == "Predicts one class"
    assert all(words in text for words in ("small gives", "tfidf shows", "Lower its `lr`"))


def test_folds_that_collapse_to_different_classes_are_flagged(project, monkeypatch):
    project.set(run=["tfidf", "broken"], models__broken={"kind": "linear", "c": 2}).fit("tfidf")
    calls = iter(range(100))

    def one_class(model, texts):
        chosen = next(calls) % 2
        return {of.name: np.eye(len(of.classes))[[chosen] * len(texts)] for of in model.schema.columns}

    monkeypatch.setattr(LinearModel, "scores", one_class)
    project.run("train")
    assert (
        "broken gives nearly all rows one answer in topic, urgency (fold 1, 2, 3)"
        in warnings(project)["Predicts one class"]
    )


def test_the_first_screen_does_not_grow_with_columns_or_models(project):
    names = [f"c{at}" for at in range(6)]
    project.write([[*row, *[row[1], row[2]] * 3] for row in messages(noise=0.2)], [*HEADER, *names]).set(
        data__labels=names
    )
    models = {f"m{at}": {"kind": "linear", "c": 1 / (at + 1)} for at in range(5)}
    project.set(models=models, run=list(models), cv__folds=2).run("train")
    assert len(first_screen(project).splitlines()) < 22
    assert max(line.count(" | ") for line in project.text("reports/summary.md").splitlines()) < 8


def test_the_learning_curve_says_what_doubling_would_give(project):
    assert by_doubling([(100, 0.6), (200, 0.68), (400, 0.744)], 0.8) == pytest.approx(0.8 * 0.2 * 0.2)
    assert by_doubling([(100, 0.6), (200, 0.59), (400, 0.58)], 0.8) == 0
    project.write([[" ".join(text.split()[:2]), *rest] for text, *rest in messages(80)]).run("train")
    curve = project.json("reports/cv/tfidf/cv.json")["fits"][0]["learning_curve"]
    assert [rows for rows, _ in curve] == pytest.approx([53, 106], abs=12)
    assert re.search(r"\*\*Yes\.\*\* Doubling the rows, to 6\d\d, would", project.text("reports/summary.md"))
    assert (project / "reports/figures/learning.png").exists()
