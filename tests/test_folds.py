"""Folds that stay put, and no leak into them."""

import json
import random
from collections import defaultdict

import numpy as np
import pytest
from rapidfuzz.distance import OSA
from rapidfuzz.process import cdist
from sklearn.model_selection import GroupKFold

from dubclf.dataset import twins
from dubclf.dataset.identity import text_key
from dubclf.dataset.rows import read_rows
from dubclf.fits.job import Job, split_rows
from dubclf.fits.run import Run
from dubclf.support.layout import DEFAULT_LAYOUT
from dubclf.support.params import read_params
from support import FILLERS, HEADER, TOPICS, messages


def folds_of(project):
    folds = defaultdict(set)
    for row in project.table():
        folds[row["group"]].add(row["fold"])
    assert all(len(found) == 1 for found in folds.values()), "a group spans folds"
    return {group: found.pop() for group, found in folds.items()}


def retyped(text, chance):
    at = chance.randrange(len(text))
    return chance.choice(
        [text.upper() + "!", text.replace(" ", ",  ").replace("ё", "е"), text[:at] + "ъ" + text[at + 1 :]]
    )


def test_the_first_deal_is_group_k_fold(project):
    project.write(messages()[3:]).run("prepare")
    groups, folds = (np.array([row[name] for row in project.table()]) for name in ("group", "fold"))
    for fold, (_, held_out) in enumerate(GroupKFold(3).split(groups, groups=groups)):
        assert np.array_equal(np.flatnonzero(folds == fold), held_out)


def test_stratifying_spreads_a_rare_class(project):
    project.write(
        [
            [text, "редкий" if group in ("d1", "d2", "d3") else topic, urgency, group]
            for text, topic, urgency, group in messages()
        ]
    )
    project.set(cv__stratify=True).run("prepare")
    assert {folds_of(project)[group] for group in ("d1", "d2", "d3")} == {0, 1, 2}


def test_known_groups_keep_their_folds_and_new_ones_fill_the_lightest(project):
    awkward = [
        [f"текст {name}", "оплата", "", name]
        for name in ("=1+1", "'x", "-5", "a,b", "group", "две\nстроки", "a,1\nb,2")
    ]
    project.write(messages() + awkward).run("prepare")
    first = folds_of(project)
    gone = [group for group, fold in first.items() if fold == 1 and group.startswith("d")][:4]
    project.write([row for row in messages(42) + awkward if row[3] not in gone]).run("prepare")
    assert folds_of(project) == {group: fold for group, fold in first.items() if group not in gone} | {
        "d40": 1,
        "d41": 1,
    }
    project.write(messages(42) + awkward).run("prepare")
    assert folds_of(project).items() >= first.items()
    assert "\n=" not in project.text("data/folds.csv")


def test_other_terms_deal_anew_and_going_back_finds_the_old_folds(project):
    project.run("prepare")
    project.write(messages(47)).run("prepare")
    grown = folds_of(project)
    assert "dealt anew" in project.set(cv__folds=4).run("prepare").err
    assert set(folds_of(project).values()) == {0, 1, 2, 3}
    project.set(cv__folds=3).run("prepare")
    assert folds_of(project) == grown


def test_a_file_with_other_texts_is_a_new_data_set_and_a_part_of_the_old_one_is_not(project):
    def dataset(rows):
        notices = project.write(rows).run("prepare").err
        return project.json("data/processed/manifest.json")["dataset"], "new data set" in notices

    first, _ = dataset(messages(300))
    assert dataset(messages(20)) == (first, False)
    other, noticed = dataset(messages(40, first=1000))
    assert other != first
    assert noticed
    assert "d1," not in project.text("data/folds.csv")


def test_drift_is_reported_with_a_remedy_that_works(project):
    project.run("prepare")
    crowded = [group for group, fold in folds_of(project).items() if fold == 0]
    project.write(messages() + [[*row[:3], crowded[at % 10]] for at, row in enumerate(messages(30, 40))])
    assert "delete data/folds.csv" in project.run("prepare").err
    (project / "data/folds.csv").unlink()
    assert "drifted" not in project.run("prepare").err


def test_rows_without_a_group_are_grouped_by_their_text(project):
    project.write([*messages(), ["Где заказ?", "оплата", "", "a"], ["где  ЗАКАЗ", "оплата", "", "b"]]).set(
        data__group=None
    ).run("prepare")
    assert len(folds_of(project)) == 161


def test_neither_training_nor_early_stopping_sees_a_held_out_group_or_twin(project, bert):
    chance, originals = random.Random(0), messages()
    copies = [
        [retyped(text, chance), *labels, f"copy{at % 20}"] for at, (text, *labels, _) in enumerate(originals[::2])
    ]
    source = {row[0]: row[0] for row in originals} | {
        copy[0]: row[0] for copy, row in zip(copies, originals[::2], strict=True)
    }
    project.write(originals + copies).with_encoder(bert).set(cv__stop_fraction=0.2).run("prepare")
    rows = read_rows(DEFAULT_LAYOUT.processed)
    origins, groups = np.array([source[text] for (text,) in rows.texts]), np.array(rows.groups)
    for fold in range(3):
        train, stop = split_rows(Job(Run(read_params()).plan("small"), fold))
        held_out = rows.folds == fold
        assert 0.15 < stop.sum() / (train | stop).sum() < 0.35
        assert not set(groups[train]) & set(groups[stop])
        assert not set(groups[train | stop]) & set(groups[held_out])
        assert not set(origins[stop]) & set(origins[held_out])
        assert np.array_equal(train, ~np.isin(origins, origins[held_out | stop]))


