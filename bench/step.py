"""Time one whole training step, ours beside stock transformers' and dubclf 0.3's, interleaved in one run.

python bench/step.py FILE --shape tiny2|base [--only-counts] [--json OUT]
python bench/step.py FILE --frozen      the features of the `frozen` entry, in place of a step

All but dubclf 0.3 and `ours_fp32` use bf16 if the CPU has it.

It also counts what a step would ask of a CUDA card, on the tests' simulated one: the host's calls and waits, and for a
whole fit under CUDA graphs also its padding and its graphs. Those counts do not depend on a model's width, so they are
taken on a narrow one of the same depth and vocabulary.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from transformers import AutoTokenizer, BertForSequenceClassification

from common import publish, read_columns, shipped_entry, source_of, timed
from dubclf.classifiers.checkpoints import find_checkpoint
from dubclf.classifiers.encoder.device import autocast, uses_bf16
from dubclf.classifiers.encoder.fit import start_fit
from dubclf.classifiers.encoder.fixed_step import FixedStepper
from dubclf.classifiers.encoder.kind import Encoder
from dubclf.classifiers.encoder.lanes import NOBODY, LanePlan
from dubclf.classifiers.encoder.loop import run_epochs
from dubclf.classifiers.encoder.pretrained import Pretrained, open_pretrained
from dubclf.classifiers.encoder.products import linear
from dubclf.classifiers.protocol import Task
from dubclf.portable.schema import Ints
from shapes import RECIPES, SHAPES, make_checkpoint
from step_worker import make_task

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from simulated_card import SimulatedCard

COUNTED_STEPS = 32
NARROW = {"hidden_size": 8, "num_attention_heads": 1, "intermediate_size": 8}
CLASSES = 60
MAX_LEN = 128
RELEASE_0_3 = "59f2edb"
FROZEN_TEXTS = 512
# The threads of the last contender spin for a moment.
SETTLING_SECONDS = 0.02
Step = Callable[[Ints], object]


def stock_steps(folder: Path, texts: list[str], labels: Ints, rate: float, device: str = "cpu") -> tuple[Step, Step]:
    """Steps padded to 128 tokens and to the batch's longest. Texts are tokenised beforehand, as ours are."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    encoded = tokenizer(texts, truncation=True, max_length=MAX_LEN, padding="max_length", return_tensors="pt")
    model = BertForSequenceClassification.from_pretrained(folder, num_labels=CLASSES, use_kernels=False)
    model.to(device).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=rate, weight_decay=0.01, fused=True)

    def step(rows: Ints, to_longest: bool) -> None:
        length = int(encoded["attention_mask"][rows].sum(dim=1).max()) if to_longest else MAX_LEN
        inputs = {name: values[rows, :length].to(device) for name, values in encoded.items()}
        with autocast(torch.device(device)):
            loss = model(**inputs, labels=torch.from_numpy(labels[rows]).to(device)).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

    return partial(step, to_longest=False), partial(step, to_longest=True)


def floor_seconds(shape: dict[str, int], lengths: Ints, steps: int) -> float:
    """The matrix products of a step with no padding and the last layer for CLS alone, at the fastest one's peak."""
    layer = torch.nn.Linear(1024, 1024).requires_grad_(False)
    square = torch.randn(1024, 1024)
    rounded = square.bfloat16()
    product = partial(torch.mm, rounded, rounded) if uses_bf16(torch.device("cpu")) else partial(linear, square, layer)
    peak = 2 * 1024**3 / min(timed(product) for _ in range(30))
    width, layers = shape["hidden_size"], shape["num_hidden_layers"]
    weights = 4 * width**2 + 2 * width * shape["intermediate_size"]
    full_layer = weights * lengths.sum() + 2 * width * (lengths**2).sum()
    last_layer = weights * len(lengths) + 2 * width * shape["num_attention_heads"] * lengths.sum()
    return float(6 * ((layers - 1) * full_layer + last_layer) / peak / steps)


def counted(start: Callable[[], Step], batches: Ints) -> dict[str, float]:
    with SimulatedCard() as card:
        step = start()
        step(batches[0])
        calls, waits = card.calls, card.waits.total()
        for batch in batches:
            step(batch)
    return {"calls": (card.calls - calls) / len(batches), "waits": (card.waits.total() - waits) / len(batches)}


def counted_under_graphs(pretrained: Pretrained, settings: Encoder, task: Task) -> dict[str, float]:
    """Over every epoch of one fit."""
    layouts, calls = [], []
    lay_out = LanePlan.lay_out

    def noting_owners(plan: LanePlan, *arguments: object) -> Ints:
        layout = lay_out(plan, *arguments)
        layouts.append(layout[3].ravel())
        return layout

    with SimulatedCard() as card, patch.object(LanePlan, "lay_out", noting_owners):
        stepper = FixedStepper.in_place_of(start_fit(pretrained, settings, task))
        calls.append(card.calls)
        waits = card.waits.total()
        run_epochs(stepper, replace(task, on_step=lambda _: calls.append(card.calls)), validate=None)
    return {
        "calls": float(np.median(np.diff(calls))),
        "calls_with_warm_up_and_captures": round(float(np.diff(calls).mean()), 1),
        "waits": round((card.waits.total() - waits) / len(layouts), 2),
        "padding": round(float((np.concatenate(layouts) == NOBODY).mean()), 3),
        "graphs": card.captures,
    }


