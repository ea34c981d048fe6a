"""A training step of fixed shapes, for BERT. A card replays it as a CUDA graph, with a few calls in place of hundreds.

A graph repeats the addresses and the Python numbers that it was captured with. So all that changes from step to step
is copied into tensors that stay in place: the rows, their targets and weights, and the rates.
"""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from dubclf.classifiers.encoder.lanes import LanePlan
from dubclf.classifiers.encoder.step import Stepper
from dubclf.portable.schema import Ints


class FixedStepper(Stepper):
    """It learns what `Stepper` does, but never splits a batch. On a CPU it calls its step in place of replaying it."""

    def __init__(self, *arguments: Any, plan: LanePlan | None = None) -> None:
        super().__init__(*arguments)
        device = self.network.device
        rows = self.settings.batch
        self.plan = plan or LanePlan.for_epochs(self.tokens.lengths, rows)
        self.graphs = Graphs(device) if device.type == "cuda" else None
        # The input for each number of lanes.
        self._layouts: dict[int, Tensor] = {}

        # One upload fills this: each parameter group's rate, and then a batch's `Objective.table`.
        groups = self.optimizer.param_groups
        self._numbers = torch.zeros(len(groups) + rows * self.objective.table_width, device=device)
        self._table = self._numbers[len(groups) :].view(rows, -1)
        for position, group in enumerate(groups):
            group["lr"] = self._numbers[position]
            group["capturable"] = self.graphs is not None
        self._positive_weights = self.objective.positive_weights_on(device)
        # The loss and the gradient's norm. What a graph makes itself is overwritten when another is replayed.
        self._result = torch.zeros(2, device=device)

    @classmethod
    def in_place_of(cls, plain: Stepper, plan: LanePlan | None = None) -> Self:
        """For the same fit, which has taken no step yet."""
        return cls(
            plain.network, plain.tokens, plain.objective, plain.settings, plain.total_steps, plain.on_note, plan=plan
        )

    def step(self, batch: Ints) -> None:
        if not self.network.training:
            self.network.train()
        layout = self.plan.lay_out(self.tokens.take(batch), self.network.encoder.config.pad_token_id or 0)
        lanes = layout.shape[1]
        self._load_layout(layout)
        self._load_numbers(batch)
        learn = partial(self._learn, self._layouts[lanes])
        if self.graphs:
            self.graphs.run(lanes, learn, may_capture=lanes in self.plan.lane_counts)
        else:
            learn()
        self._finish_step(*self._result.clone())

    def _load_layout(self, layout: Ints) -> None:
        lanes = layout.shape[1]
        if lanes not in self._layouts:
            self._layouts[lanes] = torch.empty(layout.shape, dtype=torch.int64, device=self.network.device)
        self._layouts[lanes].copy_(torch.from_numpy(layout), non_blocking=True)

    def _load_numbers(self, batch: Ints) -> None:
        # The rows that a short batch lacks have no weight.
        table = np.pad(self.objective.table(batch, batch), ((0, self.settings.batch - len(batch)), (0, 0)))
        numbers = np.concatenate([self._rates(), table.ravel()], dtype=np.float32)
        self._numbers.copy_(torch.from_numpy(numbers), non_blocking=True)

    def _learn(self, layout: Tensor) -> None:
        """Forward, backward, clipping and AdamW. Nothing here may read a value on the host, or upload one."""
        logits = self.network.logits(self.network.lane_features(layout, self.settings.batch))
        loss = self.objective.loss_by_table(logits, self._table, self._positive_weights)
        loss.backward()
        norm = self._update_weights()
        self._result.copy_(torch.stack([loss.detach(), norm]))


class Graphs:
    """A CUDA graph for each shape of some work, which leaves nothing behind but what it writes in place."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.captured: dict[int, torch.cuda.CUDAGraph] = {}
        self._warmed_up: set[int] = set()
        # Only one runs at a time, so they can share their memory.
        self._pool = torch.cuda.graph_pool_handle()

    def run(self, shape: int, work: Callable[[], None], may_capture: bool) -> None:
        """A shape's first run is a plain one, which lets AdamW and the libraries set themselves up."""
        with torch.cuda.device(self.device):
            if shape not in self._warmed_up or not may_capture:
                self._run_plainly(work)
                self._warmed_up.add(shape)
                return
            if shape not in self.captured:
                graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph, pool=self._pool, stream=_side_stream(self.device)):
                    work()
                self.captured[shape] = graph
            # Capturing has run nothing.
            self.captured[shape].replay()

    def _run_plainly(self, work: Callable[[], None]) -> None:
        """On the stream that captures, as torch asks."""
        stream = _side_stream(self.device)
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream), warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*capturable=True")
            work()
        torch.cuda.current_stream().wait_stream(stream)


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """One for all fits, since cuBLAS keeps a workspace for each stream that it has ever seen."""
    return torch.cuda.Stream(device)
