"""`dubclf repro`."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from dubclf import __version__
from dubclf.classifiers.settings import run_list
from dubclf.support.errors import UserError
from dubclf.support.files import code_digest, write_text
from dubclf.support.params import read_params

# A project made by `init` has no source folders, and its stages depend on this file instead.
VERSION_FILE = "dubclf.version"
DVC_LOCKS = Path(".dvc/tmp/rwlock")


def repro(arguments: list[str]) -> int:
    # DVC's own words for a fault in `run` point at dvc.yaml.
    run_list(read_params())
    if not Path("dvc.yaml").is_file():
        raise UserError("There is no dvc.yaml here. Use `dubclf train`, or make a project with `dubclf init DIR`.")
    if VERSION_FILE in Path("dvc.yaml").read_text(encoding="utf-8"):
        stamp_version(Path())
    if not any((folder / ".git").exists() for folder in (Path.cwd(), *Path.cwd().parents)):
        start_git(Path())  # DVC needs one, and a ZIP download has none
    _clear_torn_lock()
    # DVC takes each stage's `python` from PATH.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    return subprocess.call([sys.executable, "-m", "dvc", "repro", *arguments], env=os.environ | {"PATH": path})


def _clear_torn_lock() -> None:
    """DVC rewrites its list of locks in place. Killed just then, it leaves the file empty and never starts again."""
    with suppress(FileNotFoundError):
        if DVC_LOCKS.stat().st_size == 0:
            time.sleep(1)  # a DVC that is alive will have filled it by now
            if DVC_LOCKS.stat().st_size == 0:
                DVC_LOCKS.unlink()


def stamp_version(folder: Path) -> None:
    # Two installs from git can differ under one version number.
    write_text(folder / VERSION_FILE, f"{__version__} {code_digest('.')}\n")


def start_git(folder: Path) -> None:
    from dulwich.repo import Repo  # the git that DVC brings, so none need be installed

    if not (folder / ".git").exists():
        Repo.init(folder).close()
