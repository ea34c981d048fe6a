"""`dubclf doctor`: every check that training makes, each with its fix."""

import platform
import sys
from collections.abc import Iterator

import psutil

from dubclf.classifiers.checkpoints import UnavailableError
from dubclf.classifiers.kinds import model_entries, run_list
from dubclf.classifiers.protocol import Kind
from dubclf.dataset.account import all_warnings
from dubclf.dataset.prepare import prepare_latest
from dubclf.fits.hardware import GIB, Diagnosis, disk_finding, machine_findings
from dubclf.fits.run import ways_out
from dubclf.fits.settings import RuntimeSettings, runtime_settings
from dubclf.pipeline.stages import checked_params
from dubclf.support.console import printable
from dubclf.support.errors import UserError
from dubclf.support.params import Params

LEVEL_WIDTH = 8


def doctor() -> bool:
    """Print the findings, and return whether training can go ahead."""
    healthy = True
    for finding in findings():
        _print(finding)
        if finding.level == "error":
            healthy = False
    return healthy


def _print(finding: Diagnosis) -> None:
    text = f"{finding.level:<{LEVEL_WIDTH}}{finding.subject}: {finding.text}"
    if finding.fix:
        text += f"\nFix: {finding.fix}"
    print(printable(text.replace("\n", "\n" + " " * LEVEL_WIDTH)), flush=True)


def findings() -> Iterator[Diagnosis]:
    """Each check's result as soon as it is known. If params.yaml is faulty, the checks that need it are left out."""
    yield _python()
    params: Params = {}
    try:
        params = checked_params()
        yield Diagnosis("ok", "params", f"run: {', '.join(run_list(params))}")
    except UserError as error:
        yield Diagnosis("error", "params", str(error))
    try:
        yield from machine_findings(runtime_settings(params).device)
    except (ImportError, OSError) as error:
        fix = "Install torch again. On Windows a DLL error also asks for the Visual C++ Redistributable."
        yield Diagnosis("error", "torch", f"It does not import: {error}", fix)
    if params:
        yield from _labels(params)
    yield from _models(params)


def _models(params: Params) -> Iterator[Diagnosis]:
    """Whether each model of `run` has a checkpoint that works, and then whether memory and disk will do for them."""
    names = run_list(params) if params else []
    model_bytes = 0
    memory_needs = {}
    for name in names:
        entry = model_entries(params)[name]
        try:
            checkpoint = entry.find_checkpoint()
            if checkpoint:
                entry.try_out()
                yield Diagnosis("ok", name, f"{entry.describe()} is in {checkpoint.folder}")
                yield from _precision(name, entry, runtime_settings(params))
                model_bytes += checkpoint.size
                yield from _graphs(name, entry, runtime_settings(params))
            memory_needs[name] = entry.memory_bytes()
        except UserError as error:
            fix = ways_out([name]) if isinstance(error, UnavailableError) else ""
            yield Diagnosis("error", name, str(error), fix)
    yield _memory(memory_needs)
    yield disk_finding(model_bytes)


def _precision(name: str, entry: Kind, runtime: RuntimeSettings) -> Iterator[Diagnosis]:
    from dubclf.classifiers.encoder.device import describe, pick_device

    if entry.ENCODER_USE == "fine-tuned" and not any(one.level == "error" for one in machine_findings(runtime.device)):
        yield Diagnosis(
            "ok", name, f"It will train on {describe(pick_device(runtime.device), entry.training_precision)}"
        )


def _graphs(name: str, entry: Kind, runtime: RuntimeSettings) -> Iterator[Diagnosis]:
    """The trial is run afresh, so this also lifts a failure whose cause is gone."""
    verdict = entry.try_graphs(runtime.device) if runtime.graphs else None
    if verdict is None:
        return
    speed = f" A step with them had {verdict.speed:.1f} times the plain one's speed." if verdict.speed else ""
    if verdict.movement_gap is not None:
        speed += f" The weights' movement differed by {verdict.movement_gap:.3f} of its length."
    if verdict.failure:
        yield Diagnosis("warning", name, f"It will train without CUDA graphs: {verdict.failure}.{speed}")
    else:
        yield Diagnosis("ok", name, f"CUDA graphs have passed their trial on this card.{speed}")


def _python() -> Diagnosis:
    text = f"{platform.python_version()} at {sys.executable}"
    if sys.maxsize < 2**32:
        return Diagnosis("error", "Python", f"{text} is 32-bit.", "Install a 64-bit Python: torch needs one.")
    return Diagnosis("ok", "Python", text)


def _memory(needs: dict[str, int]) -> Diagnosis:
    free = psutil.virtual_memory().available
    heavy = [name for name, needed in needs.items() if needed > free]
    if heavy:
        fix = f"Close other programs, or leave {', '.join(heavy)} out of `run`."
        return Diagnosis("warning", "memory", f"Only {free / GIB:.1f} GB is free.", fix)
    return Diagnosis("ok", "memory", f"{free / GIB:.1f} GB free")


def _labels(params: Params) -> Iterator[Diagnosis]:
    try:
        account = prepare_latest(params).account
    except UserError as error:
        yield Diagnosis("error", "labels", str(error))
        return
    yield Diagnosis("ok", "labels", f"{account.path}: {account.rows_used:,} of {account.rows_read:,} rows can be used")
    for warning in all_warnings(account):
        yield Diagnosis("warning", "labels", warning)
