"""Linear support vector machines (SVMs) with the squared hinge loss, one for each class against the rest.

For one class, let x[i] be the features of row i with a constant 1 appended for the bias, and y[i] be +1 if the row has
the class and -1 if not. The class's weights w solve the primal problem

    minimise  |w|^2 / 2  +  c * sum over i of  cost[i] * max(0, 1 - y[i] * (x[i] . w))^2

This is the objective of scikit-learn's LinearSVC, with the costs as sample weights, and as there the bias is
regularised like any other weight. The product x . w is called a score.

There are two solvers, whose results agree to their tolerances. `solve_with_liblinear` is LinearSVC itself, one class at
a time. `solve_with_admm` does all classes at once, which is quicker on a few thousand rows of many classes;
bench/svm.py measures by how much.
"""

import warnings

import numpy as np
from scipy import sparse
from scipy.linalg import blas, cho_factor, cho_solve
from sklearn.exceptions import ConvergenceWarning

from dubclf.portable.schema import Bools, Floats

# The size of the constant score of a class that cannot be learned. A fitted SVM scores its rows at about -1 and +1.
CONSTANT_SCORE = 2.0
# ADMM holds a dense matrix of rows by rows, which is too large past this many.
ADMM_MAX_ROWS = 6000
# With a larger c, ADMM converges slowly.
ADMM_MAX_C = 3
# The weight of ADMM's quadratic penalty (rho / 2 in the usual notation), and its over-relaxation factor.
# Both affect how fast it converges, and neither changes what it converges to.
PENALTY = 0.12
RELAXATION = 1.8
# ADMM stops when a step changes its solution by at most this share of its norm, or after MAX_STEPS. Neither solver
# warns at its limit of steps: cross-validation scores the weights as they are.
TOLERANCE = 0.01
MAX_STEPS = 200
# A feature is common if more than one row in this many has it.
COMMON_ONE_IN = 40


def fit_svms(features: sparse.csr_matrix, positive: Bools, costs: Floats, c: float, seed: int) -> Floats:
    """The weights of every class's SVM: (features + 1, classes), with the biases as the last row.

    features: (rows, features), float32, without the constant.
    positive: (rows, classes), whether the row has the class. A row may have any number of classes.
    costs: (rows, classes), the row's weight in that class's loss. With 0, the class ignores the row.
    """
    counted = costs > 0
    has_positives = (positive & counted).any(axis=0)
    has_negatives = (~positive & counted).any(axis=0)
    learnable = has_positives & has_negatives

    # A class that lacks either side keeps only a bias: "always" if it has positives, and otherwise "never".
    weights = np.zeros((features.shape[1] + 1, positive.shape[1]), dtype=np.float32)
    weights[-1] = np.where(has_positives, CONSTANT_SCORE, -CONSTANT_SCORE)
    if not learnable.any():
        return weights

    learnable_costs = costs[:, learnable].astype(np.float32)
    if features.shape[0] <= ADMM_MAX_ROWS and c <= ADMM_MAX_C:
        weights[:, learnable] = solve_with_admm(features, positive[:, learnable], learnable_costs, c)
    else:
        weights[:, learnable] = solve_with_liblinear(features, positive[:, learnable], learnable_costs, c, seed)
    return weights


