"""Getting jobs fitted: from the store if they were before, otherwise by an engine."""

from functools import cache
from pathlib import Path

from dubclf.fits.cluster import fit_on_ray, unpack
from dubclf.fits.hardware import act_on, disk_finding, machine_findings, use_threads
from dubclf.fits.job import Job, read_log, run_job
from dubclf.fits.progress import FitProgress
from dubclf.fits.settings import RuntimeSettings
from dubclf.fits.store import Store
from dubclf.support.console import duration, note
from dubclf.support.errors import count
from dubclf.support.layout import STATE_FOLDER


class Fitter:
    def __init__(self, runtime: RuntimeSettings) -> None:
        self.runtime, self.machine_checked = runtime, False
        self.store = Store(STATE_FOLDER / "fits", runtime.store_gb * 1024**3)

    def __call__(self, jobs: list[Job]) -> list[Path]:
        """Each job's folder in the store."""
        missing: dict[str, list[Job]] = {}
        for job in jobs:
            self.store.rename(job.key_in_format_2, job.key)
            if self.store.has(job.key):
                note(f"{job.title}: taken from the store")
            else:
                missing.setdefault(job.plan.source.key, []).append(job)
        for of_one_plan in missing.values():
            on_ray = self.runtime.engine == "ray" and not of_one_plan[0].plan.entry.CACHES
            (self._fit_on_ray if on_ray else self._fit_here)(of_one_plan)
        self.store.prune(keep={job.key for job in jobs})
        return [self.store.root / job.key for job in jobs]

    def _fit_here(self, jobs: list[Job]) -> None:
        plan, progress = jobs[0].plan, FitProgress(jobs)

        @cache
        def on_torch() -> None:
            if not self.machine_checked:
                size = plan.checkpoint.size if plan.checkpoint else 0
                act_on([*machine_findings(self.runtime.device), disk_finding(size)])
                self.machine_checked = True
            from dubclf.classifiers.encoder.device import describe, pick_device

            use_threads(self.runtime.threads)
            device = pick_device(self.runtime.device)
            progress.owes_forecast = device.type == "cpu"
            note(f"{plan.source.name}: {plan.entry.describe()} on {describe(device)}")

        for job in jobs:
            with progress.showing(job), self.store.new_entry(job.key) as folder:
                run_job(job, folder, self.runtime.device, progress.on_step, on_torch)

    def _fit_on_ray(self, jobs: list[Job]) -> None:
        note(f"{jobs[0].plan.source.name}: sending {count(len(jobs), 'fit')} to Ray")
        for done, (job, files) in enumerate(fit_on_ray(jobs, self.runtime), start=1):
            with self.store.new_entry(job.key) as folder:
                unpack(files, folder)
                log = read_log(folder)
            note(f"{job.title}: fitted in {duration(log.seconds)} on {log.device}; {len(jobs) - done} to go")
