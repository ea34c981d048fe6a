"""The summary's first screen and its advice."""

import random
import re
import shlex

import numpy as np
import pytest

from dubclf.analysis.gains import by_doubling, most_confused, small_and_weak
from dubclf.classifiers.encoder.kind import Encoder
from dubclf.classifiers.linear import Linear
from dubclf.portable.ngrams import LinearModel
from support import FILLERS, HEADER, TOPICS, as_csv, given, messages
from test_daily import mislabelled


def first_screen(project):
    return project.text("reports/summary.md").partition("\n## ")[0]


def actions(project):
    return re.findall(r"^\d\. (.*)", first_screen(project), re.MULTILINE)


def warnings(project):
    section = project.text("reports/summary.md").partition("## Is something off?")[2].partition("\n## ")[0]
    return dict(re.findall(r"^- \*\*(.+?)\.\*\* (.*)", section, re.MULTILINE))


def answers(counts):
    """The labels and the answers of rows with this confusion matrix."""
    counts = np.array(counts)
    labelled, predicted = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), len(counts))
    one_hot = np.eye(len(counts), dtype=bool)
    return given(one_hot[labelled]), one_hot[predicted]


def fillers(row):
    """Words that tell nothing, and keep rows from being twins."""
    return " ".join(random.Random(row).sample(FILLERS, 4))


def test_the_headline_names_the_measure_and_the_answers_in_a_hundred(project, monkeypatch):
    def class_named_in_the_text(model, texts):
        return {
            column.name: np.array([[float(name in text) for name in column.classes] for (text,) in texts])
            for column in model.schema.columns
        }

    monkeypatch.setattr(LinearModel, "scores", class_named_in_the_text)
    # 20 of 200 topics are answered wrongly, which leaves the two an F1 of 300/320 and 60/80. Every urgency is right.
    labelled = ["доставка"] * 150 + ["оплата"] * 50
    named = ["доставка"] * 170 + ["оплата"] * 30
    urgencies = ["высокая", "низкая"] * 100
    rows = [[f"{named[at]} {urgencies[at]} {fillers(at)}", labelled[at], urgencies[at], f"d{at}"] for at in range(200)]
    project.write(rows).run("train")
    headline = first_screen(project).splitlines()[2]
    assert re.search(r"CV score is \*\*0\.922 ± [\d.]+\*\*: macro-F1", headline)
    assert "**Of 100 answers about 95 are right** (topic: 90, urgency: 100)" in headline


@pytest.mark.parametrize(("test_rows", "leads"), [(99, False), (100, True)])
def test_a_hundred_test_rows_lead_the_headline(project, test_rows, leads):
    (project / "data/checked").mkdir()
    own = mislabelled(messages(25, 300), every=2)[:test_rows]
    (project / "data/checked/test.csv").write_text(as_csv(own), encoding="utf-8")
    project.write(messages(80)).set(data__labels=["topic"]).run("train")
    headline = first_screen(project).splitlines()[2]
    right = int(re.search(r"Of 100 answers about (\d+)", headline)[1])
    assert right == pytest.approx(50 if leads else 100, abs=3)
    assert ("by your test rows (100)" in headline, "On your 99 test rows" in first_screen(project)) == (
        leads,
        not leads,
    )


@pytest.mark.parametrize(
    ("labels", "verdict", "cause"),
    [
        (list(TOPICS), "made no clear difference", "the new or relabelled ones are right less often"),
        (["иное", "прочее"], "brings new classes, and left the others", "it counts «иное», «прочее» too"),
    ],
)
def test_a_cv_score_that_new_rows_lower_is_explained(project, labels, verdict, cause):
    project.write(messages(100)).set(data__labels=["topic"]).run("train")
    hard = [[fillers(at), labels[at % len(labels)], "", f"h{at}"] for at in range(12)]
    project.write(messages(100) + hard).run("train")
    assert re.search(f"This snapshot {verdict}.* lower than on those rows, as {cause}", first_screen(project))


def test_none_of_these_can_be_the_majority_class(project):
    rows = [[fillers(at), ["[]", "[]", "[]", "а", "б"][at % 5], "", f"d{at // 5}"] for at in range(200)]
    project.write(rows).set(data__labels=["topic"], data__multi_label={"topic": "|"}).run("train")
    assert "| majority class | 0.000 ± 0.000 | 60% |" in first_screen(project)
    assert "the commonest answer would be right more often: 60%" in first_screen(project)


