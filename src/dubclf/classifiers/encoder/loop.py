"""The epochs of one fit, and when to stop."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dubclf.classifiers.encoder.step import Stepper
from dubclf.classifiers.protocol import Epoch, FitLog, Step, Task

CURVE_POINTS = 40


class Validation(NamedTuple):
    """On the rows set aside for early stopping."""

    loss: float
    score: float


class TrainingOutcome(NamedTuple):
    log: FitLog
    # What weight decay had made of an unused weight by the best epoch. See `Stepper.decay`.
    decay: float


class EarlyStopping:
    """The best epoch has the highest score, and of equals the lowest loss.

    Patience is spent by each epoch after warm-up that betters neither the best score nor the lowest loss.
    """

    def __init__(self, patience: int) -> None:
        self.patience = patience
        self.best = Validation(loss=math.inf, score=-math.inf)
        self.lowest_loss = math.inf
        self.epochs_without_gain = 0

    def is_best(self, epoch: Epoch, warming_up: bool) -> bool:
        """Take in one epoch's validation results, and say whether they are the best so far."""
        assert epoch.stop_score is not None and epoch.stop_loss is not None
        latest = Validation(loss=epoch.stop_loss, score=epoch.stop_score)
        scores_higher = latest.score > self.best.score
        wins_on_loss = latest.score == self.best.score and latest.loss < self.best.loss
        if scores_higher:
            self.epochs_without_gain = 0
        # On uneven classes macro-F1 can sit at the majority's value for epochs while the model is learning.
        elif not warming_up and latest.loss >= self.lowest_loss:
            self.epochs_without_gain += 1
        self.lowest_loss = min(self.lowest_loss, latest.loss)
        is_best = scores_higher or wins_on_loss
        if is_best:
            self.best = latest
        return is_best

    @property
    def should_stop(self) -> bool:
        return self.epochs_without_gain >= self.patience


def run_epochs(stepper: Stepper, task: Task, validate: Callable[[], Validation] | None) -> TrainingOutcome:
    """Train, and leave the best epoch's weights in the network. With no `validate`, the last epoch is the best."""
    settings = stepper.settings
    epochs = task.last_epoch or settings.epochs
    steps_per_epoch = stepper.total_steps // settings.epochs
    shuffler = np.random.default_rng(settings.seed)
    stopping = EarlyStopping(settings.patience or epochs)
    log = FitLog()
    best_weights = None
    best_decay = 1.0
    for number in range(1, epochs + 1):
        warming_up = stepper.steps_taken < stepper.warmup_steps
        order = shuffler.permutation(len(task.train))
        for start in range(0, len(order), settings.batch):
            stepper.step(order[start : start + settings.batch])
            task.on_step(Step(stepper.steps_taken, epochs * steps_per_epoch, number, epochs))
        losses = stepper.losses()
        epoch = Epoch(train_loss=float(np.mean(losses[-steps_per_epoch:])))
        log.epochs.append(epoch)
        if validate is None:
            log.best_epoch = number
            best_decay = stepper.decay
            continue
        validation = validate()
        epoch.stop_loss = validation.loss
        epoch.stop_score = validation.score
        if stopping.is_best(epoch, warming_up):
            log.best_epoch = number
            best_decay = stepper.decay
            best_weights = stepper.copy_weights()
        if stopping.should_stop:
            break
    if best_weights is not None:
        stepper.restore_weights(best_weights)
    log.loss_curve = _loss_curve(losses, steps_per_epoch)
    return TrainingOutcome(log, best_decay)


def _loss_curve(losses: list[float], steps_per_epoch: int) -> list[tuple[float, float]]:
    """For each of a few even spans of steps: the epochs done at its end, and its mean loss."""
    spans = np.array_split(np.arange(len(losses)), min(CURVE_POINTS, len(losses)))
    return [(float(span[-1] + 1) / steps_per_epoch, float(np.take(losses, span).mean())) for span in spans]
