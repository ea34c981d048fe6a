"""Starting other processes. run.py imports this before anything is installed."""

import os
import subprocess
import sys
from typing import Any

INTERRUPTED = 130


def child_environment(**variables: str) -> dict[str, str]:
    """With it, a child imports what this process does, even from a checkout that is not installed."""
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))} | variables


def run_to_its_end(command: list[str], **options: Any) -> int:
    """As `subprocess.call`, which on Ctrl-C would kill the child. That gets the Ctrl-C too, and must clean up."""
    is_interrupted = False
    with subprocess.Popen(command, **options) as child:
        while child.returncode is None:
            try:
                child.wait()
            except KeyboardInterrupt:
                is_interrupted = True
    return INTERRUPTED if is_interrupted and child.returncode else child.returncode
