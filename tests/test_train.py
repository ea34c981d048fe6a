"""`dubclf train`: what it makes, what it keeps and what it refuses."""

import gc
import logging
import re
import shutil
import statistics
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from filelock import FileLock
from sklearn.metrics import accuracy_score, f1_score
from transformers import AutoModel, AutoTokenizer, DistilBertConfig

import dubclf
from dubclf.classifiers.encoder.model import EncoderModel
from dubclf.fits import beside, fitter, job, progress, training
from dubclf.portable.ngrams import LinearModel
from support import ROOT, TOPICS, Project, fitted, make_bert, messages

TEXTS = ["курьер срочно", "карта потом", "брак позже"]


def test_the_files_of_a_run(trained):
    for name in ("summary.md", "summary.html", "final_small.json", "history_tfidf.png", "confusion_small.png"):
        assert (trained / "reports" / name).stat().st_size > 100
    saved = {path.name for path in (trained / "models/best").iterdir()}
    assert saved >= {"model.pt", "dub_config.json", "label_maps.json", "train_config.json", "tokenizer.json"}
    assert [row["topic"] for row in dubclf.load().predict(TEXTS)] == list(TOPICS)


def test_the_score_is_scikit_learns_macro_f1_of_the_labelled_out_of_fold_rows(project):
    rows = [
        [text, topic, "" if at % 4 == 0 else urgency, group]
        for at, (text, topic, urgency, group) in enumerate(messages(noise=0.4))
    ]
    outcome = project.write([*rows, ["единственный", "редкий", "", "d1"]]).run("train")
    assert "some fold has no training rows for: «редкий»" in outcome.err
    final, scores = project.json("reports/final_tfidf.json"), []
    for column in ("topic", "urgency"):
        both = zip(project.table(), project.table("reports/cv/tfidf/oof.parquet"), strict=True)
        given, said = zip(
            *((row[f"label.{column}"], oof[f"pred.{column}"]) for row, oof in both if row[f"label.{column}"]),
            strict=True,
        )
        scores.append(f1_score(given, said, average="macro", labels=sorted(set(given))))
        assert final["labels"][column]["accuracy"] == pytest.approx(accuracy_score(given, said))
    assert final["score"] == pytest.approx(np.mean(scores))
    assert final["score"] < 0.9


def test_the_final_fit_stops_at_the_folds_median_best_epoch(trained):
    record = trained.json("reports/fits/small.json")
    assert len(record["final"]["epochs"]) == statistics.median(fit["best_epoch"] for fit in record["cv"]["fits"])
    assert record["final"]["train_rows"] == 160


def test_min_steps_lengthens_a_small_files_training(project, bert):
    project.with_encoder(bert, epochs=2, min_steps=25, patience=None).fit("small")
    record = project.json("reports/fits/small.json")
    assert [(len(fit["epochs"]), fit["stop_rows"]) for fit in [*record["cv"]["fits"], record["final"]]] == [(3, 0)] * 4


@pytest.mark.parametrize("kind", ["tfidf", "tiny2", "base", "distilbert"])
def test_a_reloaded_model_scores_as_the_trained_one_did(project, tmp_path, monkeypatch, kind):
    model, checkpoint = "tfidf" if kind == "tfidf" else "small", make_bert(tmp_path / "checkpoint", files=kind)
    if kind == "distilbert":
        AutoModel.from_config(
            DistilBertConfig(vocab_size=400, dim=32, n_layers=2, n_heads=2, hidden_dim=32)
        ).save_pretrained(checkpoint)
    texts, in_memory = [(text,) for text in [*TEXTS, "Новый ЁЖИК 😀", "очень " * 600]], {}

    def scoring_first(save):
        return lambda trained, folder: in_memory.update(trained.scores(texts)) or save(trained, folder)

    for model_class in (LinearModel, EncoderModel):
        monkeypatch.setattr(model_class, "save", scoring_first(model_class.save))
    project.with_encoder(checkpoint, epochs=2, prefix="тема: ", layers=1).fit(model)
    shutil.rmtree(checkpoint)
    reloaded = dubclf.load(f"models/{model}").model.scores(texts)
    assert all(np.array_equal(reloaded[column], in_memory[column]) for column in ("topic", "urgency"))


