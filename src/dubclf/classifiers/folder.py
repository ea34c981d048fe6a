"""Writing the files that every model folder has, whatever its kind. `portable/saved.py` reads them."""

from pathlib import Path
from typing import Any

import numpy as np

from dubclf.dataset.identity import TextHash
from dubclf.portable.calibration import Calibrations
from dubclf.portable.schema import Schema
from dubclf.support.files import json_bytes

TRAINED_KEYS = "trained_on.npy"


def describe_model(folder: Path, schema: Schema, config: dict[str, Any]) -> None:
    """Write dub_config.json, with the kind's own `config` in it, and label_maps.json.

    A folder claims the oldest format that holds it, so that earlier releases go on opening what they can.
    """
    columns = [column.model_dump(exclude={"classes"}) for column in schema.columns]
    version = 2 if any(column.allows_none for column in schema.columns) else 1
    shared = {"format_version": version, "text_columns": schema.text_columns, "label_columns": columns}
    if config.get("tidy"):
        # An earlier release would run it without the tidying.
        config = config | {"format_version": 3}
    (folder / "dub_config.json").write_bytes(json_bytes(shared | config))
    (folder / "label_maps.json").write_bytes(json_bytes({column.name: column.classes for column in schema.columns}))


def save_calibration(folder: Path, calibrations: Calibrations) -> None:
    """Write calibration.json. A field at its default is left out, but for the three that every release reads."""
    always_written = {"temperature", "thresholds", "coverage"}
    fitted = {
        name: calibration.model_dump(include=always_written) | calibration.model_dump(exclude_defaults=True)
        for name, calibration in calibrations.items()
    }
    (folder / "calibration.json").write_bytes(json_bytes(fitted))


def save_trained_keys(folder: Path, keys: list[TextHash]) -> None:
    """Write the hashes of the training texts, by which a test row that the model has seen is known."""
    np.save(folder / TRAINED_KEYS, np.unique(np.array(keys, dtype="S")))


def trained_keys(folder: Path) -> set[str] | None:
    """The hashes of a model's training texts, or None if its folder has none."""
    path = folder / TRAINED_KEYS
    return set(np.load(path).astype(str).tolist()) if path.exists() else None
