"""`python run.py demo`: the whole pipeline on the sample, in demo/."""

import os
import sys
from contextlib import chdir
from pathlib import Path

from dubclf.commands.init import init
from dubclf.pipeline.repro import repro
from dubclf.support.layout import DEFAULT_LAYOUT
from dubclf.support.params import PARAMS_FILE

FOLDER = Path("demo")
EXAMPLE = "Деньги списали два раза, а заказ так и не оформился"


def demo() -> int:
    """Run the pipeline on the sample, and return its exit status."""
    if not (FOLDER / PARAMS_FILE).exists():
        init(FOLDER, data=None, text=[], labels=[], group=None, models=["tfidf", "frozen"])
    with chdir(FOLDER):
        status = repro([])
    if status:
        return status
    python = os.path.relpath(sys.executable)
    summary = FOLDER / DEFAULT_LAYOUT.summary
    print(f"\nThe summary is in {summary}, and in {summary.with_suffix('.html')}.")
    print(f'Label a text with:\n\n{python} -m dubclf predict --model {FOLDER / DEFAULT_LAYOUT.best} "{EXAMPLE}"')
    return 0
