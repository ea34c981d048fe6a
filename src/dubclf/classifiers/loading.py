"""Opening a model folder of any kind, even while it is being replaced."""

import pickle
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

from dubclf.classifiers.kinds import KINDS
from dubclf.classifiers.protocol import TRIAL_TEXT
from dubclf.portable.exported import EXPORTED, load_parts
from dubclf.portable.saved import Saved, Scorer, damaged, open_saved
from dubclf.support.checksums import CHECKSUMS, stamp
from dubclf.support.errors import UserError
from dubclf.support.files import files_in, whole_folder

ATTEMPTS = 10
STACK = "stack"


class OpenModel(NamedTuple):
    saved: Saved
    model: Scorer


def load_model(saved: Saved, device: str) -> Scorer:
    """The model that `saved` describes, with its weights loaded and tried on one text."""

    def load_one(part: Saved) -> Scorer:
        kind = part.config["kind"]
        if kind in EXPORTED:
            return EXPORTED[kind](part)
        return KINDS[kind].load(part, device)

    try:
        model = load_parts(saved, load_one)
        trial = model.scores([(TRIAL_TEXT,) * len(saved.schema.text_columns)])
        if any(trial[column.name].shape != (1, len(column.classes)) for column in saved.schema.columns):
            raise ValueError("its weights are for other classes")
        return model
    except (OSError, EOFError, KeyError, ValueError, RuntimeError, BadZipFile, pickle.UnpicklingError) as error:
        raise damaged(saved.folder, error) from error


def open_model(path: Path, device: str = "auto", cache: Path | None = None) -> OpenModel:
    """The model that answers for a folder, with its description.

    It starts again if the folder changed meanwhile, which could give one model's weights with another's classes.
    """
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
                return OpenModel(saved, model)
    raise UserError(f"{path} keeps changing while it is loaded. Try again when training has ended.")


def answering(saved: Saved) -> Saved:
    """The description of the model that gives a folder's answers: its stack if it has one, or else itself."""
    stack_folder = saved.folder / STACK
    return open_saved(stack_folder, saved.cache) if stack_folder.is_dir() else saved


def whole_model(path: Path) -> dict[str, Path]:
    """A model's files by name, once it is known to be undamaged: by its checksums, or failing those by loading it."""
    saved = open_saved(path)
    if not (saved.folder / CHECKSUMS).exists():
        load_model(saved, "cpu")
    return files_in(saved.folder)


def fingerprint(path: Path) -> dict[Path, tuple[int, ...]]:
    """A value that changes when any file in the folder does. It is empty if the folder cannot be read."""
    try:
        return {file: stamp(file) for file in files_in(whole_folder(path)).values()}
    except OSError:
        return {}
