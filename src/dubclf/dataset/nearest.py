"""Each text's nearest other one, by the cosine of their letter 4-grams under TF-IDF weights, in linear time.

A text is compared only with those that share its rarest 4-grams, and the likeliest few of those are measured in full.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dubclf.portable.schema import Bools, Floats, Ints
from dubclf.portable.text import Text, fold_spelling

NOT_WORDS = re.compile(r"[\W_]+")
COMPARED_LETTERS = 1000
HASH_BITS = 22
# A text's rarest 4-grams are followed until they have led to this many texts.
MOST_CANDIDATES = 300
MEASURED_CANDIDATES = 3
CHUNK_TEXTS = 4000

# For arrays of texts and of others, by their positions: which of those pairs may be matched.
Allowed = Callable[[Ints, Ints], Bools]


class Nearest(NamedTuple):
    """One item for each text that was asked about. One that has no near text has itself, at a cosine of 0."""

    positions: Ints
    cosines: Floats


class GramIndex:
    """The cosine of two pairs is the lower of their halves'."""

    def __init__(self, texts: Sequence[Text]) -> None:
        self._halves = [_unit_vectors(half) for half in zip(*texts, strict=True)]
        self._vectors = sparse.hstack(self._halves, format="csr") if len(self._halves) > 1 else self._halves[0]
        self._by_gram = self._vectors.T.tocsr()
        self._texts_with_gram = np.diff(self._by_gram.indptr)

    def nearest(self, asked: Ints, allowed: Allowed) -> Nearest:
        chunks = [
            self._nearest(asked[start : start + CHUNK_TEXTS], allowed) for start in range(0, len(asked), CHUNK_TEXTS)
        ]
        return Nearest(*map(np.concatenate, zip(*chunks, strict=True)))

    def _nearest(self, asked: Ints, allowed: Allowed) -> Nearest:
        shared = (self._rarest_grams(asked) @ self._by_gram).tocoo()
        is_allowed = allowed(asked[shared.row], shared.col) & (asked[shared.row] != shared.col)
        rows = shared.row[is_allowed]
        others = shared.col[is_allowed]
        weights = shared.data[is_allowed]
        found = Nearest(asked.copy(), np.zeros(len(asked)))
        for _ in range(MEASURED_CANDIDATES if len(rows) else 0):
            best = _greatest_of_each(rows, weights)
            weights[best] = 0
            cosines = self._cosines(asked[rows[best]], others[best])
            is_nearer = cosines > found.cosines[rows[best]]
            found.positions[rows[best][is_nearer]] = others[best][is_nearer]
            found.cosines[rows[best][is_nearer]] = cosines[is_nearer]
        return found

    def _rarest_grams(self, asked: Ints) -> sparse.csr_array:
        vectors = self._vectors[asked]
        rows = np.repeat(np.arange(len(asked)), np.diff(vectors.indptr))
        counts = self._texts_with_gram[vectors.indices].astype(np.int64)
        order = np.argsort(rows << 32 | counts, kind="stable")
        # The rows stay in order, so each one's running total starts where that of the row before ends.
        totals = np.cumsum(counts[order] - 1)
        before = np.concatenate([[0], totals])[vectors.indptr[:-1]]
        vectors.data[order[totals - before[rows] > MOST_CANDIDATES]] = 0
        vectors.eliminate_zeros()
        return vectors

    def _cosines(self, ones: Ints, others: Ints) -> Floats:
        return np.min([half[ones].multiply(half[others]).sum(axis=1) for half in self._halves], axis=0)


def _greatest_of_each(rows: Ints, weights: Floats) -> Ints:
    """For each run of equal rows, the position of its first greatest weight."""
    starts = np.flatnonzero(np.diff(rows, prepend=-1))
    greatest = np.repeat(np.maximum.reduceat(weights, starts), np.diff(starts, append=len(rows)))
    positions = np.flatnonzero(weights == greatest)
    return positions[np.diff(rows[positions], prepend=-1) > 0]


def _unit_vectors(texts: Sequence[str]) -> sparse.csr_array:
    """Texts by hashed 4-grams. A 4-gram counts once in a text, and the more the fewer texts have it."""
    chunks = [_grams(texts[start : start + CHUNK_TEXTS]) for start in range(0, len(texts), CHUNK_TEXTS)]
    vectors = sparse.vstack(chunks, format="csr")
    texts_with_gram = np.bincount(vectors.indices)
    # Only the hashes that occur keep a column.
    column_of = np.cumsum(texts_with_gram > 0, dtype=np.int32) - 1
    grams = np.count_nonzero(texts_with_gram)
    weights = (np.log((1 + len(texts)) / (1 + texts_with_gram[vectors.indices])) + 1).astype(np.float32)
    vectors = sparse.csr_array((weights, column_of[vectors.indices], vectors.indptr), (len(texts), max(grams, 1)))
    lengths = np.sqrt(vectors.power(2).sum(axis=1))
    vectors.data /= np.repeat(lengths, np.diff(vectors.indptr))
    return vectors


def _grams(texts: Sequence[str]) -> sparse.csr_array:
    """Those within a word and the spaces around it, so that the order of the words does not count."""
    spaced = [f" {NOT_WORDS.sub('  ', fold_spelling(text[:COMPARED_LETTERS]))}   " for text in texts]
    letters = np.frombuffer("".join(spaced).encode("utf-32-le"), dtype="<u4").astype(np.uint64)
    is_space = letters == ord(" ")
    starts = np.flatnonzero(~is_space[1:-2] & (~is_space[2:-1] | is_space[:-3]))
    hashes = np.zeros(len(starts), dtype=np.uint64)
    for offset in range(4):
        hashes = (hashes + letters[starts + offset]) * np.uint64(0x9E3779B97F4A7C15)
    columns = (hashes >> np.uint64(64 - HASH_BITS)).astype(np.int32)
    row_ends = np.searchsorted(starts, np.cumsum([0, *map(len, spaced)]))
    grams = sparse.csr_array((np.ones(len(columns), dtype=np.float32), columns, row_ends), (len(texts), 2**HASH_BITS))
    grams.sum_duplicates()
    return grams
