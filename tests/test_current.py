"""What counts as current, and that only a whole model is copied or loaded."""

import json
import shutil

import pytest

import dubclf
from dubclf.analysis import stacking
from dubclf.classifiers import linear, loading
from dubclf.fits import job, stack
from dubclf.support.errors import UserError
from support import fitted, make_bert, messages


def why_unranked(project):
    project.run("stage", "best")
    return {entry["name"]: entry["why"] for entry in project.json("reports/ranking/ranking.json")["unranked"]}


def test_a_changed_checkpoint_or_version_makes_a_model_stale_and_a_moved_checkpoint_does_not(trained, monkeypatch):
    shutil.copytree(trained.params["models"]["small"]["checkpoint"], "moved")
    assert why_unranked(trained.set(models__small__checkpoint="moved")) == {}
    with monkeypatch.context() as patched:
        patched.setattr(linear.Linear, "VERSION", 99)
        assert why_unranked(trained) == {"tfidf": "other version"}
    make_bert(trained / "moved", intermediate_size=40)
    assert why_unranked(trained) == {"small": "other checkpoint"}


def test_results_of_format_1_stay_current(trained):
    for name in ("tfidf", "small"):
        record = trained.json(f"reports/fits/{name}.json")
        del record["folder_digest"], record["cv"]["source"]["checkpoint_identity"]
        (trained / f"reports/fits/{name}.json").write_text(json.dumps(record), encoding="utf-8")
        (trained / f"models/{name}/checksums.json").unlink()
    assert why_unranked(trained) == {}
    (trained / "models/small/model.pt").write_bytes(b"cut")
    assert "could not be loaded" in trained.refuse("stage", "best")


def test_a_model_from_the_store_names_the_versions_that_made_it(project, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(job, "version", lambda _: "0.0")
        project.fit("tfidf")
    assert fitted(project.fit("tfidf")) == []
    assert project.json("models/tfidf/train_config.json")["versions"]["numpy"] == "0.0"


def test_a_stack_is_fitted_once_for_its_members_scores_and_its_version(project, monkeypatch):
    fits = []
    monkeypatch.setitem(stack.FITS, "stack", lambda *arguments: fits.append(1) or stacking.fit_stack(*arguments))

    def times_fitted():
        fits.clear()
        project.fit("tfidf")
        project.run("stage", "best")
        return len(fits)

    project.set(best__stack=True)
    assert times_fitted() == 4  # on all rows, and once for each fold
    ranking = project.snapshot("reports/ranking")
    assert times_fitted() == 0
    assert project.snapshot("reports/ranking") == ranking
    monkeypatch.setattr(stacking, "VERSION", 99)
    assert times_fitted() == 4
    project.set(models__tfidf__c=2)
    assert times_fitted() == 4


def test_a_truncated_model_never_replaces_a_good_one(trained):
    before = trained.snapshot("models/best")
    (trained / "models/small/model.pt").write_bytes(before["models/best/model.pt"][:-100])
    assert "model.pt is not as it was saved" in trained.refuse("stage", "best")
    assert trained.snapshot("models/best") == before


@pytest.fixture
def two_models(project):
    """In models/tfidf and in `other`, with as many classes under other names."""
    project.write([[text, {"доставка": "я"}.get(topic, topic), *rest] for text, topic, *rest in messages()]).fit(
        "tfidf"
    )
    shutil.copytree("models/tfidf", "other")
    project.write(messages()).fit("tfidf")


def test_a_folder_of_two_models_files_is_refused(two_models):
    shutil.copyfile("other/label_maps.json", "models/tfidf/label_maps.json")
    with pytest.raises(UserError, match=r"label_maps\.json is not as it was saved"):
        dubclf.load("models/tfidf")


def test_a_swap_during_loading_gives_the_new_model_whole(two_models, project, monkeypatch):
    load_model = loading.load_model

    def swap_first(*arguments):
        if (project / "other").exists():
            shutil.rmtree("models/tfidf")
            shutil.move("other", "models/tfidf")
        return load_model(*arguments)

    monkeypatch.setattr(loading, "load_model", swap_first)
    assert dubclf.load("models/tfidf").predict(["курьер срочно"])[0]["topic"] == "я"


@pytest.mark.parametrize(
    "path", ["data/processed/rows.parquet", "reports/cv/small/oof.parquet", "reports/data/lines.parquet"]
)
def test_a_truncated_table_is_named(trained, path):
    (trained / path).write_bytes((trained / path).read_bytes()[:200])
    assert f"{path.rpartition('/')[2]} is damaged" in trained.refuse("stage", "report")


@pytest.mark.parametrize(
    "path", ["fits/small.json", "ranking/ranking.json", "history/history.json", "data/account.json"]
)
def test_a_newer_record_is_refused(trained, path):
    (trained / "reports" / path).write_text(json.dumps({"format_version": 99}), encoding="utf-8")
    assert "written by a newer dubclf" in trained.refuse("stage", "report")


def test_the_report_leaves_the_history_alone(trained):
    shutil.rmtree("reports/history")
    trained.run("stage", "report")
    assert not (trained / "reports/history").exists()
