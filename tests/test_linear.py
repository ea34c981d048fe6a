"""The baseline's n-grams and solver, held to scikit-learn's."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from dubclf.classifiers import svm
from dubclf.classifiers.linear import Linear
from dubclf.portable import ngrams
from dubclf.portable.text import fold_spelling
from test_kinds import ODD_TEXTS, task


@pytest.mark.parametrize("analyzer", ngrams.NGRAMS)
def test_the_features_are_scikit_learns(analyzer):
    texts = [*task().train.texts, *((text,) for text in [*ODD_TEXTS, "a\tб,  в\nда-да", ""])]
    pattern = ngrams.WORD.pattern if analyzer == "word" else None
    stock = TfidfVectorizer(
        analyzer=analyzer,
        ngram_range=ngrams.NGRAMS[analyzer],
        preprocessor=fold_spelling,
        token_pattern=pattern,
        sublinear_tf=True,
    )
    stock.fit(text for (text,) in texts[10:])
    view, _ = ngrams.View.learn(0, analyzer, texts[10:])
    ours = svm.side_by_side([view(texts)], [(len(texts), len(view.terms))])
    assert view.terms == stock.vocabulary_
    assert abs(ours - stock.transform(text for (text,) in texts)).max() < 1e-6


@pytest.mark.parametrize("settings", [{}, {"c": 0.01}, {"c": 3.0}, {"class_weights": "balanced"}])
def test_all_classes_at_once_give_what_liblinear_gives(monkeypatch, settings):
    texts, entry = task(10, 500).train.texts, Linear(**settings)
    shared = entry.fit(task())[0].scores(texts)
    monkeypatch.setattr(svm, "SHARED_ROWS", 0)
    for name, expected in entry.fit(task())[0].scores(texts).items():
        assert np.abs(shared[name] - expected).max() < 0.02
