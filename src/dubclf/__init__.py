"""Russian text classifiers from a labels file. `load` and `train` are the public API; everything else is internal."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dubclf.portable.errors import UserError

if TYPE_CHECKING:
    from dubclf.serving.classifier import Classifier

__version__ = "0.4.0"
__all__ = ["UserError", "load", "train"]


def load(path: str | PathLike[str] = "models/best") -> "Classifier":
    """Open a trained model's folder. The result has `predict`, `classify` and `predict_proba`."""
    from dubclf.serving.classifier import Classifier

    return Classifier(path)


def train(folder: str | PathLike[str] = ".", models: Sequence[str] | str | None = None) -> dict[str, Any]:
    """Do what `dubclf train` does in a project's folder, and return what its final_best.json then holds."""
    from dubclf.pipeline.from_python import train_in

    return train_in(Path(folder), [models] if isinstance(models, str) else models or [])
