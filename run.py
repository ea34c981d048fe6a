"""Set up .venv and run dubclf in it. This needs only the standard library.

python run.py          run the pipeline in this folder, as `dvc repro` does
python run.py demo     train on the sample in demo/
python run.py test     run the linter, the type checker and the tests
python run.py setup    only install
"""

from __future__ import annotations

import ast
import hashlib
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

OLDEST_PYTHON = (3, 11)
# The versions in constraints.txt have no wheels for later ones.
NEWEST_PYTHON = (3, 14)
if sys.version_info < OLDEST_PYTHON:
    sys.exit(f"dubclf needs Python 3.11 or newer, and this is {sys.version.split()[0]}.")

ROOT = Path(__file__).resolve().parent
sys.path.insert(0, str(ROOT / "src"))
from dubclf.support import nvidia, processes  # noqa: E402

VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if sys.platform == "win32" else "bin")
PYTHON = str(SCRIPTS / ("python.exe" if sys.platform == "win32" else "python"))
WINDOWS_PACKAGES = VENV / "Lib" / "site-packages"
PIP = (PYTHON, "-m", "pip")
# Fails unless torch can really compute on the card.
CUDA_TRIAL = "import torch; torch.ones(2, device='cuda').sum().item()"
# What it says if there is no torch, a broken one, one for the CPU, or one that does not suit the card or its driver.
LASTING_FAULT = re.compile(
    "No module named|ImportError|Error loading|not compiled with CUDA|no kernel image|driver .*(too old|insufficient)"
)
LONGEST_WINDOWS_PATH = 259
LONGEST_PATH_IN_TORCH = 173
# uv reads none of pip's settings. It is handed these, and with any other that matters pip itself installs.
UV_OPTIONS = {
    "index-url": "--index-url",
    "extra-index-url": "--extra-index-url",
    "find-links": "--find-links",
    "constraint": "--constraints",
    "trusted-host": "--allow-insecure-host",
    "cert": "--cert",
}
HARMLESS_PIP_SETTINGS = {"timeout", "default-timeout", "retries", "disable-pip-version-check", "progress-bar"}


def run(*command: str) -> None:
    if status := processes.run_to_its_end(list(command), cwd=ROOT):
        sys.exit(status)


def succeeds(*command: str) -> bool:
    return subprocess.run(command, cwd=ROOT, capture_output=True).returncode == 0


def long_paths_are_on() -> bool:
    if sys.platform == "win32":
        import winreg

        try:
            with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, r"SYSTEM\CurrentControlSet\Control\FileSystem") as key:
                return bool(winreg.QueryValueEx(key, "LongPathsEnabled")[0])
        except OSError:
            return False
    return True


def check_python() -> None:
    """Only a new .venv is made from this Python."""
    if sys.version_info[:2] > NEWEST_PYTHON and not Path(PYTHON).exists():
        newest = ".".join(map(str, NEWEST_PYTHON))
        sys.exit(
            f"This is Python {sys.version_info[0]}.{sys.version_info[1]}, and the libraries that dubclf installs go up "
            f"to {newest}. Nothing was made.\nInstall Python {newest}, and run this with it: py -{newest} run.py"
        )


def check_path_length() -> None:
    excess = len(str(WINDOWS_PACKAGES)) + 1 + LONGEST_PATH_IN_TORCH - LONGEST_WINDOWS_PATH
    if excess > 0 and not long_paths_are_on() and not (WINDOWS_PACKAGES / "torch" / "version.py").is_file():
        sys.exit(
            f"The path of this folder has {len(str(ROOT))} characters, and on Windows torch's files fit only under "
            f"one of at most {len(str(ROOT)) - excess}. Nothing was downloaded.\n"
            "Move the folder to a shorter path, such as C:\\dubclf, or turn long paths on as an administrator:\n"
            r"  reg add HKLM\SYSTEM\CurrentControlSet\Control\FileSystem /v LongPathsEnabled /t REG_DWORD /d 1 /f"
        )


def pip_settings() -> dict[str, str]:
    """What `pip install` would take from its files and the environment."""
    listed = subprocess.check_output(
        [PYTHON, "-X", "utf8", "-m", "pip", "config", "list"], errors="replace", encoding="utf-8"
    )
    found = [line.partition("=") for line in listed.splitlines()]
    return {
        key.removeprefix(section): ast.literal_eval(value)
        for section in ("global.", "install.", ":env:.")  # each overrides those before it
        for key, _, value in found
        if key.startswith(section)
    }


def uv_options(settings: dict[str, str]) -> list[str] | None:
    """The options that make uv keep to pip's settings, or None if there are no such options."""
    if settings.keys() - UV_OPTIONS.keys() - HARMLESS_PIP_SETTINGS:
        return None
    # Like pip, it then takes the best version in any index, and trusts the system's certificates.
    options = ["--index-strategy", "unsafe-best-match", "--system-certs", "--compile-bytecode", "--no-config"]
    for name in settings.keys() & UV_OPTIONS.keys():
        for value in [settings[name]] if name == "cert" else settings[name].split():
            options += [UV_OPTIONS[name], value]
    return options


