"""The guard compares like with like, and small losses cannot add up."""

import random

import pytest

from dubclf.analysis import stacking
from dubclf.portable.ngrams import LinearModel
from support import FILLERS, TOPICS, messages
from test_daily import NEXT_TOPIC, best, uneven, worsen
from test_history import choose


@pytest.fixture
def guarded(project):
    return project.set(best={"stack": False, "guard": True}, data__labels=["topic"], cv__folds=2)


def test_setting_a_group_lowers_the_score_and_holds_nothing_back(guarded):
    # Each dialog has one topic and a word of its own, which only folds that ignore the dialogs can learn.
    rows = [
        [f"{FILLERS[at // 8]} " * 3 + str(random.Random(at).random()), [*TOPICS][at // 8 % 3], "", f"d{at // 8}"]
        for at in range(240)
    ]
    choose(guarded.write(rows).set(data__group=None))
    flattering = guarded.score("tfidf")
    assert "Held back" not in choose(guarded.set(data__group="dialog"))
    assert guarded.score("tfidf") < flattering - 0.3


def test_an_alias_applies_to_the_model_in_use_too(guarded):
    choose(guarded.write(uneven(60)))
    renamed = {"topic": {topic: topic + " 2" for topic in TOPICS}}
    assert "Held back" in choose(worsen(guarded).set(data__aliases=renamed))
    guarded.set(models__tfidf__c=1).run("train")
    assert best(guarded)["held_back"] is None


def test_a_new_class_that_draws_old_rows_is_no_loss(guarded):
    choose(guarded.write(messages(60)))
    split = [[text, "платежи", *rest] for text, topic, *rest in messages(120, 60) if topic == "оплата"]
    before = guarded.score("tfidf")
    assert "Held back" not in choose(guarded.write(messages(60) + split))
    assert guarded.score("tfidf") < before - 0.15


def test_cuts_of_under_a_fifth_add_up_until_one_is_promoted(guarded):
    held = ["Held back" in choose(guarded.write(messages(groups))) for groups in (120, 102, 86)]
    assert held == [False, False, True]
    guarded.run("stage", "report")
    assert "has 344 labelled rows, and had 480 for an earlier model" in best(guarded)["held_back"]
    guarded.run("promote")
    assert "Held back" not in choose(guarded.write(messages(80)))


def test_deleting_rows_that_were_dropped_is_no_cut(guarded):
    guarded.write(messages(120)).run("train")
    guarded.run("correct", "--drop-lines", "322-481")
    assert "Held back" not in choose(guarded)
    output = choose(guarded.write(messages(80) + messages(1, 200)))
    assert ("Held back" in output, "half copied" in output) == (False, False)


def answer_wrongly(monkeypatch, rows, wrong_rows):
    """Have every linear model answer just these of the rows wrongly."""
    answers = {text: topic for text, topic, *_ in rows} | {text: NEXT_TOPIC[topic] for text, topic, *_ in wrong_rows}

    def scores(model, texts):
        return {"topic": model.schema.columns[0].encode([answers.get(text) for (text,) in texts]).astype(float)}

    monkeypatch.setattr(LinearModel, "scores", scores)


def test_small_losses_add_up(guarded, monkeypatch):
    """At each step the model goes wrong on four more rows, which alone is within the noise."""
    rows = messages(75)
    held = []
    for step in range(3):
        answer_wrongly(monkeypatch, rows, rows[: 16 * step : 4])
        held.append("Held back" in choose(guarded.write(rows).set(models__tfidf__c=1 + step)))
    assert held == [False, False, True]
    guarded.run("stage", "report")
    assert best(guarded)["held_back"].startswith("Small losses have added up")


def test_five_rows_lost_and_none_won_are_no_clear_loss(guarded, monkeypatch):
    rows = messages(75)
    for step in range(2):
        answer_wrongly(monkeypatch, rows, rows[: 20 * step : 4])
        assert "Held back" not in choose(guarded.write(rows).set(models__tfidf__c=1 + step))
    assert guarded.score("tfidf") < 0.99


def test_a_rollback_outlasts_a_new_version_of_the_stack(guarded, monkeypatch):
    choose(guarded.set(best__stack=True).write(uneven(60)))
    choose(guarded.write(uneven(70)))
    guarded.run("rollback")
    monkeypatch.setattr(stacking, "VERSION", stacking.VERSION + 1)
    assert "Held back" in choose(guarded)
    assert "Held back" not in choose(guarded.write(uneven(80)))


@pytest.mark.parametrize(
    ("before", "now"), [("text", ["text", "urgency"]), ("text", ["urgency", "text"]), (["text", "urgency"], "text")]
)
def test_a_model_that_takes_another_number_of_texts_is_held_until_it_is_promoted(guarded, before, now):
    choose(guarded.set(data__text=before))
    in_use = guarded.snapshot("models/best")
    guarded.set(data__text=now).run("train", "--folds", 3)
    for groups in (40, 44):
        guarded.write(messages(groups)).run("train")
        assert "your application's calls would fail" in best(guarded)["held_back"]
        assert guarded.snapshot("models/best") == in_use
    guarded.run("promote")
    assert "Held back" not in choose(guarded.write(messages(48)))


def test_a_model_that_lacks_a_label_column_is_held(guarded):
    choose(guarded.set(data__labels=["topic", "urgency"]))
    guarded.set(data__labels=["topic"]).run("train")
    assert "does not answer urgency" in best(guarded)["held_back"]


def test_ones_own_file_after_the_sample_is_never_held_whatever_its_columns(guarded):
    choose(guarded)
    assert "Held back" not in choose(
        guarded.write(messages(40, 900)).set(data__text=["text", "topic"], data__labels=["urgency"])
    )
