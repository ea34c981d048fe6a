"""A Chromium, Chrome or Edge that is installed, for Playwright to drive. Nothing is downloaded."""

import os
import shutil
from pathlib import Path

COMMANDS = ["chromium", "chromium-browser", "google-chrome", "microsoft-edge"]
PLACES = [
    *(
        Path(os.environ[folder], program)
        for folder in ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")
        for program in ("Google/Chrome/Application/chrome.exe", "Microsoft/Edge/Application/msedge.exe")
        if folder in os.environ
    ),
    Path("/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"),
]
# Half of a laptop's screen, less the browser's own bars.
HALF_SCREEN = {"width": 680, "height": 620}


def installed_browser():
    paths = [*filter(None, map(shutil.which, COMMANDS)), *(str(path) for path in PLACES if path.is_file())]
    return paths[0] if paths else None


def launch(playwright):
    return playwright.chromium.launch(executable_path=installed_browser(), args=["--disable-gpu", "--disable-quic"])
