"""Each batch is an exam for the model in use: what raises an alarm, what does not, and what ends one."""

import csv
import io
import re
import shutil

import numpy as np
import pytest

from dubclf.analysis.exam import Graded, examine
from support import TOPICS, Project, fitted, messages
from test_daily import NEXT_TOPIC, best, mislabelled, recorded, verdicts
from test_history import choose, listed

OLD = messages(100, noise=0.1)
NEW = messages(30, 100, noise=0.1)
SWAP = {"доставка": "оплата", "оплата": "доставка"}


def relabelled(rows, new_topic):
    return [[text, new_topic.get(topic, topic), *rest] for text, topic, *rest in rows]


def summary(project):
    return project.text("reports/summary.md")


def sheet(project, *options):
    project.run("review", *options, "--output", "sheet.csv")
    return list(csv.DictReader(io.StringIO(project.text("sheet.csv"))))


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("examiner")).write(OLD)
    choose(project.set(best={"guard": True}, data__labels=["topic"], cv__folds=2))
    return project


@pytest.fixture
def project(first_run, tmp_path, monkeypatch):
    """Its model in use has learned `OLD`."""
    project = first_run.copy(tmp_path / "project")
    monkeypatch.chdir(project.root)
    return project


def simulated(generator, rows, sureness=0.8, group_size=1, group_spread=0.0):
    """A calibrated model's answers among five classes. The rows of a group are all harder, or all easier."""
    groups = np.arange(rows) // group_size
    chances = sureness + group_spread * generator.choice([-1, 1], size=rows)[groups]
    answers = generator.integers(5, size=rows)
    labels = np.where(generator.random(rows) < chances, answers, (answers + generator.integers(1, 5, size=rows)) % 5)
    one_hot = np.eye(5, dtype=bool)
    probabilities = np.where(one_hot[answers], sureness, (1 - sureness) / 4)
    return Graded.of(one_hot[labels], one_hot[answers], probabilities, np.full(rows, sureness), list(map(str, groups)))


@pytest.mark.parametrize(
    ("old", "batch", "alarms"),
    [
        ({}, {}, (0, 3)),
        ({}, {"sureness": 0.4}, (0, 3)),
        ({}, {"sureness": 0.98}, (0, 3)),
        ({"group_size": 40, "group_spread": 0.2}, {"group_size": 40, "group_spread": 0.2}, (0, 3)),
        ({}, {"group_size": 300, "group_spread": 0.2}, (95, 100)),
    ],
    ids=["usual rows", "hard rows", "easy rows", "groups that go wrong together", "far better or worse than foretold"],
)
def test_alarms_in_a_hundred_batches(old, batch, alarms):
    generator = np.random.default_rng(0)
    yardstick = simulated(generator, 3000, **old)
    raised = sum(bool(examine(simulated(generator, 300, **batch), yardstick)) for _ in range(100))
    assert alarms[0] <= raised <= alarms[1]


def test_a_first_run_is_not_examined_and_a_clean_batch_gives_the_plainest_figure(project):
    project.run("stage", "report")
    assert (best(project)["exam"], "No earlier model could examine" in summary(project)) == (None, True)
    right = sum(
        answer["labels"]["topic"]["label"] == topic
        for answer, (_, topic, *_) in zip(project.run("predict", *(text for text, *_ in NEW)).records, NEW, strict=True)
    )
    twin = [OLD[0][0] + "ъ", *OLD[0][1:]]
    unknown = [["жалоба на всё", "жалоба", "", "n"]]
    for _ in range(2):
        project.write([*OLD, *NEW, twin, *unknown]).run("train")
        assert best(project)["exam"] == {"rows": 120, "accuracy": {"topic": pytest.approx(right / 120, abs=1e-4)}}
        assert (best(project)["bad_batch"], best(project)["held_back"]) == (None, None)
    assert f"Of 120 examined rows in batch 1, the model then in use got **{right / 120:.0%} right" in summary(project)


