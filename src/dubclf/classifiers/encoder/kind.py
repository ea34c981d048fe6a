"""`kind: encoder`, as the rest of dubclf sees it."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from dubclf.classifiers.protocol import FitLog, FromCheckpoint, Model, Problem, Task
from dubclf.classifiers.settings import TrainSettings
from dubclf.portable.saved import Saved, Scorer
from dubclf.support.language import tr

if TYPE_CHECKING:
    from dubclf.classifiers.encoder.graph_verdicts import GraphVerdict

# Above this, fine-tuning tends to wreck a pretrained encoder.
HIGHEST_SAFE_LR = 3e-4


class Encoder(TrainSettings, FromCheckpoint):
    """A pretrained encoder that is fine-tuned whole, under a linear head for each label column."""

    VERSION = 1
    ENCODER_USE = "fine-tuned"
    SLOW = True
    kind: str = "encoder"

    def fit(self, task: Task) -> tuple[Model, FitLog]:
        task.on_torch()
        from dubclf.classifiers.encoder.fit import fit_encoder

        return fit_encoder(self, task)

    @classmethod
    def load(cls, saved: Saved, device: str) -> Scorer:
        from dubclf.classifiers.encoder.model import load_encoder

        return load_encoder(saved, device)

    def try_out(self) -> None:
        from dubclf.classifiers.encoder.fit import open_for_training

        open_for_training(self)

    def try_graphs(self, device: str) -> "GraphVerdict | None":
        from dubclf.classifiers.encoder.device import pick_device
        from dubclf.classifiers.encoder.fit import could_use_graphs, open_for_training
        from dubclf.classifiers.encoder.graph_verdicts import run_trial

        card = pick_device(device)
        return run_trial(self, card) if could_use_graphs(open_for_training(self), card) else None

    def advise(self, problem: Problem) -> str:
        if problem == "truncated":
            return super().advise(problem)
        if problem == "out of memory":
            return tr("Lower its `batch`, `max_len` or `layers`.")
        if problem == "still improving":
            return tr("Raise its `epochs`, now {}.", self.epochs)
        if problem == "not finite" or self.lr > HIGHEST_SAFE_LR:
            return tr("Lower its `lr` from {:g}, to {:g} for a start.", self.lr, min(self.lr / 3, 1e-4))
        return tr("Try another `lr` than {:g}: a third of it, or three times it with more `epochs`.", self.lr)

    def memory_bytes(self) -> int:
        # The weights, their gradients and AdamW's two moments.
        return super().memory_bytes() + 4 * self.find_checkpoint().size

    def for_rows(self, row_count: int) -> Self:
        """This entry with enough epochs to take `min_steps` on so many rows."""
        steps_per_epoch = math.ceil(row_count / self.batch)
        epochs = max(self.epochs, math.ceil(self.min_steps / steps_per_epoch))
        return self.model_copy(update={"epochs": epochs})

    @property
    def training_precision(self) -> str:
        return self.precision

    @property
    def stops_early(self) -> bool:
        return self.patience is not None and self.epochs > 1

    @classmethod
    def export_onnx(cls, saved: Saved, folder: Path, int8: bool) -> dict[str, Any]:
        from dubclf.classifiers.encoder.to_onnx import write_encoder

        return write_encoder(saved, folder, int8)

    @classmethod
    def export_hf(cls, saved: Saved, folder: Path) -> Scorer:
        from dubclf.classifiers.encoder.to_transformers import write_transformers

        return write_transformers(saved, folder)
