"""Classes that are started, renamed, merged and split, with hand work in place."""

import random

import dubclf
from support import messages
from test_daily import VERDICT_COLUMNS, best, recorded, verdicts
from test_prepare import labels_of, set_aside


def test_a_new_class_must_be_announced_once(project):
    first, second = (row[0] for row in messages()[:2])
    command = verdicts(project, [first, "topic", "fix", "жалоба"])
    assert "--new-class" in project.refuse(*command)
    assert "has no class 'жалоба'" in project.refuse(*command, "--new-class", "жалобы")
    project.run(*command, "--new-class", "Жалоба")
    project.run(*verdicts(project, [second, "topic", "fix", "ЖАЛОБА"]))
    assert [row[3:] for row in recorded(project)] == [["Жалоба", "yes"]] * 2
    project.run("prepare")
    assert labels_of(project, first) == labels_of(project, second) == ["Жалоба"]


def off_subject(count):
    chance = random.Random(count)
    return [" ".join("".join(chance.sample("qwertyasdfgh", 4)) for _ in range(3)) for _ in range(count)]


def test_added_rows_train_in_one_group_and_are_no_batch_and_no_rows_of_the_file(project):
    project.set(best__guard=True).run("train")
    texts = off_subject(60)
    project.run(*verdicts(project, *([text, "topic", "добавить", "иное"] for text in texts)), "--new-class", "иное")
    assert "60 corrections; 60 rows added" in project.run("train").err
    assert len({row["group"] for row in project.table() if row["label.topic"] == "иное"}) == 1
    assert (best(project)["exam"], best(project)["held_back"], best(project)["rows"]) == (None, None, 220)
    assert project.json("models/best/release.json")["rows_in_file"] == 160
    assert dubclf.load().predict(["asdf qwer"])[0]["topic"] == "иное"

    project.run(*verdicts(project, [texts[0], "topic", "fix", "оплата"], [texts[1], "", "drop", ""]))
    project.write([*messages(), [texts[2], "возврат", "низкая", "x"]]).run("prepare")
    assert [labels_of(project, text) for text in texts[:3]] == [["оплата"], [], ["иное"]]
    assert ([row["group"] for row in project.table() if row["text"] == texts[2]], set_aside(project)) == (["x"], {})

    project.write(messages(30, 900)).run("prepare")
    assert len(project.table()) == 120


def test_a_test_row_or_its_twin_cannot_be_added(project):
    text = messages()[0][0]
    project.run(*verdicts(project, [text, "topic", "keep", "", "test"], header=[*VERDICT_COLUMNS, "purpose"]))
    said = project.refuse(*verdicts(project, [text, "topic", "add", "оплата"], [text + "ъ", "topic", "add", "оплата"]))
    assert said.count("a test row or the twin of one") == 2
