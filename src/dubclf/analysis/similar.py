"""Texts that are alike, by the letter n-grams that they share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dubclf.portable.text import fold_spelling

# Clustering takes memory by the square, so more texts than this are ordered in parts.
MOST_CLUSTERED = 3000


class Neighbour(NamedTuple):
    position: int
    cosine: float


def letter_vectorizer() -> Any:
    """An unfitted TF-IDF of letter 3-grams and 4-grams. Its vectors have length 1, so their products are cosines."""
    from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import

    return TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), preprocessor=fold_spelling, sublinear_tf=True)


class SimilarTexts:
    """Some texts, indexed to find those that are closest to another."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.vectorizer = letter_vectorizer()
        # N-grams by texts.
        self.vectors = self.vectorizer.fit_transform(texts).T.tocsr()

    def nearest(self, text: str, count: int) -> list[Neighbour]:
        """Up to `count` of the texts, the closest first. One that shares no n-gram is never among them."""
        cosines = self.vectorizer.transform([text]) @ self.vectors
        # By cosine, and among equals by position.
        closest = np.lexsort((cosines.indices, -cosines.data))[:count]
        return [Neighbour(int(cosines.indices[entry]), float(cosines.data[entry])) for entry in closest]


def similar_together(texts: Sequence[str]) -> list[int]:
    """The positions of the texts, in the order of the leaves of their average-linkage clustering."""
    from scipy.cluster.hierarchy import leaves_list, linkage
    from scipy.spatial.distance import squareform

    order: list[int] = []
    for start in range(0, len(texts), MOST_CLUSTERED):
        part = texts[start : start + MOST_CLUSTERED]
        leaves = [0]
        if len(part) > 1:
            vectors = letter_vectorizer().fit_transform(part)
            distances = (1 - (vectors @ vectors.T).toarray()).clip(min=0)
            leaves = leaves_list(linkage(squareform(distances, checks=False), "average")).tolist()
        order += [start + leaf for leaf in leaves]
    return order
