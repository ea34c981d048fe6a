"""A linear SVM with the squared hinge loss for each class against the rest, which serves both kinds of column."""

import warnings
from typing import Any

import numpy as np
from scipy.linalg import blas, cho_factor, cho_solve

from dubclf.portable.schema import Bools, Floats

# The margin of a class that the training rows lack. The SVM's own negatives sit near -1.
UNSEEN_MARGIN = -2.0
# Up to here all classes share one factoring of the rows' products. Past it that is too large, or converges slowly.
SHARED_ROWS, SHARED_C = 6000, 3
# ADMM's penalty and over-relaxation. They decide only how fast it converges.
PENALTY, RELAXATION = 0.12, 1.8
TOLERANCE, MOST_STEPS = 0.01, 200


def fit_svms(features: Any, positive: Bools, costs: Floats, c: float, seed: int) -> Floats:
    """Features by classes, with the biases as the last row."""
    has_positive, has_negative = ((side & (costs > 0)).any(axis=0) for side in (positive, ~positive))
    both = has_positive & has_negative
    weights = np.zeros((features.shape[1] + 1, positive.shape[1]), dtype=np.float32)
    weights[-1] = np.where(has_positive, -UNSEEN_MARGIN, UNSEEN_MARGIN)
    if both.any():
        solve = _all_at_once if len(positive) <= SHARED_ROWS and c <= SHARED_C else _one_at_a_time
        weights[:, both] = solve(features, positive[:, both], costs[:, both].astype(np.float32), c, seed)
    return weights


def _all_at_once(features: Any, positive: Bools, costs: Floats, c: float, seed: int) -> Floats:
    """ADMM. Each step is a ridge regression to `wanted`, and then moves `wanted` by the hinge loss alone."""
    ridge = np.float32(1 / (2 * c * PENALTY))
    root = cho_factor(_products(features, ridge), lower=True, overwrite_a=True, check_finite=False)
    signs = np.where(positive, 1, -1).astype(np.float32)
    wanted, owed, duals, pull = signs, np.zeros_like(signs), np.zeros_like(signs), signs * costs / (costs + PENALTY)
    for _ in range(MOST_STEPS):
        before, duals = duals, cho_solve(root, wanted - owed, check_finite=False)
        if np.linalg.norm(duals - before) <= TOLERANCE * np.linalg.norm(duals):
            break
        margins = RELAXATION * (wanted - owed - ridge * duals) + (1 - RELAXATION) * wanted + owed
        owed = -pull * np.maximum(1 - signs * margins, 0)
        wanted = margins - owed
    return np.vstack([features.T @ duals, duals.sum(axis=0)])


def _products(features: Any, ridge: np.float32) -> Floats:
    """The lower triangle of the rows' products, with the bias as one more feature. Common n-grams go faster dense."""
    common = np.bincount(features.indices, minlength=features.shape[1]) > features.shape[0] / 40
    rare, dense = features[:, ~common], np.hstack([features[:, common].toarray(), np.ones((features.shape[0], 1), "f")])
    products = (rare @ rare.T).toarray()
    products.flat[:: len(products) + 1] += ridge
    return blas.ssyrk(1, dense.T, trans=1, beta=1, c=products.T, lower=1, overwrite_c=1)


def _one_at_a_time(features: Any, positive: Bools, costs: Floats, c: float, seed: int) -> Floats:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    features, weights = features.astype(np.float64), []
    for labels, cost in zip(positive.T, costs.T, strict=True):
        svm, rows = LinearSVC(C=c, dual=True, tol=1e-2, random_state=seed), cost > 0
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svm.fit(features if rows.all() else features[rows], labels[rows], sample_weight=cost[rows])
        weights.append(np.append(svm.coef_[0], svm.intercept_))
    return np.transpose(weights)
