"""Where a model fails: by class, by pair of classes and by group."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from dubclf.portable.schema import Answers, Bools, Floats, Ints, Targets

LEAST_GROUP_ROWS = 5


def confusion(truth: Bools, predicted: Bools) -> Ints:
    """Hits on the diagonal. Off it, the rows where the row's class was missed and the column's wrongly given."""
    missed, extra = (sparse.csr_array(flags, dtype=np.int64) for flags in (truth & ~predicted, predicted & ~truth))
    return (missed.T @ extra).toarray() + np.diag((truth & predicted).sum(axis=0))


def confused_pairs(truth: Bools, predicted: Bools, probabilities: Floats, limit: int) -> list[tuple[int, int, Ints]]:
    """The commonest mistakes: the given class, the predicted one, and their rows from the most confident."""
    counts = confusion(truth, predicted)
    np.fill_diagonal(counts, 0)
    givens, saids = np.nonzero(counts)
    pairs = []
    for index in np.argsort(-counts[givens, saids], kind="stable")[:limit]:
        given, said = int(givens[index]), int(saids[index])
        rows = np.flatnonzero(truth[:, given] & ~predicted[:, given] & predicted[:, said] & ~truth[:, said])
        pairs.append((given, said, rows[np.argsort(-probabilities[rows, said], kind="stable")]))
    return pairs


def worst_groups(groups: Sequence[str], truth: Targets, predicted: Answers, limit: int) -> list[tuple[str, int, float]]:
    """Groups with their rows and the share of their labels that is predicted right, the lowest first."""
    cells = np.sum([target.given for target in truth.values()], axis=0)
    right = np.sum([truth[name].right(predicted[name]) for name in truth], axis=0)
    totals = pd.DataFrame({"group": groups, "rows": 1, "cells": cells, "right": right}).groupby("group").sum()
    totals["share"] = totals.right / totals.cells
    worst = totals[(totals.rows >= LEAST_GROUP_ROWS) & (totals.share < 1)].nsmallest(limit, "share")
    return list(worst[["rows", "share"]].itertuples())


def majority_predictions(truth: Bools, folds: Ints) -> Bools:
    """For each fold, the commonest class of the others."""
    predicted = np.zeros_like(truth)
    for fold in np.unique(folds):
        predicted[folds == fold, truth[folds != fold].sum(axis=0).argmax()] = True
    return predicted
