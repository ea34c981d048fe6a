"""DVC's command line, but `exp run` starts from the workspace's outputs as they are, as `dvc repro` does.

It would first put back those that dvc.lock names, by force. After `dubclf train` or a rollback, that takes the model in
use out of models/best. DVC has no option for this. A run in a temporary copy still gets its checkout.
"""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from dvc.cli import main


def run() -> int:
    workspace = Path.cwd()
    checkout: Any = import_module("dvc.repo.checkout")
    check_out = checkout.checkout

    def check_out_elsewhere(repo: Any, *arguments: Any, **options: Any) -> None:
        if not workspace.samefile(repo.root_dir):
            check_out(repo, *arguments, **options)

    checkout.checkout = check_out_elsewhere
    return main(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(run())
