"""TF-IDF over word and letter n-grams, as scikit-learn defines it, and a linear model on that. In numpy alone."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from .schema import Floats, Ints, Schema, Scores, by_column
from .text import Text, fold_spelling

NGRAMS = {"word": (1, 2), "char_wb": (2, 5)}
MAX_FEATURES = 200_000
# One-letter words, signs and emoji carry much of a short text.
WORD = re.compile(r"\w+|[^\w\s]")
# Rows, features and values, in the order of the rows.
Sparse = tuple[Ints, Ints, Floats]


def letter_ngrams(word: str) -> list[str]:
    padded, (least, most) = f" {word} ", NGRAMS["char_wb"]
    return [padded[at : at + size] for size in range(least, most + 1) for at in range(len(padded) - size + 1)]


def count_ngrams(texts: Sequence[str], analyzer: str, number: Callable[[list[str]], list[int]]) -> Sparse:
    """`number` gives terms their numbers, and leaves out any that have none."""
    if analyzer == "word":
        tokens = (WORD.findall(fold_spelling(text)) for text in texts)
        found = [number([*words, *map(" ".join, pairwise(words))]) for words in tokens]
    else:
        split = [fold_spelling(text).split() for text in texts]
        of_word = {word: number(letter_ngrams(word)) for word in dict.fromkeys(chain.from_iterable(split))}
        found = [list(chain.from_iterable(map(of_word.__getitem__, words))) for words in split]
    rows = np.repeat(np.arange(len(found), dtype=np.int64), list(map(len, found)))
    cells, counts = np.unique(rows << 32 | np.fromiter(chain.from_iterable(found), np.int64), return_counts=True)
    return cells >> 32, cells & 0xFFFFFFFF, counts.astype(np.float32)


@dataclass(frozen=True)
class View:
    """One kind of n-gram over one half of the text."""

    part: int
    analyzer: str
    terms: dict[str, int]
    idf: Floats

    @classmethod
    def learn(cls, part: int, analyzer: str, texts: Sequence[Text]) -> tuple["View", Sparse]:
        met: dict[str, int] = {}
        rows, found, counts = count_ngrams(
            [text[part] for text in texts], analyzer, lambda terms: [met.setdefault(term, len(met)) for term in terms]
        )
        commonest = np.argsort(-np.bincount(found, counts, len(met)), kind="stable")[:MAX_FEATURES]
        terms = {term: at for at, term in enumerate(sorted(map(list(met).__getitem__, commonest.tolist())))}
        features = np.array([terms.get(term, -1) for term in met], dtype=np.int64)[found]
        kept = features >= 0
        rows, features, counts = rows[kept], features[kept], counts[kept]
        idf = 1 + np.log((1 + len(texts)) / (1 + np.bincount(features, minlength=len(terms))))
        view = cls(part, analyzer, terms, idf.astype(np.float32))
        return view, view.weigh(rows, features, counts)

    def weigh(self, rows: Ints, features: Ints, counts: Floats) -> Sparse:
        values = (1 + np.log(counts)) * self.idf[features]
        return rows, features, values / np.sqrt(np.bincount(rows, values**2))[rows].astype(np.float32)

    def __call__(self, texts: Sequence[Text]) -> Sparse:
        def number(terms: list[str]) -> list[int]:
            return [found for found in map(self.terms.get, terms) if found is not None]

        return self.weigh(*count_ngrams([text[self.part] for text in texts], self.analyzer, number))


@dataclass(frozen=True)
class LinearModel:
    views: list[View]
    # Features by all columns' classes, with the biases as the last row.
    weights: Floats
    schema: Schema

    def scores(self, texts: Sequence[Text]) -> Scores:
        scores, first = np.zeros((len(texts), self.weights.shape[1]), dtype=np.float32), 0
        for view in self.views:
            rows, features, values = view(texts)
            weights, edges = self.weights[first:], np.searchsorted(rows, np.arange(len(texts) + 1)).tolist()
            for row, (start, end) in enumerate(pairwise(edges)):
                scores[row] += values[start:end] @ weights[features[start:end]]
            first += len(view.terms)
        return by_column(scores * np.float32(len(self.views) ** -0.5) + self.weights[-1], self.schema)

    def count_truncated(self, texts: Sequence[Text]) -> int:
        return 0

    def save(self, folder: Path) -> dict[str, Any]:
        views = [
            {
                "part": view.part,
                "analyzer": view.analyzer,
                "ngram_range": NGRAMS[view.analyzer],
                "terms": list(view.terms),
            }
            for view in self.views
        ]
        (folder / "vocabulary.json").write_text(json.dumps(views, ensure_ascii=False), encoding="utf-8")
        np.save(folder / "idf.npy", np.concatenate([view.idf for view in self.views]))
        np.save(folder / "weights.npy", self.weights)
        return {}

    @classmethod
    def load(cls, folder: Path, schema: Schema) -> "LinearModel":
        idf, weights, views = np.load(folder / "idf.npy"), np.load(folder / "weights.npy"), []
        for saved in json.loads((folder / "vocabulary.json").read_bytes()):
            own, idf = np.split(idf, [len(saved["terms"])])
            views.append(
                View(saved["part"], saved["analyzer"], {term: at for at, term in enumerate(saved["terms"])}, own)
            )
        if len(weights) != 1 + sum(len(view.terms) for view in views):
            raise ValueError("its weights are for another vocabulary")
        return cls(views, weights, schema)