def test_swapped_classes_are_named_and_held_back_however_many_such_batches_come(project):
    rows = OLD + relabelled(NEW, SWAP)
    project.write(rows).run("train")
    assert best(project)["bad_batch"] == {"lines": [402, 521], "number": 1, "kind": "pair"}
    assert re.search(r"rows that look like «(оплата|доставка)» are labelled «\w+», and \d+ the other", summary(project))
    for line, text, label in (shown := re.findall(r"- Line (\d+), «(.+)», is labelled «(\w+)»", summary(project))):
        assert rows[int(line) - 2][:2] == [text, label]
    assert len(shown) == 3
    assert not re.search("helped|no clear difference|None of the checks|already learned", summary(project))

    project.write(rows + relabelled(messages(300, 130, noise=0.1), SWAP)).run("train")
    assert re.findall(r"--drop-batch (\d)", summary(project)) == ["2", "1"]
    assert (listed(project), "batch 2" in best(project)["held_back"]) == (["1*"], True)


@pytest.mark.parametrize("way", ["drop", "keep", "promote", "fix", "collector", "delete", "merge"])
def test_each_way_to_settle_an_alarm(project, way):
    moved = relabelled(NEW, {"возврат": "оплата"})
    assert "Held back" in choose(project.write([*moved[::2], *OLD, *moved[1::2]]))
    if way in ("drop", "keep"):
        project.run("correct", f"--{way}-batch", 1)
        assert {row[0] for row in recorded(project)} == {row[0] for row in NEW}
    elif way == "promote":
        project.run("promote")
    elif way == "fix":
        truth = {text: topic for text, topic, *_ in NEW}
        first_rows = sheet(project, "--batch", 1)[:50]
        project.run(*verdicts(project, *([row["text"], "topic", "fix", truth[row["text"]]] for row in first_rows)))
    elif way == "merge":
        project.set(data__aliases={"topic": {"возврат": "оплата"}})
    else:
        project.write(OLD + NEW if way == "collector" else OLD)
    trained = fitted(project.run("train").err)
    assert best(project)["bad_batch"] is None
    # An accepted batch still faces the guard, and this one does make the model worse.
    assert "below the model in use" in best(project)["held_back"] if way == "keep" else not best(project)["held_back"]
    assert way not in ("keep", "promote") or trained == []
    assert way not in ("keep", "fix") or "no new rows" not in summary(project)


def test_a_rollback_from_a_promoted_model_brings_its_alarm_back(project):
    spoilt = OLD + relabelled(NEW, {"возврат": "оплата"})
    project.write(spoilt).run("train")
    project.run("promote")
    project.run("train")
    project.run("rollback")
    project.write(spoilt + messages(5, 900)).run("train")
    assert best(project)["bad_batch"]["number"] == 1
    assert best(project)["held_back"]
    project.write(OLD + NEW).run("train")
    assert best(project)["held_back"] is None


def test_checking_a_few_rows_or_renaming_a_class_ends_no_alarm(project):
    choose(project.write(OLD + relabelled(NEW, {"возврат": "оплата"})))
    rows = sheet(project, "--batch", 1)
    assert (len(rows), rows[0]["given"], rows[0]["suggested"]) == (120, "оплата", "возврат")
    project.run(*verdicts(project, *([row["text"], "topic", "fix", "возврат"] for row in rows[:3])))
    project.set(data__aliases={"topic": {"возврат": "обмен"}}).run("train")
    assert "look like «обмен» are labelled «оплата»" in summary(project)
    assert "There is no batch 7" in project.refuse("correct", "--drop-batch", 7)
    assert "whole first snapshot" in project.refuse("correct", "--drop-batch", 0)


def test_a_review_moves_no_yardstick(project):
    project.run("stage", "report")
    suspects = sheet(project)
    project.run(*verdicts(project, *([row["text"], "topic", "fix", row["suggested"]] for row in suspects)))
    choose(project)
    assert project.score("tfidf") > 0.97
    project.write(OLD + messages(100, 100, noise=0.1)).run("train")
    assert (best(project)["bad_batch"], best(project)["exam"]["rows"]) == (None, pytest.approx(400, abs=5))


