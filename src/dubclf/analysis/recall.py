"""`best.recall`: how many of a class's labelled rows must be found for a share of its new rows to be promised."""

import math
from collections.abc import Sequence

import numpy as np

from dubclf.analysis.fit_calibration import effective_rows_of
from dubclf.portable.calibration import wilson_lower_bound
from dubclf.portable.schema import Bools, Floats


def promisable(is_found: Bools, groups: Sequence[str]) -> float:
    """The recall that holds nine times in ten. Both arguments have an item for each row of the class."""
    _, group_of_row = np.unique(groups, return_inverse=True)
    return wilson_lower_bound(float(is_found.mean()), max(effective_rows_of(is_found, group_of_row), 1))


def can_promise(share: float, groups: Sequence[str]) -> bool:
    """Whether a class whose rows are in these groups has enough of them, were every one found."""
    return promisable(np.ones(len(groups), dtype=bool), groups) >= share


def help_needed(needs: Floats, groups: Sequence[str], share: float) -> float:
    """The least help under which `share` can be promised. A row of the class is found once the help reaches its need.

    If the class has too few rows for that, it is the help under which about that share is found.
    """
    ascending = np.sort(needs)
    expected = min(math.ceil(share * (len(needs) + 1)), len(needs)) - 1
    if not can_promise(share, groups):
        return float(ascending[expected])
    # A few hundred levels are fine enough, however many rows there are.
    levels = [*ascending[expected :: 1 + (len(needs) - expected) // 200], ascending[-1]]
    return float(next(level for level in levels if promisable(needs <= level, groups) >= share))