def card_counts(shape: str, texts: list[str], labels: Ints, task: Task) -> dict[str, dict[str, float]]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = make_checkpoint(Path(scratch) / "model", shape, texts, **NARROW)
        settings = Encoder(checkpoint=str(folder), **RECIPES[shape])
        pretrained = open_pretrained(find_checkpoint(settings), settings)
        on_card = replace(task, device="cuda")
        # Without graphs the counts do not depend on a batch's size.
        batches = np.arange(2 * COUNTED_STEPS).reshape(-1, 2)
        return {
            "stock": counted(lambda: stock_steps(folder, texts, labels, settings.lr, "cuda")[1], batches),
            "plain": counted(lambda: start_fit(pretrained, settings, on_card).step, batches),
            "graphs": counted_under_graphs(pretrained, settings, on_card),
        }


@contextmanager
def worker(setup: dict[str, object], source: str | None = None) -> Iterator[Callable[[Ints], float]]:
    """Yields what has it work on a batch, and returns the seconds. `source` is an earlier release's folder."""
    command = [sys.executable, str(Path(__file__).with_name("step_worker.py"))]
    environment = os.environ | ({"PYTHONPATH": source} if source else {})
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
    ) as process:

        def seconds_for(batch: Ints) -> float:
            print(json.dumps(batch.tolist()), file=process.stdin, flush=True)
            return float(process.stdout.readline())

        print(json.dumps(setup), file=process.stdin, flush=True)
        yield seconds_for


def in_turns(contenders: dict[str, tuple[Callable[[Ints], float], Ints]]) -> dict[str, float]:
    """Each one's mean seconds for its batches, after one that is not timed."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for turn in range(-1, max(len(batches) for _, batches in contenders.values())):
        for name, (seconds_for, batches) in contenders.items():
            if turn < len(batches):
                time.sleep(SETTLING_SECONDS)
                seconds[name].append(seconds_for(batches[turn]))
    return {name: float(np.mean(values[1:])) for name, values in seconds.items()}


def frozen_features(texts: list[str]) -> dict[str, object]:
    setup = {"texts": texts, "settings": {"checkpoint": shipped_entry("frozen").checkpoint}}
    chunks = np.random.default_rng(0).permutation(len(texts))[: 6 * FROZEN_TEXTS].reshape(-1, FROZEN_TEXTS)
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        worker(setup, source_of(RELEASE_0_3, Path(scratch))) as earlier,
        worker(setup) as ours,
    ):
        means = in_turns({"dubclf_0.3": (earlier, chunks), "ours": (ours, chunks)})
    return {
        "texts_a_second": {name: round(FROZEN_TEXTS / mean) for name, mean in means.items()},
        "times_as_fast": round(means["dubclf_0.3"] / means["ours"], 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--shape", choices=SHAPES, default="tiny2")
    parser.add_argument("--json", type=Path)
    parser.add_argument("--steps", type=int, help="timed steps for each contender")
    parser.add_argument("--only-counts", action="store_true")
    parser.add_argument("--frozen", action="store_true")
    arguments = parser.parse_args()
    steps = arguments.steps or (100 if arguments.shape == "tiny2" else 16)
    [texts] = read_columns(arguments.file, "text")
    if arguments.frozen:
        publish(frozen_features(texts), arguments.json)
        return
    generator = np.random.default_rng(0)
    labels = generator.integers(CLASSES, size=len(texts))
    task = make_task(texts, labels.tolist())
    counts = {"a_step_on_a_simulated_card": card_counts(arguments.shape, texts, labels, task)}
    if arguments.only_counts:
        publish(counts, arguments.json)
        return

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, ExitStack() as workers:
        folder = make_checkpoint(Path(scratch) / "model", arguments.shape, texts)
        settings = Encoder(checkpoint=str(folder), **RECIPES[arguments.shape])
        pretrained = open_pretrained(find_checkpoint(settings), settings)
        setup = {"texts": texts, "labels": labels.tolist(), "settings": settings.model_dump(exclude_defaults=True)}
        ours = workers.enter_context(worker(setup))
        in_fp32 = workers.enter_context(worker(setup | {"settings": setup["settings"] | {"precision": "fp32"}}))
        earlier = workers.enter_context(worker(setup, source_of(RELEASE_0_3, Path(scratch))))
        padded, to_longest = stock_steps(folder, texts, labels, settings.lr)

        # All contenders take the same rows. Sorting within so few would leave stock_tuned more padding than a
        # whole epoch does, so its batches are cut from the whole sorted file and the others get them shuffled.
        lengths = pretrained.tokenizer(task.train.texts).lengths
        by_length = np.argsort(lengths, kind="stable")
        starts = np.clip(((np.arange(steps) + 0.5) / steps * len(texts)).astype(int) - settings.batch // 2, 0, None)
        equal = np.stack([by_length[min(start, len(texts) - settings.batch) :][: settings.batch] for start in starts])
        mixed = generator.permutation(equal.ravel()).reshape(equal.shape)
        contenders = {
            # Every padded step costs the same, so one is enough.
            "stock_padded": (lambda batch: timed(partial(padded, batch)), mixed[:1]),
            "stock_default": (lambda batch: timed(partial(to_longest, batch)), mixed),
            "stock_tuned": (lambda batch: timed(partial(to_longest, batch)), generator.permutation(equal)),
            "dubclf_0.3": (earlier, mixed),
            "ours_fp32": (in_fp32, mixed),
            "ours": (ours, mixed),
        }
        means = in_turns(contenders)

    means["floor"] = floor_seconds(SHAPES[arguments.shape], lengths[mixed.ravel()], steps)
    result = {
        "seconds_per_step": means,
        "times_ours": {name: round(mean / means["ours"], 2) for name, mean in means.items()},
        **counts,
        "tokens_per_row": round(float(lengths[mixed].mean()), 1),
        "threads": torch.get_num_threads(),
        "torch": torch.__version__,
    }
    publish(result, arguments.json)


if __name__ == "__main__":
    main()
