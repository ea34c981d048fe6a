"""Exports give the trained model's answers without dubclf."""

import ast
import importlib.util
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from transformers import pipeline

import dubclf
from dubclf import portable
from dubclf.analysis import stacking
from dubclf.classifiers.encoder import to_transformers
from dubclf.serving import export as command
from support import messages

TEXTS = [row[0] for row in messages(3, first=70)] + ["очень " * 300]


def test_stock_pipeline_gives_the_same_labels_and_probabilities(trained):
    trained.run("export", "--format", "hf", "--output", "out")
    ours = dubclf.load().predict_proba(TEXTS)
    for column in ("topic", "urgency"):
        stock = pipeline("text-classification", model=f"out/{column}", truncation=True, top_k=None)(TEXTS)
        for found, expected in zip(stock, ours, strict=True):
            assert {item["label"]: item["score"] for item in found} == pytest.approx(expected[column], abs=1e-4)
    assert '"cross_validated"' in trained.text("out/topic/README.md")


def test_onnx_runs_without_torch_and_its_graph_gives_probabilities(trained):
    trained.set(models__small__pooling="mean", models__small__prefix="да ", data__multi_label={"urgency": "|"}).fit(
        "small"
    )
    assert "Use --format onnx" in trained.refuse(
        "export", "--format", "hf", "--output", "out", "--model", "models/small"
    )
    trained.run("export", "--format", "onnx", "--output", "out", "--model", "models/small")
    ours = dubclf.load("models/small")
    assert dubclf.load("out").predict(TEXTS) == ours.predict(TEXTS)
    script = "import sys, dubclf; dubclf.load('out').predict(['x']); sys.exit('torch' in sys.modules)"
    assert subprocess.call([sys.executable, "-c", script]) == 0
    session = onnxruntime.InferenceSession("out/model.onnx")
    ids, mask, types = ours.model.tokenizer([(text,) for text in TEXTS]).padded(0)
    [found] = session.run(["probabilities_0"], {"input_ids": ids, "attention_mask": mask, "token_type_ids": types})
    assert found == pytest.approx(
        np.array([list(row["topic"].values()) for row in ours.predict_proba(TEXTS)]), abs=1e-4
    )


ALONE = """
import importlib.util, json, sys
sys.modules.update(dict.fromkeys(["dubclf", "torch", "transformers", "dvc", "scipy", "sklearn", "pandas", "rich"]))
spec = importlib.util.spec_from_file_location("classifier", "out/classifier.py")
spec.loader.exec_module(classifier := importlib.util.module_from_spec(spec))
model, texts = classifier.load("out"), json.load(sys.stdin)
print(json.dumps([model.predict(texts, min_accuracy=0.6), model.predict_proba(texts)]))
"""


@pytest.mark.parametrize("halves", [1, 2])
def test_a_stack_of_every_kind_runs_from_its_own_classifier_py_with_no_dubclf(project, bert, monkeypatch, halves):
    monkeypatch.setattr(stacking, "LEAST_GAIN", -1 if halves == 1 else 0.002)
    rows = [[text, "да", topic, f"{topic} {urgency}", group] for text, topic, urgency, group in messages(noise=0.2)]
    project.write(rows, ["text", "reply", "topic", "urgency", "dialog"]).with_encoder(bert, epochs=2)
    project.set(
        models__frozen={"kind": "frozen", "checkpoint": str(bert)},
        best__stack=True,
        data__text=["text", "reply"][:halves],
    )
    project.set(run=["tfidf", "frozen", "small"] if halves == 1 else ["frozen"]).run("train")
    for _ in range(1 + (halves == 2)):
        project.run("export", "--format", "onnx", "--output", "out")
        texts = [text if halves == 1 else [text, "да"] for text in [*TEXTS, "Ещё 😀"]]
        labels, shares = json.loads(
            subprocess.check_output([sys.executable, "-c", ALONE], input=json.dumps(texts).encode())
        )
    assert (
        labels == dubclf.load().predict(texts, min_accuracy=0.6) == dubclf.load("out").predict(texts, min_accuracy=0.6)
    )
    assert shares[0]["topic"] == pytest.approx(dubclf.load().predict_proba(texts)[0]["topic"], abs=1e-4)
    assert "an export already" in project.refuse("export", "--format", "onnx", "--output", "again", "--model", "out")
    if halves == 1:
        assert sorted(project.json("out/dub_config.json")["parts"]) == ["frozen", "small", "tfidf"]
        assert "only the encoder small" in project.run("export", "--format", "hf", "--output", "stock").err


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
    trained.run("export", "--format", "onnx-int8", "--output", "out")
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
    assert "not an earlier export" in trained.refuse("export", "--format", "hf", "--output", "data")
    assert "one of hf, onnx, onnx-int8" in trained.refuse("export", "--format", "gguf", "--output", "out")
