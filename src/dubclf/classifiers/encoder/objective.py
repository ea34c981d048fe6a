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
    """Classes reach the device as a 0/1 matrix and never as indices, so none can be out of range there."""

    target: Bools
    # Zero for an empty cell.
    row_weights: Floats
    # Only in a multi-label column.
    positive_weights: Floats | None


class Objective:
    def __init__(self, schema: Schema, targets: Targets, weighting: str) -> None:
        self.heads = []
        for column in schema.columns:
            target, given = targets[column.name].matrix, targets[column.name].given
            if target.shape[1] != len(column.classes):
                raise ValueError(f"{column.name!r} has {len(column.classes)} classes but labels for {target.shape[1]}")
            by_class = class_weights(targets[column.name], column.multi_label, weighting)
            row_weights = given * (1.0 if column.multi_label else by_class[target.argmax(axis=1)])
            self.heads.append(Head(target, row_weights, by_class if column.multi_label else None))

    def loss(self, logits: list[Tensor], rows: Ints, batch: Ints) -> Tensor:
        """The share of `rows` in the loss of `batch`. The shares of a batch's pieces add up to its loss."""
        shares = []
        for head, scores in zip(self.heads, logits, strict=True):
            target = _like(head.target[rows], scores)
            if head.positive_weights is None:
                losses = functional.cross_entropy(scores, target, reduction="none")
            else:
                losses = functional.binary_cross_entropy_with_logits(
                    scores, target, pos_weight=_like(head.positive_weights, scores), reduction="none"
                ).mean(dim=1)
            shares.append(losses @ _like(head.row_weights[rows] / (head.row_weights[batch].sum() or 1), scores))
        return torch.stack(shares).mean()


def _like(array: np.ndarray, scores: Tensor) -> Tensor:
    return upload(array.astype(np.float32), scores.device)
