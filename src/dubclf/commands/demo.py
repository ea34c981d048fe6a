"""`python run.py demo`: the whole pipeline on the sample, in demo/."""

import os
import re
import sys
from contextlib import chdir
from pathlib import Path

from dubclf.classifiers.checkpoints import UnavailableError
from dubclf.classifiers.kinds import model_entries
from dubclf.commands.init import init, template
from dubclf.pipeline.repro import repro
from dubclf.support.console import note
from dubclf.support.files import write_text
from dubclf.support.layout import USUAL
from dubclf.support.params import PARAMS_FILE, parse_params

FOLDER = Path("demo")
EXAMPLE = "Деньги списали два раза, а заказ так и не оформился"


def demo() -> int:
    if not (FOLDER / PARAMS_FILE).exists():
        init(FOLDER, None, [], [], None, ["tfidf", _small_encoder()])
        # Two epochs, as in mini, keep the demo to minutes on a slow CPU.
        params = (FOLDER / PARAMS_FILE).read_text(encoding="utf-8")
        write_text(FOLDER / PARAMS_FILE, re.sub(r" +min_steps: \d+\n", "", params, count=1))
    with chdir(FOLDER):
        if status := repro([]):
            return status
    python = os.path.relpath(sys.executable)
    print(f"\nThe summary is in {FOLDER / USUAL.summary}, and in {FOLDER / USUAL.summary.with_suffix('.html')}.")
    print(f'Label a text with:\n\n{python} -m dubclf predict --model {FOLDER / USUAL.best} "{EXAMPLE}"')
    return 0


def _small_encoder() -> str:
    settings = model_entries(parse_params(template("params.yaml").read_text(encoding="utf-8")))
    name = "tiny2_fast"
    try:
        settings[name].find_checkpoint()
    except UnavailableError as error:
        note(f"{error}. The demo takes another encoder.")
        name = "mini"
    note(f"The demo trains tfidf and {name}, which is {settings[name].describe()} with the short recipe.", style="bold")
    return name
