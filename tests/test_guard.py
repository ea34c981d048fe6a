"""The guard compares like with like, and small losses cannot add up."""

import random

import pytest

from support import FILLERS, TOPICS, messages
from test_daily import best, uneven, worsen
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
