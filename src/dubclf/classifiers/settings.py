"""The `run`, `train` and `models` sections of params.yaml."""

import re
from typing import Annotated, Literal

from pydantic import Field

from dubclf.support.errors import UserError, listing
from dubclf.support.params import Params, Settings, parse

MODEL_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
# A model's name is a folder's: two of these are ours, and Windows keeps the rest.
RESERVED_NAME = re.compile(r"best|quick|con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)

Rate = Annotated[float, Field(gt=0, le=1)]


class SharedSettings(Settings):
    seed: int = Field(default=42, ge=0, lt=2**32)
    class_weights: Literal["none", "sqrt", "balanced"] = "none"


class TrainSettings(SharedSettings):
    max_len: int = Field(default=128, ge=8)
    pooling: Literal["cls", "mean"] = "cls"
    head_init: Literal["random", "probe"] = "random"
    lr: Rate = 5e-5
    head_lr: Rate | None = None
    batch: int = Field(default=32, ge=1)
    epochs: int = Field(default=10, ge=1)
    min_steps: int = Field(default=0, ge=0)
    patience: Annotated[int, Field(ge=1)] | None = 3
    weight_decay: float = Field(default=0.01, ge=0, le=1)
    warmup: float = Field(default=0.1, ge=0, lt=1)
    clip: Annotated[float, Field(gt=0)] | None = 1.0


class EncoderSettings(TrainSettings):
    kind: Literal["encoder"] = "encoder"
    checkpoint: str = Field(min_length=1)
    revision: str | None = None
    layers: Annotated[int, Field(ge=1)] | None = None
    prefix: str = ""
    lowercase: bool | None = None
    strip_accents: bool | None = None


class LinearSettings(SharedSettings):
    kind: Literal["linear"] = "linear"
    c: float = Field(default=1.0, gt=0)


ModelSettings = EncoderSettings | LinearSettings


def model_entries(params: Params) -> dict[str, ModelSettings]:
    """Every entry of `models`, over the defaults in `train`."""
    shared = parse(TrainSettings, params.get("train"), "train").model_dump(exclude_unset=True)
    entries = params.get("models")
    if not isinstance(entries, dict) or not entries:
        raise UserError("params.yaml: `models` should have an entry for each model, such as `tfidf: {kind: linear}`.")
    for name in entries:
        if not isinstance(name, str) or not MODEL_NAME.fullmatch(name) or RESERVED_NAME.fullmatch(name):
            raise UserError(
                f"params.yaml: {name!r} cannot name a model. Use Latin letters, digits, `_` and `-`, "
                "and neither `best` nor `quick`."
            )
    if len({name.lower() for name in entries}) < len(entries):
        raise UserError("params.yaml: two models' names differ only in case, and would share a folder on Windows.")
    return {name: _entry(f"models.{name}", values, shared) for name, values in entries.items()}


def run_list(params: Params) -> list[str]:
    names = params.get("run")
    if not isinstance(names, list) or not names or not all(isinstance(name, str) for name in names):
        raise UserError(f"params.yaml: `run` should list models, such as `run: [tfidf, tiny2]`; found {names!r}.")
    if len(set(names)) < len(names):
        raise UserError("params.yaml: `run` names a model twice.")
    check_names(names, model_entries(params))
    return names


def check_names(names: list[str], entries: dict[str, ModelSettings]) -> None:
    if unknown := [name for name in names if name not in entries]:
        raise UserError(f"Unknown model {listing(map(repr, unknown))}. params.yaml has: {listing(entries, limit=30)}.")


def _entry(where: str, values: object, shared: dict[str, object]) -> ModelSettings:
    if not isinstance(values, dict):
        raise UserError(f"params.yaml: {where} should hold `key: value` pairs; found {values!r}.")
    kind = values.get("kind", "encoder")
    if kind == "encoder":
        return parse(EncoderSettings, shared | values, where)
    if kind != "linear":
        raise UserError(f"params.yaml: {where}.kind should be 'encoder' or 'linear'; found {kind!r}.")
    # The keys of `train` that concern encoders are checked and then dropped, so that they never refit this model.
    encoder_keys = TrainSettings.model_fields.keys() - SharedSettings.model_fields.keys()
    parse(TrainSettings, {key: value for key, value in values.items() if key in encoder_keys}, where)
    return parse(
        LinearSettings, {key: value for key, value in (shared | values).items() if key not in encoder_keys}, where
    )


def recorded_settings(settings: ModelSettings, stop_fraction: float) -> dict[str, object]:
    """The settings that a result is recorded with. It is current only while they stay the same."""
    stops_early = isinstance(settings, EncoderSettings) and settings.patience is not None
    return settings.model_dump() | ({"stop_fraction": stop_fraction} if stops_early else {})
