"""The baseline's n-grams and solver, held to scikit-learn's."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from dubclf.classifiers import svm, tfidf
from dubclf.classifiers.linear import Linear
from dubclf.portable import ngrams
from dubclf.portable.text import fold_spelling
from test_kinds import ODD_TEXTS, task


def stock_vectorizer(analyzer):
    return TfidfVectorizer(
        analyzer=analyzer,
        ngram_range=ngrams.NGRAMS[analyzer],
        preprocessor=fold_spelling,
        token_pattern=ngrams.WORD.pattern if analyzer == "word" else None,
        sublinear_tf=True,
    )


def dense_features(view, texts):
    cells = view.tfidf(texts)
    matrix = np.zeros((len(texts), len(view.terms)))
    matrix[cells.rows, cells.columns] = cells.values
    return matrix


def test_the_features_are_those_of_scikit_learns_own_analyzers():
    texts = [*task().train.texts, *((text,) for text in [*ODD_TEXTS, "a\tб,  в\nда-да", ""])]
    views = tfidf.fit_tfidf(texts[10:]).views
    assert [view.analyzer for view in views] == ["word", "char_wb"]
    for view in views:
        stock = stock_vectorizer(view.analyzer).fit(text for (text,) in texts[10:])
        assert view.terms == stock.vocabulary_
        expected = stock.transform(text for (text,) in texts).toarray()
        assert np.abs(dense_features(view, texts) - expected).max() < 1e-6


@pytest.mark.parametrize("max_terms", [20, tfidf.MAX_TERMS])
def test_a_text_is_scored_on_the_features_that_it_was_fitted_with(monkeypatch, max_terms):
    monkeypatch.setattr(tfidf, "MAX_TERMS", max_terms)
    texts = [*task(halves=2).train.texts, *((text, "") for text in ODD_TEXTS)]
    fitted = tfidf.fit_tfidf(texts)
    scored = np.hstack([dense_features(view, texts) for view in fitted.views]) / 2
    assert np.abs(fitted.features.toarray() - scored).max() < 1e-6


def test_a_full_vocabulary_keeps_the_commonest_terms_and_then_the_first(monkeypatch):
    monkeypatch.setattr(tfidf, "MAX_TERMS", 4)
    words, letters = tfidf.fit_tfidf([(word,) for word in "юэяббва"]).views
    assert list(words.terms) == ["б", "э", "ю", "я"]
    assert list(letters.terms) == [" б", " б ", " ю", "б "]


@pytest.mark.parametrize("settings", [{}, {"c": 0.01}, {"c": 3.0}, {"class_weights": "balanced"}])
def test_all_classes_at_once_give_what_liblinear_gives(monkeypatch, settings):
    texts = task(10, 500).train.texts
    entry = Linear(**settings)
    by_admm = entry.fit(task())[0].scores(texts)
    monkeypatch.setattr(svm, "ADMM_MAX_ROWS", 0)
    for name, expected in entry.fit(task())[0].scores(texts).items():
        assert np.abs(by_admm[name] - expected).max() < 0.02
