"""Mapping a function over jobs with Ray: on this machine's GPUs or cores, or on a cluster."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar
from unittest.mock import patch

from dubclf.fits.settings import RuntimeSettings
from dubclf.support.errors import UserError, shorten
from dubclf.support.extras import require_extra

JobT = TypeVar("JobT")
ResultT = TypeVar("ResultT")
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


def map_on_ray(
    function: Callable[[JobT, Any], ResultT],
    jobs: Sequence[JobT],
    shared: object,
    runtime: RuntimeSettings,
    use_gpu: bool,
) -> Iterator[tuple[JobT, ResultT]]:
    """Yield each job with its result as it finishes. Every call gets `shared`, sent once to each machine."""
    ray = _connect(runtime.address)
    resources = ray.cluster_resources()
    gpus = int(use_gpu and runtime.device != "cpu" and resources.get("GPU", 0) >= 1)
    if use_gpu and runtime.device.startswith("cuda") and not gpus:
        raise UserError(f"`runtime.device` is {runtime.device}, but Ray has no GPU. Set it to auto.")
    cores = runtime.threads or 1
    if cores > max(node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"]):
        raise UserError(f"No machine in Ray has {cores} cores, so a fit would wait for ever. Lower `runtime.threads`.")
    task = ray.remote(function).options(num_cpus=cores, num_gpus=gpus, max_retries=RETRIES)
    reference = ray.put(shared)
    running = {task.remote(job, reference): job for job in jobs}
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
