"""Dealing groups into folds, so that a group keeps its fold from one snapshot to the next."""

import heapq
import warnings
from collections import Counter
from collections.abc import Sequence

import numpy as np

# The largest fold may hold this many times an even share of the rows before the user is told.
DRIFT_LIMIT = 1.25


def deal_afresh(groups: Sequence[str], strata: Sequence[str] | None, folds: int) -> dict[str, int]:
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold  # slow to import, and seldom needed

    names = sorted(set(groups))
    position = {name: index for index, name in enumerate(names)}
    codes = np.array([position[group] for group in groups])
    # With no class as large as the number of folds there is nothing to stratify, and scikit-learn refuses.
    stratify = strata is not None and max(Counter(strata).values()) >= folds
    splitter = StratifiedGroupKFold(folds) if stratify else GroupKFold(folds)
    with warnings.catch_warnings(action="ignore"):  # about rare classes, which the account reports
        splits = list(splitter.split(codes, strata, codes))
    if any(len(held_out) == 0 for _, held_out in splits):
        return deal_afresh(groups, None, folds)
    return {names[code]: fold for fold, (_, held_out) in enumerate(splits) for code in np.unique(codes[held_out])}


def deal_new_groups(known: dict[str, int], groups: Sequence[str], folds: int) -> dict[str, int]:
    """New groups fill the lightest folds, largest first. Groups that have gone keep their place, should they return."""
    sizes = Counter(groups)
    dealt = dict(known)
    loads = [(load, fold) for fold, load in enumerate(fold_sizes(known, groups, folds))]
    heapq.heapify(loads)
    for group in sorted(sizes.keys() - known.keys(), key=lambda group: (-sizes[group], group)):
        load, dealt[group] = loads[0]
        heapq.heapreplace(loads, (load + sizes[group], dealt[group]))
    return dealt


def fold_sizes(dealt: dict[str, int], groups: Sequence[str], folds: int) -> list[int]:
    sizes = Counter(dealt.get(group) for group in groups)
    return [sizes[fold] for fold in range(folds)]


def has_drifted(dealt: dict[str, int], groups: Sequence[str], folds: int) -> bool:
    """Whether the folds are uneven, and dealing anew would mend that."""

    def spread(deal: dict[str, int]) -> float:
        sizes, even = fold_sizes(deal, groups, folds), len(groups) / folds
        return max(max(sizes) / even, even / max(min(sizes), 1))

    return spread(dealt) > DRIFT_LIMIT and spread(dealt) > 1.1 * spread(deal_new_groups({}, groups, folds))
