"""The trial that a card must pass before CUDA graphs train anything. It is run in a process of its own.

The same steps are taken with graphs and without, at a rate that changes at every step, in three exercises:

- Short texts with no dropout, in two shapes by turns and a short batch. These are timed.
- Texts of `max_len` tokens with no dropout, as long rows and many tokens take other kernels.
- Those with dropout, which takes others again. The two ways then draw different masks, and can agree only roughly.
"""

import math
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from dubclf.classifiers.encoder.device import is_lack_of_card_memory, pick_device
from dubclf.classifiers.encoder.fit import open_for_training, start_fit
from dubclf.classifiers.encoder.fixed_step import FixedStepper
from dubclf.classifiers.encoder.graph_verdicts import GraphVerdict
from dubclf.classifiers.encoder.kind import Encoder
from dubclf.classifiers.encoder.lanes import LanePlan
from dubclf.classifiers.encoder.step import Stepper
from dubclf.classifiers.protocol import Examples, Task
from dubclf.portable.schema import Floats, Ints, LabelColumn, Schema
from dubclf.portable.text import Text
from dubclf.support.errors import is_lack_of_memory, shorten
from dubclf.support.files import write_json
from dubclf.support.messages import message

ROUNDS = 12
# By the end of these, each shape has been captured.
UNTIMED_ROUNDS = 3
FEWEST_ROWS = 8
MOST_ROWS = 64
LONG_STEPS = 6
# Above 3,072 tokens, the embeddings' backward pass sorts them.
LONG_BATCH_TOKENS = 3200
# The two steps round differently in bf16. A wrong input, rate or gradient goes far beyond these.
LOSS_TOLERANCE = 0.03
MOVEMENT_TOLERANCE = 0.03
# With dropout: for the loss, and for the length of the movement as a share.
ROUGH_TOLERANCE = 0.25
WORDS = {"a": "да курьер посылка адрес", "b": "нет карта оплата чек", "c": "может возврат обмен брак"}
COLUMN = LabelColumn(name="trial", classes=list(WORDS))


@dataclass(frozen=True)
class Exercise:
    settings: Encoder
    examples: Examples
    batches: list[Ints]
    # The batches take this many shapes by turns.
    shapes: int = 1
    has_dropout: bool = False


@dataclass(frozen=True)
class GraphTrialResult:
    losses: Floats
    # How the weights have moved: the whole encoder's, its embeddings' alone, and the heads'. Each is one vector.
    movements: list[torch.Tensor]
    milliseconds_a_step: float


@dataclass(frozen=True)
class Gaps:
    """Between the two ways through an exercise. A movement's is the largest, as a share of the plain one's length."""

    loss: float
    # Adam moves every weight by about the rate whatever its gradient, so the length alone says little.
    movement: float
    length: float
    speed: float


def try_graphs(settings: Encoder, device: str) -> GraphVerdict:
    """On the entry's checkpoint, with its pooling and about its batch size."""
    try:
        short, long, with_dropout = (_compare(exercise, device) for exercise in _exercises(settings))
    except Exception as error:  # CUDA's errors have no common type
        if is_lack_of_card_memory(error) or is_lack_of_memory(error):
            return GraphVerdict(failure=message("graphs_lacked_memory"), is_lasting=False)
        return GraphVerdict(failure=message("graphs_failed", error=shorten(str(error), 200)))

    agrees = all(gaps.loss <= LOSS_TOLERANCE and gaps.movement <= MOVEMENT_TOLERANCE for gaps in (short, long))
    agrees_roughly = with_dropout.loss <= ROUGH_TOLERANCE and with_dropout.length <= ROUGH_TOLERANCE
    movement_gap = round(max(short.movement, long.movement), 4)
    if not (agrees and agrees_roughly):
        return GraphVerdict(failure=message("graphs_disagreed"), movement_gap=movement_gap)
    failure = None if short.speed > 1 else message("graphs_were_no_faster")
    return GraphVerdict(failure=failure, speed=round(short.speed, 2), movement_gap=movement_gap)


