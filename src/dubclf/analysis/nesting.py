"""Label columns that nest, as intents do within scenarios."""

from itertools import combinations

import numpy as np

from dubclf.portable.calibration import Calibration, Calibrations
from dubclf.portable.schema import Ints, Schema, Target, Targets

LEAST_ROWS = 30
# The child must tell the parent in this share of rows, and on average in this share of each parent class's. The
# second keeps a column that is nearly all one class from passing for anything's parent.
SHARE_OF_ROWS = 0.97
SHARE_OF_CLASSES = 0.9


def find_nesting(schema: Schema, truth: Targets) -> Calibrations:
    """For each column that another determines, a calibration that follows the finest such column."""
    single = [column for column in schema.columns if not column.multi_label]
    found: Calibrations = {}
    for child, parent in combinations(sorted(single, key=lambda column: -len(column.classes)), 2):
        if found.keys().isdisjoint([child.name, parent.name]):
            parents = _commonest_parents(truth[child.name], truth[parent.name])
            if parents is not None:
                found[parent.name] = Calibration(child=child.name, parents=parents.tolist())
    return found


def _commonest_parents(child: Target, parent: Target) -> Ints | None:
    both, sizes = child.given & parent.given, parent.matrix.sum(axis=0)
    if both.sum() < LEAST_ROWS:
        return None
    counts = np.zeros((child.matrix.shape[1], len(sizes)))
    np.add.at(counts, (child.matrix[both].argmax(axis=1), parent.matrix[both].argmax(axis=1)), 1)
    parents = (counts + sizes / (sizes.sum() + 1)).argmax(axis=1)
    told = np.bincount(parents, counts[np.arange(len(parents)), parents], minlength=len(sizes))
    # A parent class that no child leads to could never be predicted, so its rows count against.
    rows = np.where(told > 0, counts.sum(axis=0), sizes)
    nests = (
        told.sum() >= SHARE_OF_ROWS * rows.sum() and (told / np.maximum(rows, 1))[rows > 0].mean() >= SHARE_OF_CLASSES
    )
    return parents if nests else None
