"""Fits in a second process. It writes nothing into the project, so it can do no harm if it outlives a killed run."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from dubclf.fits.job import Files, Job, run_job
from dubclf.support.files import files_in
from dubclf.support.processes import child_environment


@contextmanager
def fitting_beside(jobs: list[Job]) -> Iterator[Callable[[], dict[str, Files]]]:
    """Start on the jobs, and yield a function that waits for each one's files, by its key.

    If the process fails there are none. The jobs are then fitted in the usual way, which also shows any error.
    """
    half_the_cores = str(max(1, (os.cpu_count() or 1) // 2))
    environment = child_environment(OMP_NUM_THREADS=half_the_cores, OPENBLAS_NUM_THREADS=half_the_cores)
    # Not multiprocessing, whose child would run the caller's script again on Windows.
    command = [sys.executable, "-m", __name__]
    with (
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment
        ) as process,
        ThreadPoolExecutor(1) as pool,
    ):
        exchange = pool.submit(process.communicate, pickle.dumps(jobs))

        def wait() -> dict[str, Files]:
            output, _ = exchange.result()
            return pickle.loads(output) if process.returncode == 0 else {}

        try:
            yield wait
        finally:
            process.kill()


def _fit(job: Job) -> Files:
    with tempfile.TemporaryDirectory(prefix="dubclf-", ignore_cleanup_errors=True) as scratch:
        run_job(job, Path(scratch), "cpu")
        return {name: path.read_bytes() for name, path in files_in(Path(scratch)).items()}


if __name__ == "__main__":
    results_pipe = sys.stdout.buffer
    sys.stdout = sys.stderr  # so that nothing a fit prints gets among the results
    results = {job.key: _fit(job) for job in pickle.load(sys.stdin.buffer)}
    pickle.dump(results, results_pipe)
    results_pipe.flush()
