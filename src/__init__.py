"""Entry points of the checkout. Only the standard library may be imported here: any Python can start them."""

import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path


def launch(arguments: list[str]) -> None:
    """Run the checkout's command line, in the checkout's venv if this interpreter lacks dubclf."""
    source = Path(__file__).resolve().parent
    if find_spec("dubclf") is not None:
        # The stages depend on this folder, so its code must run even beside another installed copy.
        sys.path.insert(0, str(source))
        from dubclf.cli import main

        main(arguments)
        return
    # DVC starts a stage with the `python` on PATH, which is not the venv's unless that is activated.
    interpreter = "Scripts/python.exe" if sys.platform == "win32" else "bin/python"
    for venv in (source.parent / ".venv", source.parent / "venv"):
        if (venv / interpreter).exists() and Path(sys.prefix).resolve() != venv.resolve():
            # Ctrl-C reaches the child too, which must be left to clean up.
            signal.signal(signal.SIGINT, lambda *_: None)
            sys.exit(subprocess.call([str(venv / interpreter), "-m", "dubclf", *arguments]))
    sys.exit(
        f"Error: dubclf is not installed in {sys.executable}.\n"
        "Run `python run.py setup`, or activate your own venv and run `pip install -r requirements.txt`."
    )
