"""Whether a batch of new rows is labelled as the others are."""

from collections.abc import Sequence

import numpy as np

from dubclf.portable.schema import Bools, Floats

LEAST_ROWS = 20
# Agreement must fall short of confidence by this much, and by this many standard errors.
LEAST_SHORTFALL = 0.07
STANDARD_ERRORS = 3.0
# The share of a batch that would have to change class for its mix to be the others', beyond what chance gives.
MOST_MIX_CHANGE = 0.2


def is_bad_batch(agreed: Bools, confidences: Floats, groups: Sequence[str], batch: Bools, others: Bools) -> bool:
    """Rows that are only hard have low confidence too, so the measure is agreement less confidence."""
    if min(batch.sum(), others.sum()) < LEAST_ROWS:
        return False
    gaps, codes = agreed - confidences, np.unique(groups, return_inverse=True)[1]
    shortfall = gaps[others].mean() - gaps[batch].mean()
    # Rows of one group err together. The other rows show by how much.
    centred, sizes = gaps[others] - gaps[others].mean(), np.bincount(codes[others])
    within = (np.bincount(codes[others], centred) ** 2).sum() - (centred**2).sum()
    covariance = max(0.0, within / max((sizes * (sizes - 1)).sum(), 1))
    sizes = np.bincount(codes[batch])
    alone = np.maximum(confidences[batch] * (1 - confidences[batch]), 0.02).sum()
    variance = (alone + covariance * (sizes * (sizes - 1)).sum()) / batch.sum() ** 2 + centred.var() / others.sum()
    return bool(shortfall > max(LEAST_SHORTFALL, STANDARD_ERRORS * np.sqrt(variance)))


def has_other_mix(batch: Bools, others: Bools) -> bool:
    """Both are rows by classes."""
    if min(batch.sum(), others.sum()) < 2 * LEAST_ROWS:
        return False
    new, old = (labels.sum(axis=0) / labels.sum() for labels in (batch, others))
    by_chance = np.sqrt(old * (1 - old) * (1 / batch.sum() + 1 / others.sum()) / (2 * np.pi)).sum()
    return bool(np.abs(new - old).sum() / 2 - by_chance > MOST_MIX_CHANGE)
