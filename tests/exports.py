"""Running an export as its user would."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

WITHOUT_DUBCLF = """
import json, sys
sys.modules.update(dict.fromkeys(["dubclf", "torch", "transformers", "dvc", "scipy", "sklearn", "pandas", "rich"]))
folder, texts, min_accuracy = json.load(sys.stdin)
sys.path.append(folder)
import classifier
model = classifier.load(folder)
print(json.dumps([model.predict(texts, min_accuracy=min_accuracy), model.predict_proba(texts)]))
"""


def run_without_dubclf(folder, texts, min_accuracy=None):
    """The labels and the probabilities that an ONNX export gives in a process that lacks dubclf and its libraries."""
    request = json.dumps([folder, texts, min_accuracy]).encode("ascii")
    return json.loads(subprocess.check_output([sys.executable, "-c", WITHOUT_DUBCLF], input=request))


def run_stock_pipeline(folder, texts):
    """The probabilities that transformers gives with an `hf` export, in the form of `predict_proba`."""
    from transformers import pipeline

    rows = [{} for _ in texts]
    for column in filter(Path.is_dir, Path(folder).iterdir()):
        classify = pipeline("text-classification", model=str(column), truncation=True, top_k=None)
        for row, answer in zip(rows, classify(texts), strict=True):
            row[column.name] = {item["label"]: item["score"] for item in answer}
    return rows


def assert_same_probabilities(rows, expected_rows):
    assert rows == [{name: pytest.approx(column, abs=1e-4) for name, column in row.items()} for row in expected_rows]
