"""Fitting TF-IDF with scikit-learn. What it learns goes into `View`s, which score new texts without it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from dubclf.portable.ngrams import NGRAMS, View, letter_ngrams, split_at_spaces, view_scale, word_ngrams
from dubclf.portable.text import Text

# Of each view.
MAX_TERMS = 200_000


@dataclass(frozen=True)
class FittedTfidf:
    views: list[View]
    # Of the texts that it was fitted on: (texts, all views' terms).
    features: sparse.csr_matrix


@dataclass(frozen=True)
class TermCounts:
    # Each term's column. CountVectorizer leaves the keys in the order that the texts first use them.
    vocabulary: dict[str, int]
    # (texts, terms)
    matrix: sparse.csr_matrix


def fit_tfidf(texts: Sequence[Text]) -> FittedTfidf:
    """A view for each analyzer in each text column that is not empty throughout, and the texts' features."""
    views = []
    blocks = []
    for part, column in enumerate(zip(*texts, strict=True)):
        if not any(column):
            continue
        for analyzer in NGRAMS:
            counts = _count_word_ngrams(column) if analyzer == "word" else _count_letter_ngrams(column)
            counts = _keep_commonest(counts)
            transformer = TfidfTransformer(sublinear_tf=True)
            blocks.append(transformer.fit_transform(counts.matrix))
            views.append(View(part, analyzer, counts.vocabulary, transformer.idf_.astype(np.float32)))
    features = sparse.hstack(blocks, format="csr", dtype=np.float32)
    return FittedTfidf(views, features * view_scale(len(views)))


def _count_word_ngrams(texts: Sequence[str]) -> TermCounts:
    counter = CountVectorizer(analyzer=word_ngrams)
    matrix = counter.fit_transform(texts)
    return TermCounts(counter.vocabulary_, matrix)


def _count_letter_ngrams(texts: Sequence[str]) -> TermCounts:
    """The counts of scikit-learn's `char_wb` analyzer in half its time, as each distinct word is cut up only once."""
    words_by_text = [split_at_spaces(text) for text in texts]
    words = list(dict.fromkeys(chain.from_iterable(words_by_text)))
    words_in_texts = CountVectorizer(analyzer=list, vocabulary=words).transform(words_by_text)  # (texts, words)
    counter = CountVectorizer(analyzer=letter_ngrams)
    terms_in_words = counter.fit_transform(words)  # (words, terms)
    return TermCounts(counter.vocabulary_, words_in_texts @ terms_in_words)


def _keep_commonest(counts: TermCounts) -> TermCounts:
    """The counts of at most MAX_TERMS terms. Of equally common terms, those that the texts use first are kept.

    CountVectorizer's own `max_features` breaks ties by an unstable sort, which may differ from one CPU to another.
    """
    if len(counts.vocabulary) <= MAX_TERMS:
        return counts
    totals = np.asarray(counts.matrix.sum(axis=0)).ravel().tolist()
    commonest_first = sorted(counts.vocabulary, key=lambda term: -totals[counts.vocabulary[term]])
    terms = sorted(commonest_first[:MAX_TERMS])
    matrix = counts.matrix[:, [counts.vocabulary[term] for term in terms]]
    return TermCounts({term: column for column, term in enumerate(terms)}, matrix)
