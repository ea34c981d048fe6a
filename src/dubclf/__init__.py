"""Russian text classifiers from a labels file. `load` is the whole public API; everything else is internal."""

from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dubclf.serving.classifier import Classifier

__version__ = "0.4.0"
__all__ = ["load"]


def load(path: str | PathLike[str] = "models/best") -> "Classifier":
    """Open a trained model's folder. The result has `predict`, `classify` and `predict_proba`."""
    from dubclf.serving.classifier import Classifier

    return Classifier(path)
