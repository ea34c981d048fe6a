"""Texts that are alike, by the letter n-grams that they share."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dubclf.portable.ngrams import split_at_spaces

NGRAM_SIZES = (3, 4)
# Clustering takes memory by the square, so more texts than this are ordered in parts.
MOST_CLUSTERED = 3000


class Neighbour(NamedTuple):
    position: int
    cosine: float


class SimilarTexts:
    """Some texts as the sublinear TF-IDF of their words' letter n-grams, to find those that are closest to another.

    It gives what scikit-learn's `char_wb` analyzer would. Cutting each different word only once is far faster.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self._columns: dict[str, int] = {}
        counts = self._count(texts, learns=True)
        self._idf = np.log((1 + len(texts)) / (1 + np.bincount(counts.indices, minlength=counts.shape[1]))) + 1
        # Texts by n-grams. The rows have length 1, so their products are cosines.
        self.vectors = self._weighted(counts)

    @cached_property
    def _texts_by_ngram(self) -> sparse.csr_array:
        return self.vectors.T.tocsr()

    def _count(self, texts: Sequence[str], learns: bool) -> sparse.csr_array:
        """Texts by n-grams. Unless it `learns`, those that it does not know are left out."""
        word_numbers: dict[str, int] = {}
        words_by_text = [
            [word_numbers.setdefault(word, len(word_numbers)) for word in split_at_spaces(text)] for text in texts
        ]
        ngrams_by_word = list(map(_ngrams, word_numbers))
        if learns:
            self._columns = {ngram: at for at, ngram in enumerate(dict.fromkeys(chain.from_iterable(ngrams_by_word)))}
        known = self._columns
        columns_by_word = [[known[ngram] for ngram in ngrams if ngram in known] for ngrams in ngrams_by_word]
        return _as_counts(words_by_text, len(word_numbers)) @ _as_counts(columns_by_word, len(known))

    def _weighted(self, counts: sparse.csr_array) -> sparse.csr_array:
        values = (1 + np.log(counts.data)) * self._idf[counts.indices]
        rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
        lengths = np.sqrt(np.bincount(rows, weights=values**2))
        return sparse.csr_array((values / lengths[rows], counts.indices, counts.indptr), shape=counts.shape)

    def nearest(self, text: str, count: int) -> list[Neighbour]:
        """Up to `count` of the texts, the closest first. One that shares no n-gram is never among them."""
        cosines = self._weighted(self._count([text], learns=False)) @ self._texts_by_ngram
        # By cosine, and among equals by position.
        closest = np.lexsort((cosines.indices, -cosines.data))[:count]
        return [Neighbour(int(cosines.indices[entry]), float(cosines.data[entry])) for entry in closest]


def _ngrams(word: str) -> list[str]:
    padded = f" {word} "
    return [padded[start : start + size] for size in NGRAM_SIZES for start in range(len(padded) - size + 1)]


def _as_counts(columns_by_row: list[list[int]], width: int) -> sparse.csr_array:
    """A matrix of how often each row lists each column."""
    columns = np.fromiter(chain.from_iterable(columns_by_row), np.int64)
    starts = np.cumsum([0, *map(len, columns_by_row)])
    return sparse.csr_array((np.ones(len(columns)), columns, starts), shape=(len(columns_by_row), width))


def similar_together(texts: Sequence[str]) -> list[int]:
    """The positions of the texts, in the order of the leaves of their average-linkage clustering."""
    from scipy.cluster.hierarchy import leaves_list, linkage
    from scipy.spatial.distance import squareform

    order: list[int] = []
    for start in range(0, len(texts), MOST_CLUSTERED):
        part = texts[start : start + MOST_CLUSTERED]
        leaves = [0]
        if len(part) > 1:
            vectors = SimilarTexts(part).vectors
            distances = (1 - (vectors @ vectors.T).toarray()).clip(min=0)
            leaves = leaves_list(linkage(squareform(distances, checks=False), "average")).tolist()
        order += [start + leaf for leaf in leaves]
    return order
