"""Label columns that form a hierarchy: each class of a fine child column lies within one class of a coarse parent."""

from itertools import combinations

import numpy as np

from dubclf.portable.calibration import Calibration, Calibrations
from dubclf.portable.schema import Floats, Ints, Schema, Target, Targets

# With fewer rows labelled in both columns, a hierarchy could be chance.
LEAST_ROWS = 30
# The child must tell the parent in this share of rows, and on average in this share of each parent class's. The
# second keeps a column that is nearly all one class from passing for anything's parent.
SHARE_OF_ROWS = 0.97
SHARE_OF_CLASSES = 0.9


def find_nesting(schema: Schema, truth: Targets) -> Calibrations:
    """For each parent column, a calibration that names its child and holds the parent class of each child class.

    Only single-label columns take part. Of several columns that determine a parent, its child is the one with the
    most classes. A child may have several parents, but a parent is never another column's child.
    """
    single_label = [column for column in schema.columns if not column.multi_label]
    finest_first = sorted(single_label, key=lambda column: -len(column.classes))
    nesting: Calibrations = {}
    for child, parent in combinations(finest_first, 2):
        if child.name in nesting or parent.name in nesting:
            continue
        parents = _parent_classes(truth[child.name], truth[parent.name])
        if parents is not None:
            nesting[parent.name] = Calibration(child=child.name, parents=parents.tolist())
    return nesting


def _parent_classes(child: Target, parent: Target) -> Ints | None:
    """The commonest parent class of each child class, or None if that is too often not the row's own."""
    counts = _contingency_table(child, parent)
    if counts.sum() < LEAST_ROWS:
        return None
    parent_sizes = parent.matrix.sum(axis=0)
    # Less than one row, so that it only breaks ties, in favour of the larger parent class.
    tie_break = parent_sizes / (parent_sizes.sum() + 1)
    parents = (counts + tie_break).argmax(axis=1)

    agreeing_by_child = counts[np.arange(len(parents)), parents]
    agreeing = np.bincount(parents, weights=agreeing_by_child, minlength=len(parent_sizes))
    # A parent class that no child leads to could never be predicted, so all its rows count against.
    rows = np.where(agreeing > 0, counts.sum(axis=0), parent_sizes)
    class_shares = agreeing[rows > 0] / rows[rows > 0]
    if agreeing.sum() >= SHARE_OF_ROWS * rows.sum() and class_shares.mean() >= SHARE_OF_CLASSES:
        return parents
    return None


def _contingency_table(child: Target, parent: Target) -> Floats:
    """Counts of the rows that are labelled in both columns: child classes by parent classes."""
    both = child.given & parent.given
    counts = np.zeros((child.matrix.shape[1], parent.matrix.shape[1]))
    np.add.at(counts, (child.matrix[both].argmax(axis=1), parent.matrix[both].argmax(axis=1)), 1)
    return counts
