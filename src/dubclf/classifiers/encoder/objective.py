"""The loss: the mean over the label columns of each head's loss on its labelled rows."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dubclf.classifiers.encoder.device import upload
from dubclf.classifiers.protocol import class_weights
from dubclf.portable.schema import Bools, Floats, Ints, Schema, Targets


@dataclass(frozen=True)
class Head:
    """What one label column's loss is computed from."""

    # Rows by classes. They reach the device as 0 and 1 and never as indices, so none can be out of range there.
    target: Bools
    # Zero for an empty cell.
    row_weights: Floats
    # Only in a multi-label column.
    positive_weights: Floats | None


class Objective:
    """Cross-entropy for a single-label column, and binary cross-entropy for a multi-label one."""

    def __init__(self, schema: Schema, targets: Targets, weighting: str) -> None:
        self.heads = []
        for column in schema.columns:
            target = targets[column.name]
            class_count = target.matrix.shape[1]
            if class_count != len(column.classes):
                raise ValueError(f"{column.name!r} has {len(column.classes)} classes but labels for {class_count}")
            by_class = class_weights(target, column.multi_label, weighting)
            if column.multi_label:
                head = Head(target.matrix, row_weights=target.given.astype(float), positive_weights=by_class)
            else:
                row_weights = target.given * by_class[target.matrix.argmax(axis=1)]
                head = Head(target.matrix, row_weights=row_weights, positive_weights=None)
            self.heads.append(head)
        self.table_width = sum(head.target.shape[1] + 1 for head in self.heads)

    def loss(self, logits: list[Tensor], rows: Ints, batch: Ints) -> Tensor:
        """The share of `rows` in the loss of `batch`. The shares of a batch's pieces add up to its loss."""
        device = logits[0].device
        return self.loss_by_table(logits, upload(self.table(rows, batch), device), self.positive_weights_on(device))

    def table(self, rows: Ints, batch: Ints) -> Floats:
        """For each of `rows`, head after head: its targets, and then its share of the weight of `batch`."""
        parts: list[np.ndarray] = []
        for head in self.heads:
            batch_weight = head.row_weights[batch].sum() or 1
            parts += [head.target[rows], head.row_weights[rows, None] / batch_weight]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def positive_weights_on(self, device: torch.device) -> list[Tensor | None]:
        weights = [head.positive_weights for head in self.heads]
        return [None if by_class is None else upload(by_class.astype(np.float32), device) for by_class in weights]

    def loss_by_table(self, logits: list[Tensor], table: Tensor, positive_weights: list[Tensor | None]) -> Tensor:
        """The loss from tensors alone, which are all on one device."""
        parts = table.split([scores.shape[1] + 1 for scores in logits], dim=1)
        shares = []
        for scores, part, by_class in zip(logits, parts, positive_weights, strict=True):
            target = part[:, :-1].contiguous()
            if by_class is None:
                losses = functional.cross_entropy(scores, target, reduction="none")
            else:
                losses = functional.binary_cross_entropy_with_logits(
                    scores, target, pos_weight=by_class, reduction="none"
                ).mean(dim=1)
            shares.append(losses @ part[:, -1].contiguous())
        return torch.stack(shares).mean()
