"""The one check that a place which a command would write over is none of the user's inputs or a project's memories."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from dubclf.support.errors import UserError
from dubclf.support.language import tr
from dubclf.support.layout import (
    CHECKED,
    DEAL_FILE,
    DEFAULT_LAYOUT,
    FOLDS_FILE,
    INVENTORY_FILE,
    LABELS_FILE,
    REVIEW_SHEET,
    STATE_FOLDER,
)
from dubclf.support.params import PARAMS_FILE, parse_params

INPUTS = (PARAMS_FILE, CHECKED, Path("dvc.yaml"))
MEMORIES = (
    *(FOLDS_FILE, DEAL_FILE, INVENTORY_FILE, STATE_FOLDER, DEFAULT_LAYOUT.best, DEFAULT_LAYOUT.history),
    *map(Path, ("dvc.lock", ".dvc", ".git")),
)


def check_output(output: Path | None, *sources: Path | None) -> None:
    """As `check_sheet`. The usual review sheet is spared too, since only `review` can tell if it is all recorded."""
    check_sheet(output, *sources, REVIEW_SHEET if REVIEW_SHEET.exists() else None)


def check_sheet(output: Path | None, *sources: Path | None) -> None:
    """Refuse a file to write that is among the command's own `sources`, or that some project needs."""
    if output is None:
        return
    if output.is_dir():
        raise UserError(tr("{} is a folder. Give --output the name of a file.", output))
    check_output_folder(output, *sources)


def check_output_folder(output: Path, *sources: Path | None) -> None:
    """As `check_sheet`, for a folder that is replaced whole."""
    protected = list(filter(None, sources))
    for project in {Path.cwd(), *output.resolve().parents}:
        if (project / PARAMS_FILE).is_file():
            protected += [project / path for path in (*INPUTS, *MEMORIES, *named_inputs(project))]
    if overlap := first_overlap(output, protected):
        template = "{} is never written: that would change {}, an input or the project's own. Choose another name."
        raise UserError(tr(template, output, overlap))


def first_overlap(place: Path, paths: Iterable[Path]) -> Path | None:
    """The first of the paths that is this place under any name, lies in it or holds it."""
    resolved = place.resolve()
    for path in paths:
        is_same = place.exists() and path.exists() and place.samefile(path)
        if is_same or resolved.is_relative_to(path.resolve()) or path.resolve().is_relative_to(resolved):
            return path
    return None


def named_inputs(project: Path) -> list[Path]:
    """Its labels file and its local checkpoints, as far as a faulty params.yaml tells."""
    paths = []
    with suppress(UserError, ValueError, TypeError, AttributeError):
        params = parse_params((project / PARAMS_FILE).read_text(encoding="utf-8-sig"))
        paths.append(Path(params.get("data", {}).get("path", LABELS_FILE)))
        checkpoints = [
            Path(entry["checkpoint"]) for entry in params.get("models", {}).values() if "checkpoint" in entry
        ]
        paths += [path.expanduser() for path in checkpoints if (project / path.expanduser()).is_dir()]
    return paths
