"""Twins: texts that are equal apart from case, punctuation, spacing and ё, or a few typing slips apart.
Two pairs of texts are twins only if both halves are.

Matches are never listed, since thousands of rows may be one text. Each row carries marks, such as the bit of its
fold, and learns the marks of its twins. MinHash over letter trigrams proposes a bounded number of candidates for
each text, and their edit distance decides.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import OSA
from rapidfuzz.process import cpdist

from dubclf.portable.schema import Ints

# Two texts that share 60% of their trigrams meet in at least one band 997 times in 1,000.
BANDS = 24
HASHES_PER_BAND = 3
# A text is compared with this many others of its bucket, which bounds the work however full the bucket is.
NEIGHBOURS = 3
COMPARED_LETTERS = 2000
CHUNK_LETTERS = 100_000


def twin_marks(keys: Sequence[str], marks: Ints, similarity: float) -> Ints:
    """For each row, the union of the marks of all its twins, itself among them. `keys` come from `text_key`."""
    distinct = sorted(set(keys))
    position = {key: index for index, key in enumerate(distinct)}
    text_of_row = np.array([position[key] for key in keys], dtype=np.int64)
    own = np.zeros(len(distinct), dtype=np.int64)
    np.bitwise_or.at(own, text_of_row, marks)
    learned = own.copy()
    if similarity < 1 and len(distinct) > 1:
        halves = np.array([[half[:COMPARED_LETTERS] for half in key.partition("\t")[::2]] for key in distinct], object)
        halves = halves.T if any(halves[:, 1]) else halves.T[:1]
        lengths = np.array([list(map(len, half)) for half in halves])
        for first, second in _candidates([key[:COMPARED_LETTERS] for key in distinct]):
            # The edit distance is the costly part. It is skipped where it cannot pass, or would add no mark.
            twins = ((own[first] & ~learned[second]) | (own[second] & ~learned[first])) != 0
            allowed = np.floor((1 - similarity) * np.maximum(lengths[:, first], lengths[:, second]) + 1e-9)
            twins &= allowed.any(axis=0) & (np.abs(lengths[:, first] - lengths[:, second]) <= allowed).all(axis=0)
            for half, slips in zip(halves, allowed, strict=True):
                if twins.any():
                    twins[twins] = cpdist(half[first[twins]], half[second[twins]], scorer=OSA.distance) <= slips[twins]
            np.bitwise_or.at(learned, first[twins], own[second[twins]])
            np.bitwise_or.at(learned, second[twins], own[first[twins]])
    return learned[text_of_row]


def _candidates(texts: list[str]) -> Iterator[tuple[Ints, Ints]]:
    """Pairs of positions, as two arrays. In each band, texts whose hashes all agree share a bucket."""
    minima = _min_hashes(texts)
    for band in range(BANDS):
        hashes = minima[band * HASHES_PER_BAND :]
        bucket = _mix(_mix(_mix(hashes[0]) ^ hashes[1]) ^ hashes[2])
        # Within a bucket, further hashes put the texts that are most alike side by side. Every third band is
        # shuffled instead, so that among thousands of twins a text does not keep meeting the same few.
        shuffled = _mix(_mix(np.arange(len(texts), dtype=np.uint64)) + np.uint64(band))
        likeness = () if band % 3 == 2 else (hashes[HASHES_PER_BAND + 1], hashes[HASHES_PER_BAND])
        order = np.lexsort((shuffled, *likeness, bucket))
        for gap in range(1, NEIGHBOURS + 1):
            together = bucket[order[gap:]] == bucket[order[:-gap]]
            yield order[:-gap][together], order[gap:][together]


def _min_hashes(texts: list[str]) -> NDArray[np.uint32]:
    """For each hash function, its least value over each text's trigrams. Like texts tend to share it."""
    # Fixed constants, so that the same rows have the same twins on every machine.
    multipliers = (_mix(np.arange(1, BANDS * HASHES_PER_BAND + 3, dtype=np.uint64)) | np.uint64(1)).astype(np.uint32)
    minima = np.empty((len(multipliers), len(texts)), dtype=np.uint32)
    per_chunk = max(1, CHUNK_LETTERS * len(texts) // sum(len(text) + 4 for text in texts))
    for start in range(0, len(texts), per_chunk):
        padded = [f"\0\0{text}\0\0" for text in texts[start : start + per_chunk]]
        letters = np.frombuffer("".join(padded).encode("utf-32-le"), dtype="<u4").astype(np.uint64)
        # A letter takes 21 bits, so a trigram fits in one integer.
        codes = letters[:-2] << np.uint64(42) | letters[1:-1] << np.uint64(21) | letters[2:]
        sizes = np.array([len(text) for text in padded])
        ends = np.cumsum(sizes)
        # The two trigrams that straddle each pair of neighbours belong to neither.
        trigrams = _mix(np.delete(codes, np.concatenate([ends[:-1] - 2, ends[:-1] - 1]))).astype(np.uint32)
        starts = ends - sizes - 2 * np.arange(len(padded))
        for index, multiplier in enumerate(multipliers):
            minima[index, start : start + per_chunk] = np.minimum.reduceat(trigrams * multiplier, starts)
    return minima


def _mix(values: NDArray[np.unsignedinteger]) -> NDArray[np.uint64]:
    """Scatter the bits, as SplitMix64 does."""
    mixed = values.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    return mixed ^ (mixed >> np.uint64(31))
