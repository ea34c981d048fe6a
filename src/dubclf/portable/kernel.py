"""From frozen features to raw scores, in numpy alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .schema import Floats, Schema, Scores, by_column
from .text import Text

# Rows are scored this many at a time, which bounds the size of their kernel matrix.
SCORING_ROWS = 1024


def joined_features(features: Callable[[list[str]], Floats], texts: Sequence[Text]) -> Floats:
    """A row of features for each text or pair. `features` gives those of plain strings: (strings, width).

    The halves of a pair are encoded apart, as u and v. Its row is u, v, |u - v| and u * v, so four times as wide.
    """
    firsts = [text[0] for text in texts]
    if len(texts[0]) == 1:
        return features(firsts)
    seconds = [text[1] for text in texts]
    first, second = np.split(features(firsts + seconds), 2)
    return np.hstack([first, second, np.abs(first - second), first * second])


def unit_rows(features: Floats, centre: Floats, spread: Floats) -> Floats:
    """The features standardised, and then each row scaled to length 1."""
    rows = features - centre
    rows /= spread
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))  # np.linalg.norm would make a copy of the rows
    rows /= np.maximum(lengths, 1e-12)[:, None]
    return rows


def kernel(rows: Floats, others: Floats) -> Floats:
    """exp(cosine - 1) of each row with each other one: (rows, others).

    All have length 1, so this is the Gaussian (RBF) kernel exp(-|row - other|^2 / 2).
    """
    cosines = rows @ others.T
    cosines -= 1
    return np.exp(cosines, out=cosines)


@dataclass(frozen=True)
class KernelHead:
    """A fitted kernel ridge regression. A text's scores are a weighted sum of its kernel with each landmark."""

    # (features,) The training rows' mean and standard deviation.
    centre: Floats
    spread: Floats
    # (landmarks, features) Training rows, as `unit_rows` gives them.
    landmarks: Floats
    # (landmarks, classes) and (classes,), with the classes of all label columns side by side.
    weights: Floats
    biases: Floats

    def scores(self, features: Floats, schema: Schema) -> Scores:
        """For each label column, the raw scores of these rows of features: (rows, classes)."""
        rows = unit_rows(features, self.centre, self.spread)
        blocks = (rows[start : start + SCORING_ROWS] for start in range(0, len(rows), SCORING_ROWS))
        scores = np.vstack([kernel(block, self.landmarks) @ self.weights for block in blocks])
        return by_column(scores + self.biases, schema)

    def save_head(self, folder: Path, halved: bool = False) -> None:
        """If `halved`, the landmarks, which are most of it, are stored in 16 bits."""
        head = replace(self, landmarks=self.landmarks.astype(np.float16)) if halved else self
        np.savez(folder / "head.npz", **vars(head))

    @classmethod
    def load_head(cls, folder: Path) -> "KernelHead":
        with np.load(folder / "head.npz") as arrays:
            head = cls(**arrays)
        return replace(head, landmarks=head.landmarks.astype(np.float32, copy=False))
