"""Fitting, saving and loading any kind of model. A kind's libraries are imported only when it is used."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from pydantic import ValidationError

from dubclf.analysis.calibration import Calibration, fit_calibration
from dubclf.classifiers.protocol import Model, Scorer, Task
from dubclf.classifiers.settings import LinearSettings, ModelSettings
from dubclf.dataset.rows import Rows
from dubclf.dataset.schema import LabelColumn, Schema, Scores
from dubclf.reading.text import Text
from dubclf.support.errors import UserError
from dubclf.support.files import json_bytes, read_json, whole_folder, write_json
from dubclf.support.records import FitLog

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Saved:
    """A model folder's description: all of it but the weights."""

    folder: Path
    config: dict[str, Any]
    schema: Schema
    calibration: dict[str, Calibration]
    training: dict[str, Any]


@dataclass(frozen=True)
class Blended:
    parts: list[Scorer]
    weights: dict[str, list[float]]

    def scores(self, texts: Sequence[Text]) -> Scores:
        parts = [part.scores(texts) for part in self.parts]
        return {
            name: np.tensordot(weights, [part[name] for part in parts], 1) for name, weights in self.weights.items()
        }


def fit_model(settings: ModelSettings, task: Task) -> tuple[Model, FitLog]:
    if isinstance(settings, LinearSettings):
        from dubclf.classifiers.linear import fit_linear

        return fit_linear(settings, task)
    from dubclf.classifiers.encoder.fit import fit_encoder

    return fit_encoder(settings, task)


def save_model(model: Model, schema: Schema, folder: Path) -> None:
    describe_model(folder, schema, model.save(folder))


def describe_model(folder: Path, schema: Schema, config: dict[str, Any]) -> None:
    columns = [{"name": column.name, "separator": column.separator} for column in schema.columns]
    shared = {"format_version": FORMAT_VERSION, "text_columns": schema.text_columns, "label_columns": columns}
    (folder / "dub_config.json").write_bytes(json_bytes(shared | config))
    (folder / "label_maps.json").write_bytes(json_bytes({column.name: column.classes for column in schema.columns}))


def save_calibration(folder: Path, rows: Rows, out_of_fold_logits: Scores) -> None:
    fitted = {
        column.name: fit_calibration(column, out_of_fold_logits[column.name], rows.targets[column.name]).model_dump()
        for column in rows.schema.columns
    }
    write_json(folder / "calibration.json", fitted)


def open_saved(path: Path) -> Saved:
    folder = whole_folder(path)
    if not (folder / "dub_config.json").is_file():
        raise UserError(
            f"There is no trained model in {path} (looked in {path.resolve()}). "
            "Train one with `dubclf repro`, or name another folder with --model."
        )
    try:
        config = read_json(folder / "dub_config.json")
        if config["format_version"] > FORMAT_VERSION:
            raise UserError(f"{path} was saved by a newer dubclf (format {config['format_version']}). Upgrade dubclf.")
        classes = read_json(folder / "label_maps.json")
        columns = [LabelColumn(**column, classes=classes[column["name"]]) for column in config["label_columns"]]
        calibration = {name: Calibration(**values) for name, values in read_json(folder / "calibration.json").items()}
        schema = Schema(text_columns=config["text_columns"], columns=columns)
        return Saved(folder, config, schema, calibration, read_json(folder / "train_config.json"))
    except (FileNotFoundError, KeyError, TypeError, ValueError, ValidationError) as error:
        raise _damaged(path, error) from error


def load_model(saved: Saved, device: str = "auto") -> Scorer:
    try:
        if saved.config["kind"] == "linear":
            from dubclf.classifiers.linear import load_linear

            return load_linear(saved.folder, saved.schema)
        if saved.config["kind"] == "blend":
            parts = [load_model(open_saved(saved.folder / part), device) for part in saved.config["parts"]]
            return Blended(parts, saved.config["weights"])
        if saved.config["kind"] == "onnx":
            from dubclf.classifiers.exported import load_onnx

            return load_onnx(saved.folder, saved.config, saved.schema)
        from dubclf.classifiers.encoder.model import load_encoder

        return load_encoder(saved.folder, saved.config, saved.schema, device)
    except (OSError, EOFError, KeyError, ValueError, RuntimeError, BadZipFile, pickle.UnpicklingError) as error:
        raise _damaged(saved.folder, error) from error


def _damaged(folder: Path, error: Exception) -> UserError:
    cause = str(error).partition("\n")[0]
    return UserError(f"The model in {folder} could not be loaded ({cause}). Copy the folder whole, or train it again.")