def test_a_class_that_is_mostly_taken_for_another_is_worth_a_review_until_it_has_had_one():
    def confused(counts, unchecked=True):
        truth, predicted = answers(counts)
        return most_confused(truth, predicted, np.full(len(predicted), unchecked))

    assert confused([[50, 0, 0], [0, 40, 0], [0, 20, 0]]) == (2, 1)
    assert confused([[50, 0, 0], [0, 40, 0], [0, 9, 11]]) is None, "it is more often told apart"
    assert confused([[50, 0, 0], [0, 40, 0], [0, 20, 0]], unchecked=False) is None


def test_only_classes_that_are_both_small_and_weak_ask_for_rows():
    # Three large classes and a small one have an F1 of 1. Then come a large one at 0.75 and small ones at 0.5 and 0.
    counts = np.diag([40, 40, 40, 10, 30, 5, 0])
    counts[4, 6] = 10
    counts[5, 6] = 10
    counts[6, 4] = 10
    weak = small_and_weak(*answers(counts), skipped=np.zeros(7, dtype=bool))
    assert weak == [6, 5]


def test_six_classes_at_zero_come_before_the_suspects(project):
    rare = [[" ".join(FILLERS[3 * at : 3 * at + 3]), f"редкий{at % 6}", "", f"r{at}"] for at in range(18)]
    project.write([*mislabelled(messages(60), every=60), *rare]).run("train")
    lines = actions(project)
    assert lines[0].startswith("**Label more rows in topic**")
    assert all(f"редкий{at}" in lines[0] for at in range(6))
    assert re.fullmatch(r"\*\*Review the \d+ likeliest wrong labels:\*\* `dubclf review --web`.", lines[-1])


def test_two_classes_that_are_much_confused_get_their_review_and_no_merge(project):
    rows = [
        [text, "платежи" if topic == "оплата" and at % 3 == 0 else topic, *rest]
        for at, (text, topic, *rest) in enumerate(messages(60))
    ]
    project.write(rows).run("train")
    assert any('`dubclf review --web --pair "платежи" "оплата"`' in line for line in actions(project))
    assert "aliases" not in first_screen(project)


def test_a_bad_batch_and_a_missing_model_are_actions(project, bert):
    project.set(models__features={"kind": "frozen", "checkpoint": str(bert)}).write(messages(60, noise=0.1)).run(
        "train"
    )
    [command] = re.findall("`dubclf (try .*?)`", " ".join(actions(project)))
    before = project.snapshot("models/best")
    assert "features alone" in project.run(*shlex.split(command)).out
    assert project.snapshot("models/best") == before
    project.write(messages(60, noise=0.1) + mislabelled(messages(20, 60), every=2)).run("train")
    assert "--batch 1" in actions(project)[0]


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


def test_a_class_in_one_group_is_one_warning(project):
    # Among so many easy classes, the one that cannot be learnt hardly lowers its fold's score.
    rows = [[f"{FILLERS[at % 20]} " * 4 + fillers(at), FILLERS[at % 20], "", f"d{at // 20}"] for at in range(240)]
    project.write([*rows, ["один", "одинокий", "", "d1"]]).set(data__labels=["topic"], cv__folds=2).run("train")
    [(name, text)] = warnings(project).items()
    assert name == "A class lives in one fold"
    assert "In topic, these can never be predicted out of fold: «одинокий»." in text
    assert "no training rows" not in project.text("reports/summary.md")
    assert "**1 warning**: a class lives in one fold." in first_screen(project)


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


def score_of_a_memoriser(rows):
    """The exact accuracy of a learner that knows only the words that it has seen, when words follow Zipf's law."""
    shares = np.arange(1, 10**6) ** -2.0
    shares /= shares.sum()
    return 1 - (shares * (1 - shares) ** rows).sum()


def test_the_forecast_for_twice_the_rows_falls_a_little_short_of_what_a_known_learner_gains():
    curve = [(rows, score_of_a_memoriser(rows)) for rows in (25, 50, 100)]
    true_gain = score_of_a_memoriser(200) - score_of_a_memoriser(100)
    assert 0.7 < by_doubling(curve, score_of_a_memoriser(100)) / true_gain < 0.9


def test_a_falling_curve_promises_nothing():
    assert by_doubling([(100, 0.6), (200, 0.59), (400, 0.58)], 0.8) == 0