def random_label_per_group():
    """Each group has words of its own and one label, which nothing outside the group tells."""
    rows = []
    for group in range(45):
        chance = random.Random(group)
        topic, own = chance.choice(list(TOPICS)), FILLERS[3 * group : 3 * group + 3]
        rows += [
            [" ".join(chance.choices(own, k=3 + at) + chance.sample(FILLERS[135:], 2)), topic, "", f"d{group}"]
            for at in range(6)
        ]
    return rows


@pytest.mark.parametrize("model", ["tfidf", "small"])
def test_a_random_label_per_group_scores_near_chance(project, bert, model):
    project.write(random_label_per_group()).with_encoder(bert).set(data__labels=["topic"]).fit(model)
    assert project.score(model) < 0.48
    # The same rows do leak once their groups are hidden, so this test can fail.
    project.set(data__group=None).fit(model)
    assert project.score(model) > 0.7


def test_retyped_copies_do_not_raise_the_score(project):
    chance = random.Random(1)
    rows = [[text, chance.choice(list(TOPICS)), "", group] for text, _, _, group in messages(60)]
    copies = [[retyped(text, chance), topic, "", f"copy{chance.randrange(60)}"] for text, topic, _, _ in rows]
    project.write(rows + copies).set(data__labels=["topic"]).fit("tfidf")
    assert project.score("tfidf") < 0.42


@pytest.mark.parametrize("similarity", [0.9, 1.0])
def test_twins_are_those_that_comparing_all_pairs_finds(similarity):
    chance, texts = random.Random(0), [row[0] for row in messages(150)]
    keys = [text_key((text,)) for text in texts + [retyped(text, chance) for text in texts[::2]]]
    marks = 1 << np.arange(len(keys)) % 7
    close = cdist(keys, keys, scorer=OSA.normalized_similarity, dtype=np.float64) >= similarity - 1e-9
    assert np.array_equal(twins.twin_bits(keys, marks, similarity), np.bitwise_or.reduce(close * marks, axis=1))


def test_thousands_of_like_texts_cost_a_bounded_number_of_comparisons():
    keys = [text_key((f"Подскажите, пожалуйста, где сейчас мой заказ номер {number}",)) for number in range(5000)]
    assert sum(len(first) for first, _ in twins._candidates(keys)) < 80 * len(keys)
    marks = 1 << np.random.default_rng(0).integers(5, size=10_000)
    assert (twins.twin_bits(keys + ["спасибо"] * 5000, marks, 0.9) == 0b11111).all()


def test_symbols_tell_texts_apart_and_punctuation_does_not():
    assert text_key(("Ещё, раз!",)) == text_key(("еще  раз",))
    assert text_key(("ок 👍",)) != text_key(("ок 👎",))
    assert text_key(("???",)) != text_key(("...",))


@pytest.mark.parametrize("groups", [3, 5, 12])
def test_a_half_copied_file_costs_no_group_its_fold_and_is_no_new_data_set(project, groups):
    project.write(messages(300)).run("prepare")
    before, dataset = folds_of(project), project.json("data/processed/manifest.json")["dataset"]
    crowded = [group for group, fold in before.items() if fold == 0][:groups]
    assert (
        "this snapshot alone" in project.write([row for row in messages(300) if row[3] in crowded]).run("prepare").err
    )
    assert set(folds_of(project).values()) == {0, 1, 2}
    project.write(messages(300)).run("prepare")
    assert (folds_of(project), project.json("data/processed/manifest.json")["dataset"]) == (before, dataset)


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("folds.csv", lambda text: text[: text.index("d3,")], "of 40 groups"),
        ("folds.csv", lambda text: text[: text.index("d3,") + 3], "damaged at line"),
        ("folds.csv", lambda text: "", "damaged at line 1"),
        ("folds.csv", lambda text: text + "=======\n", "damaged at line 42"),
        ("folds.csv", lambda text: text + "d1,0\nd1,1\n", "damaged at line"),
        ("folds.json", lambda text: "<<<<<<< HEAD\n" + text, "Restore it from git"),
        ("folds.json", lambda text: text.replace('"format_version": 1', '"format_version": 9'), "newer dubclf"),
    ],
)
def test_a_damaged_fold_record_stops_the_run_and_is_left_as_it_is(project, name, spoil, message):
    project.run("prepare")
    (project / "data" / name).write_bytes(spoil(project.text(f"data/{name}")).encode())
    before = project.snapshot("data")
    assert message in project.refuse("prepare")
    assert project.snapshot("data") == before


def test_a_record_that_excel_saved_is_read_and_a_missing_one_is_told(project):
    project.write([[*row[:3], f"диалог {row[3]}"] for row in messages()]).run("prepare")
    before = project.text("data/folds.csv")
    (project / "data/folds.csv").write_bytes(before.replace(",", ";").replace("\n", "\r\n").encode("cp1251"))
    project.run("prepare")
    assert project.text("data/folds.csv") == before
    for name in ("folds.json", "folds.csv"):
        (project / "data" / name).unlink()
        assert f"{name} is missing" in project.run("prepare").err


def test_any_group_name_is_remembered(project):
    names = ["a\0b", "a\nb,1", '"', "<<<<<<< HEAD", "group"]
    rows = [dict(zip(HEADER, [*row[:3], names[at % 5]], strict=True)) for at, row in enumerate(messages())]
    (project / "a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    project.set(data__path="a.jsonl").run("prepare")
    before = project.text("data/folds.csv")
    project.run("prepare")
    assert (project.text("data/folds.csv"), set(folds_of(project))) == (before, set(names))
