"""A text and its rewordings stay in one fold, so that the score is not of rows that the model has in effect seen."""

import random

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from dubclf.dataset.nearest import GramIndex
from support import SYLLABLES, TOPICS
from test_daily import best
from test_hand_work import make_test_rows


def letters(count, seed=0):
    """Rows that share no words, with labels that cannot be learned."""
    chance = random.Random(seed)
    texts = [" ".join("".join(chance.sample(SYLLABLES, 3)) for _ in range(9)) for _ in range(count)]
    return [[text, chance.choice(list(TOPICS)), "", ""] for text in texts]


def reworded(rows, kept=8, seed=0):
    """So many of each text's nine words are kept, in another order."""
    chance = random.Random(seed)
    copies = []
    for text, *rest in rows:
        words = chance.sample(text.split(), kept) + ["".join(chance.sample(SYLLABLES, 3)) for _ in range(9 - kept)]
        copies.append([" ".join(words), *rest])
    return copies


ROWS = letters(120)


@pytest.fixture
def project(project):
    return project.set(data__labels=["topic"], data__group=None, data__rewordings=True, best__guard=True).write(ROWS)


def folds(project, *rows):
    fold_of = {row["text"]: row["fold"] for row in project.table()}
    return [[fold_of[row[0]] for row in part] for part in rows]


def families(project):
    return project.json("reports/data/account.json")["families"]


def test_the_cosines_are_scikit_learns():
    texts = [row[0] for row in ROWS + reworded(ROWS, kept=5)]
    vectors = TfidfVectorizer(analyzer="char_wb", ngram_range=(4, 4), binary=True).fit_transform(texts)
    cosines = np.tril((vectors @ vectors.T).toarray(), -1)[120:]
    nearest = GramIndex([(text,) for text in texts]).nearest(np.arange(120, 240), lambda asked, others: others < asked)
    assert nearest.positions.tolist() == cosines.argmax(axis=1).tolist()
    assert nearest.cosines == pytest.approx(cosines.max(axis=1), abs=0.02)


def test_rewordings_leave_the_score_at_chance_and_are_not_said_to_help(project):
    project.run("train")
    assert families(project) == 0
    project.write(ROWS + reworded(ROWS, kept=4) + reworded(ROWS, seed=1)).run("train")
    assert families(project) == 120
    assert project.score("tfidf") < 0.45
    assert best(project)["bad_batch"] is None
    summary = project.text("reports/summary.md")
    assert "mostly rewords old rows" in summary
    assert "helped" not in summary.partition("\n## ")[0].replace("whether it helped", "")


def test_a_loose_rewording_joins_only_beside_its_source_or_among_many(project):
    far, near = reworded(ROWS[:1], kept=4), reworded(ROWS[-1:], kept=4)
    assert "1 family of a text and its rewordings" in project.write(ROWS + near + far).run("prepare").err
    group_of = {row["text"]: row["group"] for row in project.table()}
    assert group_of[near[0][0]] == group_of[ROWS[-1][0]]
    assert group_of[far[0][0]] != group_of[ROWS[0][0]]


def test_families_are_decided_once_whatever_the_order_and_outlast_a_new_deal(project):
    project.run("prepare")
    rows = ROWS + reworded(ROWS[:60], kept=4)
    project.write(rows).run("prepare")
    prepared = project.table()
    project.write(rows[::-1]).run("prepare")
    assert project.table() == prepared
    project.set(cv__folds=4).run("prepare")
    assert [row["group"] for row in project.table()] == [row["group"] for row in prepared]
    assert families(project) > 40


def test_pairs_are_rewordings_only_if_both_halves_are(project):
    others = letters(120, seed=1)
    pairs = [[text, topic, other[0], ""] for (text, topic, *_), other in zip(ROWS, others, strict=True)]
    project.set(data__text=["text", "urgency"]).write([*pairs, [ROWS[0][0], "оплата", others[50][0], ""]]).run(
        "prepare"
    )
    assert families(project) == 0
    [[first, *_], [second, *_]] = reworded([ROWS[0], others[0]])
    project.write([*pairs, [first, "оплата", second, ""]]).run("prepare")
    assert families(project) == 1


def test_a_rewording_in_a_group_of_other_rows_is_left_out_and_one_in_its_own_group_joins(project):
    rows = [[*row[:3], f"d{number // 4}"] for number, row in enumerate(ROWS)]
    project.set(data__group="dialog").write(rows).run("prepare")
    inside = [[*copy[:3], f"d{number + 1}"] for number, copy in enumerate(reworded(ROWS[:40:4]))]
    alone = [[*copy[:3], f"n{number}"] for number, copy in enumerate(reworded(ROWS[60:80]))]
    project.write(rows + inside + alone).run("prepare")
    sources, copies = folds(project, ROWS[60:80], alone)
    assert sources == copies
    left_out = {row["text"]: row["twin_folds"] for row in project.table()}
    for copy, source_fold, fold in zip(inside, *folds(project, ROWS[:40:4], inside), strict=True):
        assert left_out[copy[0]] == (0 if fold == source_fold else 1 << source_fold)


def test_the_rewordings_of_a_test_row_do_not_train(project):
    own = letters(1, seed=2)
    make_test_rows(project.write(ROWS + reworded([ROWS[0], *own])), [ROWS[0], *own])
    project.run("prepare")
    assert len(project.table()) == 119


def test_a_batch_of_rewordings_is_dropped_by_its_number(project):
    project.run("train")
    project.write(ROWS + reworded(ROWS[:30])).run("train")
    assert "Dropping 30 rows" in project.run("correct", "--drop-batch", 1).err


def test_without_the_setting_a_warning_leads_to_a_true_score_that_is_not_held_back(project):
    project.set(data__rewordings=False).write(ROWS + reworded(ROWS) + reworded(ROWS, seed=1))
    assert "Add `rewordings: true`" in project.run("train").err
    assert project.score("tfidf") > 0.8
    before = folds(project, ROWS)
    assert "To deal the folds anew" in project.set(data__rewordings=True).run("train").err
    assert folds(project, ROWS) == before
    assert best(project)["held_back"] is None
    assert "cannot be compared with the earlier ones" in project.text("reports/summary.md")
    (project / "data/folds.csv").unlink()
    assert "Warning" not in project.run("train").err
    assert project.score("tfidf") < 0.45
    assert best(project)["held_back"] is None


def test_texts_that_each_reword_the_last_make_no_giant_family(project):
    rows = ROWS[:1]
    for seed in range(200):
        rows += reworded(rows[-1:], seed=seed)
    project.write(rows + ROWS[1:]).run("prepare")
    assert project.json("reports/data/account.json")["largest_group"] == 25


def test_a_handful_of_new_texts_is_not_taken_for_a_rewording_snapshot(project):
    project.run("prepare")
    project.write(ROWS + letters(6, seed=1) + reworded(ROWS[:2], kept=5)).run("prepare")
    assert families(project) == 0


def test_old_texts_that_are_edited_in_place_are_not_taken_for_the_models_own_answers(project):
    project.run("train")
    project.write([[f"слушай, вот что: {text}", *rest] for text, *rest in ROWS[:50]] + ROWS[50:]).run("train")
    assert best(project)["bad_batch"] is None
    assert "before it had seen them" not in project.text("reports/summary.md")
