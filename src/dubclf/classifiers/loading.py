"""Opening a model folder of any kind, even while it is being replaced."""

import pickle
from pathlib import Path
from zipfile import BadZipFile

from dubclf.classifiers.kinds import KINDS
from dubclf.portable.exported import EXPORTED, load_parts
from dubclf.portable.saved import Saved, Scorer, damaged, open_saved
from dubclf.support.checksums import CHECKSUMS, stamp
from dubclf.support.errors import UserError
from dubclf.support.files import files_in, whole_folder

ATTEMPTS = 10
STACK = "stack"


def load_model(saved: Saved, device: str) -> Scorer:
    def load_one(part: Saved) -> Scorer:
        kind = part.config["kind"]
        return EXPORTED[kind](part) if kind in EXPORTED else KINDS[kind].load(part, device)

    try:
        model = load_parts(saved, load_one)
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
