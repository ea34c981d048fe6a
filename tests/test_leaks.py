"""A column that holds the label is never half of a pair."""

import pytest

from dubclf.dataset.leaks import gives_away
from support import messages

HEADER = ["text", "topic", "raw"]
IN_ENGLISH = {"доставка": "delivery", "оплата": "payment"}
RAW_ANSWERS = [lambda topic: topic, lambda topic: f"Тема: {topic}.", IN_ENGLISH.get]


def conflicting_rows(raw_answer):
    texts = [text for text, *_ in messages(10)]
    return [[text, topic, raw_answer(topic)] for text in texts for topic in IN_ENGLISH]


@pytest.mark.parametrize("raw_answer", RAW_ANSWERS)
def test_it_is_not_offered_to_end_conflicts_and_is_named_if_the_user_sets_it(project, raw_answer):
    project.write(conflicting_rows(raw_answer), HEADER).set(data__labels=["topic"], data__group=None)
    assert "'raw'" not in project.run("prepare").err
    project.set(data__text=["text", "raw"])
    assert "The text in 'raw' gives away the label in 'topic'" in project.run("prepare").err


def test_the_entity_that_a_label_is_about_gives_nothing_away():
    entities = [f"фирма {at // 2}" for at in range(100)]
    assert not gives_away(entities, [["хорошо", "плохо"][at // 2 % 2] for at in range(100)])
    assert not gives_away(["цена", "вкус"] * 50, ["хорошо", "хорошо", "плохо", "плохо"] * 25)
    assert not gives_away(["цена", "вкус"] * 50, ["хорошо"] * 96 + ["плохо"] * 4)
