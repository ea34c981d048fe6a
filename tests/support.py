"""Made-up data, a tiny BERT, and a project that is driven through the command line."""

import csv
import io
import json
import os
import random
import re
import shutil
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from ruamel.yaml import YAML

from dubclf.cli import main
from dubclf.portable.schema import Target

ROOT = Path(__file__).parent.parent
HEADER = ["text", "topic", "urgency", "dialog"]
TOPICS = {
    "доставка": ["курьер", "посылка", "адрес", "трек"],
    "оплата": ["карта", "чек", "счёт", "платёж"],
    "возврат": ["брак", "обмен", "вернуть", "размер"],
}
URGENCIES = {"высокая": ["срочно", "немедленно"], "низкая": ["потом", "позже"]}
SYLLABLES = [consonant + vowel for consonant in "бвгдзклмнпрст" for vowel in "аиоуы"]
FILLERS = ["".join(random.Random(seed).sample(SYLLABLES, 3)) for seed in range(150)]
# In fp32, so that the numbers are the same on CPUs with and without bf16.
ENCODER = {"lr": 5e-3, "batch": 16, "epochs": 8, "max_len": 32, "precision": "fp32"}


def messages(groups=40, first=0, noise=0.0):
    """Four rows a dialog. One word tells the topic and one the urgency, but in the share `noise` of rows."""
    rows = []
    for group in range(first, first + groups):
        chance = random.Random(group)
        for _ in range(4):
            topic, urgency = chance.choice(list(TOPICS)), chance.choice(list(URGENCIES))
            told = chance.choice(list(TOPICS)) if chance.random() < noise else topic
            words = [
                chance.choice(TOPICS[told]),
                chance.choice(URGENCIES[urgency]),
                *chance.sample(FILLERS, chance.randint(2, 5)),
            ]
            chance.shuffle(words)
            rows.append([" ".join(words), topic, urgency, f"d{group}"])
    return rows


def given(matrix):
    return Target(matrix, np.ones(len(matrix), dtype=bool))


def as_csv(rows, header=HEADER, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows([header, *rows])
    return text.getvalue()


def make_bert(folder, files="tiny2", **changes):
    """With the file set of rubert-tiny2 (cased, safetensors) or of ruBert-base (a .bin and a bare vocab.txt)."""
    import torch
    from transformers import AutoTokenizer, BertConfig, BertForPreTraining

    letters = "абвгдеёжзийклмнопрстуфхцчшщъыьэюя0123456789"
    words = sorted({*FILLERS, *(word for words in (TOPICS | URGENCIES).values() for word in words)})
    vocabulary = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *words,
        *letters,
        *(f"##{letter}" for letter in letters),
    ]
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 48}
    config = BertConfig(
        vocab_size=len(vocabulary) + 50, max_position_embeddings=128, initializer_range=0.1, **shape | changes
    )
    torch.manual_seed(0)
    model = BertForPreTraining(config)
    with torch.no_grad():
        # Fresh biases are zero, which would hide a fault in their handling.
        for parameter in model.parameters():
            parameter += 0.02 * torch.randn_like(parameter)
    config.save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(vocabulary), encoding="utf-8")
    if files == "base":
        torch.save(model.state_dict(), folder / "pytorch_model.bin")
    else:
        model.save_pretrained(folder)
        AutoTokenizer.from_pretrained(folder, do_lower_case=False).save_pretrained(folder)
    return folder


def python(project, *arguments, status=0, **environment):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "DVC_SITE_CACHE_DIR": str(project / ".dvc/tmp/site")} | environment
    done = subprocess.run([sys.executable, *arguments], cwd=project.root, env=environment, capture_output=True)
    output = (done.stdout + done.stderr).decode("utf-8", "replace").replace("\r", "")
    assert done.returncode == status, output
    return output


def fitted(output):
    """The fits that a run made, as `tfidf fold 1/3`."""
    return re.findall(r"^(.+): fitted in", output, re.MULTILINE)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]


class Project:
    def __init__(self, root):
        self.root = root
        if not (root / "params.yaml").exists():
            self.save(
                {
                    "run": ["tfidf"],
                    "data": {
                        "path": "data/labels.csv",
                        "text": "text",
                        "labels": ["topic", "urgency"],
                        "group": "dialog",
                    },
                    "cv": {"folds": 3, "stratify": False, "stop_fraction": 0.15},
                    "best": {"baseline": False, "blend": False},
                    "train": {"seed": 42},
                    "models": {"tfidf": {"kind": "linear"}},
                    "runtime": {"device": "cpu"},
                }
            )

    def __truediv__(self, path):
        return self.root / path

    @property
    def params(self):
        return YAML(typ="safe").load(self / "params.yaml")

    def save(self, params):
        with (self / "params.yaml").open("w", encoding="utf-8") as file:
            YAML(typ="safe").dump(params, file)

    def set(self, **changes):
        """`cv__folds=4` sets cv.folds."""
        params = self.params
        for path, value in changes.items():
            *parents, key = path.split("__")
            section = params
            for parent in parents:
                section = section.setdefault(parent, {})
            section[key] = value
        self.save(params)
        return self

    def with_encoder(self, checkpoint, **changes):
        return self.set(run=["tfidf", "small"], models__small={"checkpoint": str(checkpoint)} | ENCODER | changes)

    def write(self, rows, header=HEADER, **dialect):
        return self.write_bytes(as_csv(rows, header, **dialect).encode("utf-8"))

    def write_bytes(self, content):
        (self / "data").mkdir(exist_ok=True)
        (self / "data/labels.csv").write_bytes(content)
        return self

    def copy(self, root):
        shutil.copytree(self.root, root)
        return Project(root)

    def attempt(self, *arguments):
        out, err, status = io.StringIO(), io.StringIO(), 0
        with chdir(self.root), redirect_stdout(out), redirect_stderr(err):
            try:
                main(list(map(str, arguments)))
            except SystemExit as stop:
                status = stop.code
        return Outcome(status, out.getvalue(), err.getvalue())

    def run(self, *arguments):
        outcome = self.attempt(*arguments)
        assert outcome.status == 0, outcome.err
        return outcome

    def refuse(self, *arguments):
        """The one message of a command that must fail."""
        outcome = self.attempt(*arguments)
        assert outcome.status == 1, outcome.err
        [_, said] = re.split("Error: |Ошибка: ", outcome.err)
        return said

    def fit(self, model):
        """The stages that make a model, without the slower report."""
        return "".join(
            self.run(*command).err for command in (["prepare"], ["stage", "cv", model], ["stage", "final", model])
        )

    def text(self, path):
        return (self / path).read_text(encoding="utf-8-sig")

    def json(self, path):
        return json.loads(self.text(path))

    def table(self, path="data/processed/rows.parquet"):
        return pq.read_table(self / path).to_pylist()

    def logits(self, model, column="topic"):
        return np.array([row[f"logit.{column}"] for row in self.table(f"reports/cv/{model}/oof.parquet")])

    def score(self, model):
        return self.json(f"reports/cv/{model}/cv.json")["score"]

    def snapshot(self, *folders):
        files = (path for folder in folders for path in (self / folder).rglob("*") if path.is_file())
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in files}
