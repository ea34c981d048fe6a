"""`dubclf try` scores other settings, and changes nothing but the store."""

import pytest

from dubclf.classifiers.linear import Linear
from dubclf.support.params import parse_params
from support import fitted, messages
from test_aim import uneven
from test_daily import best


@pytest.fixture
def project(project):
    return project.write(uneven()).set(data__labels=["topic"], models__tfidf__c=0.001)


def files_outside_the_store(project):
    return {name: content for name, content in project.snapshot(".").items() if not name.startswith(".dubclf/fits/")}


def test_it_names_the_better_value_and_leaves_its_folds_for_the_next_run(project):
    project.run("train")
    today = best(project)["score"]
    before = files_outside_the_store(project)
    outcome = project.run("try", "models.tfidf.c=1e-4,1", "--json")
    assert files_outside_the_store(project) == before
    assert "Fits to make: 6." in outcome.err
    [[same, better]] = outcome.records
    assert (same["settings"], same["verdict"]) == ({"models.tfidf.c": 0.0001}, "unclear")
    assert better["verdict"] == "better"
    assert better["score"] == pytest.approx(today + better["difference"])

    again = project.run("try", "models.tfidf.c=1e-4,1")
    assert not fitted(again.err)
    pasted = parse_params("models:\n" + again.out.splitlines()[-1])
    assert fitted(project.set(models=pasted["models"]).run("train").err) == ["tfidf final fit"]
    assert best(project)["score"] == pytest.approx(better["score"])
    assert project.run("try", "models.tfidf.c=0.001", "--json").records[0][0]["verdict"] == "worse"
    assert project.run("try", "models.tfidf.c=0.001").out.endswith("Keep today's settings.\n")


def test_it_takes_the_latest_rows_and_needs_no_run_before_it(project):
    project.write(messages(30))
    before = files_outside_the_store(project)
    project.run("try", "train.tidy=true")
    assert {name.partition("/")[0] for name in files_outside_the_store(project).keys() - before.keys()} <= {".dubclf"}
    assert fitted(project.run("train").err) == ["tfidf final fit"]


def test_it_resumes_after_a_stop(project, monkeypatch):
    fit = Linear.fit
    calls = []

    def dying(*arguments):
        calls.append(1)
        if len(calls) == 8:  # the first fold also fits a learning curve
            raise KeyboardInterrupt
        return fit(*arguments)

    monkeypatch.setattr(Linear, "fit", dying)
    assert project.attempt("try", "models.tfidf.c=1").status == 130
    assert "Fits to make: 3." in project.run("try", "models.tfidf.c=1").err


def test_keys_combine_and_another_model_or_aim_is_scored_as_it_would_be_chosen(project):
    project.set(best__stack=True)
    arguments = ["models.other={kind: linear, c: 1}", "best.aim=macro_f1,accuracy", "best.recall.topic.оплата=0.8"]
    [[_, trial]] = project.run("try", *arguments, "--json").records
    assert list(trial["members"]) == ["other"]
    assert "«оплата»: recall" in project.run("try", *arguments).out
    project.set(run=["tfidf", "other"], models__other={"kind": "linear", "c": 1})
    project.set(best__aim="accuracy", best__recall={"topic": {"оплата": 0.8}}).run("train")
    assert (best(project)["name"], best(project)["score"]) == (trial["model"], pytest.approx(trial["score"]))


def test_it_advises_nothing_that_is_no_higher_and_names_a_member_in_use_that_run_lacks(project):
    project.set(models__other={"kind": "linear", "c": 1}).run("train", "--models", "other")
    outcome = project.run("try", "models.tfidf.c=0.001", "models.tfidf.lr=0.1")
    assert outcome.out.endswith("Keep today's settings.\n")
    assert "add `--models tfidf,other`" in outcome.err
    assert "too few rows or groups" in project.run("try", "best.recall.topic.оплата=0.999").out
    assert "params.yaml" not in project.refuse("try", "models.tfidf.c=abc")


def test_the_margin_grows_with_the_number_tried(project):
    [[alone]] = project.run("try", "models.tfidf.c=1", "--json").records
    [[among, *_]] = project.run("try", "models.tfidf.c=1", "best.guard=true,false", "--json").records
    assert among["difference"] == alone["difference"]
    assert among["margin"] > alone["margin"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["cv.folds=4"], "rows or the folds"),
        (["data.group=null"], "rows or the folds"),
        (["lr=1"], "starts with one of"),
        (["models.tfidf.cc=1"], "Did you mean `c`"),
        (["models.tfidf.c=1,-1"], "greater than 0"),
        (["models.tfidf.c.x=1"], "no keys under it"),
        (["run=[tfidf,"], "not YAML"),
        (["run=nothing"], "Unknown model"),
        (["models.tfdif.c=3"], "Unknown model 'tfdif'"),
        (["train.seed"], "KEY=VALUE"),
        (["train.seed=1", "train.seed=2"], "twice"),
        (["train.seed=1,2,3,4,5", "models.tfidf.c=1,2,3,4,5"], "25 combinations"),
        (["best.recall.topic.нет=0.9"], "does not have"),
    ],
)
def test_what_cannot_be_tried_is_refused_before_any_fit(project, arguments, words):
    assert words in project.refuse("try", *arguments)
    assert not (project / ".dubclf/fits").exists()
