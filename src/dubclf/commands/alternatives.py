"""The `KEY=VALUE` arguments of `dubclf try`, and the params.yaml that each combination of them would give."""

import copy
import math
from itertools import product
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from dubclf.classifiers.kinds import check_names, model_entries
from dubclf.pipeline.stages import check_params
from dubclf.support.errors import UserError
from dubclf.support.language import tr
from dubclf.support.params import Params, as_yaml

SECTIONS = ("models", "train", "best", "run")
MOST_COMBINATIONS = 24

# One value for each dotted key.
Changes = dict[str, Any]


def combinations(arguments: list[str]) -> list[Changes]:
    values_by_key: dict[str, list[Any]] = {}
    for argument in arguments or [""]:
        key, _, values = argument.partition("=")
        if not values:
            template = 'Give each setting as KEY=VALUE, in quotes if it has a space: "run=[tfidf, mini]". Found {!r}.'
            raise UserError(tr(template, argument))
        _check_key(key)
        if key in values_by_key:
            raise UserError(tr("{} is given twice. Put commas between its values.", key))
        values_by_key[key] = _alternatives(key, values)
    count = math.prod(map(len, values_by_key.values()))
    if count > MOST_COMBINATIONS:
        raise UserError(tr("That makes {:,} combinations, and the limit is {}.", count, MOST_COMBINATIONS))
    return [dict(zip(values_by_key, values, strict=True)) for values in product(*values_by_key.values())]


def _check_key(key: str) -> None:
    section = key.partition(".")[0]
    if section in ("data", "cv"):
        template = "{} would change the rows or the folds, and then no two scores could be compared. Edit params.yaml."
        raise UserError(tr(template, key))
    if section not in SECTIONS:
        raise UserError(tr("A key starts with one of {}, as in models.tfidf.c; found {!r}.", ", ".join(SECTIONS), key))


def _alternatives(key: str, values: str) -> list[Any]:
    """In a YAML list, commas part the items unless they are in brackets or quotes."""
    try:
        found = YAML(typ="safe", pure=True).load(f"[{values}]")
    except YAMLError as error:
        raise UserError(tr("The value of {} is not YAML: {!r}. If it has a space, quote it.", key, values)) from error
    if key == "run":
        return [[value] if isinstance(value, str) else value for value in found]
    return found


def changed(params: Params, changes: Changes) -> Params:
    """They are checked. A model whose own settings are changed joins `run`, unless that is given too."""
    new = copy.deepcopy(params)
    named = [key.split(".")[1] for key in changes if key.startswith("models.")]
    # A new entry is given whole, or with its checkpoint or its kind.
    started = [name for name in named if {f"models.{name}{key}" for key in ("", ".checkpoint", ".kind")} & set(changes)]
    check_names([name for name in named if name not in started], model_entries(params))
    for key, value in changes.items():
        # The name of a class, under `best.recall.COLUMN`, may have dots in it.
        *parents, last = key.split(".", 3)
        section = new
        for parent in parents:
            if section.get(parent) is None:
                section[parent] = {}
            section = section[parent]
            if not isinstance(section, dict):
                raise UserError(tr("{} has no keys under it, so {} cannot be set.", parent, key))
        section[last] = copy.deepcopy(value)
    if "run" not in changes:
        new["run"] = list(dict.fromkeys([*new["run"], *named]))
    try:
        check_params(new)
    except UserError as error:
        # The file itself has passed these checks.
        raise UserError(str(error).replace("params.yaml: ", "")) from error
    return new


def in_words(changes: Changes) -> str:
    return " ".join(f"{key}={as_yaml(value)}" for key, value in changes.items())


def lines_to_paste(old: Params, new: Params) -> list[str]:
    """Each section or entry that differs, whole and on one line."""
    lines = [f"{name}: {as_yaml(new[name])}" for name in ("run", "best", "train") if new.get(name) != old.get(name)]
    for name, entry in new["models"].items():
        if entry != old["models"].get(name):
            lines.append(f"  {as_yaml(name)}: {as_yaml(entry)}")
    return lines