def solve_with_admm(features: sparse.csr_matrix, positive: Bools, costs: Floats, c: float) -> Floats:
    """The weights by the alternating direction method of multipliers (ADMM). Shapes are as in `fit_svms`.

    Let X be the matrix of all x[i]. ADMM gives the loss its own copy z of the scores X w, and ties the two by the
    constraint X w = z, whose scaled Lagrange multipliers are u. With the objective divided by c, each step minimises

        |w|^2 / (2 c)  +  sum of cost * max(0, 1 - y * z)^2  +  PENALTY * |X w - z + u|^2

    first over w and then over z, and then adds to u what the constraint still misses by.

    The step over w is a ridge regression to the targets z - u. There are far fewer rows than features, so it is solved
    in its dual form: w = X^T a, where (X X^T + ridge * I) a = z - u. That matrix holds no labels and no costs, so one
    Cholesky factorisation serves every step of every class. This is where the time is won.

    Each array in the loop is (rows, classes), with a column for each class's own problem.
    """
    ridge = np.float32(1 / (2 * c * PENALTY))
    cholesky = cho_factor(_gram_plus_ridge(features, ridge), lower=True, overwrite_a=True, check_finite=False)

    signs = np.where(positive, 1, -1).astype(np.float32)  # y
    loss_scores = signs  # z, which starts where the loss is zero
    multipliers = np.zeros_like(signs)  # u
    dual_coefficients = np.zeros_like(signs)  # a
    # The share of its shortfall from the margin that the step over z makes up, for each row.
    correction_share = costs / (costs + PENALTY)

    for _ in range(MAX_STEPS):
        # The step over w.
        ridge_targets = loss_scores - multipliers
        previous_coefficients = dual_coefficients
        dual_coefficients = cho_solve(cholesky, ridge_targets, check_finite=False)
        change = np.linalg.norm(dual_coefficients - previous_coefficients)
        if change <= TOLERANCE * np.linalg.norm(dual_coefficients):  # of all classes together
            break
        # By the system just solved, X w = X X^T a = (z - u) - ridge * a, which needs no matrix product.
        scores = ridge_targets - ridge * dual_coefficients

        # Over-relaxation: go on from z beyond X w, which takes fewer steps.
        relaxed_scores = RELAXATION * scores + (1 - RELAXATION) * loss_scores

        # The step over z is the proximal operator of the squared hinge loss, cell by cell. A proposed score with
        # y * score >= 1 stays as it is, and any other moves part of the way to y.
        proposed_scores = relaxed_scores + multipliers
        shortfall = np.maximum(1 - signs * proposed_scores, 0)
        correction = signs * correction_share * shortfall
        loss_scores = proposed_scores + correction

        # The step over u is u + relaxed_scores - z, which comes to this.
        multipliers = -correction

    feature_weights = features.T @ dual_coefficients
    biases = dual_coefficients.sum(axis=0)  # the weight of the constant 1
    return np.vstack([feature_weights, biases])


def _gram_plus_ridge(features: sparse.csr_matrix, ridge: np.float32) -> Floats:
    """X X^T + ridge * I, where X is the features and the constant 1: (rows, rows). Only its lower triangle is valid.

    X X^T is a sum over the features, so they can be split in two for speed: the many rare ones are multiplied as a
    sparse matrix, and the few common ones as a dense one.
    """
    row_count, feature_count = features.shape
    rows_with_feature = np.bincount(features.indices, minlength=feature_count)
    is_common = rows_with_feature > row_count / COMMON_ONE_IN

    rare = features[:, ~is_common]
    gram = (rare @ rare.T).toarray()
    gram[np.diag_indices(row_count)] += ridge

    constant = np.ones((row_count, 1), dtype=np.float32)
    common = np.hstack([features[:, is_common].toarray(), constant])
    # This adds common @ common.T to gram's lower triangle, in place. The transposes are in Fortran's memory order,
    # which spares BLAS a copy, and gram is symmetric so far.
    return blas.ssyrk(alpha=1, a=common.T, trans=1, beta=1, c=gram.T, lower=1, overwrite_c=1)


def solve_with_liblinear(features: sparse.csr_matrix, positive: Bools, costs: Floats, c: float, seed: int) -> Floats:
    """The weights by liblinear's dual coordinate descent, one class at a time. Shapes are as in `fit_svms`."""
    from sklearn.svm import LinearSVC  # slow to import, and most fits do without it

    features = features.astype(np.float64)  # or LinearSVC would convert them for each class
    weights_by_class = []
    for labels, row_costs in zip(positive.T, costs.T, strict=True):
        counted = row_costs > 0
        counted_features = features if counted.all() else features[counted]  # indexing would copy them
        svm = LinearSVC(C=c, dual=True, tol=1e-2, random_state=seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svm.fit(counted_features, labels[counted], sample_weight=row_costs[counted])
        weights_by_class.append(np.append(svm.coef_[0], svm.intercept_))
    return np.transpose(weights_by_class)
