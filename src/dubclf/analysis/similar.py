"""Texts that are alike, by the letter n-grams that they share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dubclf.portable.text import fold_spelling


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
