"""The contract that every kind of model keeps. A new kind needs a line in ENTRIES, FIXED and EXPORTS."""

import re
from typing import get_args

import numpy as np
import pytest

import dubclf
from dubclf.classifiers.folder import describe_model
from dubclf.classifiers.kinds import KINDS, model_entries
from dubclf.classifiers.protocol import Examples, Problem, Task
from dubclf.portable.saved import open_saved
from dubclf.portable.schema import LabelColumn, Schema
from dubclf.support.checksums import copy_files
from exports import assert_same_probabilities, run_stock_pipeline, run_without_dubclf
from support import ENCODER, HEADER, TOPICS, URGENCIES, fitted, messages
from toy_kind import Toy

ENTRIES = {
    "linear": lambda _: {},
    "encoder": lambda bert: {
        "checkpoint": str(bert),
        **ENCODER,
        "pooling": "mean",
        "head_init": "probe",
        "epochs": 4,
        "precision": "fp32",
    },
    "frozen": lambda bert: {"checkpoint": str(bert)},
    "toy": lambda _: {},
}
# Each kind's VERSION, and the first scores that it gives. If these change, raise the version too.
FIXED = {
    "linear": (2, [0.201, -0.618, -0.544]),
    "encoder": (1, [1.874, 1.210, 0.078]),
    "frozen": (1, [-0.073, -2.676, -1.251]),
    "toy": (1, [-0.233, -0.367, -0.3]),
}
# The formats that each kind is exported in. It must refuse the others.
EXPORTS = {"linear": {"onnx"}, "encoder": {"onnx", "hf"}, "frozen": {"onnx"}, "toy": set()}
ODD_TEXTS = ["а", "Новый ЁЖИК 😀", "очень " * 600, "?", "курьер срочно"]


@pytest.fixture(autouse=True)
def with_toy(monkeypatch):
    monkeypatch.setitem(KINDS, "toy", Toy)


def entry_of(kind, bert):
    return model_entries({"models": {"it": {"kind": kind, **ENTRIES[kind](bert)}}})["it"]


@pytest.fixture(params=ENTRIES)
def entry(request, bert, with_toy):
    return entry_of(request.param, bert)


def task(groups=30, first=0, halves=1):
    """A single-label column with a class that no row has and some empty cells, and a multi-label one."""
    topic = LabelColumn(name="topic", classes=[*TOPICS, "невиданный"])
    urgency = LabelColumn(name="urgency", classes=list(URGENCIES), separator="|")
    rows = messages(groups, first)
    targets = {
        "topic": topic.target([row[1] if at % 7 else None for at, row in enumerate(rows)]),
        "urgency": urgency.target([[row[2]] for row in rows]),
    }
    schema = Schema(text_columns=["a", "b"][:halves], columns=[topic, urgency])
    return Task(schema, Examples([("да", row[0])[-halves:] for row in rows], targets))


def test_every_kind_is_held_to_the_contract():
    assert KINDS.keys() == ENTRIES.keys() == FIXED.keys() == EXPORTS.keys()


@pytest.mark.parametrize("halves", [1, 2])
def test_it_learns_and_scores_any_text_alone_or_in_company_and_after_loading(entry, tmp_path, halves):
    given, unseen = task(halves=halves), task(10, 500, halves).train
    model, _ = entry.fit(given)
    for name, scores in model.scores(unseen.texts).items():
        truth = unseen.targets[name]
        assert truth.matrix[np.arange(len(scores)), scores.argmax(axis=1)][truth.given].mean() > 0.6

    texts = [(text, "")[:halves] for text in ODD_TEXTS]
    describe_model(tmp_path, given.schema, {"kind": entry.kind} | model.save(tmp_path))
    for name in ("calibration", "train_config"):
        (tmp_path / f"{name}.json").write_bytes(b"{}")
    copy_files(entry.borrowed_files(), tmp_path)
    loaded = entry.load(open_saved(tmp_path), "cpu")
    for column in given.schema.columns:
        scores = model.scores(texts)[column.name]
        assert scores.shape == (len(texts), len(column.classes))
        assert np.isfinite(scores).all()
        assert np.vstack([loaded.scores([text])[column.name] for text in texts]) == pytest.approx(scores, abs=1e-4)


def test_its_results_are_those_of_its_version(entry):
    first, again = (entry.fit(task(10))[0].scores([("курьер срочно",)])["topic"][0, :3] for _ in range(2))
    assert np.array_equal(first, again)
    version, scores = FIXED[entry.kind]
    assert (entry.VERSION, first.tolist()) == (version, pytest.approx(scores, abs=2e-3))


def test_its_description_fits_a_cell_and_tells_it_from_other_models(entry, bert):
    description = entry.describe()
    assert re.fullmatch(r"[^|\n]+", description)
    assert description not in [entry_of(kind, bert).describe() for kind in ENTRIES if kind != entry.kind]
    if entry.ENCODER_USE != "none":
        assert entry.checkpoint in description
        assert "7 layers" in entry.model_copy(update={"layers": 7}).describe()


@pytest.mark.parametrize("export_format", ["onnx", "hf"])
def test_its_export_gives_the_same_predictions_or_is_refused_by_name(entry, bert, project, export_format):
    # ONNX takes any settings, and stock transformers only the plain ones. Tracing takes seconds for each layer.
    changes = {"prefix": "да ", "layers": 1} if export_format == "onnx" else {"pooling": "cls"}
    settings = {"kind": entry.kind, **ENTRIES[entry.kind](bert)}
    settings |= {key: value for key, value in changes.items() if hasattr(entry, key)}
    project.write([["да", *row] for row in messages(12)], ["reply", *HEADER])
    project.set(run=["it"], models__it=settings, cv__folds=2)
    project.set(data__text=["reply", "text"], data__multi_label={"urgency": "|"}).fit("it")
    export = ("export", "--model", "models/it", "--format", export_format, "--output", "out")
    if export_format not in EXPORTS[entry.kind]:
        assert f"is a {entry.kind} model, which has no such form" in project.refuse(*export)
        assert not (project / "out").exists()
        return

    project.run(*export)
    texts = [("да", text) for text in ODD_TEXTS]
    trained = dubclf.load("models/it")
    if export_format == "onnx":
        labels, probabilities = run_without_dubclf("out", texts)
        assert labels == trained.predict(texts) == dubclf.load("out").predict(texts)
    else:
        probabilities = run_stock_pipeline("out", [{"text": first, "text_pair": second} for first, second in texts])
    assert_same_probabilities(probabilities, trained.predict_proba(texts))


def test_it_advises_only_on_settings_that_it_has(entry):
    assert entry.memory_bytes() > 0
    for problem in get_args(Problem):
        named = {word.partition(":")[0] for word in entry.advise(problem).split("`")[1::2]}
        assert named <= type(entry).model_fields.keys()


def test_a_new_kind_runs_through_the_whole_pipeline(project):
    project.set(run=["mine"], models__mine={"kind": "toy", "smoothing": 2}, train__lr=0.1).run("train")
    assert "| mine | word counts |" in project.text("reports/summary.md")
    assert dubclf.load().predict(["курьер срочно"]) == [{"topic": "доставка", "urgency": "высокая"}]
    assert fitted(project.set(train__lr=0.2).fit("mine")) == []
    assert len(fitted(project.set(models__mine__smoothing=1).fit("mine"))) == 4
    assert "unknown key models.mine.c" in project.set(models__mine__c=1).refuse("train")
