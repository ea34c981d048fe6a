"""Fits on Ray, whose workers share no disk with the project. The checkpoint and the result travel as bytes."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any
from unittest.mock import patch

from dubclf.fits.hardware import use_threads
from dubclf.fits.job import Files, Job, run_job
from dubclf.fits.settings import RuntimeSettings
from dubclf.support.errors import UserError, require_extra, shorten
from dubclf.support.files import files_in

RETRIES = 3


@contextmanager
def private_ray(loopback: bool) -> Iterator[Any]:
    """Ray with nothing that reaches outward."""
    require_extra("ray", "ray")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if loopback:
        # Read on import, on every system. Without it Ray looks for an outward address and listens there.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    import ray
    from ray._private.node import Node

    # With the dashboard and statistics off, this process still asks cloud metadata hosts where it is. No setting
    # prevents that, and tasks do not need it.
    with patch.object(Node, "start_api_server", lambda *_, **__: None):
        yield ray


def fit_on_ray(jobs: list[Job], runtime: RuntimeSettings) -> Iterator[tuple[Job, Files]]:
    """Yield each job with its files as it finishes. The jobs are of one plan, whose checkpoint is sent once."""
    [checkpoint] = {job.plan.checkpoint for job in jobs}
    ray = _connect(runtime.address)
    use_gpu = checkpoint is not None
    resources = ray.cluster_resources()
    gpus = int(use_gpu and runtime.device != "cpu" and resources.get("GPU", 0) >= 1)
    if use_gpu and runtime.device.startswith("cuda") and not gpus:
        raise UserError(f"`runtime.device` is {runtime.device}, but Ray has no GPU. Set it to auto.")
    cores = runtime.threads or 1
    if cores > max(node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"]):
        raise UserError(f"No machine in Ray has {cores} cores, so a fit would wait for ever. Lower `runtime.threads`.")
    task = ray.remote(fit_on_worker).options(num_cpus=cores, num_gpus=gpus, max_retries=RETRIES)
    files = ray.put({name: path.read_bytes() for name, path in checkpoint.files.items()} if checkpoint else {})
    # Ray shows a task only the card that it was given.
    running = {task.remote(job, files, version("dubclf"), "auto" if gpus else "cpu", cores): job for job in jobs}
    failure = None
    while running:
        [finished], _ = ray.wait(list(running))
        job = running.pop(finished)
        # One job's failure waits for the others, whose results are worth keeping.
        try:
            result = ray.get(finished)
        except ray.exceptions.RayTaskError as error:
            failure = failure or error.cause
        except ray.exceptions.RayError as error:
            failure = failure or UserError(f"A fit was lost {RETRIES + 1} times: {shorten(str(error), 300)}")
        else:
            yield job, result
    if failure:
        raise failure


def _connect(address: str | None) -> Any:
    with private_ray(loopback=address is None or address.startswith(("127.", "localhost:"))) as ray:
        if ray.is_initialized():
            return ray
        try:
            # "local" always starts a new Ray, where None would join one that happens to be running.
            options = {} if address else {"include_dashboard": False}
            ray.init(address or "local", logging_level=logging.ERROR, log_to_driver=False, **options)
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise UserError(
                f"Ray could not be reached at {address or 'this machine'}: {shorten(str(error), 300)}"
            ) from error
    return ray


def fit_on_worker(job: Job, files: Files, release: str, device: str, threads: int) -> Files:
    """The files of the job's fit. `files` are its checkpoint's, and `release` is the sender's version of dubclf."""
    entry = job.plan.entry
    if (release, job.plan.source.kind_version) != (version("dubclf"), entry.VERSION):
        raise UserError("A Ray worker has another version of dubclf. Install the same one on every machine.")
    with tempfile.TemporaryDirectory(prefix="dubclf-", ignore_cleanup_errors=True) as scratch:
        checkpoint = Path(scratch, "checkpoint")
        result = Path(scratch, "result")
        result.mkdir()
        if files:
            unpack(files, checkpoint)
            job = replace(job, plan=replace(job.plan, entry=entry.model_copy(update={"checkpoint": str(checkpoint)})))
        run_job(job, result, device, on_torch=lambda: use_threads(threads))
        return {name: path.read_bytes() for name, path in files_in(result).items()}


def unpack(files: Files, folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
