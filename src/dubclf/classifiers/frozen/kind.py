"""`kind: frozen`, as the rest of dubclf sees it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dubclf.classifiers.checkpoints import Checkpoint, CheckpointSettings
from dubclf.classifiers.frozen.features import Features
from dubclf.classifiers.protocol import FitLog, FromCheckpoint, Model, Task
from dubclf.portable.kernel import KernelHead, joined_features
from dubclf.portable.saved import Saved
from dubclf.portable.schema import Schema, Scores
from dubclf.portable.text import Text
from dubclf.support.language import tr


@dataclass(frozen=True)
class FrozenModel(Model):
    features: Features
    head: KernelHead
    schema: Schema

    def scores(self, texts: Sequence[Text]) -> Scores:
        return self.head.scores(joined_features(self.features, texts), self.schema)

    def count_truncated(self, texts: Sequence[Text]) -> int:
        found = self.features.computed([half for text in texts for half in text])
        return sum(any(found[half].truncated for half in text) for text in texts)

    def save(self, folder: Path) -> dict[str, Any]:
        self.head.save_head(folder)
        source = {"encoder": self.features.settings.model_dump(), "identity": self.features.checkpoint.identity}
        return {"format_version": 2} | source


class Frozen(FromCheckpoint):
    VERSION = 1
    ENCODER_USE = "frozen"
    CACHES = True
    kind: str = "frozen"

    def fit(self, task: Task) -> tuple[FrozenModel, FitLog]:
        from dubclf.classifiers.frozen.ridge import fit_head

        features = Features(self.find_checkpoint(), self._encoder, task.device, task.cache, on_torch=task.on_torch)
        features.computed([half for text in [*task.train.texts, *task.upcoming] for half in text])
        head = fit_head(joined_features(features, task.train.texts), task, self.class_weights, self.seed)
        halves = [half for text in task.train.texts for half in text]
        found = features.computed(halves)
        log = FitLog(
            rows_per_second=len(task.train.texts) / sum(found[half].seconds for half in halves),
            device=" and ".join(sorted({computed.device for computed in found.values()})),
        )
        return FrozenModel(features, head, task.schema), log

    @classmethod
    def load(cls, saved: Saved, device: str) -> FrozenModel:
        checkpoint = Checkpoint(saved.folder / "checkpoint", saved.config["identity"])
        features = Features(checkpoint, CheckpointSettings(**saved.config["encoder"]), device, saved.cache, True)
        return FrozenModel(features, KernelHead.load_head(saved.folder), saved.schema)

    @classmethod
    def export_onnx(cls, saved: Saved, folder: Path, int8: bool) -> dict[str, Any]:
        from dubclf.classifiers.encoder.to_onnx import write_graph
        from dubclf.classifiers.frozen.layers import LayerMeans

        model = cls.load(saved, "cpu")
        layers = LayerMeans(model.features.checkpoint, model.features.settings, "cpu", in_model=False)
        model.head.save_head(folder)
        config = write_graph(layers, layers.tokenizer, layers.pad_id, ["features"], folder, int8, apart=True)
        return config | {"format_version": 2, "kind": "onnx-frozen", "token_types": False}

    def describe(self) -> str:
        return tr("{}, frozen", super().describe())

    def try_out(self) -> None:
        Features(self.find_checkpoint(), self._encoder, "cpu", None)(["а"])

    def borrowed_files(self) -> dict[str, Path]:
        return {f"checkpoint/{name}": path for name, path in self.find_checkpoint().files.items()}

    def memory_bytes(self) -> int:
        return super().memory_bytes() + self.find_checkpoint().size

    @property
    def _encoder(self) -> CheckpointSettings:
        return CheckpointSettings(**self.model_dump(include=set(CheckpointSettings.model_fields)))
