"""Active learning: which unlabelled texts are most worth a label."""

from collections.abc import Sequence

import numpy as np

from dubclf.analysis.similar import SimilarTexts
from dubclf.portable.schema import Floats, LabelColumn

CANDIDATES_PER_PICK = 10
# As many as `dubclf suggest` picks by default.
ROUND_PICKS = 50
ROUNDS = 10


def uncertainty(column: LabelColumn, probabilities: Floats) -> Floats:
    """For each row, how close the model is to another answer, from 0 to 1. `probabilities` is rows by classes.

    This is margin sampling: 1 less the lead of the likeliest class over the next. In a multi-label column each class
    is a choice between yes and no, and the closest of those choices counts.
    """
    if column.multi_label:
        return 1 - np.abs(2 * probabilities - 1).min(axis=1)
    ascending = np.sort(probabilities, axis=1)
    return 1 - (ascending[:, -1] - ascending[:, -2])


def pick(texts: Sequence[str], doubt: Floats, count: int) -> list[int]:
    """The places of up to `count` texts that are uncertain and unlike each other. `doubt` is each text's uncertainty.

    The choice is greedy: each pick is the most uncertain text, discounted by its cosine with the closest earlier pick.
    To look for one class, pass its probability as `doubt`.
    """
    candidates = np.argsort(-doubt, kind="stable")[: CANDIDATES_PER_PICK * count]
    vectors = SimilarTexts([texts[index] for index in candidates]).vectors
    closest_cosine = np.zeros(len(candidates))
    picks: list[int] = []
    for _ in range(min(count, len(candidates))):
        worth = doubt[candidates] * (1 - closest_cosine)
        worth[picks] = -np.inf
        best = int(worth.argmax())
        picks.append(best)
        cosines = (vectors @ vectors[[best]].T).toarray().ravel()
        closest_cosine = np.maximum(closest_cosine, cosines)
    return candidates[picks].tolist()


def ranked(texts: Sequence[str], doubt: Floats) -> list[int]:
    """The places of all the texts: some rounds of `pick`, and then the rest, the most uncertain first."""
    left = np.arange(len(texts))
    order: list[int] = []
    while len(left) and len(order) < ROUNDS * ROUND_PICKS:
        picks = pick([texts[index] for index in left.tolist()], doubt[left], ROUND_PICKS)
        order += left[picks].tolist()
        left = np.delete(left, picks)
    return order + left[np.argsort(-doubt[left], kind="stable")].tolist()
