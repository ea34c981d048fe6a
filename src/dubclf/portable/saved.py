"""A saved model of any kind: the description in its folder, and what it can do once it is loaded."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from .calibration import Calibration
from .errors import UserError, check_version, sentence
from .files import CHECKSUMS, first_damaged, read_json, whole_folder
from .schema import LabelColumn, Schema, Scores
from .text import Text

FORMAT_VERSION = 3


class Scorer(Protocol):
    """A loaded model."""

    def scores(self, texts: Sequence[Text]) -> Scores:
        """Raw scores, rows by classes, for each label column."""

    def count_truncated(self, texts: Sequence[Text]) -> int:
        """How many of the texts are too long for it to read whole."""
        return 0


@dataclass(frozen=True)
class Saved:
    """A model folder's description: all of it but the weights."""

    folder: Path
    # dub_config.json: the kind, and what that needs to load its weights.
    config: dict[str, Any]
    schema: Schema
    calibration: dict[str, Calibration]
    # train_config.json: the model's name, settings, data and cross-validated metrics.
    training: dict[str, Any]
    # A project's folder for work that need not be done twice.
    cache: Path | None = None

    @property
    def tidies(self) -> bool:
        return bool(self.config.get("tidy"))


def open_saved(path: Path, cache: Path | None = None) -> Saved:
    """The description of the model in `path`. A folder that is missing, damaged or too new is a `UserError`."""
    folder = whole_folder(path)
    if not (folder / "dub_config.json").is_file():
        template = (
            "There is no trained model in {} (looked in {}). "
            "`dubclf train` trains one, or puts back the one that was in use. Or name another folder with --model."
        )
        raise UserError(sentence(template, path, path.resolve()))
    try:
        config = read_json(folder / "dub_config.json")
        check_version(path, config["format_version"], FORMAT_VERSION)
        changed = first_damaged(folder) if (folder / CHECKSUMS).exists() else None
        if changed:
            raise damaged(path, f"{changed} is not as it was saved; if you changed it on purpose, delete {CHECKSUMS}")
        classes = read_json(folder / "label_maps.json")
        columns = [LabelColumn(**column, classes=classes[column["name"]]) for column in config["label_columns"]]
        training = read_json(folder / "train_config.json")
        # Format 1 did not say how many rows a calibration had seen.
        defaults = {"rows": training.get("data", {}).get("rows", 0)}
        stored = read_json(folder / "calibration.json")
        calibration = {name: Calibration(**defaults | fields) for name, fields in stored.items()}
        schema = Schema(text_columns=config["text_columns"], columns=columns)
        return Saved(folder, config, schema, calibration, training, cache)
    except (FileNotFoundError, KeyError, TypeError, ValueError) as error:
        raise damaged(path, error) from error


def parts_of(saved: Saved) -> list[Saved]:
    """A stack's members. Any other model has none."""
    return [open_saved(saved.folder / part, saved.cache) for part in saved.config.get("parts", [])]


def damaged(folder: Path, cause: object) -> UserError:
    """The error to raise for a model that does not load, with the first line of its cause."""
    cause = str(cause).partition("\n")[0]
    template = "The model in {} could not be loaded ({}). Copy the folder whole, or train it again."
    return UserError(sentence(template, folder, cause))
