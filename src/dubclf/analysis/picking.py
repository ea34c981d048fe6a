"""Which unlabelled texts are most worth a label."""

from collections.abc import Sequence

import numpy as np

from dubclf.analysis.similar import letter_vectorizer
from dubclf.portable.schema import Floats, LabelColumn

CANDIDATES_PER_PICK = 10


def uncertainty(column: LabelColumn, probabilities: Floats) -> Floats:
    """From 0 to 1: how close the model is to another answer."""
    if column.multi_label:
        return 1 - np.abs(2 * probabilities - 1).min(axis=1)
    second, first = np.sort(probabilities, axis=1)[:, -2:].T
    return 1 - (first - second)


def pick(texts: Sequence[str], doubt: Floats, count: int) -> list[int]:
    """Each pick is the most doubtful text, discounted by its likeness to the closest earlier pick."""
    candidates = np.argsort(-doubt, kind="stable")[: CANDIDATES_PER_PICK * count]
    vectors = letter_vectorizer().fit_transform([texts[index] for index in candidates])
    likeness, picks = np.zeros(len(candidates)), list[int]()
    for _ in range(min(count, len(candidates))):
        worth = doubt[candidates] * (1 - likeness)
        worth[picks] = -np.inf
        picks.append(int(worth.argmax()))
        likeness = np.maximum(likeness, (vectors @ vectors[picks[-1]].T).toarray().ravel())
    return candidates[picks].tolist()
