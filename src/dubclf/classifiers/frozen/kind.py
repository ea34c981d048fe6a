"""`kind: frozen`, a pretrained encoder that is not trained, with kernel ridge regression on its features."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dubclf.classifiers.checkpoints import Checkpoint, CheckpointSettings
from dubclf.classifiers.frozen.cut import cut_files
from dubclf.classifiers.frozen.features import Features
from dubclf.classifiers.protocol import TRIAL_TEXT, FitLog, FromCheckpoint, Model, Task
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
        truncated = self.features.truncated(_halves(texts))
        return sum(not truncated.isdisjoint(text) for text in texts)

    def save(self, folder: Path) -> dict[str, Any]:
        """Only the head is written here. The encoder's files come by `Frozen.borrowed_files`."""
        self.head.save_head(folder)
        return {
            "format_version": 2,
            "encoder": self.features.settings.model_dump(),
            "first_token": self.features.first_token,
            "identity": self.features.checkpoint.identity,
        }


class Frozen(FromCheckpoint):
    VERSION = 1
    ENCODER_USE = "frozen"
    CACHES = True
    kind: str = "frozen"
    # Whether the first token's last state joins the features, for an encoder that was trained to be pooled so.
    first_token: bool = False

    def fit(self, task: Task) -> tuple[FrozenModel, FitLog]:
        from dubclf.classifiers.frozen.ridge import fit_head

        features = Features(
            self.find_checkpoint(),
            self._encoder_settings,
            task.device,
            task.cache,
            on_torch=task.on_torch,
            first_token=self.first_token,
        )
        # Encoding the other folds' texts now means that only the first fit has to load the encoder.
        features.encoded(_halves([*task.train.texts, *task.upcoming]))
        # With this in the cache, a later stage can load the model without the encoder.
        features.encoded([TRIAL_TEXT])
        head = fit_head(joined_features(features, task.train.texts), task, self.class_weights, self.seed)
        return FrozenModel(features, head, task.schema), _encoding_log(features, task.train.texts)

    @classmethod
    def load(cls, saved: Saved, device: str) -> FrozenModel:
        checkpoint = Checkpoint(saved.folder / "checkpoint", saved.config["identity"])
        settings = CheckpointSettings(**saved.config["encoder"])
        features = Features(
            checkpoint, settings, device, saved.cache, in_model=True, first_token=saved.config.get("first_token", False)
        )
        return FrozenModel(features, KernelHead.load_head(saved.folder), saved.schema)

    @classmethod
    def export_onnx(cls, saved: Saved, folder: Path, int8: bool) -> dict[str, Any]:
        """The graph gives only the features. The head stays in numpy."""
        from dubclf.classifiers.encoder.to_onnx import write_graph
        from dubclf.classifiers.frozen.layers import LayerMeans

        model = cls.load(saved, "cpu")
        features = model.features
        layers = LayerMeans(
            features.checkpoint, features.settings, "cpu", in_model=False, first_token=features.first_token
        )
        model.head.save_head(folder, halved=int8)
        config = write_graph(layers, layers.tokenizer, layers.pad_id, ["features"], folder, int8, apart=True)
        return config | {"format_version": 2, "kind": "onnx-frozen", "token_types": False}

    def describe(self) -> str:
        return tr("{}, frozen", super().describe())

    def try_out(self) -> None:
        features = Features(self.find_checkpoint(), self._encoder_settings, "cpu", cache=None)
        features([TRIAL_TEXT])

    def borrowed_files(self) -> dict[str, Path]:
        checkpoint = self.find_checkpoint()
        files = cut_files(checkpoint, self.layers) if self.layers else checkpoint.files
        return {f"checkpoint/{name}": path for name, path in files.items()}

    def memory_bytes(self) -> int:
        return super().memory_bytes() + self.find_checkpoint().size

    @property
    def _encoder_settings(self) -> CheckpointSettings:
        """Only the settings that the features depend on, so that a change to the others keeps the cache."""
        return CheckpointSettings(**self.model_dump(include=set(CheckpointSettings.model_fields)))


def _halves(texts: Sequence[Text]) -> list[str]:
    """The strings that the encoder reads: each single text, and each half of a pair."""
    return [half for text in texts for half in text]


def _encoding_log(features: Features, texts: Sequence[Text]) -> FitLog:
    """The speed and the devices of encoding these texts, whenever that was done."""
    halves = _halves(texts)
    encoded = features.encoded(halves)
    seconds = sum(encoded[half].seconds for half in halves)
    devices = sorted({encoded[half].device for half in halves})
    return FitLog(rows_per_second=len(texts) / seconds, device=" and ".join(devices))