def test_the_gain_that_is_promised_for_twice_the_rows_comes_true(project):
    def rows_with_rare_words(count):
        """Each word has its own class, and the k-th commonest is k times as rare as the first."""
        words = random.Random(0).choices(range(150), [1 / rank for rank in range(1, 151)], k=count)
        return [
            [f"{FILLERS[word]} {at:03}{at * 7919 % 1000}", f"c{word % 3}", "", f"d{at}"]
            for at, word in enumerate(words)
        ]

    project.write(rows_with_rare_words(300)).set(data__labels=["topic"]).run("train")
    curve = project.json("reports/cv/tfidf/cv.json")["fits"][0]["learning_curve"]
    assert [rows for rows, _ in curve] == pytest.approx([50, 100], abs=5)
    assert (project / "reports/figures/learning.png").exists()
    pattern = r"Yes.\*\* Doubling the rows, to 600, would probably add at least ([\d.]+) "
    promised = float(re.search(pattern, project.text("reports/summary.md"))[1])
    before = project.score("tfidf")
    project.write(rows_with_rare_words(600)).fit("tfidf")
    assert promised <= project.score("tfidf") - before < 3 * promised


def test_more_rows_hardly_help_a_model_that_makes_no_mistakes(project):
    rows = [[f"{FILLERS[at % 2]} " * 4 + fillers(at), f"c{at % 2}", "", f"d{at}"] for at in range(200)]
    project.write(rows).set(data__labels=["topic"]).run("train")
    assert "**Perhaps not.**" in project.text("reports/summary.md")
    assert "twice as many" not in first_screen(project)


def make_test_rows(project, rows):
    (project / "data/checked").mkdir(exist_ok=True)
    (project / "data/checked/test.csv").write_text(as_csv(rows), encoding="utf-8")


def test_test_rows_that_leave_training_are_not_blamed_on_new_data(project):
    rows = [[f"{FILLERS[at % 60]} {at * 7919 % 1000:03}", f"c{at % 60 % 3}", "", f"d{at}"] for at in range(240)]
    project.write(rows).set(data__labels=["topic"]).run("train")
    make_test_rows(project, rows[:150])
    project.run("train")
    assert "**Only your own work has changed the rows.**" in first_screen(project)
    assert re.search(r"moved by -0\.[1-9].* test rows or were dropped no longer train", first_screen(project))
    assert "rollback" not in first_screen(project)


def test_five_test_rows_get_no_interval(project):
    make_test_rows(project, messages(2, 300)[:5])
    project.set(data__labels=["topic"]).run("train")
    assert "**On your 5 test rows** it gets 100% of its answers right. Under 100 rows" in first_screen(project)
    assert "| topic | 1.00 | 1.00 |" in project.text("reports/summary.md")


def test_the_sample_that_is_advised_can_be_taken(project):
    text = messages()[0][0]
    (project / "fix.csv").write_text(
        f"text,column,verdict,label\n{text},urgency,fix,высокая\n{messages()[1][0]},urgency,fix,низкая\n",
        encoding="utf-8",
    )
    project.run("correct", "fix.csv")
    project.run("train")
    project.run("review", *re.search(r"`dubclf review --web (--sample \d+)`", first_screen(project))[1].split())


def test_a_warning_that_is_announced_is_listed(project):
    project.write([*messages(), ["текст без пары", "N/A", "низкая", "d1"]]).run("train")
    assert "**1 warning**: something in the labels file." in first_screen(project)
    assert "a collector's slips" in warnings(project)["Warning"]


def test_only_the_first_summary_asks_for_groups_and_none_is_shown_by_a_made_up_name(project):
    project.set(data__group=None).run("train")
    assert "set `data.group`" in first_screen(project)
    repeats = [["один и тот же текст" + "!" * at, topic, "низкая", ""] for at, topic in enumerate([*TOPICS] * 2)]
    project.write([*messages(), *repeats]).run("train")
    assert "set `data.group`" not in first_screen(project)
    assert re.search(r"\| «один и тот же текст!*» \| 6 \|", project.text("reports/summary.md"))


def test_a_stack_that_ignores_the_text_is_never_chosen(project):
    rows = [[fillers(at), f"c{at % 2}", "", f"d{at}"] for at in range(14)]
    project.write(rows).set(data__labels=["topic"], cv__folds=5, best={"stack": True}).run("train")
    assert project.json("reports/ranking/ranking.json")["blend"] is None
    assert "The models have learned too little" in project.text("reports/summary.md")


def test_on_a_cpu_the_model_to_add_is_the_whole_encoder_with_the_short_recipe_and_has_its_time(project, bert):
    encoder = {"checkpoint": str(bert)}
    short = encoder | {"head_init": "probe", "epochs": 3}
    project.set(run=["tfidf", "frozen"], models__frozen=encoder | {"kind": "frozen"}, models__a_long=encoder)
    project.set(models__b_cut=short | {"layers": 1}, models__c_whole=short).run("train")
    assert re.search("Try adding c_whole:.* On a CPU that takes roughly 2 min.", first_screen(project))
