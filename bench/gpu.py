"""Check training on a CUDA card, and time the full cycle beside stock transformers. It needs no download and no dvc.

python bench/gpu.py [--device cuda|cpu] [--shape tiny2|base] [--rows 3742] [--epochs N] [--json OUT]

The models are random, of the two ruBERT shapes, and the texts are cut from the sample. On a CPU the memory cap
and the graphs are skipped; use few rows and one epoch there.

The card should pass the trial of CUDA graphs, run the cycle at 4 times stock's speed, and hold no more memory after ten
fits than after two.
"""

import argparse
import gc
import random
import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from transformers import AutoTokenizer, BertForSequenceClassification, get_linear_schedule_with_warmup

from common import publish, read_columns, timed
from dubclf.classifiers.checkpoints import find_checkpoint
from dubclf.classifiers.encoder import device as devices
from dubclf.classifiers.encoder import network
from dubclf.classifiers.encoder.fit import fit_encoder, start_fit
from dubclf.classifiers.encoder.kind import Encoder
from dubclf.classifiers.encoder.pretrained import open_pretrained
from dubclf.classifiers.encoder.step import Stepper
from dubclf.classifiers.protocol import Examples, Task
from dubclf.portable.schema import Ints, LabelColumn, Schema, Target
from shapes import RECIPES, SHAPES, make_checkpoint

CLASSES, FOLDS = 60, 5
SCHEMA = Schema(text_columns=["text"], columns=[LabelColumn(name="label", classes=list(map(str, range(CLASSES))))])
NO_DROPOUT = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
LEAST_COSINE = 0.99


def examples(texts: list[str], rows: Ints) -> Examples:
    return Examples(
        [(texts[row],) for row in rows], {"label": Target(np.eye(CLASSES, dtype=bool)[rows % CLASSES], rows >= 0)}
    )


def new_stepper(settings: Encoder, texts: list[str], device: str) -> Stepper:
    task = Task(SCHEMA, examples(texts, np.arange(len(texts))), device=device, on_note=partial(print, file=sys.stderr))
    stepper = start_fit(open_pretrained(find_checkpoint(settings), settings), settings, task)
    stepper.network.dropout.p = 0.0
    return stepper


def loss_and_gradient(stepper: Stepper) -> tuple[float, torch.Tensor]:
    loss = stepper.backward(np.arange(len(stepper.tokens))).item()
    gradient = torch.cat([weight.grad.cpu().ravel() for weight in stepper.parameters if weight.grad is not None])
    stepper.optimizer.zero_grad()
    return loss, gradient


def agreement(first: tuple[float, torch.Tensor], second: tuple[float, torch.Tensor]) -> dict[str, object]:
    gap, cosine = (
        abs(first[0] - second[0]),
        torch.cosine_similarity(first[1].double(), second[1].double(), dim=0).item(),
    )
    return {"loss_gap": gap, "gradient_cosine": cosine, "passed": gap < 0.02 and cosine > LEAST_COSINE}


def check_bf16(settings: Encoder, texts: list[str], device: str) -> dict[str, object]:
    stepper, results = new_stepper(settings, texts[:8], device), []
    for bf16 in (False, True):
        # The stock forward pass on any device, as the packed one has no bf16.
        with (
            patch.object(devices, "uses_bf16", return_value=bf16),
            patch.object(network, "can_pack", return_value=False),
        ):
            results.append(loss_and_gradient(stepper))
    return agreement(*results)


def check_memory_cap(settings: Encoder, texts: list[str], device: str) -> dict[str, object]:
    """Leave room for the gradients and a third of the activations that a batch of long rows needs."""
    stepper = new_stepper(settings, [" ".join([text] * 30) for text in texts[: settings.batch]], device)
    card = stepper.network.device
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats(card)
    resting = torch.cuda.memory_reserved(card) + sum(weight.nbytes for weight in stepper.parameters)
    whole = loss_and_gradient(stepper)
    cap = resting + (torch.cuda.max_memory_reserved(card) - resting) / 3
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(cap / torch.cuda.get_device_properties(card).total_memory, card)
    try:
        result = agreement(whole, loss_and_gradient(stepper))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0, card)
    return result | {
        "piece_rows": stepper.piece_rows,
        "passed": result["passed"] and stepper.piece_rows < settings.batch,
    }


def our_fit(settings: Encoder, texts: list[str], device: str, train: Ints, held_out: Ints) -> None:
    model, _ = fit_encoder(settings, Task(SCHEMA, examples(texts, train), device=device, graphs=True))
    model.scores(examples(texts, held_out).texts)


