"""Texts that are alike, by the letter n-grams that they share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dubclf.portable.text import fold_spelling


def letter_vectorizer() -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), preprocessor=fold_spelling, sublinear_tf=True)


class SimilarTexts:
    def __init__(self, texts: Sequence[str]) -> None:
        self.vectorizer = letter_vectorizer()
        self.vectors = self.vectorizer.fit_transform(texts).T.tocsr()

    def nearest(self, text: str, count: int) -> list[tuple[int, float]]:
        """Positions and cosines, the closest first. A text that shares nothing is never among them."""
        likeness = self.vectorizer.transform([text]) @ self.vectors
        best = np.lexsort((likeness.indices, -likeness.data))[:count]
        return list(zip(likeness.indices[best].tolist(), likeness.data[best].tolist(), strict=True))
