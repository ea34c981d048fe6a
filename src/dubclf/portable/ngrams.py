"""Scoring a linear model on the TF-IDF of word and letter n-grams, in numpy alone.

The vocabulary and the IDF are fitted by scikit-learn. `View.tfidf` gives what its TfidfVectorizer gives with
`sublinear_tf=True`.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from .schema import Floats, Ints, Schema, Scores, by_column
from .text import Text, fold_spelling

# The shortest and the longest n-gram of each analyzer. The analyzers have scikit-learn's names.
NGRAMS = {"word": (1, 2), "char_wb": (2, 5)}
# One-letter words, signs and emoji carry much of a short text.
WORD = re.compile(r"\w+|[^\w\s]")


def word_ngrams(text: str) -> list[str]:
    """The terms of the `word` analyzer: each word, and each pair of neighbouring words."""
    words = WORD.findall(fold_spelling(text))
    return [*words, *map(" ".join, pairwise(words))]


def split_at_spaces(text: str) -> list[str]:
    """The words from which the `char_wb` analyzer takes its n-grams. They keep their punctuation."""
    return fold_spelling(text).split()


def letter_ngrams(word: str) -> list[str]:
    """The terms of the `char_wb` analyzer for one word. A space on each side marks where the word begins and ends."""
    padded = f" {word} "
    shortest, longest = NGRAMS["char_wb"]
    sizes = range(shortest, longest + 1)
    return [padded[start : start + size] for size in sizes for start in range(len(padded) - size + 1)]


@dataclass(frozen=True)
class SparseMatrix:
    """The cells of a matrix that are not zero, sorted by row. Each field has one item for a cell."""

    rows: Ints
    columns: Ints
    values: Floats


@dataclass(frozen=True)
class View:
    """The n-grams of one analyzer in one text column."""

    # Which half of a pair it reads. It is 0 for single texts.
    part: int
    analyzer: str
    # Each term's column.
    terms: dict[str, int]
    # Each column's inverse document frequency.
    idf: Floats

    def tfidf(self, texts: Sequence[Text]) -> SparseMatrix:
        """(1 + log count) * idf, with each row scaled to length 1: (texts, terms). Unknown terms are left out."""
        counts = self._count([text[self.part] for text in texts])
        values = (1 + np.log(counts.values)) * self.idf[counts.columns]
        row_lengths = np.sqrt(np.bincount(counts.rows, weights=values**2)).astype(np.float32)
        return SparseMatrix(counts.rows, counts.columns, values / row_lengths[counts.rows])

    def _count(self, texts: list[str]) -> SparseMatrix:
        columns_by_text = self._columns_by_text(texts)
        rows = np.repeat(np.arange(len(texts), dtype=np.int64), list(map(len, columns_by_text)))
        columns = np.fromiter(chain.from_iterable(columns_by_text), np.int64)
        width = len(self.terms)
        cells, counts = np.unique(rows * width + columns, return_counts=True)
        return SparseMatrix(rows=cells // width, columns=cells % width, values=counts.astype(np.float32))

    def _columns_by_text(self, texts: list[str]) -> list[list[int]]:
        """For each text, the column of each of its terms, as many times as the term occurs."""
        if self.analyzer == "word":
            return [self._columns(word_ngrams(text)) for text in texts]
        # Words recur, so each is cut into n-grams only once.
        words_by_text = [split_at_spaces(text) for text in texts]
        distinct_words = set(chain.from_iterable(words_by_text))
        columns_by_word = {word: self._columns(letter_ngrams(word)) for word in distinct_words}
        return [list(chain.from_iterable(columns_by_word[word] for word in words)) for words in words_by_text]

    def _columns(self, terms: list[str]) -> list[int]:
        return [column for column in map(self.terms.get, terms) if column is not None]


def view_scale(view_count: int) -> np.float32:
    """The factor that brings a row back to length 1, once the views' rows of length 1 are put side by side."""
    return np.float32(view_count**-0.5)


@dataclass(frozen=True)
class LinearModel:
    """A text's features are its views' TF-IDF side by side, and its scores are linear in those."""

    views: list[View]
    # (all views' terms + 1, all label columns' classes). The last row holds the biases.
    weights: Floats
    schema: Schema

    def scores(self, texts: Sequence[Text]) -> Scores:
        """For each label column, the margins of its classes: (texts, classes)."""
        margins = np.zeros((len(texts), self.weights.shape[1]), dtype=np.float32)
        first_term = 0
        for view in self.views:
            features = view.tfidf(texts)
            view_weights = self.weights[first_term : first_term + len(view.terms)]
            # A sparse matrix product, one row at a time.
            row_starts = np.searchsorted(features.rows, np.arange(len(texts) + 1)).tolist()
            for row, (start, end) in enumerate(pairwise(row_starts)):
                margins[row] += features.values[start:end] @ view_weights[features.columns[start:end]]
            first_term += len(view.terms)
        biases = self.weights[-1]
        return by_column(margins * view_scale(len(self.views)) + biases, self.schema)

    def count_truncated(self, texts: Sequence[Text]) -> int:
        return 0

    def save(self, folder: Path, halved: bool = False) -> dict[str, Any]:
        """Write the model's files. They are all that `load` needs, so it adds nothing to dub_config.json.

        If `halved`, the weights are stored in 16 bits.
        """
        views = [
            {
                "part": view.part,
                "analyzer": view.analyzer,
                "ngram_range": NGRAMS[view.analyzer],
                "terms": sorted(view.terms, key=view.terms.__getitem__),
            }
            for view in self.views
        ]
        (folder / "vocabulary.json").write_text(json.dumps(views, ensure_ascii=False), encoding="utf-8")
        np.save(folder / "idf.npy", np.concatenate([view.idf for view in self.views]))
        np.save(folder / "weights.npy", self.weights.astype(np.float16) if halved else self.weights)
        return {}

    @classmethod
    def load(cls, folder: Path, schema: Schema) -> "LinearModel":
        idf = np.load(folder / "idf.npy")
        weights = np.load(folder / "weights.npy").astype(np.float32, copy=False)
        views = []
        first_term = 0
        for saved in json.loads((folder / "vocabulary.json").read_bytes()):
            terms = {term: column for column, term in enumerate(saved["terms"])}
            views.append(View(saved["part"], saved["analyzer"], terms, idf[first_term : first_term + len(terms)]))
            first_term += len(terms)
        if len(weights) != first_term + 1:
            raise ValueError("its weights are for another vocabulary")
        return cls(views, weights, schema)
