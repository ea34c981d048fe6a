"""What every kind of model is given, and what it can do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from dubclf.dataset.schema import Bools, Floats, Schema, Scores, Targets, labelled
from dubclf.reading.text import Text


@dataclass(frozen=True)
class Examples:
    texts: list[Text]
    targets: Targets

    def __len__(self) -> int:
        return len(self.texts)


@dataclass(frozen=True)
class Step:
    """How far a fit has come. `steps` is the most that it will take."""

    step: int
    steps: int
    epoch: int
    epochs: int


def ignore(_: object) -> None:
    return None


@dataclass(frozen=True)
class Task:
    """All that a fit may learn from. The rows that it will be scored on are not here."""

    schema: Schema
    train: Examples
    # Watched for early stopping.
    stop: Examples | None = None
    # Where to end a schedule that is laid out for more epochs.
    last_epoch: int | None = None
    device: str = "cpu"
    on_step: Callable[[Step], None] = ignore
    on_note: Callable[[str], None] = ignore


class Scorer(Protocol):
    def scores(self, texts: Sequence[Text]) -> Scores:
        """Raw scores, rows by classes, for each label column."""


class Model(Scorer, Protocol):
    def count_truncated(self, texts: Sequence[Text]) -> int: ...

    def save(self, folder: Path) -> dict[str, Any]:
        """Write the model's own files, and return what dub_config.json must hold to load them."""


def class_weights(target: Bools, multi_label: bool, mode: str) -> Floats:
    """A weight per class, from these rows alone. In a multi-label column it weighs a class's positives."""
    rows, sizes = labelled(target).sum(), np.maximum(target.sum(axis=0), 1)
    balanced = np.maximum(rows - sizes, 1) / sizes if multi_label else rows / (sizes * max(target.any(axis=0).sum(), 1))
    return balanced ** {"none": 0.0, "sqrt": 0.5, "balanced": 1.0}[mode]
