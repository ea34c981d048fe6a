"""The trial that a card must pass before CUDA graphs train anything. It is run in a process of its own.

The same few dozen steps are taken with graphs and without, with no dropout: two shapes in turn, a short batch, and a
rate that changes at every step.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from dubclf.classifiers.encoder.device import CardMemoryError, pick_device
from dubclf.classifiers.encoder.fit import open_for_training, start_fit
from dubclf.classifiers.encoder.fixed_step import FixedStepper
from dubclf.classifiers.encoder.graph_verdicts import GraphVerdict
from dubclf.classifiers.encoder.kind import Encoder
from dubclf.classifiers.encoder.lanes import LanePlan
from dubclf.classifiers.encoder.step import Stepper
from dubclf.classifiers.protocol import Examples, Task
from dubclf.portable.schema import Floats, Ints, LabelColumn, Schema
from dubclf.portable.text import Text
from dubclf.support.errors import shorten
from dubclf.support.files import write_json
from dubclf.support.messages import message

ROUNDS = 12
# By the end of these, each shape has been captured.
UNTIMED_ROUNDS = 3
FEWEST_ROWS = 8
MOST_ROWS = 64
# The two steps round differently in bf16. A wrong input or rate goes far beyond these.
LOSS_TOLERANCE = 0.03
MOVEMENT_TOLERANCE = 0.15
WORDS = {"a": "да курьер посылка адрес", "b": "нет карта оплата чек", "c": "может возврат обмен брак"}
COLUMN = LabelColumn(name="trial", classes=list(WORDS))


@dataclass(frozen=True)
class GraphTrialResult:
    losses: Floats
    # How far each of the optimiser's groups of weights has moved.
    movements: Floats
    milliseconds_a_step: float


def try_graphs(settings: Encoder, device: str) -> GraphVerdict:
    """On the entry's checkpoint, with its pooling and about its batch size."""
    rows = min(max(settings.batch, FEWEST_ROWS), MOST_ROWS)
    # Rates at which any checkpoint learns the texts steadily.
    recipe = {"batch": rows, "epochs": ROUNDS, "lr": 2e-5, "head_lr": 2e-3, "head_init": "random", "warmup": 0.25}
    settings = settings.model_copy(update=recipe)
    task = Task(Schema(text_columns=["text"], columns=[COLUMN]), _examples(rows), device=device)
    try:
        plain = _train(settings, task, with_graphs=False)
        graphed = _train(settings, task, with_graphs=True)
    except (torch.OutOfMemoryError, CardMemoryError):
        return GraphVerdict(failure=message("graphs_lacked_memory"), is_lasting=False)
    except Exception as error:  # CUDA's errors have no common type
        return GraphVerdict(failure=message("graphs_failed", error=shorten(str(error), 200)))

    loss_gap = float(np.abs(graphed.losses - plain.losses).mean())
    moved_alike = np.allclose(graphed.movements, plain.movements, rtol=MOVEMENT_TOLERANCE, atol=0)
    if not (loss_gap <= LOSS_TOLERANCE and moved_alike):
        return GraphVerdict(failure=message("graphs_disagreed"))
    speed = plain.milliseconds_a_step / graphed.milliseconds_a_step
    return GraphVerdict(failure=None if speed > 1 else message("graphs_were_no_faster"), speed=round(speed, 2))


def _examples(rows: int) -> Examples:
    """A batch of short texts and two of longer ones. Each text is of its class's own words."""
    chance = np.random.default_rng(0)
    labels = chance.choice(COLUMN.classes, 3 * rows).tolist()
    lengths = [*chance.integers(1, 5, rows), *chance.integers(4, 12, 2 * rows)]
    texts: list[Text] = [
        (" ".join(chance.choice(WORDS[label].split(), size)),) for label, size in zip(labels, lengths, strict=True)
    ]
    return Examples(texts, {COLUMN.name: COLUMN.target(labels)})


def _batches(rows: int) -> list[Ints]:
    """Each round has short texts, longer ones, and a short batch. Their rows differ from round to round."""
    chance = np.random.default_rng(0)
    batches = []
    for _ in range(ROUNDS):
        longer = rows + chance.permutation(2 * rows)
        batches += [chance.choice(rows, rows), longer[:rows], longer[rows : rows + rows // 3]]
    return batches


def _train(settings: Encoder, task: Task, with_graphs: bool) -> GraphTrialResult:
    stepper = start_fit(open_for_training(settings), settings, task)
    if stepper.saves_memory:
        raise torch.OutOfMemoryError
    for module in stepper.network.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    batches = _batches(settings.batch)
    if with_graphs:
        # A shape for each kind of batch, which holds the largest of that kind.
        plans = [LanePlan.for_batches(stepper.tokens.lengths, batches[kind::3]) for kind in range(3)]
        stepper = FixedStepper.in_place_of(
            stepper, LanePlan(plans[0].width, sorted(max(plan.lane_counts) for plan in plans))
        )
    first_weights = _weights_by_group(stepper)

    untimed = 3 * UNTIMED_ROUNDS
    for batch in batches[:untimed]:
        stepper.step(batch)
    with torch.cuda.device(pick_device(task.device)):
        start = torch.cuda.Event(enable_timing=True)
        end = torch.cuda.Event(enable_timing=True)
        torch.cuda.synchronize()
        start.record()
        for batch in batches[untimed:]:
            stepper.step(batch)
        end.record()
        torch.cuda.synchronize()
    weights = zip(first_weights, _weights_by_group(stepper), strict=True)
    movements = np.array([float((last - first).norm()) for first, last in weights])
    return GraphTrialResult(np.array(stepper.losses()), movements, start.elapsed_time(end) / len(batches[untimed:]))


def _weights_by_group(stepper: Stepper) -> list[torch.Tensor]:
    """Only the groups of matrices: the biases of attention's keys have no true gradient, and drift by rounding."""
    groups = [group["params"] for group in stepper.optimizer.param_groups if group["params"][0].ndim > 1]
    return [torch.cat([weight.detach().cpu().ravel() for weight in weights]) for weights in groups]


if __name__ == "__main__":
    _, device_name, folder = sys.argv
    entry = Encoder.model_validate_json(Path(folder, "settings.json").read_bytes())
    write_json(Path(folder, "verdict.json"), try_graphs(entry, device_name))
