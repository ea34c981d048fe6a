"""Whether CUDA graphs may be used: the verdict of this card's trial, and any later failure, both remembered."""

import os
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import torch
from pydantic import BaseModel

from dubclf.classifiers.encoder.device import CARD_LACKS_MEMORY
from dubclf.classifiers.encoder.kind import Encoder
from dubclf.support import nvidia
from dubclf.support.console import note
from dubclf.support.files import digest, write_json
from dubclf.support.language import tr
from dubclf.support.layout import STATE_FOLDER
from dubclf.support.messages import Message, message
from dubclf.support.processes import child_environment
from dubclf.support.records import Record, read_record

VERDICTS = STATE_FOLDER / "graphs.json"
# Raise it when the fixed step or its trial changes, so that every card is tried again.
TRIAL_VERSION = 2
TRIAL_SECONDS = 300
ERROR_LETTERS = 300


class GraphVerdict(BaseModel):
    # Why graphs are not to be used, or None if they are.
    failure: Message | None = None
    # How many times as fast a step was with them.
    speed: float | None = None
    # How far the weights' movement with them was from that without, as a share of its length.
    movement_gap: float | None = None
    # A lack of memory may be another program's doing, and is not held against the card.
    is_lasting: bool = True


class GraphVerdicts(Record):
    # By `_key`.
    verdicts: dict[str, GraphVerdict] = {}


# Those of this process, lasting or not, each of which has been told to the user.
told: dict[str, GraphVerdict] = {}


def graphs_are_proven(settings: Encoder, device: torch.device) -> bool:
    """The card is tried first if it has no verdict yet. A failure is told once."""
    key = _key(settings, device)
    if key not in told:
        verdict = _read().verdicts.get(key)
        if verdict is None:
            note(tr("Trying CUDA graphs on this card. It is done once for each checkpoint, driver and torch."))
            verdict = run_trial(settings, device)
            if verdict.failure is None:
                note(tr("They passed, at {:.1f} times the plain step's speed.", verdict.speed))
        if verdict.failure:
            note(tr("Training without CUDA graphs: {}.", verdict.failure))
        told[key] = verdict
    return told[key].failure is None


def run_trial(settings: Encoder, device: torch.device) -> GraphVerdict:
    """Whatever was known before. A failed capture can leave a process unfit for CUDA, so it has its own."""
    with tempfile.TemporaryDirectory(prefix="dubclf-", ignore_cleanup_errors=True) as scratch:
        write_json(Path(scratch, "settings.json"), settings)
        verdict = _verdict_of_child(device, Path(scratch))
    remember(verdict, settings, device)
    return verdict


def remember(verdict: GraphVerdict, settings: Encoder, device: torch.device) -> None:
    if verdict.is_lasting:
        known = _read()
        known.verdicts[_key(settings, device)] = verdict
        write_json(VERDICTS, known)


def trial_command(device: torch.device, folder: Path) -> list[str]:
    return [sys.executable, "-m", "dubclf.classifiers.encoder.graph_trial", str(device), os.fspath(folder)]


def _verdict_of_child(device: torch.device, folder: Path) -> GraphVerdict:
    # No pipes, on which a hung process could hang this one too.
    errors = folder / "errors.txt"
    try:
        with errors.open("wb") as stream:
            status = subprocess.call(
                trial_command(device, folder),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=stream,
                env=child_environment(PYTHONIOENCODING="utf-8"),
                timeout=TRIAL_SECONDS,
            )
    except subprocess.TimeoutExpired:
        return GraphVerdict(failure=message("graphs_hung", seconds=TRIAL_SECONDS))
    if status != 0:
        return _verdict_of_a_crash(status, errors.read_text(encoding="utf-8", errors="replace"))
    return GraphVerdict.model_validate_json((folder / "verdict.json").read_bytes())


def _verdict_of_a_crash(status: int, errors: str) -> GraphVerdict:
    if CARD_LACKS_MEMORY.search(errors) or "MemoryError" in errors:
        return GraphVerdict(failure=message("graphs_lacked_memory"), is_lasting=False)
    if last_words := " ".join(errors.split())[-ERROR_LETTERS:]:
        return GraphVerdict(failure=message("graphs_crashed_saying", status=status, error=last_words))
    return GraphVerdict(failure=message("graphs_crashed", status=status))


def _read() -> GraphVerdicts:
    return read_record(GraphVerdicts, VERDICTS) or GraphVerdicts()


def _key(settings: Encoder, device: torch.device) -> str:
    card = torch.cuda.get_device_properties(device)
    drivers = sorted({card.driver for card in nvidia.query_cards()})
    libraries = [torch.__version__, version("transformers")]
    checkpoint = [settings.find_checkpoint().identity, settings.layers, settings.precision]
    return digest(TRIAL_VERSION, card.name, str(card.uuid), drivers, libraries, checkpoint)
