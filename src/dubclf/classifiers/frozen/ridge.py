"""Kernel ridge regression to 0/1 targets."""

from collections import defaultdict

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular

from dubclf.classifiers.protocol import Task, class_weights
from dubclf.portable.kernel import KERNEL_ROWS, KernelHead, kernel, unit_rows
from dubclf.portable.schema import Floats, Ints

RIDGES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
# The best ridge hardly depends on the number of rows, so it is chosen on a few.
RIDGE_ROWS = 800
# Past this many rows, the model is built on LANDMARKS of them (Nyström), and its cost grows only as the rows do.
EXACT_ROWS = 6000
LANDMARKS = 3000
JITTER = 1e-3
# Scores are (prediction - 1/2) times this, which is about the scale of logits.
SCALE = 8.0


def fit_head(features: Floats, task: Task, weighting: str, seed: int) -> KernelHead:
    centre, spread = features.mean(axis=0), features.std(axis=0)
    # A feature that never varies has only rounding noise, which must not be blown up.
    spread = np.maximum(spread, max(0.01 * float(spread.mean()), 1e-4))
    rows, generator = unit_rows(features, centre, spread), np.random.default_rng(seed)
    is_exact = len(rows) <= EXACT_ROWS
    landmarks = rows if is_exact else rows[np.sort(generator.permutation(len(rows))[:LANDMARKS])]
    groups = np.unique(task.train.groups or np.arange(len(rows)), return_inverse=True)[1]
    order = np.argsort(generator.permutation(groups.max() + 1)[groups], kind="stable")

    # Columns that are labelled in the same rows share a kernel, and with the same ridge its factoring too.
    together, targets, weights = defaultdict(list), {}, dict[str, Floats]()
    for column in task.schema.columns:
        target = task.train.targets[column.name]
        targets[column.name] = target.matrix * class_weights(target, column.multi_label, weighting).astype(np.float32)
        together[target.given.tobytes()].append(column.name)
    biases = {name: target[task.train.targets[name].given].mean(axis=0) for name, target in targets.items()}
    for names in together.values():
        given = task.train.targets[names[0]].given
        centred = [targets[name] - biases[name] for name in names]
        ridges = choose_ridges(rows, centred, order[given[order]], groups)
        labelled, wanted = rows if given.all() else rows[given], np.hstack(centred)[given]
        solved = {ridge: np.zeros((len(landmarks), wanted.shape[1]), dtype=np.float32) for ridge in ridges}
        gram, products, root = (
            (kernel(labelled, labelled), wanted, None) if is_exact else _nystrom(labelled, wanted, landmarks)
        )
        for ridge, solution in solved.items():
            found = cho_solve((_root(gram, ridge), True), products, check_finite=False)
            if root is None:
                solution[given] = found
            else:
                solution[:] = solve_triangular(root, found, lower=True, trans="T", check_finite=False)
        edges = np.cumsum([0, *(target.shape[1] for target in centred)])
        weights |= {name: solved[ridges[at]][:, edges[at] : edges[at + 1]] for at, name in enumerate(names)}
    joined, bias = (np.hstack([part[name] for name in targets]) for part in (weights, biases))
    return KernelHead(centre, spread, landmarks, SCALE * joined, SCALE * (bias - 0.5))


def choose_ridges(rows: Floats, targets: list[Floats], order: Ints, groups: Ints) -> list[float]:
    """For each target, the ridge with which some groups best predict the others. `order` has each group together."""
    learn = order[: min(RIDGE_ROWS, 2 * len(order) // 3)]
    check = order[len(learn) :]
    check = check[~np.isin(groups[check], groups[learn])][: 2 * RIDGE_ROWS]
    if not len(learn) or not len(check):
        return [RIDGES[2]] * len(targets)
    gram, across, errors = kernel(rows[learn], rows[learn]), kernel(rows[check], rows[learn]), []
    for ridge in RIDGES:
        root = _root(gram, ridge), True
        predicted = (across @ cho_solve(root, target[learn], check_finite=False) for target in targets)
        errors.append([np.square(said - target[check]).sum() for said, target in zip(predicted, targets, strict=True)])
    return [RIDGES[best] for best in np.argmin(errors, axis=0)]


def _nystrom(rows: Floats, targets: Floats, landmarks: Floats) -> tuple[Floats, Floats, Floats]:
    """The normal equations in the landmarks' whitened features, where fp32 is enough, and the whitening."""
    root = _root(kernel(landmarks, landmarks), JITTER)
    gram, products = np.zeros_like(root), np.zeros((len(root), targets.shape[1]), dtype=np.float32)
    for block in (slice(start, start + 4 * KERNEL_ROWS) for start in range(0, len(rows), 4 * KERNEL_ROWS)):
        whitened = solve_triangular(root, kernel(rows[block], landmarks).T, lower=True, check_finite=False)
        gram += whitened @ whitened.T
        products += whitened @ targets[block]
    return gram, products, root


def _root(gram: Floats, ridge: float) -> Floats:
    """In the lower triangle, the Cholesky factor of gram + ridge."""
    shifted = gram.copy()
    shifted.flat[:: len(gram) + 1] += ridge
    return cho_factor(shifted.T, lower=True, overwrite_a=True, check_finite=False)[0]
