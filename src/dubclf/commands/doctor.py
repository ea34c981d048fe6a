"""`dubclf doctor`: every check that training makes, each with its fix."""

import platform
import sys
from collections.abc import Iterator

import psutil

from dubclf.classifiers.checkpoints import UnavailableError
from dubclf.classifiers.kinds import model_entries, run_list
from dubclf.dataset.account import all_warnings
from dubclf.dataset.prepare import prepare_latest
from dubclf.fits.hardware import GIB, Finding, disk_finding, machine_findings
from dubclf.fits.run import ways_out
from dubclf.fits.settings import runtime_settings
from dubclf.pipeline.stages import checked_params
from dubclf.support.console import printable
from dubclf.support.errors import UserError
from dubclf.support.params import Params


def doctor() -> bool:
    """Print the findings, and return whether training can go ahead."""
    healthy = True
    for finding in findings():
        text = "\n".join(filter(None, [finding.text, finding.fix and f"Fix: {finding.fix}"]))
        print(printable(f"{finding.level:<8}{finding.subject}: {text}".replace("\n", "\n" + " " * 8)), flush=True)
        healthy &= finding.level != "error"
    return healthy


def findings() -> Iterator[Finding]:
    yield _python()
    params: Params = {}
    try:
        params = checked_params()
        yield Finding("ok", "params", f"run: {', '.join(run_list(params))}")
    except UserError as error:
        yield Finding("error", "params", str(error))
    try:
        yield from machine_findings(runtime_settings(params).device)
    except (ImportError, OSError) as error:
        fix = "Install torch again. On Windows a DLL error also asks for the Visual C++ Redistributable."
        yield Finding("error", "torch", f"It does not import: {error}", fix)
    if params:
        yield from _labels(params)
    model_bytes, memory_needs = 0, {}
    for name in run_list(params) if params else ():
        entry = model_entries(params)[name]
        try:
            if checkpoint := entry.find_checkpoint():
                entry.try_out()
                yield Finding("ok", name, f"{entry.describe()} is in {checkpoint.folder}")
                model_bytes += checkpoint.size
            memory_needs[name] = entry.memory_bytes()
        except UserError as error:
            yield Finding("error", name, str(error), ways_out([name]) if isinstance(error, UnavailableError) else "")
    yield _memory(memory_needs)
    yield disk_finding(model_bytes)


def _python() -> Finding:
    text = f"{platform.python_version()} at {sys.executable}"
    if sys.maxsize < 2**32:
        return Finding("error", "Python", f"{text} is 32-bit.", "Install a 64-bit Python: torch needs one.")
    return Finding("ok", "Python", text)


def _memory(needs: dict[str, int]) -> Finding:
    free = psutil.virtual_memory().available
    if heavy := [name for name, needed in needs.items() if needed > free]:
        fix = f"Close other programs, or leave {', '.join(heavy)} out of `run`."
        return Finding("warning", "memory", f"Only {free / GIB:.1f} GB is free.", fix)
    return Finding("ok", "memory", f"{free / GIB:.1f} GB free")


def _labels(params: Params) -> Iterator[Finding]:
    try:
        account = prepare_latest(params).account
    except UserError as error:
        yield Finding("error", "labels", str(error))
        return
    yield Finding("ok", "labels", f"{account.path}: {account.rows_used:,} of {account.rows_read:,} rows can be used")
    for warning in all_warnings(account):
        yield Finding("warning", "labels", warning)
