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
    if not (FOLDER / PARAMS_FILE).exists():
        init(FOLDER, None, [], [], None, ["tfidf", "frozen"])
    with chdir(FOLDER):
        if status := repro([]):
            return status
    python = os.path.relpath(sys.executable)
    summary = FOLDER / DEFAULT_LAYOUT.summary
    print(f"\nThe summary is in {summary}, and in {summary.with_suffix('.html')}.")
    print(f'Label a text with:\n\n{python} -m dubclf predict --model {FOLDER / DEFAULT_LAYOUT.best} "{EXAMPLE}"')
    return 0
