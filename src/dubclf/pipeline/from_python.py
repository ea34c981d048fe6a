"""`dubclf.train`. A run goes by its working folder and sets much else that is a process's, so it gets its own."""

import json
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dubclf.portable.errors import UserError
from dubclf.support.layout import DEFAULT_LAYOUT
from dubclf.support.processes import child_environment

# What the command line puts before a `UserError`, in either language.
ERROR = re.compile(r"^(?:Error|Ошибка): ", re.MULTILINE)


def train_in(folder: Path, models: Sequence[str]) -> dict[str, Any]:
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder} (looked for {folder.resolve()}).")
    command = [sys.executable, "-m", "dubclf", "train", *(f"--models={name}" for name in models)]
    said = []
    with subprocess.Popen(
        command,
        cwd=folder,
        env=child_environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            # Through Python, since a notebook shows nothing that is written to the process's own stream.
            for line in process.stderr or []:
                said.append(line)
                print(line, end="", file=sys.stderr, flush=True)
        except BaseException:
            # A notebook's interrupt reaches only this process. A run may be killed at any time.
            process.kill()
            raise
    if process.returncode:
        _, *errors = ERROR.split("".join(said), maxsplit=1)
        if errors:
            raise UserError(errors[0].strip())
        raise RuntimeError(f"dubclf train ended with the status {process.returncode}:\n{''.join(said[-20:])}")
    return dict(json.loads((folder / DEFAULT_LAYOUT.final_best).read_bytes()))
