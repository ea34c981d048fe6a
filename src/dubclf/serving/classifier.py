"""The object that `dubclf.load` returns."""

from os import PathLike
from pathlib import Path

from dubclf.classifiers.loading import open_model
from dubclf.portable.answering import Answering


class Classifier(Answering):
    """The model in a folder, of any kind, trained or exported."""

    def __init__(self, path: str | PathLike[str], device: str = "auto") -> None:
        opened = open_model(Path(path), device)
        super().__init__(opened.saved, opened.model)
