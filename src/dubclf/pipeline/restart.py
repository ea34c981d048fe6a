"""Going on in a fresh process after an error under CUDA graphs, which may have left this one unfit for CUDA."""

import gc
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

from dubclf.classifiers.protocol import GraphsFailedError
from dubclf.fits.settings import NO_GRAPHS
from dubclf.support.console import warn
from dubclf.support.language import tr
from dubclf.support.processes import child_environment, run_to_its_end


def restarting_without_graphs(work: Callable[[], object], arguments: list[str]) -> None:
    """Do the work, or failing that run the dubclf command with these arguments. Finished fits are not made again."""
    try:
        work()
        return
    except GraphsFailedError as failure:
        warn(tr("Training without CUDA graphs: {}. That fit starts again in a fresh process.", str(failure)))
    _free_the_card()
    status = run_without_graphs(arguments)
    if status != 0:
        sys.exit(status)


def run_without_graphs(arguments: list[str]) -> int:
    command = [sys.executable, "-m", "dubclf", *arguments]
    return run_to_its_end(command, stdout=subprocess.DEVNULL, env=child_environment(**{NO_GRAPHS: "1"}))


def _free_the_card() -> None:
    import torch

    gc.collect()
    with suppress(RuntimeError):
        torch.cuda.empty_cache()
