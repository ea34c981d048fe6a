"""Reading params.yaml. Each package declares the settings of its own section."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import YAMLError

from dubclf.support.console import json_line
from dubclf.support.errors import UserError
from dubclf.support.language import tr

PARAMS_FILE = Path("params.yaml")
SECTIONS = ("run", "data", "cv", "best", "report", "train", "models", "runtime")
PLAIN_IN_YAML = re.compile(r"(?!(true|false|null)$)[^\W\d][\w./-]*", re.IGNORECASE)

Params = dict[str, Any]


class Settings(BaseModel):
    """The base of each section's settings."""

    # Strict, or `epochs: true` would mean 1 and the class `01` would become `1`.
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


SettingsT = TypeVar("SettingsT", bound=Settings)


def read_params() -> Params:
    """The working folder's params.yaml. Only the names of its sections are checked; `parse` checks what they hold."""
    if not PARAMS_FILE.is_file():
        raise UserError(
            tr(
                "There is no params.yaml in {}.\n"
                "Run this from a project's folder, or make a project with `dubclf init DIR`.",
                Path.cwd(),
            )
        )
    try:
        return parse_params(PARAMS_FILE.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise UserError(tr("params.yaml is not in UTF-8, which DVC needs. Save it again as UTF-8.")) from error


def parse_params(text: str) -> Params:
    try:
        # The same YAML 1.2 parser as DVC's, so `2e-05` is a number and `no` is a word to both.
        params = YAML(typ="safe", pure=True).load(text)
    except DuplicateKeyError as error:
        line = error.problem_mark.line + 1
        raise UserError(
            tr("params.yaml, line {}: this key stands twice in its section. Join the two.", line)
        ) from error
    except YAMLError as error:
        raise UserError(tr("params.yaml is not valid YAML:\n{}", error)) from error
    if not isinstance(params, dict):
        raise UserError(tr("params.yaml should hold the sections {}, but has none.", ", ".join(SECTIONS)))
    for section in params:
        if section not in SECTIONS:
            raise UserError(f"params.yaml: {_unknown_key(str(section), list(SECTIONS))}")
    return params


def parse(settings: type[SettingsT], values: object, where: str) -> SettingsT:
    """One section's settings, or an error that lists its faults. `where` is its dotted name in params.yaml."""
    try:
        return settings.model_validate({} if values is None else values)
    except ValidationError as error:
        faults = error.errors()
        # In `{lr: 0,001}` YAML reads the digits after the comma as another key.
        if any(fault["type"] == "invalid_key" for fault in faults):
            raise UserError(
                tr("params.yaml: {} has a number for a key. Write decimals with a point: 0.001.", where)
            ) from error
        lines = [f"params.yaml: {_fault_in_words(fault, settings, where)}" for fault in faults]
        raise UserError("\n".join(lines)) from error


def _fault_in_words(fault: Mapping[str, Any], settings: type[Settings], where: str) -> str:
    key = ".".join([where, *map(str, fault["loc"])])
    if fault["type"] == "extra_forbidden":
        return _unknown_key(key, list(settings.model_fields))
    if fault["type"] == "missing":
        return tr("{} is missing.", key)
    if fault["type"] == "model_type":
        return tr("{} should hold `key: value` pairs; found {!r}.", key, fault["input"])
    expected = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
    advice = tr(" Put it in quotes if it is a name.") if fault["type"] == "string_type" else ""
    return tr("{} {}; found {!r}.{}", key, expected, fault["input"], advice)


class ReportSettings(Settings):
    language: Literal["en", "ru"] = "en"


def report_language(params: Params) -> str:
    return parse(ReportSettings, params.get("report"), "report").language


def project_language() -> str:
    """The working folder's `report.language`. Any fault in params.yaml is left for the command to tell, in English."""
    try:
        return report_language(read_params())
    except UserError:
        return "en"


def _unknown_key(key: str, names: list[str]) -> str:
    """What to say of a dotted key whose last part is none of these names."""
    close = get_close_matches(key.rpartition(".")[2], names, n=1)
    advice = tr("Did you mean `{}`?", close[0]) if close else tr("The keys are: {}.", ", ".join(names))
    return tr("unknown key {}. {}", key, advice)


def as_yaml(value: object) -> str:
    """The value as YAML on one line, quoted only where YAML would read it otherwise."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_yaml(key)}: {as_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_yaml, value)) + "]"
    return value if isinstance(value, str) and PLAIN_IN_YAML.fullmatch(value) else json_line(value)
