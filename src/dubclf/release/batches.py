"""Which batches are bad. That is worked out afresh from today's labels, so checking or dropping a batch ends it."""

from dataclasses import dataclass

import numpy as np

from dubclf.analysis.batches import is_bad_batch
from dubclf.analysis.oof import OutOfFold
from dubclf.dataset.rows import Rows
from dubclf.portable.schema import Bools, Ints


@dataclass(frozen=True)
class BatchAlarm:
    number: int
    # The first label column that shows it, and how many of the batch's rows were judged there.
    column: str
    rows: int
    # The share of those labels that the model agrees with, and the share that its confidence foretells.
    agreement: float
    foretold: float


def batch_alarms(rows: Rows, batches: Ints, oof: OutOfFold, checked: dict[str, Bools]) -> list[BatchAlarm]:
    """An alarm for each bad batch, the latest first. The earliest batch is never judged.

    `batches` has each row's batch, and `checked` marks in each column the labels that a person has kept or fixed.
    """
    alarms = []
    for number in reversed(np.unique(batches)[1:].tolist()):
        for column, truth in rows.targets.items():
            # The model may not have been able to learn a class that came with the batch.
            new_classes = ~truth.matrix[batches < number].any(axis=0)
            judged = truth.given & ~checked[column] & ~truth.matrix[:, new_classes].any(axis=1)
            in_batch = judged & (batches == number)
            agreed = truth.right(oof.predicted[column])
            confidences = oof.confidences[column]
            if is_bad_batch(agreed, confidences, rows.groups, in_batch, judged & ~in_batch):
                agreement = agreed[in_batch].mean()
                alarms.append(BatchAlarm(number, column, int(in_batch.sum()), agreement, confidences[in_batch].mean()))
                break
    return alarms
