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
    """One column's true labels. A row that is `given` with no class set is the answer "none of these"."""

    # Rows by classes.
    matrix: Bools
    # For each row, whether its cell was filled in.
    given: Bools

    def __getitem__(self, rows: Ints | Bools) -> "Target":
        return Target(self.matrix[rows], self.given[rows])

    def only(self, rows: Bools) -> "Target":
        """The same rows, of which only those marked still have their labels."""
        return Target(self.matrix & rows[:, None], self.given & rows)

    def right(self, predicted: Bools) -> Bools:
        """For each row, whether it has a label and `predicted`, rows by classes, is exactly that."""
        return np.asarray((self.matrix == predicted).all(axis=1) & self.given)


Targets = dict[str, Target]
ByRow = TypeVar("ByRow", Target, Bools, Floats)


class LabelColumn(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    classes: list[str]
    # What stands between the classes in a cell of a multi-label column.
    separator: str | None = None
    # Whether some of its rows say "none of these", so that it may be predicted.
    allows_none: bool = False

    @property
    def multi_label(self) -> bool:
        return self.separator is not None

    def encode(self, cells: Sequence[str | Iterable[str] | None]) -> Bools:
        """A matrix of rows by classes, true where the row's cell names the class."""
        position = {name: index for index, name in enumerate(self.classes)}
        matrix = np.zeros((len(cells), len(self.classes)), dtype=bool)
        for row, cell in enumerate(cells):
            for name in _classes_in(cell):
                matrix[row, position[name]] = True
        return matrix

    def encode_loosely(self, cells: Sequence[Label]) -> Bools:
        """As `encode`, for another model's answers: a class may have gone since, or changed its spelling."""
        name_by_key = {class_key(name): name for name in self.classes}
        respelled = []
        for cell in cells:
            keys = map(class_key, _classes_in(cell))
            respelled.append([name_by_key[key] for key in keys if key in name_by_key])
        return self.encode(respelled)

    def target(self, cells: Sequence[Label]) -> Target:
        """The cells as true labels, where None is a row that was given none."""
        return Target(self.encode(cells), np.array([cell is not None for cell in cells], dtype=bool))

    def decode(self, matrix: Bools) -> list[Label]:
        """Each row's label, from a matrix of rows by classes."""
        cells: list[list[str]] = [[] for _ in range(len(matrix))]
        for row, index in np.argwhere(matrix).tolist():
            cells[row].append(self.classes[index])
        if self.multi_label:
            return list(cells)
        return [cell[0] if cell else None for cell in cells]

    def as_cell(self, label: Label) -> str:
        """A label as the labels file would have it, where `[]` is "none of these"."""
        if isinstance(label, list):
            return (self.separator or "").join(label) or "[]"
        return label or ""


class Schema(BaseModel):
    """What a model reads and what it answers: one or two text columns, and the label columns."""

    model_config = ConfigDict(frozen=True)

    text_columns: list[str]
    columns: list[LabelColumn]


def take(columns: dict[str, ByRow], rows: Ints | Bools) -> dict[str, ByRow]:
    """The same rows of each label column's targets, answers or scores."""
    return {name: values[rows] for name, values in columns.items()}


def by_column(scores: Floats, schema: Schema) -> Scores:
    """Each label column's part of a matrix that has all the columns' classes side by side."""
    edges = np.cumsum([len(column.classes) for column in schema.columns])[:-1]
    return {column.name: part for column, part in zip(schema.columns, np.hsplit(scores, edges), strict=True)}


def _classes_in(cell: str | Iterable[str] | None) -> Iterable[str]:
    if cell is None:
        return []
    return [cell] if isinstance(cell, str) else cell
