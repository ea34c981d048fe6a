"""Label columns and their classes.

A column's labels are held as a boolean matrix of rows by classes, whether it is single-label or multi-label. A mask
beside it says which rows were given any: the others count in neither loss nor score.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from .text import class_key

Bools = NDArray[np.bool_]
Floats = NDArray[np.floating]
Ints = NDArray[np.int64]

# Each maps a label column's name to a matrix of rows by classes.
Answers = dict[str, Bools]
Scores = dict[str, Floats]

# A cell: one class, a list of any number, or no answer.
Label = str | list[str] | None


@dataclass(frozen=True)
class Target:
    """A row that is `given` with no class set is the answer "none of these"."""

    matrix: Bools
    given: Bools

    def __getitem__(self, rows: Ints | Bools) -> "Target":
        return Target(self.matrix[rows], self.given[rows])

    def right(self, predicted: Bools) -> Bools:
        return np.asarray((self.matrix == predicted).all(axis=1) & self.given)


Targets = dict[str, Target]
ByRow = TypeVar("ByRow", Target, Bools, Floats)


class LabelColumn(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    classes: list[str]
    separator: str | None = None
    # Whether some of its rows say "none of these", so that it may be predicted.
    allows_none: bool = False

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

    def encode_loosely(self, cells: Sequence[Label]) -> Bools:
        """Another model's answers. A class may have gone since, or changed its spelling."""
        names = {class_key(name): name for name in self.classes}
        keys = (map(class_key, [cell] if isinstance(cell, str) else cell or []) for cell in cells)
        return self.encode([[names[key] for key in cell if key in names] for cell in keys])

    def target(self, cells: Sequence[Label]) -> Target:
        return Target(self.encode(cells), np.array([cell is not None for cell in cells], dtype=bool))

    def decode(self, matrix: Bools) -> list[Label]:
        cells: list[list[str]] = [[] for _ in range(len(matrix))]
        for row, index in np.argwhere(matrix).tolist():
            cells[row].append(self.classes[index])
        return [cell if self.multi_label else next(iter(cell), None) for cell in cells]

    def as_cell(self, label: Label) -> str:
        """A label as the labels file would have it."""
        return ((self.separator or "").join(label) or "[]") if isinstance(label, list) else label or ""


class Schema(BaseModel):
    model_config = ConfigDict(frozen=True)

    text_columns: list[str]
    columns: list[LabelColumn]


def take(by_column: dict[str, ByRow], rows: Ints | Bools) -> dict[str, ByRow]:
    return {name: values[rows] for name, values in by_column.items()}


def by_column(scores: Floats, schema: Schema) -> Scores:
    """From all columns' classes side by side."""
    edges = np.cumsum([len(column.classes) for column in schema.columns])[:-1]
    return {column.name: part for column, part in zip(schema.columns, np.hsplit(scores, edges), strict=True)}