def test_the_models_own_answers_are_no_help(project):
    rows = messages(100, noise=0.5)
    choose(project.write(rows).set(best__guard=False))
    new = messages(60, 100, noise=0.5)
    answers = project.run("predict", *(text for text, *_ in new)).records
    rows += [
        [text, answer["labels"]["topic"]["label"], *rest] for (text, _, *rest), answer in zip(new, answers, strict=True)
    ]
    project.write(rows).run("train")
    assert (best(project)["bad_batch"]["kind"], "helped" in summary(project)) == ("own_answers", False)


def test_small_batches_are_judged_together_and_the_rollback_is_named(project):
    rows = list(OLD)
    moved = relabelled([row for row in messages(30, 100) if row[1] == "возврат"], {"возврат": "оплата"})
    for start in range(0, 12, 3):
        rows += moved[start : start + 3]
        if "Held back" in choose(project.write(rows)):
            break
    project.run("stage", "report")
    alarm = best(project)["bad_batch"]
    assert (alarm["number"] > 1, alarm["lines"][1] - alarm["lines"][0] >= 3) == (True, True)
    assert "The model in use has already learned from this batch." in summary(project)
    assert "`dubclf rollback 1`" in summary(project)
    project.run("rollback", 1)
    assert "already learned" not in summary(project)
    project.run("correct", "--drop-batch", alarm["number"])
    assert len(recorded(project)) == alarm["lines"][1] - alarm["lines"][0] + 1


def test_old_rows_that_are_relabelled_are_a_batch_unless_that_mends_them(project):
    project.write(relabelled(OLD, SWAP)).run("train")
    assert (best(project)["bad_batch"]["kind"], "old rows whose labels have changed" in summary(project)) == (
        "pair",
        True,
    )
    assert len(sheet(project, "--batch", 1)) == sum(topic in SWAP for _, topic, *_ in OLD)
    assert "Held back" not in choose(project.write(OLD))
    assert "Held back" in choose(project.write(relabelled(OLD, SWAP)))

    def told(text):
        return next(topic for topic, words in TOPICS.items() if set(words) & set(text.split()))

    project.write([[text, told(text), *rest] for text, _, *rest in OLD]).run("train")
    assert (best(project)["bad_batch"], best(project)["held_back"]) == (None, None)


def test_rows_that_come_with_new_groups_are_not_judged_by_the_old_folds(project):
    project.write(OLD + NEW).set(data__group=None).run("train")
    assert (best(project)["exam"], "No earlier model could examine" in summary(project)) == (None, True)


def test_an_alarm_whose_answers_are_lost_stands_until_its_batch_is_kept(project):
    choose(project.write(OLD + mislabelled(NEW, every=2)))
    for folder in ("reports/history", ".dubclf/ledger"):
        shutil.rmtree(project / folder / "predictions")
    assert "Held back" in choose(project)
    assert len(sheet(project, "--batch", 1)) == 120
    project.run("correct", "--keep-batch", 1)
    project.run("train")
    assert best(project)["bad_batch"] is None


def test_pairs_with_several_labels_are_examined(tmp_path, monkeypatch):
    def tagged(rows):
        return [[text, text[::-1], f"{topic}|{urgency}", group] for text, topic, urgency, group in rows]

    monkeypatch.chdir(tmp_path)
    project = Project(tmp_path).set(best={"guard": True}, cv__folds=2)
    project.set(data={"text": ["q", "a"], "labels": "tags", "multi_label": {"tags": "|"}, "group": "dialog"})
    header = ["q", "a", "tags", "dialog"]
    choose(project.write(tagged(OLD), header))
    assert "Held back" not in choose(project.write(tagged(OLD + NEW), header))
    moved = relabelled(messages(30, 130), {"возврат": NEXT_TOPIC["возврат"]})
    project.write(tagged(OLD + NEW + moved), header).run("train")
    assert "rows that look like «возврат» are labelled «доставка»" in summary(project)


