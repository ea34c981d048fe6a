"""From frozen features to raw scores, in numpy alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .schema import Floats, Schema, Scores, by_column
from .text import Text

KERNEL_ROWS = 1024


def joined_features(features: Callable[[list[str]], Floats], texts: Sequence[Text]) -> Floats:
    """Each half of a pair is encoded alone, and the two are compared element by element."""
    halves = np.split(features([half for side in zip(*texts, strict=True) for half in side]), len(texts[0]))
    if len(halves) == 1:
        return halves[0]
    first, second = halves
    return np.hstack([first, second, np.abs(first - second), first * second])


def unit_rows(features: Floats, centre: Floats, spread: Floats) -> Floats:
    rows = features - centre
    rows /= spread
    rows /= np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), 1e-12)[:, None]
    return rows


def kernel(rows: Floats, others: Floats) -> Floats:
    """exp(cosine - 1), of rows of length 1."""
    cosines = rows @ others.T
    cosines -= 1
    return np.exp(cosines, out=cosines)


@dataclass(frozen=True)
class KernelHead:
    centre: Floats
    spread: Floats
    # Training rows, of length 1. A text's scores are a weighted sum of its likeness to each.
    landmarks: Floats
    weights: Floats
    biases: Floats

    def scores(self, features: Floats, schema: Schema) -> Scores:
        rows = unit_rows(features, self.centre, self.spread)
        blocks = (rows[start : start + KERNEL_ROWS] for start in range(0, len(rows), KERNEL_ROWS))
        scores = np.vstack([kernel(block, self.landmarks) @ self.weights for block in blocks])
        return by_column(scores + self.biases, schema)

    def save_head(self, folder: Path) -> None:
        np.savez(folder / "head.npz", **vars(self))

    @classmethod
    def load_head(cls, folder: Path) -> "KernelHead":
        with np.load(folder / "head.npz") as arrays:
            return cls(**arrays)
