"""Time one whole training step, ours beside stock transformers', interleaved in one run.

python bench/step.py FILE --shape tiny2|base [--json OUT]

It also counts what a step would ask of a CUDA card, on the tests' simulated one: operations, and waits of the host.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from transformers import AutoTokenizer, BertForSequenceClassification

from common import publish, read_columns, timed
from dubclf.classifiers.checkpoints import find_checkpoint
from dubclf.classifiers.encoder.device import autocast
from dubclf.classifiers.encoder.fit import start_fit
from dubclf.classifiers.encoder.kind import Encoder
from dubclf.classifiers.encoder.pretrained import open_pretrained
from dubclf.classifiers.protocol import Examples, Task
from dubclf.portable.schema import Ints, LabelColumn, Schema
from shapes import RECIPES, SHAPES, make_checkpoint

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from simulated_card import SimulatedCard

COUNTED_STEPS = 32
CLASSES = 60
MAX_LEN = 128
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
    """The matrix products of a step with no padding and the last layer for CLS alone, at the measured peak."""
    square = torch.randn(1024, 1024)
    peak = 2 * 1024**3 / min(timed(lambda: square @ square) for _ in range(30))
    width, layers = shape["hidden_size"], shape["num_hidden_layers"]
    weights = 4 * width**2 + 2 * width * shape["intermediate_size"]
    full_layer = weights * lengths.sum() + 2 * width * (lengths**2).sum()
    last_layer = weights * len(lengths) + 2 * width * shape["num_attention_heads"] * lengths.sum()
    return float(6 * ((layers - 1) * full_layer + last_layer) / peak / steps)


def counted(start: Callable[[], Step]) -> dict[str, float]:
    """The counts do not depend on the size of a batch, and bf16 is slow on a CPU, so each has two rows."""
    with SimulatedCard() as card:
        step = start()
        step(np.arange(2))
        operations, waits = card.operations, card.waits.total()
        for turn in range(COUNTED_STEPS):
            step(np.arange(2) + turn)
    return {
        "operations": (card.operations - operations) / COUNTED_STEPS,
        "waits": (card.waits.total() - waits) / COUNTED_STEPS,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--shape", choices=SHAPES, default="tiny2")
    parser.add_argument("--json", type=Path)
    parser.add_argument("--steps", type=int, help="timed steps for each contender")
    arguments = parser.parse_args()
    steps = arguments.steps or (20 if arguments.shape == "tiny2" else 8)
    [texts] = read_columns(arguments.file, "text")
    generator = np.random.default_rng(0)
    labels = generator.integers(CLASSES, size=len(texts))

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = make_checkpoint(Path(scratch) / "model", arguments.shape, texts)
        settings = Encoder(checkpoint=str(folder), **RECIPES[arguments.shape])
        column = LabelColumn(name="label", classes=[str(index) for index in range(CLASSES)])
        examples = Examples([(text,) for text in texts], {"label": column.target(list(map(str, labels)))})
        task = Task(Schema(text_columns=["text"], columns=[column]), examples)
        pretrained = open_pretrained(find_checkpoint(settings), settings)
        stepper = start_fit(pretrained, settings, task)
        padded, to_longest = stock_steps(folder, texts, labels, settings.lr)

        # All contenders take the same rows. Sorting within so few would leave stock_tuned more padding than a
        # whole epoch does, so its batches are cut from the whole sorted file and the others get them shuffled.
        lengths = stepper.tokens.lengths
        by_length = np.argsort(lengths, kind="stable")
        starts = np.clip(((np.arange(steps) + 0.5) / steps * len(texts)).astype(int) - settings.batch // 2, 0, None)
        equal = np.stack([by_length[min(start, len(texts) - settings.batch) :][: settings.batch] for start in starts])
        mixed = generator.permutation(equal.ravel()).reshape(equal.shape)
        contenders = {
            # Every padded step costs the same, so one is enough.
            "stock_padded": (padded, mixed[:1]),
            "stock_default": (to_longest, mixed),
            "stock_tuned": (to_longest, generator.permutation(equal)),
            "ours": (stepper.step, mixed),
        }
        seconds: dict[str, list[float]] = {name: [] for name in contenders}
        for step in (to_longest, stepper.step):
            step(mixed[0])
        for turn in range(steps):
            for name, (step, batches) in contenders.items():
                if turn < len(batches):
                    seconds[name].append(timed(partial(step, batches[turn])))
        on_card, two_rows = replace(task, device="cuda"), settings.model_copy(update={"batch": 2})
        counts = {
            "stock": counted(lambda: stock_steps(folder, texts, labels, settings.lr, "cuda")[1]),
            "ours": counted(lambda: start_fit(pretrained, two_rows, on_card).step),
        }

    means = {name: float(np.mean(values)) for name, values in seconds.items()}
    means["floor"] = floor_seconds(SHAPES[arguments.shape], lengths[mixed.ravel()], steps)
    result = {
        "seconds_per_step": means,
        "times_ours": {name: round(mean / means["ours"], 2) for name, mean in means.items()},
        "a_step_on_a_simulated_card": counts,
        "tokens_per_row": round(float(lengths[mixed].mean()), 1),
        "threads": torch.get_num_threads(),
        "torch": torch.__version__,
    }
    publish(result, arguments.json)


if __name__ == "__main__":
    main()
