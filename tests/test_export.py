"""Exports give the trained model's answers without dubclf."""

import re
import subprocess
import sys

import pytest
from transformers import pipeline

import dubclf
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


def test_onnx_runs_without_torch_and_by_its_cards_own_example(trained, monkeypatch, capsys):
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
    [code] = re.findall(r"```python\n(.*?)```", trained.text("out/README.md"), re.DOTALL)
    monkeypatch.chdir("out")
    exec(code, {})
    assert f"topic ['{ours.predict(['Где мой заказ?'])[0]['topic']}']" in capsys.readouterr().out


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