def install(*arguments: str) -> None:
    """With uv, which is several times as fast, and failing that with pip."""
    options = uv_options(pip_settings())
    if options and succeeds(*PIP, "install", "--constraint", "constraints.txt", "uv"):
        uv = [PYTHON, "-m", "uv", "pip", "install", "--quiet", "--python", PYTHON]
        if subprocess.call([*uv, *options, *arguments], cwd=ROOT) == 0:
            return
        print("uv could not install that, so pip does.", flush=True)
    run(*PIP, "install", "--quiet", *arguments)


def torch_must_be_replaced() -> bool:
    """Not if it computes on the card, or fails only for now, as when the card is full."""
    # The variable that hides the card from dubclf must not hide it from this trial.
    environment = {name: value for name, value in os.environ.items() if name.upper() != "CUDA_VISIBLE_DEVICES"}
    trial = subprocess.run([PYTHON, "-c", CUDA_TRIAL], cwd=ROOT, env=environment, capture_output=True)
    lasting = LASTING_FAULT.search(trial.stderr.decode("utf-8", "replace"))
    if trial.returncode and not lasting:
        print("torch could not use the card just now, and is left as it is. `dubclf doctor` says more.")
    return bool(trial.returncode and lasting)


def replace_torch(build: nvidia.Build) -> None:
    """The old one stays until the new one is on this disk."""
    with tempfile.TemporaryDirectory(prefix="wheels-", dir=VENV) as wheels:
        run(*PIP, "download", "--dest", wheels, *build.pip_arguments)
        # A CPU build of the same version would pass for the one asked for.
        run(*PIP, "uninstall", "--quiet", "--yes", "torch")
        run(*PIP, "install", "--quiet", "--no-index", "--find-links", wheels, build.requirement)


def install_torch(card: nvidia.Card | None) -> None:
    if card and not torch_must_be_replaced():
        return
    if card and (build := nvidia.best_build(card)):
        print(f"Installing {build.requirement} ({build.index}) for the {card.name}, about 3 GB.", flush=True)
        replace_torch(build)
        return
    if card:
        print(f"Training will use the CPU for now. {nvidia.torch_advice(card)}")
    if not succeeds(*PIP, "show", "torch"):
        install(nvidia.PINNED_TORCH)


def set_up(extras: str = "", force: bool = False) -> None:
    card = next(iter(nvidia.query_cards()), None)
    pins = (ROOT / "pyproject.toml").read_bytes() + (ROOT / "constraints.txt").read_bytes()
    wanted = hashlib.sha256(pins + repr((ROOT, card and (card.driver, card.capability))).encode("utf-8")).hexdigest()
    stamp = VENV / f"dubclf{extras}.stamp"
    if not force and stamp.is_file() and stamp.read_text(encoding="utf-8") == wanted:
        return
    check_python()
    check_path_length()
    print("Setting up .venv. The first time takes a few minutes.", flush=True)
    # dubclf 0.1 wrote this file in UTF-8, which in a Cyrillic folder can keep the venv's Python from starting.
    (WINDOWS_PACKAGES / "_editable_impl_dubclf.pth").unlink(missing_ok=True)
    if not Path(PYTHON).exists() or not succeeds(*PIP, "--version"):
        run(sys.executable, "-m", "venv", str(VENV))
    install_torch(card)
    install("--constraint", "constraints.txt", "--editable", f".{extras}")
    # DVC needs a git repository, and a ZIP download has none.
    run(PYTHON, "-c", "import pathlib, dubclf.pipeline.repro as r; r.start_git(pathlib.Path())")
    stamp.write_text(wanted, encoding="utf-8")


def check_types(platform: str) -> None:
    run(PYTHON, "-m", "mypy", "--platform", platform, "--cache-dir", f".mypy_cache/{platform}")


def test(pytest_arguments: list[str]) -> None:
    run(PYTHON, "-m", "ruff", "check", ".")
    run(PYTHON, "-m", "ruff", "format", "--check", ".")
    run(str(SCRIPTS / "lint-imports"))
    with ThreadPoolExecutor() as pool:
        list(pool.map(check_types, ["linux", "win32"]))
    # These are modules of `src`, and the runs above take that folder for the root.
    entry_points = [str(path) for path in (ROOT / "src").glob("*.py")]
    run(PYTHON, "-m", "mypy", "--config-file=", "--strict", "--follow-imports=skip", *entry_points)
    run(PYTHON, "-m", "pytest", *(pytest_arguments or ["--numprocesses", "2", "--dist", "worksteal"]))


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
        print("Done.")
    else:
        print(__doc__)
        sys.exit(0 if command in ("-h", "--help") else 2)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
