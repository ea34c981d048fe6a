"""Early stopping."""

import math

from dubclf.support.records import Epoch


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