@pytest.mark.parametrize(
    ("files", "overrides", "token"),
    [
        ("tiny2", {}, "[UNK]"),
        ("base", {}, "е"),
        ("tiny2", {"lowercase": True}, "е"),
        ("base", {"strip_accents": False}, "ё"),
    ],
)
def test_a_tokenizers_casing_is_its_own_unless_overridden_and_is_saved(project, tmp_path, files, overrides, token):
    project.with_encoder(make_bert(tmp_path / "checkpoint", files), epochs=1, **overrides).fit("small")
    assert dubclf.load("models/small").model.tokenizer.backend.encode("Ё").tokens[1] == token
    assert AutoTokenizer.from_pretrained("models/small").tokenize("Ё") == [token]


def test_the_docs_plain_torch_example_gives_the_same_probabilities(trained):
    [code] = re.findall(
        r"```python\n(import json.*?)```", (ROOT / "docs/model.md").read_text(encoding="utf-8"), re.DOTALL
    )
    names = {}
    exec(code, names)
    expected = [list(row["urgency"].values()) for row in dubclf.load().predict_proba(names["texts"])]
    torch.testing.assert_close(names["probabilities"], torch.tensor(expected), atol=1e-5, rtol=0)


@pytest.mark.parametrize("model", ["tfidf", "small"])
def test_pairs_multi_label_and_class_weights_train_together(project, bert, model):
    rows = [
        [first[0], second[0], "|".join({first[1], second[1]}), second[2], first[3]]
        for first, second in zip(messages(80), messages(80, 80), strict=True)
    ]
    project.write(rows, ["question", "reply", "topic", "urgency", "dialog"]).with_encoder(
        bert, pooling="mean", epochs=14
    )
    project.set(data__text=["question", "reply"], data__multi_label={"topic": "|"}, train__class_weights="sqrt").fit(
        model
    )
    assert project.score(model) > 0.8
    question, reply, topics, *_ = next(row for row in rows if "|" in row[2])
    [record] = project.run("predict", "--model", f"models/{model}", question, reply).records
    assert (record["text"], record["labels"]["topic"]["label"]) == ([question, reply], sorted(topics.split("|")))
    assert "two texts for each row" in project.refuse("predict", "--model", f"models/{model}", "один")


def test_truncation_is_reported(project, bert):
    project.write([[text + " да" * 40 * (at % 4 == 0), *rest] for at, (text, *rest) in enumerate(messages())])
    assert "40 of 160 rows (25.0%) are truncated" in project.with_encoder(bert, epochs=1).run("train").err
    assert "small: 40 (25.0%)" in project.text("reports/summary.md")


def test_one_model_is_retrained_and_the_others_stay_or_go_stale(trained):
    trained.set(models__other={"kind": "linear", "c": 0.3})
    assert {fit.split()[0] for fit in fitted(trained.run("train", "--models", "other", "tfidf").err)} == {"other"}
    trained.run("train", "--models", "small")
    assert set(trained.json("reports/ranking/ranking.json")["ranked"]) == {"tfidf", "small", "other"}
    old_score = trained.score("small")
    trained.write(messages(44)).run("train", "--models", "tfidf")
    assert trained.json("reports/ranking/ranking.json")["ranked"] == ["tfidf"]
    assert f"| small | stale: trained on an earlier snapshot | {old_score:.3f} |" in trained.text("reports/summary.md")
    assert trained.json("models/best/train_config.json")["data"]["rows"] == 176


def test_the_baseline_becomes_best_only_if_allowed(trained):
    trained.set(models__small__lr=1e-7, models__small__epochs=1).run("train")
    assert trained.json("models/best/train_config.json")["name"] == "small"
    assert "The baseline tfidf leads" in trained.text("reports/summary.md")
    assert "set `stack: true`" in trained.text("reports/summary.md")
    trained.set(best__baseline=True).run("stage", "best")
    assert trained.json("models/best/train_config.json")["name"] == "tfidf"


