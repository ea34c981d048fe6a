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
from dubclf.support.language import tr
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
    level = {"ok": tr("ok"), "warning": tr("warning"), "error": tr("error")}[finding.level]
    text = f"{level:<{LEVEL_WIDTH - 1}} {finding.subject}: {finding.text}"
    if finding.fix:
        text += "\n" + tr("Fix: {}", finding.fix)
    print(printable(text.replace("\n", "\n" + " " * LEVEL_WIDTH)), flush=True)


def findings() -> Iterator[Diagnosis]:
    """Each check's result as soon as it is known. If params.yaml is faulty, the checks that need it are left out."""
    yield _python()
    params: Params = {}
    try:
        params = checked_params()
        yield Diagnosis("ok", tr("params"), f"run: {', '.join(run_list(params))}")
    except UserError as error:
        yield Diagnosis("error", tr("params"), str(error))
    try:
        yield from machine_findings(runtime_settings(params).device)
    except (ImportError, OSError) as error:
        fix = tr("Install torch again. On Windows a DLL error also asks for the Visual C++ Redistributable.")
        yield Diagnosis("error", "torch", tr("It does not import: {}", error), fix)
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
                yield Diagnosis("ok", name, tr("{} is in {}", entry.describe(), checkpoint.folder))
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
            "ok", name, tr("It will train on {}", describe(pick_device(runtime.device), entry.training_precision))
        )


def _graphs(name: str, entry: Kind, runtime: RuntimeSettings) -> Iterator[Diagnosis]:
    """The trial is run afresh, so this also lifts a failure whose cause is gone."""
    verdict = entry.try_graphs(runtime.device) if runtime.graphs else None
    if verdict is None:
        return
    speed = tr(" A step with them had {:.1f} times the plain one's speed.", verdict.speed) if verdict.speed else ""
    if verdict.movement_gap is not None:
        speed += tr(" The weights' movement differed by {:.3f} of its length.", verdict.movement_gap)
    if verdict.failure:
        yield Diagnosis("warning", name, tr("It will train without CUDA graphs: {}.{}", verdict.failure, speed))
    else:
        yield Diagnosis("ok", name, tr("CUDA graphs have passed their trial on this card.{}", speed))


def _python() -> Diagnosis:
    text = tr("{} at {}", platform.python_version(), sys.executable)
    if sys.maxsize < 2**32:
        return Diagnosis("error", "Python", tr("{} is 32-bit.", text), tr("Install a 64-bit Python: torch needs one."))
    return Diagnosis("ok", "Python", text)


def _memory(needs: dict[str, int]) -> Diagnosis:
    free = psutil.virtual_memory().available
    heavy = [name for name, needed in needs.items() if needed > free]
    if heavy:
        fix = tr("Close other programs, or leave {} out of `run`.", ", ".join(heavy))
        return Diagnosis("warning", tr("memory"), tr("Only {:.1f} GB is free.", free / GIB), fix)
    return Diagnosis("ok", tr("memory"), tr("{:.1f} GB free", free / GIB))


def _labels(params: Params) -> Iterator[Diagnosis]:
    try:
        account = prepare_latest(params).account
    except UserError as error:
        yield Diagnosis("error", tr("labels"), str(error))
        return
    usable = account.rows_used - account.checked.added_rows
    yield Diagnosis(
        "ok", tr("labels"), tr("{}: {:,} of {:,} rows can be used", account.path, usable, account.rows_read)
    )
    for warning in all_warnings(account):
        yield Diagnosis("warning", tr("labels"), warning)
