"""dvc.yaml, written from the list of stages."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.error import YAMLError

from dubclf import __version__
from dubclf.dataset.hand_work.tables import provide_folder
from dubclf.pipeline.stages import MODEL, STAGES, Stage
from dubclf.support.errors import UserError
from dubclf.support.files import digest, write_text
from dubclf.support.language import tr
from dubclf.support.params import PARAMS_FILE, SECTIONS, parse_params

# A project made by `init` has no source folders, and its stages depend on this file instead.
VERSION_FILE = "dubclf.version"
PACKAGES = ("portable", "support", "reading", "dataset", "analysis", "classifiers", "fits", "release", "report")
IN_GIT = ("data/folds.", "data/inventory.json", "reports/final_")
HEADING = """\
# `dubclf repro` keeps dubclf's own stages up to date, and leaves any that you add alone.
# Every output persists, so a stage that fails leaves the last good result in place.
# Finished fits are kept in .dubclf/fits, so a stage that reruns on the same input trains nothing.
stages: {}
"""


def update_pipeline(folder: Path) -> bool:
    """Write dvc.yaml, or bring dubclf's stages in it up to date. Return whether it changed."""
    provide_folder(folder)
    is_checkout = (folder / "src/dubclf").is_dir()
    if not is_checkout:
        _write_version_file(folder)
    params = parse_params((folder / PARAMS_FILE).read_text(encoding="utf-8-sig"))
    absent_sections = set(SECTIONS) - params.keys()
    ours = {stage.name: _definition(stage, is_checkout, absent_sections) for stage in STAGES}

    path = folder / "dvc.yaml"
    yaml = YAML()
    try:
        pipeline = yaml.load(path.read_bytes() if path.exists() else HEADING)
        changed = {name: stage for name, stage in ours.items() if pipeline["stages"].get(name) != stage}
    except (YAMLError, KeyError, TypeError, AttributeError) as error:
        raise UserError(tr("{} is damaged. Mend it, or delete it to have it written anew.\n{}", path, error)) from error
    if changed:
        pipeline["stages"].update(changed)
        pipeline["stages"].fa.set_block_style()
        text = io.StringIO()
        yaml.indent(sequence=4, offset=2)
        yaml.dump(pipeline, text)
        write_text(path, text.getvalue())
    return bool(changed)


def _write_version_file(folder: Path) -> None:
    # Two installs from git can differ under one version number.
    sources = Path(__file__).parent.parent.rglob("*.py")
    code = digest(sorted(source.read_text(encoding="utf-8") for source in sources))
    write_text(folder / VERSION_FILE, f"{__version__} {code}\n")


def _definition(stage: Stage, is_checkout: bool, absent_sections: set[str]) -> dict[str, Any]:
    """The stage as dvc.yaml has it."""
    if is_checkout:
        program = "src"
        code = [f"src/dubclf/{package}" for package in PACKAGES[: PACKAGES.index(stage.package) + 1]]
    else:
        program = "dubclf"
        code = [VERSION_FILE]
    command = ["python", "-m", program, stage.command or f"stage {stage.name}"]
    if stage.models:
        command.append(MODEL)
    variables: list[dict[str, Any]] = []
    if stage.optional_section:
        variables.append({stage.optional_section: {}})
        command.append("${" + stage.optional_section + "}")
    parts = {
        "vars": variables,
        "cmd": " ".join(command),
        "deps": [*stage.deps, *code],
        # DVC cannot watch a section that params.yaml lacks.
        "params": [key for key in stage.params if key not in absent_sections],
        "outs": [_output(path) for path in stage.outs],
        "metrics": [_output(path) for path in stage.metrics],
        "plots": [_output(path) for path in stage.plots],
    }
    definition = {name: part for name, part in parts.items() if part}
    return {"foreach": "${run}", "do": definition} if stage.models else definition


def _output(path: str) -> dict[str, Any]:
    options = CommentedMap(persist=True)
    if path.startswith(IN_GIT):
        options["cache"] = False
    options.fa.set_flow_style()
    return {path: options}