def test_a_held_batch_that_comes_back_wrong_in_another_way_stays_held_and_its_figure_is_todays(project):
    def agreement():
        project.run("train")
        return best(project)["exam"]["accuracy"]["topic"]

    choose(project.write(OLD + relabelled(NEW, {"возврат": "оплата"})))
    project.write(OLD + relabelled(NEW, {"возврат": "доставка", "оплата": "доставка"}))
    assert agreement() < 0.5
    assert best(project)["bad_batch"]["number"] == 1
    assert best(project)["held_back"]
    project.write(OLD + NEW)
    assert agreement() > 0.85
    assert best(project)["bad_batch"] is None


def test_a_sound_batch_that_goes_wrong_while_it_is_held_raises_an_alarm(project):
    held = OLD + relabelled(NEW, SWAP)
    later = messages(60, 200, noise=0.1)
    for rows in (held, held + later, held + later + messages(60, 300, noise=0.1)):
        choose(project.write(rows))
    project.write(OLD + NEW + relabelled(later, SWAP) + messages(60, 300, noise=0.1)).run("train")
    assert best(project)["bad_batch"]["number"] == 2


def test_fixing_every_disputed_label_of_a_batch_is_not_called_the_models_own_answers(project):
    choose(project.write(OLD + relabelled(NEW, SWAP)))
    project.write(OLD + relabelled(NEW[:-4], SWAP) + NEW[-4:])
    rows = sheet(project, "--batch", 1)
    project.run(*verdicts(project, *([row["text"], "topic", "fix", row["suggested"]] for row in rows)))
    project.run("train")
    assert best(project)["bad_batch"] is None


def test_labels_that_have_slipped_by_a_row_are_found_though_all_are_in_one_group(project):
    rows = messages(100, 100, noise=0.1)
    slipped = [[text, before[1], "", "one"] for (text, *_), before in zip(rows[1:], rows, strict=False)]
    project.write(OLD + slipped).run("train")
    assert best(project)["bad_batch"]["kind"] == "chance"


def test_a_batch_of_one_group_and_one_class_raises_no_alarm_and_is_called_hard_to_judge(project):
    rows = [[text, topic, "", "one"] for text, topic, *_ in messages(20, 100, noise=0.3) if topic == "оплата"]
    project.write(OLD + rows).run("train")
    assert best(project)["bad_batch"] is None
    assert "so few rows or groups" in summary(project)


@pytest.mark.parametrize("default", [None, 7])
def test_a_default_label_is_found_among_many_classes_and_a_batch_of_that_class_is_none(default):
    generator = np.random.default_rng(0)
    one_hot = np.eye(60, dtype=bool)

    def answered(labels):
        """Class 7 is a weak one, whose rows the model is unsure of."""
        confidences = np.where(labels == 7, 0.1, generator.uniform(0.4, 1, len(labels)))
        is_right = generator.random(len(labels)) < confidences
        answers = np.where(is_right, labels, generator.integers(60, size=len(labels)))
        probabilities = np.where(one_hot[answers], confidences[:, None], (1 - confidences[:, None]) / 59)
        return Graded.of(
            one_hot[labels], one_hot[answers], probabilities, confidences, list(map(str, range(len(labels))))
        )

    old = answered(generator.integers(60, size=3000))
    batch = answered(generator.integers(60, size=400) if default else np.full(400, 7))
    if default:
        batch.labels[:120, :-1] = one_hot[default]
    assert [(finding.kind, finding.label) for finding in examine(batch, old)[:1]] == [("default_label", 7)] * bool(
        default
    )


def test_no_answer_is_in_no_pair():
    labels = np.eye(3, dtype=bool)[np.arange(600) % 3]
    groups = list(map(str, range(600)))
    old = Graded.of(labels, labels, labels * 0.9, np.full(600, 0.9), groups)
    unanswered = labels & [False, True, True]
    found = examine(Graded.of(labels, unanswered, unanswered * 0.9, np.full(600, 0.9), groups), old)
    assert found
    assert [finding for finding in found if finding.pair] == []