def check_graphs(settings: Encoder, device: str) -> dict[str, object]:
    verdict = settings.try_graphs(device)
    return {"failure": verdict.failure and str(verdict.failure), "speed": verdict.speed, "passed": not verdict.failure}


def check_flat_memory(settings: Encoder, texts: list[str], device: str) -> dict[str, object]:
    rows, held = np.arange(len(texts)), []
    for _ in range(10):
        our_fit(settings.model_copy(update={"epochs": 1}), texts, device, rows, rows[:100])
        gc.collect()
        torch.cuda.empty_cache()
        held.append(round(torch.cuda.memory_reserved(devices.pick_device(device)) / 1024**2))
    return {"megabytes_after_each_fit": held, "passed": held[-1] <= 1.05 * held[1] + 1}


def stock_fit(settings: Encoder, texts: list[str], device: str, train: Ints, held_out: Ints) -> None:
    tokenizer = AutoTokenizer.from_pretrained(settings.checkpoint)
    model = BertForSequenceClassification.from_pretrained(settings.checkpoint, num_labels=CLASSES, use_kernels=False)
    model.to(device).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=settings.lr, weight_decay=settings.weight_decay, fused=True)
    batches = [
        order[start : start + settings.batch]
        for order in (np.random.default_rng(epoch).permutation(train) for epoch in range(settings.epochs))
        for start in range(0, len(train), settings.batch)
    ]
    schedule = get_linear_schedule_with_warmup(optimizer, int(settings.warmup * len(batches)), len(batches))

    def loss(rows: Ints) -> torch.Tensor:
        inputs = tokenizer(
            [texts[row] for row in rows],
            padding=True,
            truncation=True,
            max_length=settings.max_len,
            return_tensors="pt",
        )
        with devices.autocast(model.device):
            return model(**inputs.to(device), labels=torch.from_numpy(rows % CLASSES).to(device)).loss

    for rows in batches:
        loss(rows).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), settings.clip)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    model.eval()
    with torch.no_grad():
        for start in range(0, len(held_out), settings.batch):
            loss(held_out[start : start + settings.batch]).item()


def time_cycle(settings: Encoder, texts: list[str], device: str) -> dict[str, float]:
    """Five folds and a final fit, every epoch of each, the contenders taking turns."""
    rows, seconds = np.arange(len(texts)), {"stock": 0.0, "ours": 0.0}
    splits = [(rows[rows % FOLDS != fold], rows[rows % FOLDS == fold]) for fold in range(FOLDS)]
    for split in [*splits, (rows, rows[:1])]:
        for name, fit in (("stock", stock_fit), ("ours", our_fit)):
            seconds[name] += timed(partial(fit, settings, texts, device, *split))
    return {name: round(value, 1) for name, value in seconds.items()} | {
        "times_stock": round(seconds["stock"] / seconds["ours"], 2)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--shape", choices=SHAPES, action="append")
    parser.add_argument("--rows", type=int, default=3742)
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--json", type=Path)
    arguments = parser.parse_args()
    device = arguments.device
    if device != "cpu" and not torch.cuda.is_available():
        sys.exit("torch sees no CUDA card. Run `dubclf doctor`, or pass --device cpu.")
    [sample], chance = read_columns(Path(__file__).parent.parent / "data/labels.csv", "text"), random.Random(0)
    texts = [" ".join(chance.choice(sample).split()[: chance.randint(3, 12)]) for _ in range(arguments.rows)]
    results, passed = {}, True
    for shape in arguments.shape or SHAPES:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, chdir(scratch):
            recipe = RECIPES[shape] | ({"epochs": arguments.epochs} if arguments.epochs else {})
            steady, usual = (
                Encoder(checkpoint=str(make_checkpoint(Path(scratch, name), shape, sample, **changes)), **recipe)
                for name, changes in (("steady", NO_DROPOUT), ("usual", {}))
            )
            checks = {"bf16_against_fp32": check_bf16(steady, texts, device)}
            if device != "cpu":
                checks["under_a_memory_cap"] = check_memory_cap(steady, texts, device)
                checks["trial_of_graphs"] = check_graphs(usual, device)
                checks["flat_memory"] = check_flat_memory(usual, texts, device)
            passed &= all(check["passed"] for check in checks.values())
            results[shape] = checks | {"cycle_seconds": time_cycle(usual, texts, device)}
    publish(
        {"device": devices.describe(devices.pick_device(device)), "torch": torch.__version__} | results, arguments.json
    )
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
