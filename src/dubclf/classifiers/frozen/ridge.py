"""Fitting the head on top of frozen features: kernel ridge regression from the features to each class's 0/1 labels.

The features are standardised and each row is scaled to length 1. The kernel of two rows is exp(cosine - 1), which on
such rows is a Gaussian (RBF) kernel. The fitted head keeps some training rows as its landmarks, and predicts

    prediction(x) = kernel(x, landmarks) @ coefficients + the mean of the training targets

Up to EXACT_ROWS training rows, all of them are landmarks and the solution is exact. Past that, a random sample of them
is, which is the Nyström approximation. Each label column has a ridge (the strength of the L2 penalty) of its own,
chosen on one hold-out split, in which no group of rows is on both sides.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular

from dubclf.classifiers.protocol import Task, class_weights
from dubclf.portable.kernel import KernelHead, kernel, unit_rows
from dubclf.portable.schema import Bools, Floats, Ints, LabelColumn, Target

RIDGES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
# For when there are too few groups to hold any out.
DEFAULT_RIDGE = 0.3
# The best ridge hardly depends on the number of rows, so the search fits and validates on at most this many.
SEARCH_FIT_ROWS = 800
SEARCH_VALIDATION_ROWS = 1600
# The exact solution takes time as the cube of the rows. With a fixed number of landmarks it grows only as the rows do.
EXACT_ROWS = 6000
LANDMARKS = 3000
# Added to the diagonal of the landmarks' kernel matrix, which is singular if two of them are the same text.
JITTER = 1e-3
# Nyström features are computed for this many rows at a time, to bound the memory.
BLOCK_ROWS = 4096
# The head's scores are (prediction - 1/2) * SCALE, which puts them at about the scale of logits.
SCALE = 8.0


@dataclass(frozen=True)
class ColumnTargets:
    """What the regression is to predict for one label column."""

    name: str
    # (rows,) Whether the row has a label in this column. The others take no part in this column's regression.
    labelled: Bools
    # (classes,) The mean target of the labelled rows, which serves as the intercept.
    mean: Floats
    # (rows, classes) The targets less their mean.
    centred: Floats


@dataclass(frozen=True)
class HoldOut:
    """Row numbers for the search for a ridge. No group has rows on both sides."""

    fit: Ints
    validation: Ints


def fit_head(features: Floats, task: Task, weighting: str, seed: int) -> KernelHead:
    """The head that scores the classes of all the task's label columns, side by side in the schema's order.

    features: (rows, features), float32, a row for each of `task.train`.
    weighting: the entry's `class_weights` setting.
    seed: for the choice of landmarks and of the hold-out split.
    """
    centre = features.mean(axis=0)
    spread = _floored_spread(features)
    rows = unit_rows(features, centre, spread)

    generator = np.random.default_rng(seed)
    is_exact = len(rows) <= EXACT_ROWS
    landmarks = rows if is_exact else rows[np.sort(generator.permutation(len(rows))[:LANDMARKS])]
    groups = _number_groups(task.train.groups, len(rows))
    shuffled_rows = _shuffle_by_group(groups, generator)

    columns = [_column_targets(column, task.train.targets[column.name], weighting) for column in task.schema.columns]
    coefficients: dict[str, Floats] = {}
    # Columns that are labelled in the same rows have the same kernel matrix, so they are solved together.
    for alike in _with_same_labelled_rows(columns):
        labelled = alike[0].labelled
        targets = [column.centred for column in alike]
        shuffled_labelled_rows = shuffled_rows[labelled[shuffled_rows]]
        hold_out = _split_by_group(shuffled_labelled_rows, groups)
        ridges = _choose_ridges(rows, targets, hold_out)
        if is_exact:
            solutions = _solve_exactly(rows, labelled, targets, ridges)
        else:
            solutions = _solve_by_nystrom(rows, labelled, targets, ridges, landmarks)
        for column, solution in zip(alike, solutions, strict=True):
            coefficients[column.name] = solution

    weights = SCALE * np.hstack([coefficients[column.name] for column in columns])
    biases = SCALE * (np.hstack([column.mean for column in columns]) - 0.5)
    return KernelHead(centre, spread, landmarks, weights, biases)


def _floored_spread(features: Floats) -> Floats:
    """Each feature's standard deviation, with a floor: dividing by a tiny one would blow up mere rounding noise."""
    spread = features.std(axis=0)
    floor = max(0.01 * float(spread.mean()), 1e-4)
    return np.maximum(spread, floor)


def _column_targets(column: LabelColumn, target: Target, weighting: str) -> ColumnTargets:
    """A row's target is 0 for a class that it lacks, and the class's weight (1 by default) for one that it has.

    So class weights raise the targets of rare classes. They do not weigh the rows in the loss, which would give each
    class a linear system of its own.
    """
    values = target.matrix * class_weights(target, column.multi_label, weighting).astype(np.float32)
    mean = values[target.given].mean(axis=0)
    return ColumnTargets(column.name, labelled=target.given, mean=mean, centred=values - mean)


def _with_same_labelled_rows(columns: list[ColumnTargets]) -> list[list[ColumnTargets]]:
    by_mask = defaultdict(list)
    for column in columns:
        by_mask[column.labelled.tobytes()].append(column)
    return list(by_mask.values())


def _number_groups(group_names: list[str] | None, row_count: int) -> Ints:
    """Each row's group as a number from 0. Rows of a group, such as one dialog, are alike. With none, each is alone."""
    if not group_names:
        return np.arange(row_count)
    return np.unique(group_names, return_inverse=True)[1]


