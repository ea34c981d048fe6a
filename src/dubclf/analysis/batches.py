"""Whether a batch of new rows has its classes in other shares than the rest."""

import numpy as np

from dubclf.portable.schema import Bools

LEAST_ROWS = 40
# The share of a batch that would have to change class for its mix to be the others', beyond what chance gives.
MOST_MIX_CHANGE = 0.2


def has_other_mix(batch: Bools, others: Bools) -> bool:
    """Whether the batch's class shares are far from the other rows', beyond chance. Both are rows by classes.

    The measure is the total variation distance, less what two samples of one mix would be expected to show.
    """
    if min(batch.sum(), others.sum()) < LEAST_ROWS:
        return False
    batch_shares = batch.sum(axis=0) / batch.sum()
    other_shares = others.sum(axis=0) / others.sum()
    distance = np.abs(batch_shares - other_shares).sum() / 2
    variances = other_shares * (1 - other_shares) * (1 / batch.sum() + 1 / others.sum())
    # Half the mean absolute value of a normal variable is the root of its variance over 2π.
    by_chance = np.sqrt(variances / (2 * np.pi)).sum()
    return bool(distance - by_chance > MOST_MIX_CHANGE)