def _exercises(entry: Encoder) -> list[Exercise]:
    def settings_for(rows: int, steps: int) -> Encoder:
        # Rates at which any checkpoint learns the texts steadily.
        recipe = {"batch": rows, "epochs": steps, "lr": 2e-5, "head_lr": 2e-3, "head_init": "random", "warmup": 0.25}
        return entry.model_copy(update=recipe)

    rows = min(max(entry.batch, FEWEST_ROWS), MOST_ROWS)
    chance = np.random.default_rng(0)
    lengths = [*chance.integers(1, 5, rows), *chance.integers(4, 12, 2 * rows)]
    short = Exercise(settings_for(rows, ROUNDS), _examples(lengths), _batches(rows), shapes=3)

    rows = min(math.ceil(LONG_BATCH_TOKENS / entry.max_len), MOST_ROWS)
    batches = [chance.permutation(2 * rows)[:rows] for _ in range(LONG_STEPS)]
    long = Exercise(settings_for(rows, LONG_STEPS // 2), _examples([entry.max_len] * 2 * rows), batches)
    return [short, long, replace(long, has_dropout=True)]


def _compare(exercise: Exercise, device: str) -> Gaps:
    plain = _train(exercise, device, with_graphs=False)
    graphed = _train(exercise, device, with_graphs=True)
    pairs = list(zip(plain.movements, graphed.movements, strict=True))
    return Gaps(
        loss=float(np.abs(graphed.losses - plain.losses).mean()),
        # Unlike Python's max, numpy's passes on a NaN.
        movement=float(np.max([(other - one).norm() / one.norm() for one, other in pairs])),
        length=float(np.max([abs(other.norm() / one.norm() - 1) for one, other in pairs])),
        speed=plain.milliseconds_a_step / graphed.milliseconds_a_step,
    )


def _examples(lengths: list[int]) -> Examples:
    """Texts of so many words. Each is of its class's own."""
    chance = np.random.default_rng(0)
    labels = chance.choice(COLUMN.classes, len(lengths)).tolist()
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


def _train(exercise: Exercise, device: str, with_graphs: bool) -> GraphTrialResult:
    settings = exercise.settings
    task = Task(Schema(text_columns=["text"], columns=[COLUMN]), exercise.examples, device=device)
    stepper = start_fit(open_for_training(settings), settings, task)
    if stepper.saves_memory:
        raise torch.OutOfMemoryError
    for module in stepper.network.modules():
        if isinstance(module, torch.nn.Dropout) and not exercise.has_dropout:
            module.p = 0.0
    batches = exercise.batches
    shapes = exercise.shapes
    if with_graphs:
        # A shape for each kind of batch, which holds the largest of that kind.
        plans = [LanePlan.for_batches(stepper.tokens.lengths, batches[kind::shapes]) for kind in range(shapes)]
        stepper = FixedStepper.in_place_of(
            stepper, LanePlan(plans[0].width, sorted(max(plan.lane_counts) for plan in plans))
        )
    first_weights = _weights_by_part(stepper)

    untimed = shapes * UNTIMED_ROUNDS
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
    weights = zip(first_weights, _weights_by_part(stepper), strict=True)
    movements = [last - first for first, last in weights]
    return GraphTrialResult(np.array(stepper.losses()), movements, start.elapsed_time(end) / len(batches[untimed:]))


def _weights_by_part(stepper: Stepper) -> list[torch.Tensor]:
    """Only the matrices: the biases of attention's keys have no true gradient, and drift by rounding."""
    network = stepper.network
    return [
        torch.cat([weight.detach().cpu().ravel() for weight in part.parameters() if weight.ndim > 1])
        for part in (network.encoder, network.encoder.embeddings, network.heads)
    ]


if __name__ == "__main__":
    _, device_name, folder = sys.argv
    entry = Encoder.model_validate_json(Path(folder, "settings.json").read_bytes())
    write_json(Path(folder, "verdict.json"), try_graphs(entry, device_name))
