"""`kind: encoder`, as the rest of dubclf sees it."""

import math
from pathlib import Path
from typing import Self

from dubclf.classifiers.folder import Saved
from dubclf.classifiers.protocol import FitLog, FromCheckpoint, Model, Problem, Runner, Scorer, Task
from dubclf.classifiers.settings import TrainSettings

ADVICE = {
    "one class": "Train for more `epochs`, or set `class_weights: sqrt`.",
    "truncated": "Raise `max_len` if their ends matter.",
    "not finite": "Lower `lr`, or set `clip`.",
}


class Encoder(TrainSettings, FromCheckpoint):
    VERSION = 1
    FINE_TUNES = True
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

    def advise(self, problem: Problem) -> str:
        return ADVICE[problem]

    def memory_bytes(self) -> int:
        # The weights, their gradients and AdamW's two moments.
        return super().memory_bytes() + 4 * self.find_checkpoint().size

    def for_rows(self, row_count: int) -> Self:
        epochs = max(self.epochs, math.ceil(self.min_steps / math.ceil(row_count / self.batch)))
        return self.model_copy(update={"epochs": epochs})

    @property
    def stops_early(self) -> bool:
        return self.patience is not None and self.epochs > 1

    @classmethod
    def export(cls, saved: Saved, export_format: str, folder: Path) -> Runner:
        from dubclf.classifiers.encoder.to_onnx import write_onnx
        from dubclf.classifiers.encoder.to_transformers import write_transformers

        if export_format == "hf":
            return write_transformers(saved, folder)
        return write_onnx(saved, folder, int8=export_format == "onnx-int8")
