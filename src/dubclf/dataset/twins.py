"""Twins: texts that are equal apart from case, punctuation, spacing, ё and Latin look-alike letters, or a few typing
slips apart. Two pairs of texts are twins only if both halves are.

Matches are never listed, since thousands of rows may be one text. Each row carries bits, such as that of its
fold, and learns the bits of its twins. MinHash over letter trigrams, with banding (locality-sensitive hashing),
proposes a bounded number of candidates for each text. Their edit distance, by optimal string alignment, decides.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import OSA
from rapidfuzz.process import cpdist

from dubclf.dataset.identity import TextKey, text_key
from dubclf.portable.schema import Ints
from dubclf.portable.text import Text

# Two texts that share 60% of their trigrams meet in at least one band 997 times in 1,000.
BANDS = 24
HASHES_PER_BAND = 3
# A text is compared with this many others of its bucket, which bounds the work however full the bucket is.
NEIGHBOURS = 3
COMPARED_LETTERS = 2000
CHUNK_LETTERS = 100_000
# A key is in lower case, so these include the letters that look Russian only as capitals.
AS_RUSSIAN = str.maketrans("abcehkmoptxy", "авсенкмортху")
LATIN = re.compile("[a-z]")
RUSSIAN = re.compile("[а-я]")


class HasText(Protocol):
    @property
    def text(self) -> Text: ...

    @property
    def key(self) -> TextKey: ...


RowT = TypeVar("RowT", bound=HasText)


def twins_among(rows: Sequence[RowT], texts: Sequence[Text], similarity: float) -> list[RowT]:
    """The rows that have one of these texts, or a twin of one."""
    if not (rows and texts):
        return []
    keys = [*(row.key for row in rows), *map(text_key, texts)]
    is_given = np.repeat([0, 1], [len(rows), len(texts)])
    has_given_twin = twin_bits(keys, is_given, similarity)[: len(rows)]
    return [row for row, is_twin in zip(rows, has_given_twin, strict=True) if is_twin]


def twin_bits(keys: Sequence[TextKey], bits: Ints, similarity: float) -> Ints:
    """For each row, the bitwise OR of the bits of all its twins, itself among them.

    `bits` has one integer a row. Twins may differ in a share of 1 - `similarity` of
    their letters. A twin's twin passes on no bits.
    """
    spellings = list(map(without_look_alikes, keys))
    texts = sorted(set(spellings))
    position = {text: index for index, text in enumerate(texts)}
    text_of_row = np.array([position[text] for text in spellings], dtype=np.int64)
    text_bits = np.zeros(len(texts), dtype=np.int64)
    np.bitwise_or.at(text_bits, text_of_row, bits)
    if similarity < 1 and len(texts) > 1:
        text_bits = _with_bits_of_near_texts(texts, text_bits, similarity)
    return text_bits[text_of_row]


def without_look_alikes(key: TextKey) -> str:
    """In Russian letters alone, if it has some and all its Latin ones could be such."""
    if not (LATIN.search(key) and RUSSIAN.search(key)):
        return key
    in_russian = key.translate(AS_RUSSIAN)
    return key if LATIN.search(in_russian) else in_russian


def _with_bits_of_near_texts(texts: list[str], bits: Ints, similarity: float) -> Ints:
    halves = _halves(texts)
    lengths = np.array([list(map(len, half)) for half in halves])
    learned = bits.copy()
    for first, second in _candidates([text[:COMPARED_LETTERS] for text in texts]):
        # The edit distance is the costly part. It is skipped where it would add no bit, or cannot pass.
        adds_bits = ((bits[first] & ~learned[second]) | (bits[second] & ~learned[first])) != 0
        # These are halves by pairs. The 1e-9 keeps (1 - 0.9) * 10 from being rounded down to 0.
        allowed_edits = np.floor((1 - similarity) * np.maximum(lengths[:, first], lengths[:, second]) + 1e-9)
        length_gaps = np.abs(lengths[:, first] - lengths[:, second])
        are_twins = adds_bits & allowed_edits.any(axis=0) & (length_gaps <= allowed_edits).all(axis=0)
        for half, allowed in zip(halves, allowed_edits, strict=True):
            if are_twins.any():
                distances = cpdist(half[first[are_twins]], half[second[are_twins]], scorer=OSA.distance)
                are_twins[are_twins] = distances <= allowed[are_twins]
        np.bitwise_or.at(learned, first[are_twins], bits[second[are_twins]])
        np.bitwise_or.at(learned, second[are_twins], bits[first[are_twins]])
    return learned


def _halves(keys: list[str]) -> NDArray[np.object_]:
    """The compared letters of the keys, as halves by texts: one row for single texts, and two for pairs."""
    first_halves = [key.partition("\t")[0][:COMPARED_LETTERS] for key in keys]
    second_halves = [key.partition("\t")[2][:COMPARED_LETTERS] for key in keys]
    if any(second_halves):
        return np.array([first_halves, second_halves], dtype=object)
    return np.array([first_halves], dtype=object)


def _candidates(texts: list[str]) -> Iterator[tuple[Ints, Ints]]:
    """Batches of pairs that may be twins, each as the positions of its first texts and those of its second."""
    signatures = _min_hashes(texts)
    for band in range(BANDS):
        # Texts that agree in all the band's hashes share a bucket.
        hashes = signatures[band * HASHES_PER_BAND :]
        bucket = _mix(_mix(_mix(hashes[0]) ^ hashes[1]) ^ hashes[2])
        # Within a bucket, further hashes put the texts that are most alike side by side. Every third band is
        # shuffled instead, so that among thousands of twins a text does not keep meeting the same few.
        shuffled = _mix(_mix(np.arange(len(texts), dtype=np.uint64)) + np.uint64(band))
        likeness = () if band % 3 == 2 else (hashes[HASHES_PER_BAND + 1], hashes[HASHES_PER_BAND])
        order = np.lexsort((shuffled, *likeness, bucket))
        for gap in range(1, NEIGHBOURS + 1):
            first = order[:-gap]
            second = order[gap:]
            in_one_bucket = bucket[first] == bucket[second]
            yield first[in_one_bucket], second[in_one_bucket]


def _min_hashes(texts: list[str]) -> NDArray[np.uint32]:
    """MinHash signatures, as hash functions by texts: each function's least value over the text's trigrams."""
    # Fixed constants, so that the same rows have the same twins on every machine. Two more than the bands
    # need are for ordering the last band's buckets.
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
