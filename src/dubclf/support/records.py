"""What training tells the later stages."""

from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

RecordT = TypeVar("RecordT", bound=BaseModel)


class Quick(BaseModel):
    """The overrides that make a run a quick one."""

    epochs: int | None = None
    folds: int | None = None

    def __str__(self) -> str:
        flags = {"--epochs-override": self.epochs, "--folds": self.folds}
        return " ".join(f"{flag} {value}" for flag, value in flags.items() if value is not None)


class Provenance(BaseModel):
    """What a result was made from."""

    name: str
    dataset: str
    rows_digest: str
    row_count: int
    settings: dict[str, Any]
    quick: Quick | None = None
    # False for a model that was trained by name while it was not in `run`.
    in_run: bool = True

    @property
    def is_encoder(self) -> bool:
        return bool(self.settings["kind"] == "encoder")


class Epoch(BaseModel):
    train_loss: float
    stop_loss: float | None = None
    stop_score: float | None = None


class FitLog(BaseModel):
    """How one fit went. A linear model has no epochs."""

    train_rows: int = 0
    stop_rows: int = 0
    epochs: list[Epoch] = []
    best_epoch: int | None = None
    # The training loss at evenly spaced points of the fit, as (epoch, loss).
    loss_curve: list[tuple[float, float]] = []
    # Of the rows that were scored, or for a final fit trained on: how many were longer than max_len.
    truncated_rows: int = 0
    seconds: float = 0
    # Measured while scoring the held-out rows.
    rows_per_second: float | None = None
    device: str = "CPU"
    notes: list[str] = []


class CvRecord(BaseModel):
    format_version: int = 1
    source: Provenance
    score: float
    metrics: dict[str, dict[str, float]]
    fold_scores: list[float]
    fits: list[FitLog]
    oof_digest: str


class ModelRecord(BaseModel):
    """A finished model: its cross-validation and its final fit."""

    format_version: int = 1
    cv: CvRecord
    final: FitLog
    fit_key: str
    size_bytes: int


class Unranked(BaseModel):
    name: str
    why: Literal["earlier snapshot", "other settings", "quick run", "full run", "unfinished", "not trained"]
    score: float | None = None


class Blend(BaseModel):
    """The best encoder with the best linear model."""

    parts: list[str]
    score: float
    # For each label column, what each part's raw scores are multiplied by.
    weights: dict[str, list[float]]

    @property
    def name(self) -> str:
        return " + ".join(self.parts)


class Ranking(BaseModel):
    """`ranked` names the models with current results, the best score first."""

    format_version: int = 1
    best: str
    ranked: list[str]
    unranked: list[Unranked]
    blend: Blend | None = None
    quick: Quick | None = None


def read_record(kind: type[RecordT], path: Path) -> RecordT | None:
    """None if the record is missing or damaged: either way its stage has to run again."""
    try:
        return kind.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