def test_a_quick_run_leaves_a_full_runs_files_alone(trained):
    before = trained.snapshot("models", "reports", "data")
    outcome = trained.run("train", "--models", "small", "--epochs-override", 1, "--folds", 2)
    assert Path(outcome.out.strip()) == Path("reports/quick/summary.md")
    assert {
        path: content
        for path, content in trained.snapshot("models", "reports", "data").items()
        if "/quick/" not in path
    } == before
    assert "This is a quick run" in trained.text("reports/quick/summary.md")[:100]
    assert [len(fit["epochs"]) for fit in trained.json("reports/quick/cv/small/cv.json")["fits"]] == [1, 1]


def test_a_first_quick_run_writes_the_usual_files_and_is_never_ranked_with_a_full_one(project):
    project.set(run=["tfidf", "other"], models__other={"kind": "linear", "c": 2}).run("train", "--folds", 2)
    assert "This is a quick run" in project.text("reports/summary.md")
    assert not (project / "data/folds.csv").exists()
    project.run("train", "--models", "tfidf")
    assert project.json("reports/ranking/ranking.json")["ranked"] == ["tfidf"]
    assert "| other | from a quick run" in project.text("reports/summary.md")


def test_a_stopped_run_resumes_at_its_fold_and_ends_as_an_unbroken_one(trained, monkeypatch):
    logits, weights = trained.logits("small"), (trained / "models/small/model.pt").read_bytes()
    shutil.rmtree(".dubclf/fits")

    def stop_in_fold_3(fit_job, *rest):
        job.run_job(fit_job, *rest)
        if fit_job.fold == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(fitter, "run_job", stop_in_fold_3)
        assert trained.attempt("stage", "cv", "small").status == 130
    assert fitted(trained.fit("small")) == ["small fold 3/3", "small final fit"]
    assert np.array_equal(trained.logits("small"), logits)
    assert (trained / "models/small/model.pt").read_bytes() == weights


@pytest.mark.parametrize("second_process_works", [True, False])
def test_a_baseline_fitted_beside_a_frozen_model_is_the_same_fit(trained, bert, monkeypatch, second_process_works):
    logits = trained.logits("tfidf")
    shutil.rmtree(".dubclf/fits")
    monkeypatch.setattr(training, "LEAST_ROWS_BESIDE", 0)
    if not second_process_works:
        monkeypatch.setattr(beside, "__name__", "no_such_module")
    trained.set(run=["tfidf", "frozen"], models__frozen={"kind": "frozen", "checkpoint": str(bert)})
    output = trained.run("train").err
    assert (len(fitted(output)), "taken from the store" in output) == (8, False)
    assert output.count("in a second process") == (4 if second_process_works else 0)
    np.testing.assert_allclose(trained.logits("tfidf"), logits, atol=1e-5)
    assert dubclf.load("models/tfidf").predict(TEXTS[:1])[0]["topic"] == "доставка"


def test_a_baseline_alone_shares_its_fits_with_a_second_process(trained, monkeypatch):
    logits = trained.logits("tfidf")
    shutil.rmtree(".dubclf/fits")
    monkeypatch.setattr(training, "LEAST_ROWS_BESIDE", 0)
    output = trained.fit("tfidf")
    assert (len(fitted(output)), output.count("in a second process")) == (4, 2)
    np.testing.assert_allclose(trained.logits("tfidf"), logits, atol=1e-5)


def test_a_damaged_entry_is_fitted_again(project):
    project.fit("tfidf")
    scores = next(Path(".dubclf/fits").glob("*/scores.npz"))
    scores.write_bytes(scores.read_bytes()[:-1] + b"!")
    output = project.fit("tfidf")
    assert "is damaged" in output
    assert len(fitted(output)) == 1


def test_a_checkpoint_changed_in_place_is_fitted_again(project, tmp_path):
    project.with_encoder(make_bert(tmp_path / "checkpoint"), epochs=1).fit("small")
    make_bert(tmp_path / "checkpoint", intermediate_size=40)
    assert len(fitted(project.fit("small"))) == 4


def test_the_store_keeps_to_its_size_and_gives_up_models_before_folds(project):
    project.fit("tfidf")
    size = sum(map(len, project.snapshot(".dubclf/fits").values()))
    project.set(runtime__store_gb=1.5 * size / 1024**3, models__tfidf__c=2).fit("tfidf")
    assert sum(map(len, project.snapshot(".dubclf/fits").values())) <= 1.5 * size
    assert fitted(project.set(models__tfidf__c=1).fit("tfidf")) == ["tfidf final fit"]


