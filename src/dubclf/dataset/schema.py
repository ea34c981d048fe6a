"""Label columns and their classes.

A column's labels are held as a boolean matrix of rows by classes, whether it is single-label or multi-label.
A row with no class set has an empty cell, and counts in neither loss nor score.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

Bools = NDArray[np.bool_]
Floats = NDArray[np.floating]
Ints = NDArray[np.int64]

# Each maps a label column's name to a matrix of rows by classes.
Targets = dict[str, Bools]
Scores = dict[str, Floats]

# A cell: one class, several, or nothing.
Label = str | list[str] | None


class LabelColumn(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    classes: list[str]
    separator: str | None = None

    @property
    def multi_label(self) -> bool:
        return self.separator is not None

    def encode(self, cells: Sequence[str | Iterable[str] | None]) -> Bools:
        position = {name: index for index, name in enumerate(self.classes)}
        matrix = np.zeros((len(cells), len(self.classes)), dtype=bool)
        for row, cell in enumerate(cells):
            if cell is not None:
                for name in [cell] if isinstance(cell, str) else cell:
                    matrix[row, position[name]] = True
        return matrix

    def decode(self, matrix: Bools) -> list[Label]:
        cells = [[self.classes[index] for index in np.flatnonzero(row)] for row in matrix]
        return [(cell if self.multi_label else cell[0]) if cell else None for cell in cells]

    def as_cell(self, label: Label) -> str:
        """A label as the labels file would have it."""
        return (self.separator or "").join(label) if isinstance(label, list) else label or ""


class Schema(BaseModel):
    model_config = ConfigDict(frozen=True)

    text_columns: list[str]
    columns: list[LabelColumn]


def labelled(target: Bools) -> Bools:
    return np.asarray(target.any(axis=1))


def take(targets: Targets, rows: Ints | Bools) -> Targets:
    return {name: matrix[rows] for name, matrix in targets.items()}
