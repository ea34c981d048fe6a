"""Exports give the trained model's answers without dubclf."""

import ast
import importlib.util
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import dubclf
from dubclf import portable
from dubclf.analysis import stacking
from dubclf.classifiers.encoder import to_transformers
from dubclf.serving import export as command
from exports import assert_same_probabilities, run_stock_pipeline, run_without_dubclf
from support import Project, messages
from test_frozen import other_architecture
from test_hand_work import make_test_rows

TEXTS = [row[0] for row in messages(3, first=70)] + ["очень " * 300]


def test_stock_pipeline_gives_the_same_labels_and_probabilities(trained):
    trained.run("export", "--format", "hf", "--output", "out")
    assert_same_probabilities(run_stock_pipeline("out", TEXTS), dubclf.load().predict_proba(TEXTS))
    assert '"cross_validated"' in trained.text("out/topic/README.md")


@pytest.fixture(scope="module")
def stacked(tmp_path_factory, bert):
    """A project whose best model is a stack of every kind, with its ONNX export in `out`."""
    rows = [[text, topic, f"{topic} {urgency}", group] for text, topic, urgency, group in messages(noise=0.2)]
    project = Project(tmp_path_factory.mktemp("stacked")).write(rows).with_encoder(bert, epochs=2)
    project.set(
        run=["tfidf", "frozen", "small"], models__frozen={"kind": "frozen", "checkpoint": str(bert)}, best__stack=True
    )
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(stacking, "LEAST_GAIN", -1)
        for model in project.params["run"]:
            project.fit(model)
        project.run("stage", "best")
    project.run("export", "--format", "onnx", "--output", "out")
    return project


def test_a_stack_of_every_kind_runs_from_its_own_classifier_py_with_no_dubclf(stacked):
    assert sorted(stacked.json("out/dub_config.json")["parts"]) == ["frozen", "small", "tfidf"]
    texts, ours = [*TEXTS, "Ещё 😀"], dubclf.load(stacked / "models/best")
    labels, probabilities = run_without_dubclf(str(stacked / "out"), texts, min_accuracy=0.6)
    assert labels == ours.predict(texts, min_accuracy=0.6)
    assert labels == dubclf.load(stacked / "out").predict(texts, min_accuracy=0.6)
    assert_same_probabilities(probabilities, ours.predict_proba(texts))


def test_dubclf_runs_an_export_without_torch(stacked):
    script = "import sys, dubclf; dubclf.load('out').predict(['x']); sys.exit('torch' in sys.modules)"
    assert subprocess.call([sys.executable, "-c", script], cwd=stacked.root) == 0


def test_an_encoders_graph_gives_probabilities(stacked):
    ours = dubclf.load(stacked / "models/small")
    session = onnxruntime.InferenceSession(stacked / "out/small/model.onnx")
    ids, mask, types = ours.model.tokenizer([(text,) for text in TEXTS]).padded(0)
    [topics] = session.run(["probabilities_0"], {"input_ids": ids, "attention_mask": mask, "token_type_ids": types})
    expected = np.array([list(row["topic"].values()) for row in ours.predict_proba(TEXTS)])
    assert topics == pytest.approx(expected, abs=1e-4)


def test_of_a_stack_stock_transformers_gets_the_encoder_and_an_export_is_not_exported(stacked):
    assert "only the encoder small" in stacked.run("export", "--format", "hf", "--output", "stock").err
    assert "an export already" in stacked.refuse("export", "--format", "onnx", "--output", "again", "--model", "out")


