"""One fit of an encoder, from its pretrained weights to a model that can score any text."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch

from dubclf.analysis.fit_calibration import log_loss
from dubclf.analysis.score import score
from dubclf.classifiers.checkpoints import find_checkpoint
from dubclf.classifiers.encoder.compact import compact_tables, expand_tables
from dubclf.classifiers.encoder.device import (
    SMALLER_MODEL,
    CardMemoryError,
    cap_to_free_memory,
    card_memory,
    describe,
    is_lack_of_card_memory,
    pick_device,
)
from dubclf.classifiers.encoder.fixed_step import FixedStepper
from dubclf.classifiers.encoder.graph_verdicts import GraphVerdict, graphs_are_proven, remember
from dubclf.classifiers.encoder.kind import Encoder
from dubclf.classifiers.encoder.loop import Validation, run_epochs
from dubclf.classifiers.encoder.model import EncoderModel
from dubclf.classifiers.encoder.network import Network, takes_square_mask
from dubclf.classifiers.encoder.objective import Objective
from dubclf.classifiers.encoder.pretrained import Pretrained, open_pretrained
from dubclf.classifiers.encoder.probe import start_heads_from_probe
from dubclf.classifiers.encoder.products import free_buffers
from dubclf.classifiers.encoder.step import NotFiniteError, Stepper
from dubclf.classifiers.protocol import FitLog, GraphsFailedError, Task
from dubclf.portable.calibration import Calibration
from dubclf.portable.schema import Schema, Targets
from dubclf.portable.tokens import Tokens
from dubclf.support.console import note
from dubclf.support.errors import UserError, is_lack_of_memory, shorten
from dubclf.support.language import tr
from dubclf.support.messages import message

HEAD_DROPOUT = 0.1
HEAD_INIT_STD = 0.02


def open_for_training(settings: Encoder) -> Pretrained:
    """The entry's pretrained encoder, once it is known to suit the entry's pooling."""
    pretrained = open_pretrained(find_checkpoint(settings), settings)
    if settings.pooling == "cls" and not pretrained.looks_ahead:
        raise UserError(
            tr(
                "In {} the first token sees no others, so every text would get the same answer. Set `pooling:"
                " mean` in its entry.",
                settings.checkpoint,
            )
        )
    return pretrained


def could_use_graphs(pretrained: Pretrained, device: torch.device) -> bool:
    return device.type == "cuda" and takes_square_mask(pretrained.encoder)


def fit_encoder(settings: Encoder, task: Task) -> tuple[EncoderModel, FitLog]:
    """The fine-tuned model at its best epoch, and how its training went."""
    pretrained = open_for_training(settings)
    device = pick_device(task.device)
    uses_graphs = task.graphs and could_use_graphs(pretrained, device) and graphs_are_proven(settings, device)
    stop_tokens = pretrained.tokenizer(task.stop.texts) if task.stop else None
    stepper = start_fit(pretrained, settings, task, stop_tokens)
    if uses_graphs and stepper.saves_memory:
        note(tr("Training without CUDA graphs: {}.", message("graphs_cannot_split")))
        uses_graphs = False
    network = stepper.network
    validate = None
    if task.stop and stop_tokens:
        validate = partial(_validate, network, stop_tokens, task.schema, task.stop.targets)
    if uses_graphs:
        with _failing_back(settings, device):
            # Its graphs must die with this call. When a graph dies, torch frees its stream's cuBLAS workspace, and a
            # later fit's graphs on that stream would go on writing there.
            outcome = run_epochs(FixedStepper.in_place_of(stepper), task, validate)
    else:
        outcome = run_epochs(stepper, task, validate)
    del stepper  # its optimiser's memory makes room for the full tables
    free_buffers()
    expand_tables(network.encoder, outcome.decay)
    with card_memory(tr("while loading the trained model's whole vocabulary"), SMALLER_MODEL):
        network.to(device)
    log = outcome.log
    log.device = describe(device, settings.precision) + (", CUDA graphs" if uses_graphs else "")
    return EncoderModel(network, pretrained.tokenizer, task.schema, pretrained.stock_tokenizer), log


@contextmanager
def _failing_back(settings: Encoder, device: torch.device) -> Iterator[None]:
    """Turn any error that graphs may have caused into a `GraphsFailedError`, and remember one that will last."""
    try:
        yield
    except NotFiniteError as error:
        # The rate is the likelier cause, so this is not held against the card. If it is, the plain step will say so.
        raise GraphsFailedError(str(message("graphs_gave_nan"))) from error
    except (RuntimeError, CardMemoryError) as error:
        if is_lack_of_card_memory(error):
            raise GraphsFailedError(str(message("graphs_lacked_memory"))) from error
        if is_lack_of_memory(error):
            raise
        failure = message("graphs_failed", error=shorten(str(error), 200))
        remember(GraphVerdict(failure=failure), settings, device)
        raise GraphsFailedError(str(failure)) from error


def start_fit(pretrained: Pretrained, settings: Encoder, task: Task, stop_tokens: Tokens | None = None) -> Stepper:
    """A stepper that is ready for its first step, with a fresh network on the task's device."""
    device = pick_device(task.device)
    tokens = pretrained.tokenizer(task.train.texts)
    objective = Objective(task.schema, task.train.targets, settings.class_weights)
    torch.manual_seed(settings.seed)
    encoder = pretrained.fresh_encoder()
    compact_tables(encoder, [tokens, stop_tokens] if stop_tokens else [tokens])
    probed = settings.head_init == "probe"
    class_counts = [len(column.classes) for column in task.schema.columns]
    # A probe is fitted to whole features, and dropping some would undo its start.
    network = Network(encoder, class_counts, settings.pooling, 0.0 if probed else HEAD_DROPOUT, settings.precision)
    for name, parameter in network.heads.named_parameters():
        torch.nn.init.normal_(parameter, std=HEAD_INIT_STD if name.endswith("weight") else 0.0)
    with card_memory(tr("while loading {}", settings.checkpoint), SMALLER_MODEL):
        if device.type == "cuda":
            cap_to_free_memory(device)
        network.to(device)
    if probed:
        start_heads_from_probe(network, tokens, objective)
    total_steps = settings.epochs * math.ceil(len(tokens) / settings.batch)
    stepper = Stepper(network, tokens, objective, settings, total_steps, task.on_note)
    if device.type == "cuda":
        stepper.try_longest_batch()
    return stepper


def _validate(network: Network, tokens: Tokens, schema: Schema, targets: Targets) -> Validation:
    losses = []
    predicted = {}
    for column, logits in zip(schema.columns, network.score(tokens), strict=True):
        if not np.isfinite(logits).all():
            raise NotFiniteError(
                tr("The scores on the early-stopping rows became NaN or infinite. Lower `lr`, or set `clip`.")
            )
        uncalibrated = Calibration.plain(column)
        target = targets[column.name]
        predicted[column.name] = uncalibrated.decide(uncalibrated.probabilities(logits))
        if target.given.any():
            losses.append(log_loss(column, logits[target.given], target.matrix[target.given]))
    return Validation(loss=float(np.mean(losses)), score=score(targets, predicted))
