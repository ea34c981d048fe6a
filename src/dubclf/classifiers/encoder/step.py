"""One optimiser step, and what is done when a batch does not fit in memory."""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from dubclf.classifiers.encoder.device import SHORTER_ROWS, SMALLER_MODEL, card_memory, out_of_memory, spare_bytes
from dubclf.classifiers.encoder.network import Network
from dubclf.classifiers.encoder.objective import Objective
from dubclf.classifiers.settings import TrainSettings
from dubclf.portable.schema import Ints
from dubclf.portable.tokens import Tokens
from dubclf.support.errors import UserError
from dubclf.support.language import Phrase, tr
from dubclf.support.messages import Message, message

# Reading a number makes the host wait for the card, so losses are read, and checked, this many steps at a time.
CARD_STEPS_PER_READ = 16
FOR_THE_OPTIMISER = Phrase("for the optimiser, which needs four times the room of the weights whatever the batch")


class NotFiniteError(UserError):
    """A loss, a gradient or a score has become NaN or infinite."""


class Stepper:
    """Trains a network with AdamW, at a rate that warms up and then falls linearly to zero.

    A batch that does not fit in memory is halved into pieces whose gradients accumulate. If one row does not fit,
    gradient checkpointing is tried.
    """

    def __init__(
        self,
        network: Network,
        tokens: Tokens,
        objective: Objective,
        settings: TrainSettings,
        total_steps: int,
        on_note: Callable[[Message], None],
    ) -> None:
        self.network = network
        self.tokens = tokens
        self.objective = objective
        self.settings = settings
        self.total_steps = total_steps
        self.warmup_steps = math.ceil(settings.warmup * total_steps)
        self.on_note = on_note
        self.parameters = list(network.train().parameters())
        self.optimizer = torch.optim.AdamW(_parameter_groups(network, settings), fused=True)
        self.steps_taken = 0
        # What weight decay has so far made of a weight that gets no gradient.
        self.decay = 1.0
        # How many of a batch's rows go through the network at once.
        self.piece_rows = settings.batch
        self.checkpointing = False
        self._losses: list[float] = []
        # Each step's loss and the norm of its gradient, still on the device.
        self._unread: list[Tensor] = []

    @property
    def saves_memory(self) -> bool:
        """Whether a whole batch has been found not to fit."""
        return self.piece_rows < self.settings.batch or self.checkpointing

    def step(self, batch: Ints) -> None:
        """Learn from the rows numbered in `batch`."""
        loss = self.backward(batch)
        for group, rate in zip(self.optimizer.param_groups, self._rates(), strict=True):
            group["lr"] = rate
        with card_memory(FOR_THE_OPTIMISER, SMALLER_MODEL):
            norm = self._update_weights()
        self._finish_step(loss, norm)

    def losses(self) -> list[float]:
        """The loss of each step so far. The first loss or gradient that was not finite stops the fit."""
        if not self._unread:
            return self._losses
        for loss, norm in torch.stack(self._unread).view(-1, 2).tolist():
            if not math.isfinite(loss + norm):
                what = tr("gradient") if math.isfinite(loss) else tr("loss")
                cause = (
                    tr("Lower `lr`, or set `clip`.") if self._losses else tr("The checkpoint's weights are damaged.")
                )
                raise NotFiniteError(
                    tr("The {} became NaN or infinite at step {}. {}", what, len(self._losses) + 1, cause)
                )
            self._losses.append(loss)
        self._unread.clear()
        return self._losses

    def _update_weights(self) -> Tensor:
        """Take the optimiser's step, and return the norm that the gradient had before clipping."""
        gradients = [parameter.grad for parameter in self.parameters if parameter.grad is not None]
        norm = torch.nn.utils.get_total_norm(gradients, foreach=True)
        if self.settings.clip is not None:
            torch.nn.utils.clip_grads_with_norm_(self.parameters, self.settings.clip, norm, foreach=True)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return norm

    def _rates(self) -> list[float]:
        """For the coming step, each parameter group's."""
        return [group["peak_lr"] * self._share_of_peak_rate() for group in self.optimizer.param_groups]

    def _finish_step(self, loss: Tensor, norm: Tensor) -> None:
        self.decay *= 1 - self.settings.lr * self._share_of_peak_rate() * self.settings.weight_decay
        self.steps_taken += 1
        self._unread += [loss, norm]
        if self.network.device.type == "cpu" or len(self._unread) >= 2 * CARD_STEPS_PER_READ:
            self.losses()

    def backward(self, batch: Ints) -> Tensor:
        """Return the batch's loss and leave its gradients, computed in however many pieces memory allows."""
        if not self.network.training:
            self.network.train()
        while True:
            try:
                pieces = (batch[start : start + self.piece_rows] for start in range(0, len(batch), self.piece_rows))
                return reduce(torch.add, (self._backward_piece(rows, batch) for rows in pieces))
            except torch.OutOfMemoryError:
                pass
            # Outside the handler, whose traceback would keep the failed pass's tensors alive.
            self.optimizer.zero_grad()
            torch.cuda.empty_cache()
            self._use_less_memory()

    def try_longest_batch(self) -> None:
        """Find out before the first epoch how a batch must be split."""
        with card_memory(FOR_THE_OPTIMISER, SMALLER_MODEL):
            # These take the place of AdamW's two moments, which its first step allocates, and of the gradients.
            moments = [torch.empty_like(parameter) for parameter in self.parameters * 3]
        # The gradients' room is freed for the real ones, and the moments' is held through the trial.
        del moments[-len(self.parameters) :]
        self.backward(np.argsort(-self.tokens.lengths, kind="stable")[: self.settings.batch])
        self.optimizer.zero_grad()
        del moments

    def copy_weights(self) -> Tensor:
        """All the weights as one flat tensor, for `restore_weights`. It stays on the card if there is room to spare.

        In one piece, the host waits at most once. Between steps the copy takes only the gradients' room on the card.
        """
        device = self.network.device
        # The last best epoch's copy is still there while this one is made.
        stays = device.type == "cuda" and spare_bytes(device) > 2 * sum(weight.nbytes for weight in self.parameters)
        weights = torch.cat([parameter.detach().ravel() for parameter in self.parameters])
        return weights if stays else weights.cpu()

    def restore_weights(self, weights: Tensor) -> None:
        parts = weights.split([parameter.numel() for parameter in self.parameters])
        for parameter, part in zip(self.parameters, parts, strict=True):
            parameter.detach().copy_(part.view(parameter.shape), non_blocking=True)

    def _backward_piece(self, rows: Ints, batch: Ints) -> Tensor:
        loss = self.objective.loss(self.network(self.tokens.take(rows)), rows, batch)
        loss.backward()
        return loss.detach()

    def _use_less_memory(self) -> None:
        encoder = self.network.encoder
        if self.piece_rows > 1:
            self.piece_rows = math.ceil(self.piece_rows / 2)
            self.on_note(message("batch_split", batch=self.settings.batch, piece=self.piece_rows))
        elif encoder.supports_gradient_checkpointing and not self.checkpointing:
            # transformers 5 has renamed it along the way.
            enable = getattr(encoder, "activation_checkpointing_enable", None) or encoder.gradient_checkpointing_enable
            enable({"use_reentrant": False})
            self.checkpointing = True
            self.on_note(message("checkpointing"))
        else:
            raise out_of_memory(tr("for a single row, however its batches are split"), SHORTER_ROWS)

    def _share_of_peak_rate(self) -> float:
        if self.steps_taken < self.warmup_steps < self.total_steps:
            return self.steps_taken / self.warmup_steps
        return min(1.0, (self.total_steps - self.steps_taken) / max(1, self.total_steps - self.warmup_steps))


def _parameter_groups(network: Network, settings: TrainSettings) -> list[dict[str, object]]:
    """AdamW's groups. Biases and normalisation weights are not decayed, as in transformers' Trainer."""
    groups: list[dict[str, object]] = []
    for module, rate in ((network.encoder, settings.lr), (network.heads, settings.head_lr or settings.lr)):
        matrices = [parameter for parameter in module.parameters() if parameter.ndim > 1]
        vectors = [parameter for parameter in module.parameters() if parameter.ndim <= 1]
        groups.append({"params": matrices, "peak_lr": rate, "weight_decay": settings.weight_decay})
        groups.append({"params": vectors, "peak_lr": rate, "weight_decay": 0.0})
    return groups
