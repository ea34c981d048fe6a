"""`dubclf doctor`: every check that training makes, each with its fix."""

import platform
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

from dubclf.classifiers.checkpoints import UnavailableError, find_checkpoint
from dubclf.classifiers.settings import run_list
from dubclf.dataset.cv_settings import cv_settings
from dubclf.dataset.prepare import prepare
from dubclf.dataset.settings import data_settings
from dubclf.fits.hardware import GIB, Finding
from dubclf.pipeline.checks import checked_params, disk_finding, encoders, machine_findings, ways_out, weights_size
from dubclf.reading.files import read_content
from dubclf.support.console import printable
from dubclf.support.errors import UserError
from dubclf.support.params import Params

# What a fit of ruBert-base takes on a CPU, with room to spare.
LOW_MEMORY = 4 * GIB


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
        yield from machine_findings(params)
    except (ImportError, OSError) as error:
        fix = "Install torch again. On Windows a DLL error also asks for the Visual C++ Redistributable."
        yield Finding("error", "torch", f"It does not import: {error}", fix)
    yield _memory()
    model_bytes = 0
    if params:
        yield from _labels(params)
    for name, settings in encoders(params, run_list(params)).items() if params else ():
        try:
            yield Finding("ok", name, f"{settings.checkpoint} is in {find_checkpoint(settings).folder}")
            model_bytes += weights_size(settings)
        except UserError as error:
            yield Finding("error", name, str(error), ways_out([name]) if isinstance(error, UnavailableError) else "")
    yield disk_finding(model_bytes)


def _python() -> Finding:
    text = f"{platform.python_version()} at {sys.executable}"
    if sys.maxsize < 2**32:
        return Finding("error", "Python", f"{text} is 32-bit.", "Install a 64-bit Python: torch needs one.")
    return Finding("ok", "Python", text)


def _memory() -> Finding:
    free = psutil.virtual_memory().available
    if free >= LOW_MEMORY:
        return Finding("ok", "memory", f"{free / GIB:.1f} GB free")
    return Finding(
        "warning", "memory", f"Only {free / GIB:.1f} GB is free.", "Close other programs, or leave `base` out of `run`."
    )


def _labels(params: Params) -> Iterator[Finding]:
    settings = data_settings(params)
    try:
        account = prepare(read_content(Path(settings.path)), settings, cv_settings(params)).account
    except UserError as error:
        yield Finding("error", "labels", str(error))
        return
    yield Finding("ok", "labels", f"{account.path}: {account.rows_used:,} of {account.rows_read:,} rows can be used")
    for warning in account.warnings:
        yield Finding("warning", "labels", warning)