def test_the_package_that_an_export_holds_imports_only_its_requirements():
    imported = set()
    for path in Path(portable.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.level != 1:
                imported.add(node.module)
    libraries = {name.partition(".")[0] for name in imported} - sys.stdlib_module_names
    assert libraries == {"numpy", "onnxruntime", "pydantic", "tokenizers"}


def import_classifier(folder):
    spec = importlib.util.spec_from_file_location("classifier", f"{folder}/classifier.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_two_exports_in_one_process_each_run_their_own_code(trained):
    for folder in ("old", "new"):
        trained.run("export", "--format", "onnx", "--output", folder, "--model", "models/tfidf")
    changed = trained / "new/dubclf_portable/answering.py"
    changed.write_bytes(changed.read_bytes().replace(b"This model takes", b"A later release takes"))
    for folder, words in [("old", "This model takes"), ("new", "A later release takes")]:
        classifier = import_classifier(folder)
        assert classifier.load(folder).predict(TEXTS) == dubclf.load("models/tfidf").predict(TEXTS)
        with pytest.raises(classifier.UserError, match=words):
            classifier.load(folder).predict([5])
    # Running it has left Python's cache files there, which are no reason to refuse the folder.
    trained.run("export", "--format", "onnx", "--output", "new", "--model", "models/tfidf")
    assert b"A later release" not in changed.read_bytes()


def test_a_classifier_py_that_is_copied_alone_says_what_it_lacks(tmp_path):
    command.write_runtime(tmp_path)
    (tmp_path / "dubclf_portable").rename(tmp_path / "elsewhere")
    with pytest.raises(ImportError, match="Copy the export whole"):
        import_classifier(tmp_path)


def test_int8_keeps_the_labels_in_less_room(trained):
    assert "the project's own rows" in trained.run("export", "--format", "onnx-int8", "--output", "out").err
    assert dubclf.load("out").predict(TEXTS[:-1]) == dubclf.load().predict(TEXTS[:-1])
    assert 1e-4 < trained.json("out/export.json")["checked"]["largest_gap"] < 0.5


def test_an_export_that_disagrees_is_not_written_and_the_last_one_stays(trained, monkeypatch):
    monkeypatch.setattr(command, "CHECKED_ALONE", 5)
    trained.run("export", "--format", "hf", "--output", "out")
    before = trained.snapshot("out")
    monkeypatch.setattr(to_transformers, "POOLER_SCALE", 0.5)
    assert "disagrees with the trained model" in trained.refuse("export", "--format", "hf", "--output", "out")
    assert trained.snapshot("out") == before


def test_what_cannot_be_exported_is_refused(trained):
    assert re.search(
        "a linear model.*--model models.small",
        trained.refuse("export", "--format", "hf", "--output", "out", "--model", "models/tfidf"),
    )
    assert "not an earlier export" in trained.refuse("export", "--format", "hf", "--output", "reports/cv")
    assert "one of hf, onnx, onnx-int8" in trained.refuse("export", "--format", "gguf", "--output", "out")
    trained.set(models__small__pooling="mean", models__small__epochs=1).fit("small")
    assert re.search(
        "pools by the mean.*Use --format onnx",
        trained.refuse("export", "--format", "hf", "--output", "out", "--model", "models/small"),
    )


def test_int8_is_written_under_a_cyrillic_temp_folder(trained, tmp_path, monkeypatch):
    (tmp_path / "Иван").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "Иван"))
    make_test_rows(trained, messages(5, 300))
    trained.run("prepare")
    assert "On 20 test rows" in trained.run("export", "--format", "onnx-int8", "--output", "вывод").err
    assert re.search(
        r"% of the 160 rows that it was checked on, and for .+% of the 20 test", trained.text("вывод/README.md")
    )
    assert dubclf.load("вывод").predict(TEXTS[:6]) == dubclf.load().predict(TEXTS[:6])


@pytest.mark.parametrize("kind", ["frozen", "encoder"])
def test_a_t5_encoder_is_exported_and_refused_int8_at_once(project, tmp_path, kind):
    project.with_encoder(other_architecture(tmp_path / "t5", "t5"), kind=kind, epochs=1).set(cv__folds=2)
    if kind == "frozen":
        project.set(models__small={"kind": kind, "checkpoint": str(tmp_path / "t5"), "first_token": True})
    project.fit("small")
    options = ["export", "--model", "models/small", "--output", "out", "--format"]
    assert "int8 would wreck" in project.refuse(*options, "onnx-int8")
    project.run(*options, "onnx")
    assert_same_probabilities(dubclf.load("out").predict_proba(TEXTS), dubclf.load("models/small").predict_proba(TEXTS))
