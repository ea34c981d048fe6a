"""What a kind of model is given, and what it must do."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, Self

import numpy as np
from pydantic import BaseModel

from dubclf.classifiers.checkpoints import Checkpoint, CheckpointSettings, find_checkpoint
from dubclf.classifiers.settings import SharedSettings
from dubclf.portable.saved import Saved, Scorer
from dubclf.portable.schema import Floats, Schema, Target, Targets
from dubclf.portable.text import Text
from dubclf.portable.tidying import tidy_texts
from dubclf.support.language import plural, tr
from dubclf.support.messages import Message

if TYPE_CHECKING:
    from dubclf.classifiers.encoder.graph_verdicts import GraphVerdict

# A model answers this when it is loaded, to show that it works.
TRIAL_TEXT = "а"

Problem = Literal["collapsed", "still improving", "truncated", "not finite", "out of memory"]
EncoderUse = Literal["none", "frozen", "fine-tuned"]


@dataclass(frozen=True)
class Examples:
    """Texts with their labels, and the group of each if that is known."""

    texts: list[Text]
    targets: Targets
    groups: list[str] | None = None

    def __len__(self) -> int:
        return len(self.texts)


@dataclass(frozen=True)
class Step:
    """How far a fit has come. `steps` is the most that it will take."""

    step: int
    steps: int
    epoch: int
    epochs: int


def ignore(*_: object) -> None:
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
    on_note: Callable[[Message], None] = ignore
    # For a kind to call before it loads torch, so that the machine is checked only when it matters.
    on_torch: Callable[[], None] = ignore
    # A folder for work that other fits could use.
    cache: Path | None = None
    # The texts, with no labels, that this fit and its fellows will be asked about. They are only for filling the cache.
    upcoming: Sequence[Text] = ()
    # Whether it may use CUDA graphs, once the card has passed their trial.
    graphs: bool = False


class GraphsFailedError(Exception):
    """A fit has failed under CUDA graphs, and is to be made again without them in a fresh process."""


class Epoch(BaseModel):
    """One epoch's mean training loss, and its loss and score on the early-stopping rows if there are any."""

    train_loss: float
    stop_loss: float | None = None
    stop_score: float | None = None


class FitLog(BaseModel):
    """How one fit went. A kind fills in what it has."""

    train_rows: int = 0
    stop_rows: int = 0
    epochs: list[Epoch] = []
    best_epoch: int | None = None
    # The training loss at evenly spaced points of the fit, as (epoch, loss).
    loss_curve: list[tuple[float, float]] = []
    # Of the rows that were scored, or for a final fit trained on: how many were longer than max_len.
    truncated_rows: int = 0
    seconds: float = 0
    # Measured while scoring the held-out rows, unless a cache would flatter that.
    rows_per_second: float | None = None
    device: str = "CPU"
    versions: dict[str, str] = {}
    notes: list[Message] = []
    # With the first fold of a cheap model: rows and score, of fits on fewer rows.
    learning_curve: list[tuple[int, float]] = []


class Model(Scorer, Protocol):
    """A model that has just been fitted."""

    def save(self, folder: Path) -> dict[str, Any]:
        """Write the model's own files, and return what dub_config.json must hold to load them."""


class Kind(SharedSettings):
    """A kind is a class, and an entry of `models` one of its instances. Its module imports nothing slow."""

    # Raise it whenever the same rows and settings come to give other results: stored ones then go stale.
    VERSION: ClassVar[int]
    # What it does with a pretrained encoder. A fine-tuned one is what plain torch expects to find in models/best.
    ENCODER_USE: ClassVar[EncoderUse] = "none"
    # A fit takes minutes and not seconds, so none is made that the user did not ask for.
    SLOW: ClassVar[bool] = False
    # Its fits share a cache on this machine, so they are never sent to another.
    CACHES: ClassVar[bool] = False
    kind: str

    @abstractmethod
    def fit(self, task: Task) -> tuple[Model, FitLog]:
        """A model trained on `task.train`, and how its training went."""

    @classmethod
    @abstractmethod
    def load(cls, saved: Saved, device: str) -> Scorer:
        """The model that `Model.save` wrote to `saved.folder`."""

    @abstractmethod
    def describe(self) -> str:
        """What it is made from, in a few words that tell it from the other models in the summary's table."""

    def advise(self, problem: Problem) -> str:
        """A sentence on what to change. It names only settings that this kind has, and none that is already on."""
        if problem == "out of memory":
            return tr("Merge its rare classes, or train on fewer rows.")
        if problem == "collapsed" and self.class_weights == "none":
            return tr("Set its `class_weights: sqrt`.")
        return tr("Try other settings, or another model.")

    def find_checkpoint(self, download: bool = True) -> Checkpoint | None:
        """The pretrained files that it starts from, or None if it starts from nothing."""
        return None

    def try_out(self) -> None:
        """Raise the error that a fit would meet in its checkpoint."""

    def try_graphs(self, device: str) -> "GraphVerdict | None":
        """Run the trial of CUDA graphs afresh. None if its fits on this device would not use them anyway."""
        return None

    def borrowed_files(self) -> dict[str, Path]:
        """The files that its model folder takes unchanged from elsewhere, by name. The store need not hold them."""
        return {}

    def memory_bytes(self) -> int:
        """About how much memory a fit takes on a CPU."""
        return 1024**3

    @property
    def training_precision(self) -> str:
        """`auto` if it takes bf16 where the device has that, and otherwise `fp32`."""
        return "fp32"

    def as_read(self, texts: list[Text]) -> list[Text]:
        """The texts as its models are to be given them."""
        return tidy_texts(texts) if self.tidy else texts

    def for_rows(self, row_count: int) -> Self:
        """This entry with whatever depends on the file's size settled, so that the folds and the final fit agree."""
        return self

    @property
    def stops_early(self) -> bool:
        """Whether a fold's fit wants rows set aside in `Task.stop`."""
        return False

    @classmethod
    def export_onnx(cls, saved: Saved, folder: Path, int8: bool) -> dict[str, Any] | None:
        """Write what `portable/exported.py` runs, and return its dub_config.json. None if it has no such form."""
        return None

    @classmethod
    def export_hf(cls, saved: Saved, folder: Path) -> Scorer | None:
        """Write it for stock transformers, and open what was written. None if this kind has no such form."""
        return None


class FromCheckpoint(Kind, CheckpointSettings):
    """A kind that starts from a pretrained encoder."""

    def describe(self) -> str:
        if not self.layers:
            return self.checkpoint
        return self.checkpoint + plural(self.layers, ", {} layer", ", {} layers")

    def advise(self, problem: Problem) -> str:
        if problem == "truncated":
            return tr("Raise `max_len` if their ends matter.")
        if problem == "out of memory":
            return tr("Lower its `max_len` or `layers`.")
        return super().advise(problem)

    def find_checkpoint(self, download: bool = True) -> Checkpoint:
        return find_checkpoint(self, download)


def class_weights(target: Target, multi_label: bool, mode: str) -> Floats:
    """A weight per class, from these rows alone. In a multi-label column it weighs a class's positives."""
    rows = target.given.sum()
    class_sizes = np.maximum(target.matrix.sum(axis=0), 1)
    if multi_label:
        negatives = np.maximum(rows - class_sizes, 1)
        balanced = negatives / class_sizes
    else:
        classes_present = max(target.matrix.any(axis=0).sum(), 1)
        balanced = rows / (class_sizes * classes_present)
    return balanced ** {"none": 0.0, "sqrt": 0.5, "balanced": 1.0}[mode]
