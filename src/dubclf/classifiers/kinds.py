"""The kinds that there are, and the `run` and `models` sections of params.yaml."""

import re
from typing import Any

from dubclf.classifiers.encoder.kind import Encoder
from dubclf.classifiers.frozen.kind import Frozen
from dubclf.classifiers.linear import Linear
from dubclf.classifiers.protocol import Kind
from dubclf.classifiers.settings import TrainSettings
from dubclf.support.errors import UserError, listing
from dubclf.support.language import tr
from dubclf.support.params import Params, parse

KINDS: dict[str, type[Kind]] = {"encoder": Encoder, "frozen": Frozen, "linear": Linear}

MODEL_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
# A model's name is a folder's: two of these are ours, and Windows keeps the rest.
RESERVED_NAME = re.compile(r"best|quick|con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)


def model_entries(params: Params) -> dict[str, Kind]:
    """Every entry of `models`, over the defaults in `train`."""
    shared = parse(TrainSettings, params.get("train"), "train").model_dump(exclude_unset=True)
    entries = params.get("models")
    if not isinstance(entries, dict) or not entries:
        raise UserError(
            tr("params.yaml: `models` should have an entry for each model, such as `tfidf: {{kind: linear}}`.")
        )
    for name in entries:
        if not isinstance(name, str) or not MODEL_NAME.fullmatch(name) or RESERVED_NAME.fullmatch(name):
            raise UserError(
                tr(
                    "params.yaml: {!r} cannot name a model. Use Latin letters, digits, `_` and `-`, and neither "
                    "`best` nor `quick`.",
                    name,
                )
            )
    if len({name.lower() for name in entries}) < len(entries):
        raise UserError(tr("params.yaml: two models' names differ only in case, and would share a folder on Windows."))
    return {name: _entry(f"models.{name}", values, shared) for name, values in entries.items()}


def run_list(params: Params) -> list[str]:
    """The names of the models to train: `run`, checked against `models`."""
    names = params.get("run")
    if not isinstance(names, list) or not names or not all(isinstance(name, str) for name in names):
        raise UserError(tr("params.yaml: `run` should list models, such as `run: [tfidf, tiny2]`; found {!r}.", names))
    if len(set(names)) < len(names):
        raise UserError(tr("params.yaml: `run` names a model twice."))
    check_names(names, model_entries(params))
    return names


def check_names(names: list[str], entries: dict[str, Kind]) -> None:
    """Refuse names that have no entry in `models`."""
    unknown = [name for name in names if name not in entries]
    if unknown:
        raise UserError(
            tr("Unknown model {}. params.yaml has: {}.", listing(map(repr, unknown)), listing(entries, limit=30))
        )


def _entry(where: str, values: object, shared: dict[str, object]) -> Kind:
    """One entry, from its own `values` over the `shared` ones of `train`. Messages call it `where`."""
    if not isinstance(values, dict):
        raise UserError(tr("params.yaml: {} should hold `key: value` pairs; found {!r}.", where, values))
    kind = values.get("kind", "encoder")
    if not isinstance(kind, str) or kind not in KINDS:
        raise UserError(tr("params.yaml: {}.kind should be one of {}; found {!r}.", where, listing(KINDS), kind))
    # The keys of `train` that this kind lacks are checked and then dropped, so that they never refit it.
    unused_keys = TrainSettings.model_fields.keys() - KINDS[kind].model_fields.keys()
    parse(TrainSettings, {key: value for key, value in values.items() if key in unused_keys}, where)
    settings = {key: value for key, value in (shared | values).items() if key not in unused_keys}
    return parse(KINDS[kind], settings | {"kind": kind}, where)


def recorded_entry(settings: dict[str, Any]) -> Kind:
    """The entry that a result was made with. Keys that have come or gone with a release are passed over."""
    return KINDS[settings["kind"]].model_construct(**settings)
