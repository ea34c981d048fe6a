"""The object that `dubclf.load` returns."""

from os import PathLike
from pathlib import Path

from dubclf.classifiers.loading import open_model
from dubclf.portable.answering import Answering


class Classifier(Answering):
    def __init__(self, path: str | PathLike[str], device: str = "auto") -> None:
        super().__init__(*open_model(Path(path), device))
