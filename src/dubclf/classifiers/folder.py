"""The files that every model folder has, whatever its kind."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dubclf.portable.calibration import Calibration, Calibrations
from dubclf.portable.schema import LabelColumn, Schema
from dubclf.support.checksums import CHECKSUMS, first_damaged
from dubclf.support.errors import UserError
from dubclf.support.files import json_bytes, read_json, whole_folder
from dubclf.support.records import check_version

FORMAT_VERSION = 2
TRAINED_KEYS = "trained_on.npy"


@dataclass(frozen=True)
class Saved:
    """A model folder's description: all of it but the weights."""

    folder: Path
    config: dict[str, Any]
    schema: Schema
    calibration: dict[str, Calibration]
    training: dict[str, Any]
    # A project's folder for work that need not be done twice.
    cache: Path | None = None


def describe_model(folder: Path, schema: Schema, config: dict[str, Any]) -> None:
    """A folder claims the oldest format that holds it, so that dubclf 0.1 goes on opening what it can."""
    columns = [column.model_dump(exclude={"classes"}) for column in schema.columns]
    version = 2 if any(column.allows_none for column in schema.columns) else 1
    shared = {"format_version": version, "text_columns": schema.text_columns, "label_columns": columns}
    (folder / "dub_config.json").write_bytes(json_bytes(shared | config))
    (folder / "label_maps.json").write_bytes(json_bytes({column.name: column.classes for column in schema.columns}))


def save_calibration(folder: Path, calibrations: Calibrations) -> None:
    always = {"temperature", "thresholds", "coverage"}
    fitted = {
        name: own.model_dump(include=always) | own.model_dump(exclude_defaults=True)
        for name, own in calibrations.items()
    }
    (folder / "calibration.json").write_bytes(json_bytes(fitted))


def save_trained_keys(folder: Path, keys: list[str]) -> None:
    """Hashes of the training texts, by which a test row that the model has seen is known."""
    np.save(folder / TRAINED_KEYS, np.unique(np.array(keys, dtype="S")))


def trained_keys(folder: Path) -> set[str] | None:
    path = folder / TRAINED_KEYS
    return set(np.load(path).astype(str).tolist()) if path.exists() else None


def open_saved(path: Path, cache: Path | None = None) -> Saved:
    folder = whole_folder(path)
    if not (folder / "dub_config.json").is_file():
        raise UserError(
            f"There is no trained model in {path} (looked in {path.resolve()}). "
            "Train one with `dubclf repro`, or name another folder with --model."
        )
    try:
        config = read_json(folder / "dub_config.json")
        check_version(path, config["format_version"], FORMAT_VERSION)
        if (folder / CHECKSUMS).exists() and (name := first_damaged(folder)):
            raise damaged(path, f"{name} is not as it was saved; if you changed it on purpose, delete {CHECKSUMS}")
        classes = read_json(folder / "label_maps.json")
        columns = [LabelColumn(**column, classes=classes[column["name"]]) for column in config["label_columns"]]
        training = read_json(folder / "train_config.json")
        # Format 1 did not say how many rows a calibration had seen.
        rows = {"rows": training.get("data", {}).get("rows", 0)}
        calibration = {name: Calibration(**rows | own) for name, own in read_json(folder / "calibration.json").items()}
        return Saved(
            folder, config, Schema(text_columns=config["text_columns"], columns=columns), calibration, training, cache
        )
    except (FileNotFoundError, KeyError, TypeError, ValueError) as error:
        raise damaged(path, error) from error


def damaged(folder: Path, cause: object) -> UserError:
    cause = str(cause).partition("\n")[0]
    return UserError(f"The model in {folder} could not be loaded ({cause}). Copy the folder whole, or train it again.")
