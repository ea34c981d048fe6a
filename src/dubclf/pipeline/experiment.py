"""`dubclf experiment`: `dvc exp run`, with its settings checked first.

After one that fails, params.yaml, the report, the model in use and the history are put back. The next run redoes the
other outputs.
"""

import argparse
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from dubclf.dataset.hand_work.tables import checked_files
from dubclf.pipeline.repro import run_dvc
from dubclf.pipeline.stages import REPORT, check_params, checked_params
from dubclf.support.checksums import copy_files, file_digest
from dubclf.support.console import note
from dubclf.support.errors import UserError
from dubclf.support.files import discard_folder, files_in, new_folder, remove_folder, write_bytes
from dubclf.support.language import tr
from dubclf.support.layout import DEFAULT_LAYOUT, STATE_FOLDER
from dubclf.support.lock import project_lock
from dubclf.support.params import PARAMS_FILE, Params, parse_params, read_params

BEFORE = STATE_FOLDER / "before_experiment"
# All that the decision on a model changes.
DECIDED = (
    DEFAULT_LAYOUT.best,
    DEFAULT_LAYOUT.ranking.parent,
    DEFAULT_LAYOUT.history,
    DEFAULT_LAYOUT.ledger,
    DEFAULT_LAYOUT.kept,
)


def experiment(arguments: list[str]) -> int:
    """Return DVC's exit status. A queued run's copy of the project gets the hand work too."""
    checked_params()
    options = _options_in(arguments)
    trials = _settings_to_try(options.set_param)
    # DVC cannot copy the folder whole, since git has already made it there.
    copies = [word for path in checked_files() for word in ("--copy-paths", path.as_posix())]
    command = ["exp", "run", *copies, *arguments]
    if options.is_elsewhere:
        return run_dvc(command)

    before = _Before()
    status = run_dvc(command, module="dubclf.pipeline.dvc_in_place")
    if status:
        before.put_back(trials)
    discard_folder(BEFORE)
    return status


def _options_in(arguments: list[str]) -> argparse.Namespace:
    """Those of DVC's options that matter here."""
    parser = argparse.ArgumentParser("dubclf experiment", add_help=False)
    parser.add_argument("-S", "--set-param", action="append", default=[])
    parser.add_argument("--queue", "--run-all", "--temp", "--dry", dest="is_elsewhere", action="store_true")
    return parser.parse_known_args(arguments)[0]


def _settings_to_try(overrides: list[str]) -> list[Params]:
    """params.yaml as DVC will make it for each run. A fault in any of them is refused."""
    from dvc.exceptions import DvcException
    from dvc.utils.cli_parse import to_path_overrides
    from dvc.utils.hydra import apply_overrides, get_hydra_sweeps
    from hydra.errors import HydraException
    from omegaconf.errors import OmegaConfBaseException

    trials = []
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, PARAMS_FILE)
        try:
            for sweep in get_hydra_sweeps(to_path_overrides(overrides)):
                shutil.copyfile(PARAMS_FILE, draft)
                apply_overrides(draft, sweep.get(PARAMS_FILE.name, []))
                trials.append(parse_params(draft.read_text(encoding="utf-8-sig")))
                check_params(trials[-1])
        except (UserError, DvcException, HydraException, OmegaConfBaseException) as error:
            cause = error if isinstance(error, UserError) else error.__cause__ or error
            raise UserError(tr("Nothing was run or changed, as these settings will not do:\n{}", cause)) from error
    return trials


class _Before:
    """The settings, the report, the model in use and its history, as they were before an experiment."""

    def __init__(self) -> None:
        self.params = PARAMS_FILE.read_bytes()
        with project_lock():
            self.report = {path: path.read_bytes() for path in _files_of_the_report()}
            remove_folder(BEFORE)
            for folder in DECIDED:
                copy_files(files_in(folder), BEFORE / folder.name, replaced=folder)

    def put_back(self, trials: list[Params]) -> None:
        """A params.yaml that the user has edited meanwhile stays."""
        with suppress(UserError):
            if read_params() in trials:
                write_bytes(PARAMS_FILE, self.params)
        with project_lock():
            for path in set(_files_of_the_report()) - self.report.keys():
                path.unlink()
            for path, content in self.report.items():
                write_bytes(path, content)
            for folder in DECIDED:
                _put_back(folder, BEFORE / folder.name)
        note(tr("The experiment did not finish. params.yaml, the summary and any model in use are as they were."))


def _files_of_the_report() -> list[Path]:
    files: list[Path] = []
    for output in map(Path, [*REPORT.outs, *REPORT.metrics]):
        files += [output] if output.is_file() else files_in(output).values()
    return files


def _put_back(folder: Path, copy: Path) -> None:
    if not copy.exists():
        remove_folder(folder)
    elif _checksums(copy) != _checksums(folder):
        with new_folder(folder) as draft:
            copy_files(files_in(copy), draft, replaced=copy)


def _checksums(folder: Path) -> dict[str, str]:
    return {name: file_digest(path) for name, path in files_in(folder).items()}
