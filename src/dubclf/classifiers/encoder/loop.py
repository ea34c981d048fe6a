"""The epochs of one fit, and when to stop."""

import math
from collections.abc import Callable

import numpy as np

from dubclf.classifiers.encoder.step import Stepper
from dubclf.classifiers.protocol import Epoch, FitLog, Step, Task

CURVE_POINTS = 40

# Gives the loss and the score on the rows set aside for early stopping.
Validate = Callable[[], tuple[float, float]]


class EarlyStopping:
    def __init__(self, patience: int) -> None:
        self.patience = patience
        self.best = (-math.inf, -math.inf)
        self.lowest_loss = math.inf
        self.epochs_without_gain = 0

    def is_best(self, epoch: Epoch, warming_up: bool) -> bool:
        """Take in one epoch's validation results, and say whether they are the best so far."""
        assert epoch.stop_score is not None and epoch.stop_loss is not None
        result = (epoch.stop_score, -epoch.stop_loss)
        if epoch.stop_score > self.best[0]:
            self.epochs_without_gain = 0
        # On uneven classes macro-F1 can sit at the majority's value for epochs while the model is learning.
        elif not warming_up and epoch.stop_loss >= self.lowest_loss:
            self.epochs_without_gain += 1
        self.lowest_loss = min(self.lowest_loss, epoch.stop_loss)
        self.best, previous = max(self.best, result), self.best
        return result > previous

    @property
    def should_stop(self) -> bool:
        return self.epochs_without_gain >= self.patience


def run_epochs(stepper: Stepper, task: Task, validate: Validate | None) -> tuple[FitLog, float]:
    """Train, leave the best epoch's weights in the network, and return the log and those weights' decay."""
    settings = stepper.settings
    epochs = task.last_epoch or settings.epochs
    steps_per_epoch = stepper.total_steps // settings.epochs
    shuffler = np.random.default_rng(settings.seed)
    stopping = EarlyStopping(settings.patience or epochs)
    log, best_weights, decay = FitLog(), None, 1.0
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
            log.best_epoch, decay = number, stepper.decay
            continue
        epoch.stop_loss, epoch.stop_score = validate()
        if stopping.is_best(epoch, warming_up):
            log.best_epoch, decay = number, stepper.decay
            best_weights = stepper.copy_weights()
        if stopping.should_stop:
            break
    if best_weights is not None:
        stepper.restore_weights(best_weights)
    spans = np.array_split(np.arange(len(losses)), min(CURVE_POINTS, len(losses)))
    log.loss_curve = [(float(span[-1] + 1) / steps_per_epoch, float(np.take(losses, span).mean())) for span in spans]
    return log, decay
