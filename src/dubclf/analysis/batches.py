"""Whether a batch of new rows is labelled as the others are."""

from collections.abc import Sequence

import numpy as np

from dubclf.portable.schema import Bools, Floats, Ints

LEAST_ROWS = 20
# Agreement must fall short of confidence by this much, and by this many standard errors.
LEAST_SHORTFALL = 0.07
STANDARD_ERRORS = 3.0
# Even an answer that is given with full confidence may be wrong.
LEAST_ROW_VARIANCE = 0.02
# The share of a batch that would have to change class for its mix to be the others', beyond what chance gives.
MOST_MIX_CHANGE = 0.2


def is_bad_batch(agreed: Bools, confidences: Floats, groups: Sequence[str], batch: Bools, others: Bools) -> bool:
    """Whether the model agrees with the batch's labels clearly less often than its confidence foretells.

    Rows that are only hard have low confidence too, so the measure is agreement less confidence. The batch's mean is
    set against the other rows' in a one-sided z-test, with a variance that allows for groups. Every argument has an
    entry for each row: `agreed` marks where the answer equals the label, and the last two mark the rows to compare.
    """
    if min(batch.sum(), others.sum()) < LEAST_ROWS:
        return False
    gaps = agreed - confidences
    shortfall = gaps[others].mean() - gaps[batch].mean()

    # Rows of one group err together. The other rows show by how much.
    _, group_numbers = np.unique(groups, return_inverse=True)
    covariance = _covariance_within_groups(gaps[others], group_numbers[others])
    row_variances = np.maximum(confidences[batch] * (1 - confidences[batch]), LEAST_ROW_VARIANCE)
    batch_variance = (row_variances.sum() + covariance * _pairs_within_groups(group_numbers[batch])) / batch.sum() ** 2
    others_variance = gaps[others].var() / others.sum()
    standard_error = np.sqrt(batch_variance + others_variance)
    return bool(shortfall > max(LEAST_SHORTFALL, STANDARD_ERRORS * standard_error))


def _covariance_within_groups(values: Floats, groups: Ints) -> float:
    """The mean covariance of two different rows of one group, and 0 if that is negative."""
    centred = values - values.mean()
    # The square of a group's sum holds the product of each pair of its rows, and each row's own square.
    pair_products = (np.bincount(groups, weights=centred) ** 2).sum() - (centred**2).sum()
    return max(0.0, pair_products / max(_pairs_within_groups(groups), 1))


def _pairs_within_groups(groups: Ints) -> int:
    """The number of ordered pairs of different rows that share a group."""
    sizes = np.bincount(groups)
    return int((sizes * (sizes - 1)).sum())


def has_other_mix(batch: Bools, others: Bools) -> bool:
    """Whether the batch's class shares are far from the other rows', beyond chance. Both are rows by classes.

    The measure is the total variation distance, less what two samples of one mix would be expected to show.
    """
    if min(batch.sum(), others.sum()) < 2 * LEAST_ROWS:
        return False
    batch_shares = batch.sum(axis=0) / batch.sum()
    other_shares = others.sum(axis=0) / others.sum()
    distance = np.abs(batch_shares - other_shares).sum() / 2
    variances = other_shares * (1 - other_shares) * (1 / batch.sum() + 1 / others.sum())
    # Half the mean absolute value of a normal variable is the root of its variance over 2π.
    by_chance = np.sqrt(variances / (2 * np.pi)).sum()
    return bool(distance - by_chance > MOST_MIX_CHANGE)
