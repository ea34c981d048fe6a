"""dvc.yaml, written from the list of stages."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.error import YAMLError

from dubclf import __version__
from dubclf.dataset.checked import provide_folder
from dubclf.pipeline.stages import MODEL, STAGES, Stage
from dubclf.support.errors import UserError
from dubclf.support.files import digest, write_text
from dubclf.support.params import PARAMS_FILE, SECTIONS, parse_params

# A project made by `init` has no source folders, and its stages depend on this file instead.
VERSION_FILE = "dubclf.version"
PACKAGES = ("portable", "support", "reading", "dataset", "analysis", "classifiers", "fits", "release", "report")
IN_GIT = ("data/folds.", "reports/final_")
HEADING = """\
# `dubclf repro` keeps dubclf's own stages up to date, and leaves any that you add alone.
# Every output persists, so a stage that fails leaves the last good result in place.
# Finished fits are kept in .dubclf/fits, so a stage that reruns on the same input trains nothing.
stages: {}
"""


def update_pipeline(folder: Path) -> bool:
    """Write dvc.yaml, or bring dubclf's stages in it up to date. Return whether it changed."""
    path, is_checkout, yaml = folder / "dvc.yaml", (folder / "src/dubclf").is_dir(), YAML()
    provide_folder(folder)
    # DVC cannot watch a section that params.yaml lacks.
    absent = set(SECTIONS) - parse_params((folder / PARAMS_FILE).read_text(encoding="utf-8-sig")).keys()
    if not is_checkout:
        # Two installs from git can differ under one version number.
        sources = sorted(Path(__file__).parent.parent.rglob("*.py"))
        code = digest(sorted(source.read_text(encoding="utf-8") for source in sources))
        write_text(folder / VERSION_FILE, f"{__version__} {code}\n")
    try:
        pipeline = yaml.load(path.read_bytes() if path.exists() else HEADING)
        ours = {stage.name: _definition(stage, is_checkout, absent) for stage in STAGES}
        changed = {name: stage for name, stage in ours.items() if pipeline["stages"].get(name) != stage}
    except (YAMLError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{path} is damaged. Mend it, or delete it to have it written anew.\n{error}") from error
    if changed:
        pipeline["stages"].update(changed)
        pipeline["stages"].fa.set_block_style()
        text = io.StringIO()
        yaml.indent(sequence=4, offset=2)
        yaml.dump(pipeline, text)
        write_text(path, text.getvalue())
    return bool(changed)


def _definition(stage: Stage, is_checkout: bool, absent: set[str]) -> dict[str, Any]:
    sources = [f"src/dubclf/{package}" for package in PACKAGES[: PACKAGES.index(stage.package) + 1]]
    command = "prepare" if stage is STAGES[0] else f"stage {stage.name}" + f" {MODEL}" * bool(stage.models)
    parts = {
        "vars": [{stage.optional: {}}] if stage.optional else [],
        "cmd": f"python -m {'src' if is_checkout else 'dubclf'} {command}"
        + f" ${{{stage.optional}}}" * bool(stage.optional),
        "deps": [*stage.deps, *(sources if is_checkout else [VERSION_FILE])],
        "params": [key for key in stage.params if key not in absent],
        **{role: list(map(_output, getattr(stage, role))) for role in ("outs", "metrics", "plots")},
    }
    definition = {name: part for name, part in parts.items() if part}
    return {"foreach": "${run}", "do": definition} if stage.models else definition


def _output(path: str) -> dict[str, Any]:
    options = CommentedMap({"persist": True} | ({"cache": False} if path.startswith(IN_GIT) else {}))
    options.fa.set_flow_style()
    return {path: options}