def test_a_second_run_is_told_of_the_first(trained):
    with FileLock(trained / ".dubclf/run.lock"):
        assert "Another run is going on" in trained.refuse("train")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"run": ["tfidf", "huge"]}, "Unknown model 'huge'"),
        ({"models__small__epoch": 3}, "unknown key models.small.epoch. Did you mean `epochs`?"),
        ({"models__small__lr": -1}, "models.small.lr should be greater than 0; found -1"),
        ({"models__small__epochs": True}, "models.small.epochs should be a valid integer"),
        ({"models__small__layers": 5}, "has only 2"),
        ({"models__small__max_len": 512}, "reads at most 128 tokens"),
        ({"models__best": {"kind": "linear"}}, "'best' cannot name a model"),
        ({"best__blnd": True}, "Did you mean `blend`?"),
        ({"cv__folds": 1}, "cv.folds should be greater than or equal to 2"),
        ({"models__tfidf": {"kind": "linear", "c": 0, 5: None}}, "Write decimals with a point"),
        ({"trian": {}}, "Did you mean `train`?"),
        ({"runtime__device": "cuda:63"}, "there is no such card"),
        ({"data__path": "nowhere.csv"}, "There is no file nowhere.csv"),
        ({"data__labels": ["topic", "text"]}, "should name each column once"),
        ({"models__small__checkpoint": "./no/such/folder"}, "\nrun: [tfidf, mini]"),
    ],
)
def test_a_bad_setting_stops_the_run_before_any_training(trained, change, message):
    before = trained.snapshot("models", ".dubclf/fits")
    assert message in trained.set(train__seed=7, **change).refuse("train")
    assert trained.snapshot("models", ".dubclf/fits") == before


def test_one_encoders_stage_checks_every_checkpoint_first(trained):
    trained.set(run=["small", "later"], models__later={"checkpoint": "./no/such/folder"}, train__seed=7)
    message = trained.refuse("stage", "cv", "small")
    assert all(way in message for way in ("models.later.checkpoint", "HF_ENDPOINT"))


@pytest.mark.download
def test_a_real_encoder_learns_the_sample_with_the_short_recipe(project):
    shutil.copyfile(ROOT / "params.yaml", "params.yaml")
    shutil.copyfile(ROOT / "data/labels.csv", "data/labels.csv")
    output = project.set(cv__folds=2, run=["mini"], models__mini__epochs=1).fit("mini")
    assert "is likely to take" in output or torch.cuda.is_available()
    assert project.json("reports/cv/mini/cv.json")["metrics"]["topic"]["accuracy"] > 0.5
    assert dubclf.load("models/mini").predict(["Курьер так и не привёз посылку"])[0]["topic"] == "доставка"


def test_python_trains_two_projects_and_leaves_the_caller_as_it_was(tmp_path, capsys):
    projects = []
    for name, groups in (("один", 20), ("two", 30)):
        (tmp_path / name).mkdir()
        projects.append(Project(tmp_path / name).write(messages(groups)))
    before = (Path.cwd(), sys.stdout, sys.stderr, list(logging.root.handlers), gc.get_threshold())
    results = [dubclf.train(projects[0].root), dubclf.train(str(projects[1].root), models=["tfidf"])]
    assert results == [project.json("reports/final_best.json") for project in projects]
    assert [result["rows"] for result in results] == [80, 120]
    assert (Path.cwd(), sys.stdout, sys.stderr, logging.root.handlers, gc.get_threshold()) == before
    assert "tfidf: CV score" in capsys.readouterr().err
    with pytest.raises(dubclf.UserError, match=r"^Unknown model 'nothing'"):
        dubclf.train(projects[0].root, "nothing")


def test_a_long_final_fit_says_how_long_it_will_take(project, bert, monkeypatch):
    project.with_encoder(bert, epochs=1)
    assert "The final fit of small" not in project.fit("small")
    monkeypatch.setattr(progress, "LONG_SECONDS", 0)
    assert project.set(models__small__seed=1).fit("small").count("The final fit of small is likely to take") == 1