def _shuffle_by_group(groups: Ints, generator: np.random.Generator) -> Ints:
    """All row numbers, with the groups in a random order and each group's rows next to each other."""
    place_of_group = generator.permutation(groups.max() + 1)
    return np.argsort(place_of_group[groups], kind="stable")


def _split_by_group(shuffled_rows: Ints, groups: Ints) -> HoldOut:
    """Up to two thirds of these rows to fit on, and those that follow to validate on."""
    fit_count = min(SEARCH_FIT_ROWS, 2 * len(shuffled_rows) // 3)
    fit = shuffled_rows[:fit_count]
    rest = shuffled_rows[fit_count:]
    # The cut may fall inside a group, whose remaining rows would be too easy to predict.
    validation = rest[~np.isin(groups[rest], groups[fit])]
    return HoldOut(fit, validation[:SEARCH_VALIDATION_ROWS])


def _choose_ridges(rows: Floats, targets: list[Floats], hold_out: HoldOut) -> list[float]:
    """For each label column's targets, the one of RIDGES with the least squared error on the validation rows."""
    if len(hold_out.fit) == 0 or len(hold_out.validation) == 0:
        return [DEFAULT_RIDGE] * len(targets)
    fit_kernel = kernel(rows[hold_out.fit], rows[hold_out.fit])
    validation_kernel = kernel(rows[hold_out.validation], rows[hold_out.fit])
    fit_targets = [matrix[hold_out.fit] for matrix in targets]
    errors = np.zeros((len(RIDGES), len(targets)))
    for ridge_index, ridge in enumerate(RIDGES):
        solutions = _solve_ridge_systems(fit_kernel, fit_targets, [ridge] * len(targets))
        for column_index, solution in enumerate(solutions):
            residuals = validation_kernel @ solution - targets[column_index][hold_out.validation]
            errors[ridge_index, column_index] = np.square(residuals).sum()
    return [RIDGES[best] for best in errors.argmin(axis=0)]


def _solve_exactly(rows: Floats, labelled: Bools, targets: list[Floats], ridges: list[float]) -> list[Floats]:
    """For each label column, the coefficients of all rows as landmarks: (rows, classes).

    With K the kernel matrix of the labelled rows, their coefficients solve (K + ridge * I) coefficients = targets.
    The coefficients of the unlabelled rows are zero.
    """
    labelled_rows = rows if labelled.all() else rows[labelled]  # indexing would copy them
    labelled_targets = [matrix[labelled] for matrix in targets]
    solutions = []
    for of_labelled in _solve_ridge_systems(kernel(labelled_rows, labelled_rows), labelled_targets, ridges):
        coefficients = np.zeros((len(rows), of_labelled.shape[1]), dtype=np.float32)
        coefficients[labelled] = of_labelled
        solutions.append(coefficients)
    return solutions


def _solve_by_nystrom(
    rows: Floats, labelled: Bools, targets: list[Floats], ridges: list[float], landmarks: Floats
) -> list[Floats]:
    """For each label column, the coefficients of the landmarks: (landmarks, classes).

    Let L L^T be the Cholesky factorisation of the landmarks' kernel matrix. The Nyström features of a row x are
    f(x) = L^-1 kernel(landmarks, x), and their dot products approximate the kernel. On them this is plain ridge
    regression: with F the matrix of the labelled rows' features, the weights v solve the normal equations

        (F^T F + ridge * I) v = F^T targets

    A prediction is f(x) . v = kernel(x, landmarks) L^-T v, so the coefficients are L^-T v. Solving for them directly
    would be too ill-conditioned for float32.
    """
    cholesky = _cholesky(kernel(landmarks, landmarks), JITTER)
    gram = np.zeros_like(cholesky)  # F^T F
    right_sides = [np.zeros((len(landmarks), matrix.shape[1]), dtype=np.float32) for matrix in targets]  # F^T targets
    row_numbers = np.flatnonzero(labelled)
    for start in range(0, len(row_numbers), BLOCK_ROWS):
        block = row_numbers[start : start + BLOCK_ROWS]
        # These rows' part of F^T: (landmarks, rows of the block).
        block_features = solve_triangular(cholesky, kernel(rows[block], landmarks).T, lower=True, check_finite=False)
        gram += block_features @ block_features.T
        for right_side, matrix in zip(right_sides, targets, strict=True):
            right_side += block_features @ matrix[block]
    return [
        solve_triangular(cholesky, weights, lower=True, trans="T", check_finite=False)
        for weights in _solve_ridge_systems(gram, right_sides, ridges)
    ]


def _solve_ridge_systems(gram: Floats, right_sides: list[Floats], ridges: list[float]) -> list[Floats]:
    """For each right side and its ridge, the solution of (gram + ridge * I) solution = right side.

    The factorisation is the costly part, so right sides with the same ridge share one.
    """
    solutions = {}
    for ridge in set(ridges):
        cholesky = _cholesky(gram, ridge)
        for index, right_side in enumerate(right_sides):
            if ridges[index] == ridge:
                solutions[index] = cho_solve((cholesky, True), right_side, check_finite=False)  # True: it is lower
        del cholesky  # it is as large as gram, so the next one should not be made beside it
    return [solutions[index] for index in range(len(right_sides))]


def _cholesky(symmetric: Floats, added_to_diagonal: float) -> Floats:
    """L such that L L^T = symmetric + added_to_diagonal * I. Only the lower triangle of the result is valid."""
    shifted = symmetric.copy()
    shifted[np.diag_indices(len(shifted))] += added_to_diagonal
    # The transpose is the same matrix in Fortran's memory order, which LAPACK can factorise in place.
    factor, _ = cho_factor(shifted.T, lower=True, overwrite_a=True, check_finite=False)
    return factor
