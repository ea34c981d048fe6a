"""`dubclf repro`, and starting DVC."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from dubclf.dataset.account import Account
from dubclf.pipeline.dvc_file import update_pipeline
from dubclf.pipeline.stages import checked_params
from dubclf.support.console import note, warn
from dubclf.support.errors import UserError
from dubclf.support.language import speaking, tr
from dubclf.support.layout import DEFAULT_LAYOUT
from dubclf.support.params import report_language
from dubclf.support.processes import run_to_its_end
from dubclf.support.records import read_record

DVC_LOCKS = Path(".dvc/tmp/rwlock")


def repro(arguments: list[str]) -> int:
    """Run `dvc repro`, and return its exit status."""
    status = run_dvc(["repro", *arguments])
    # DVC may have skipped the stages that print these.
    account = read_record(Account, DEFAULT_LAYOUT.account)
    if status == 0 and account:
        with speaking(report_language(checked_params())):
            for warning in account.urgent:
                warn(str(warning))
    return status


def run_dvc(arguments: list[str], module: str = "dvc") -> int:
    # DVC's own words for a fault in `run` point at dvc.yaml.
    checked_params()
    if not Path(".dvc").is_dir():
        raise UserError(tr("There is no DVC project here. Use `dubclf train`, or make one with `dubclf init DIR`."))
    if update_pipeline(Path()):
        note(tr("dvc.yaml is now up to date with this release of dubclf."))
    if not any((folder / ".git").exists() for folder in (Path.cwd(), *Path.cwd().parents)):
        start_git(Path())  # DVC needs one, and a ZIP download has none
    _clear_torn_lock()
    # DVC takes each stage's `python` from PATH.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    return run_to_its_end([sys.executable, "-m", module, *arguments], env=os.environ | {"PATH": path})


def _clear_torn_lock() -> None:
    """DVC rewrites its list of locks in place. Killed just then, it leaves the file empty and never starts again."""
    with suppress(FileNotFoundError):
        if DVC_LOCKS.stat().st_size == 0:
            time.sleep(1)  # a DVC that is alive will have filled it by now
            if DVC_LOCKS.stat().st_size == 0:
                DVC_LOCKS.unlink()


def start_git(folder: Path) -> None:
    from dulwich.repo import Repo  # the git that DVC brings, so none need be installed

    if not (folder / ".git").exists():
        Repo.init(folder).close()
