"""Which of the training rows a blind sample takes."""

import random
from collections import defaultdict

from dubclf.dataset.rows import Rows
from dubclf.support.errors import UserError
from dubclf.support.language import tr

# A sample is of whole groups, so it may be this many times as large as was asked.
SAMPLE_OVERSHOOT = 1.25


def rows_of_random_groups(rows: Rows, size: int) -> list[int]:
    """The positions of the rows of random whole groups, so that no row of a test row's group trains."""
    rows_by_group = defaultdict(list)
    for row, group in enumerate(rows.groups):
        if not rows.added[row]:
            rows_by_group[group].append(row)
    shuffled_groups = random.Random(rows.manifest.digest).sample(sorted(rows_by_group), len(rows_by_group))
    chosen: list[int] = []
    for group in shuffled_groups:
        if len(chosen) >= size:
            break
        if len(chosen) + len(rows_by_group[group]) <= SAMPLE_OVERSHOOT * size:
            chosen += rows_by_group[group]
    if not chosen:
        chosen = min(rows_by_group.values(), key=len)
    if len(chosen) > len(rows) / 2:
        raise UserError(
            tr(
                "That would take {:,} of the {:,} rows out of training. Ask for at most half.",
                len(chosen),
                len(rows),
            )
        )
    return chosen
