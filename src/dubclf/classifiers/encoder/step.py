"""One optimiser step, and what is done when a batch does not fit in memory."""

import math
from collections.abc import Callable

import numpy as np
import torch

from dubclf.classifiers.encoder.network import Network
from dubclf.classifiers.encoder.objective import Objective
from dubclf.classifiers.encoder.tokens import Tokens
from dubclf.classifiers.settings import TrainSettings
from dubclf.core.errors import UserError
from dubclf.core.schema import Ints


class Stepper:
    def __init__(
        self,
        network: Network,
        tokens: Tokens,
        objective: Objective,
        settings: TrainSettings,
        total_steps: int,
        on_note: Callable[[str], None],
    ) -> None:
        self.network, self.tokens, self.objective, self.settings = network, tokens, objective, settings
        self.total_steps, self.warmup_steps = total_steps, math.ceil(settings.warmup * total_steps)
        self.on_note = on_note
        self.parameters = list(network.parameters())
        self.optimizer = torch.optim.AdamW(_parameter_groups(network, settings), fused=True)
        self.steps_taken = 0
        # What weight decay has so far made of a weight that gets no gradient.
        self.decay = 1.0
        self.piece_rows, self.checkpointing = settings.batch, False

    def step(self, batch: Ints) -> float:
        """Learn from the rows numbered in `batch`, and return their loss."""
        loss = self.backward(batch)
        gradients = [parameter.grad for parameter in self.parameters if parameter.grad is not None]
        norm = torch.nn.utils.get_total_norm(gradients, foreach=True)
        if not math.isfinite(loss + norm.item()):
            what = "gradient" if math.isfinite(loss) else "loss"
            cause = "Lower `lr`, or set `clip`." if self.steps_taken else "The checkpoint's weights are damaged."
            raise UserError(f"The {what} became NaN or infinite at step {self.steps_taken + 1}. {cause}")
        if self.settings.clip is not None:
            torch.nn.utils.clip_grads_with_norm_(self.parameters, self.settings.clip, norm, foreach=True)
        share = self._share_of_peak_rate()
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak_lr"] * share
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.decay *= 1 - self.settings.lr * share * self.settings.weight_decay
        self.steps_taken += 1
        return loss

    def backward(self, batch: Ints) -> float:
        """Leave the gradients of the whole batch's loss, in however many pieces memory allows."""
        self.network.train()
        while True:
            try:
                return sum(
                    self._backward_piece(batch[at : at + self.piece_rows], batch)
                    for at in range(0, len(batch), self.piece_rows)
                )
            except torch.OutOfMemoryError:
                pass
            # Outside the handler, whose traceback would keep the failed pass's tensors alive.
            self.optimizer.zero_grad()
            torch.cuda.empty_cache()
            self._use_less_memory()

    def try_longest_batch(self) -> None:
        """Find out before the first epoch how a batch must be split."""
        # These take the place of AdamW's two moments, which its first step allocates.
        moments = [torch.empty_like(parameter) for parameter in self.parameters * 2]
        self.backward(np.argsort(-self.tokens.lengths, kind="stable")[: self.settings.batch])
        self.optimizer.zero_grad()
        del moments

    def _backward_piece(self, rows: Ints, batch: Ints) -> float:
        loss = self.objective.loss(self.network(self.tokens.take(rows)), rows, batch)
        loss.backward()
        return loss.item()

    def _use_less_memory(self) -> None:
        encoder = self.network.encoder
        if self.piece_rows > 1:
            self.piece_rows = math.ceil(self.piece_rows / 2)
            self.on_note(
                f"Out of memory, so each batch of {self.settings.batch} now runs in pieces of {self.piece_rows}, "
                "with the same loss and gradients."
            )
        elif encoder.supports_gradient_checkpointing and not self.checkpointing:
            # transformers 5 has renamed it along the way.
            enable = getattr(encoder, "activation_checkpointing_enable", None) or encoder.gradient_checkpointing_enable
            enable({"use_reentrant": False})
            self.checkpointing = True
            self.on_note("Still out of memory, so gradient checkpointing is now on. It is slower and learns the same.")
        else:
            raise torch.OutOfMemoryError("one row does not fit, even with gradient checkpointing")

    def _share_of_peak_rate(self) -> float:
        if self.steps_taken < self.warmup_steps < self.total_steps:
            return self.steps_taken / self.warmup_steps
        return min(1.0, (self.total_steps - self.steps_taken) / max(1, self.total_steps - self.warmup_steps))


def _parameter_groups(network: Network, settings: TrainSettings) -> list[dict[str, object]]:
    """Biases and normalisation weights are not decayed, as in transformers' Trainer."""
    return [
        {
            "params": [parameter for parameter in module.parameters() if (parameter.ndim > 1) == decayed],
            "peak_lr": rate,
            "weight_decay": settings.weight_decay if decayed else 0.0,
        }
        for module, rate in ((network.encoder, settings.lr), (network.heads, settings.head_lr or settings.lr))
        for decayed in (True, False)
    ]
