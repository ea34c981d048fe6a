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

    def loss(self, logits: list[Tensor], rows: Ints, batch: Ints) -> Tensor:
        """The share of `rows` in the loss of `batch`. The shares of a batch's pieces add up to its loss."""
        shares = []
        for head, scores in zip(self.heads, logits, strict=True):
            target = _upload_beside(head.target[rows], scores)
            if head.positive_weights is None:
                losses = functional.cross_entropy(scores, target, reduction="none")
            else:
                losses = functional.binary_cross_entropy_with_logits(
                    scores, target, pos_weight=_upload_beside(head.positive_weights, scores), reduction="none"
                ).mean(dim=1)
            batch_weight = head.row_weights[batch].sum() or 1
            shares.append(losses @ _upload_beside(head.row_weights[rows] / batch_weight, scores))
        return torch.stack(shares).mean()


def _upload_beside(array: np.ndarray, scores: Tensor) -> Tensor:
    return upload(array.astype(np.float32), scores.device)
