"""Dealing groups into folds, so that a group keeps its fold from one snapshot to the next."""

import heapq
import warnings
from collections import Counter
from collections.abc import Sequence

import numpy as np

# The largest fold may hold this many times an even share of the rows before the user is told.
DRIFT_LIMIT = 1.25
# And they are told only if the folds are this many times as uneven as a new deal would be.
LEAST_IMPROVEMENT = 1.1


def deal_afresh(groups: Sequence[str], strata: Sequence[str] | None, folds: int) -> dict[str, int]:
    """Each group's fold, by GroupKFold, or StratifiedGroupKFold where it can be. The arguments have one item a row."""
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold  # slow to import, and seldom needed

    names = sorted(set(groups))
    position = {name: index for index, name in enumerate(names)}
    codes = np.array([position[group] for group in groups])
    # With no class as large as the number of folds there is nothing to stratify, and scikit-learn refuses.
    stratify = strata is not None and max(Counter(strata).values()) >= folds
    splitter = StratifiedGroupKFold(folds) if stratify else GroupKFold(folds)
    with warnings.catch_warnings(action="ignore"):  # about rare classes, which the account reports
        rows_by_fold = [held_out for _, held_out in splitter.split(codes, strata, codes)]
    # Stratifying a few groups can leave a fold empty.
    if any(len(rows) == 0 for rows in rows_by_fold):
        return deal_afresh(groups, None, folds)
    return {names[code]: fold for fold, rows in enumerate(rows_by_fold) for code in np.unique(codes[rows])}


def deal_new_groups(known: dict[str, int], groups: Sequence[str], folds: int) -> dict[str, int]:
    """The `known` folds, and one for each new group: the largest goes first, each to the fold with fewest rows.

    Groups that have gone keep their place, should they return.
    """
    sizes = Counter(groups)
    dealt = dict(known)
    loads = [(load, fold) for fold, load in enumerate(fold_sizes(known, groups, folds))]
    heapq.heapify(loads)
    for group in sorted(sizes.keys() - known.keys(), key=lambda group: (-sizes[group], group)):
        load, lightest_fold = loads[0]
        dealt[group] = lightest_fold
        heapq.heapreplace(loads, (load + sizes[group], lightest_fold))
    return dealt


def fold_sizes(dealt: dict[str, int], groups: Sequence[str], folds: int) -> list[int]:
    """The number of rows in each fold. `groups` has each row's, and one that is not yet dealt counts nowhere."""
    sizes = Counter(dealt.get(group) for group in groups)
    return [sizes[fold] for fold in range(folds)]


def has_drifted(dealt: dict[str, int], groups: Sequence[str], folds: int) -> bool:
    """Whether the folds are uneven, and dealing anew would mend that."""
    unevenness = _unevenness(fold_sizes(dealt, groups, folds))
    if unevenness <= DRIFT_LIMIT:
        return False
    new_deal = deal_new_groups({}, groups, folds)
    return unevenness > LEAST_IMPROVEMENT * _unevenness(fold_sizes(new_deal, groups, folds))


def _unevenness(sizes: list[int]) -> float:
    """How many times the largest fold is over an even share, or the smallest under it, whichever is worse."""
    even = sum(sizes) / len(sizes)
    return max(max(sizes) / even, even / max(min(sizes), 1))
