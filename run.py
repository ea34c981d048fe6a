"""Set up .venv and run dubclf in it. This file needs only the standard library.

python run.py          run the pipeline in this folder, as `dvc repro` does
python run.py demo     train on the sample in demo/
python run.py test     run the linter, the type checker and the tests
python run.py setup    only install
"""

from __future__ import annotations

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if sys.platform == "win32" else "bin")
PYTHON = str(SCRIPTS / ("python.exe" if sys.platform == "win32" else "python"))
OLDEST_PYTHON = (3, 11)
TORCH = "torch==2.13.0"
TORCH_INDEX = "https://download.pytorch.org/whl/"
# Fails unless torch can really compute on the card.
CUDA_TRIAL = "import torch; torch.ones(2, device='cuda').sum().item()"


def run(*command: str) -> None:
    if status := subprocess.call(command, cwd=ROOT):
        sys.exit(status)


def succeeds(*command: str) -> bool:
    return subprocess.run(command, cwd=ROOT, capture_output=True).returncode == 0


def nvidia_card() -> tuple[float, float] | None:
    """The driver's version and the card's compute capability."""
    program = shutil.which("nvidia-smi")
    if program is None:
        return None
    query = [program, "--query-gpu=driver_version,compute_cap", "--format=csv,noheader"]
    try:
        driver, capability = subprocess.check_output(query, encoding="utf-8", timeout=30).splitlines()[0].split(",")
        return float(".".join(driver.split(".")[:2])), float(capability)
    except (OSError, ValueError, IndexError, subprocess.SubprocessError):
        return None


def torch_for_card(driver: float, capability: float) -> list[str] | None:
    """pip's arguments for a build that has code for the card and runs on its driver."""
    if capability >= 7.5 and driver >= 580:
        return [TORCH, "--index-url", TORCH_INDEX + "cu130"]
    if capability >= 7.5 and driver >= 570.65:
        return ["torch==2.11.0", "--index-url", TORCH_INDEX + "cu128"]
    if capability < 10 and driver >= 528:
        return ["torch==2.11.0", "--index-url", TORCH_INDEX + "cu126"]
    return None


def install_torch() -> None:
    card = nvidia_card()
    if card and succeeds(PYTHON, "-c", CUDA_TRIAL):
        return
    build = torch_for_card(*card) if card else None
    if build:
        # pip would take a CPU build of the same version for the one asked for.
        run(PYTHON, "-m", "pip", "uninstall", "--quiet", "--yes", "torch")
        run(PYTHON, "-m", "pip", "install", *build)
        return
    if card:
        print(f"NVIDIA driver {card[0]} is too old, so training will use the CPU. Update it and run this again.")
    if not succeeds(PYTHON, "-m", "pip", "show", "torch"):
        run(PYTHON, "-m", "pip", "install", TORCH)


def set_up(extras: str = "", force: bool = False) -> None:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"dubclf needs Python 3.11 or newer, and this is {sys.version.split()[0]}.")
    pins = (ROOT / "pyproject.toml").read_bytes() + (ROOT / "constraints.txt").read_bytes()
    wanted = hashlib.sha256(pins + repr((ROOT, nvidia_card())).encode("utf-8")).hexdigest()
    stamp = VENV / f"dubclf{extras}.stamp"
    if not force and stamp.is_file() and stamp.read_text(encoding="utf-8") == wanted:
        return
    print("Setting up .venv. The first time takes a few minutes.", flush=True)
    if not Path(PYTHON).exists() or not succeeds(PYTHON, "-m", "pip", "--version"):
        run(sys.executable, "-m", "venv", str(VENV))
    install_torch()
    run(PYTHON, "-m", "pip", "install", "--quiet", "--constraint", "constraints.txt", "--editable", f".{extras}")
    # DVC needs a git repository, and a ZIP download has none.
    run(PYTHON, "-c", "import pathlib, dubclf.project.repro as r; r.start_git(pathlib.Path())")
    stamp.write_text(wanted, encoding="utf-8")


def test(pytest_arguments: list[str]) -> None:
    run(PYTHON, "-m", "ruff", "check", ".")
    run(PYTHON, "-m", "ruff", "format", "--check", ".")
    run(str(SCRIPTS / "lint-imports"))
    run(PYTHON, "-m", "mypy")
    run(PYTHON, "-m", "mypy", "--platform", "win32", "--cache-dir", ".mypy_cache/win32")
    # These are modules of `src`, and the run above takes that folder for the root.
    entry_points = [str(path) for path in (ROOT / "src").glob("*.py")]
    run(PYTHON, "-m", "mypy", "--config-file=", "--strict", "--follow-imports=skip", *entry_points)
    run(PYTHON, "-m", "pytest", *(pytest_arguments or ["--numprocesses", "2"]))


def main(arguments: list[str]) -> None:
    command, *rest = arguments or ["repro"]
    if command == "test":
        set_up("[dev]")
        test(rest)
    elif command == "demo":
        set_up()
        run(PYTHON, "-m", "dubclf", "demo", *rest)
    elif command == "repro":
        set_up()
        run(PYTHON, "-m", "dubclf", "repro", *rest)
    elif command == "setup":
        set_up(force=True)
    else:
        print(__doc__)
        sys.exit(0 if command in ("-h", "--help") else 2)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
