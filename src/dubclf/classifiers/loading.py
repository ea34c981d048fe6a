"""Opening a model folder of any kind, even while it is being replaced."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from dubclf.classifiers.exported import load_onnx
from dubclf.classifiers.folder import Saved, damaged, open_saved
from dubclf.classifiers.kinds import KINDS
from dubclf.classifiers.protocol import Scorer
from dubclf.dataset.schema import Scores
from dubclf.reading.text import Text
from dubclf.support.checksums import CHECKSUMS, stamp
from dubclf.support.errors import UserError
from dubclf.support.files import files_in, whole_folder

ATTEMPTS = 10
STACK = "stack"


@dataclass(frozen=True)
class Stacked:
    parts: list[Scorer]
    weights: dict[str, list[float]]

    @classmethod
    def load(cls, saved: Saved, device: str) -> Scorer:
        parts = [load_model(open_saved(saved.folder / part, saved.cache), device) for part in saved.config["parts"]]
        return cls(parts, saved.config["weights"])

    def scores(self, texts: Sequence[Text]) -> Scores:
        parts = [part.scores(texts) for part in self.parts]
        return {
            name: np.tensordot(weights, [part[name] for part in parts], 1) for name, weights in self.weights.items()
        }

    def count_truncated(self, texts: Sequence[Text]) -> int:
        return max(part.count_truncated(texts) for part in self.parts)


# Folders that are made from trained models, and are not trained themselves.
DERIVED: dict[str, Callable[[Saved, str], Scorer]] = {"blend": Stacked.load, "onnx": load_onnx}


def load_model(saved: Saved, device: str) -> Scorer:
    try:
        kind = saved.config["kind"]
        model = (DERIVED.get(kind) or KINDS[kind].load)(saved, device)
        trial = model.scores([("а",) * len(saved.schema.text_columns)])
        if any(trial[column.name].shape != (1, len(column.classes)) for column in saved.schema.columns):
            raise ValueError("its weights are for other classes")
        return model
    except (OSError, EOFError, KeyError, ValueError, RuntimeError, BadZipFile, pickle.UnpicklingError) as error:
        raise damaged(saved.folder, error) from error


def open_model(path: Path, device: str = "auto", cache: Path | None = None) -> tuple[Saved, Scorer]:
    """Had the folder changed meanwhile, this could be one model's weights with another's classes."""
    for _ in range(ATTEMPTS):
        before = fingerprint(path)
        try:
            saved = answering(open_saved(path, cache))
            model = load_model(saved, device)
        except UserError:
            if fingerprint(path) == before:
                raise
        else:
            if before and fingerprint(path) == before:
                return saved, model
    raise UserError(f"{path} keeps changing while it is loaded. Try again when training has ended.")


def answering(saved: Saved) -> Saved:
    """A folder's stack if it has one."""
    return open_saved(saved.folder / STACK, saved.cache) if (saved.folder / STACK).is_dir() else saved


def whole_model(path: Path) -> dict[str, Path]:
    """The files of a model that is fit to be copied. One that has no checksums must load."""
    saved = open_saved(path)
    if not (saved.folder / CHECKSUMS).exists():
        load_model(saved, "cpu")
    return files_in(saved.folder)


def fingerprint(path: Path) -> dict[Path, tuple[int, ...]]:
    try:
        return {file: stamp(file) for file in files_in(whole_folder(path)).values()}
    except OSError:
        return {}
