"""Getting jobs fitted: from the store if they were before, otherwise by an engine."""

from functools import cache
from pathlib import Path

from dubclf.classifiers.protocol import FitLog
from dubclf.fits.beside import fitting_beside
from dubclf.fits.cluster import fit_on_ray, unpack
from dubclf.fits.hardware import act_on, disk_finding, machine_findings, use_threads
from dubclf.fits.job import Files, Job, read_log, run_job
from dubclf.fits.progress import FitProgress
from dubclf.fits.settings import RuntimeSettings
from dubclf.fits.store import Store
from dubclf.support.console import duration, note
from dubclf.support.errors import count
from dubclf.support.language import tr
from dubclf.support.layout import STATE_FOLDER


class Fitter:
    def __init__(self, runtime: RuntimeSettings) -> None:
        self.runtime = runtime
        self.store = Store(STATE_FOLDER / "fits", runtime.store_gb * 1024**3)
        self.machine_checked = False
        # The keys of jobs that were fitted ahead of their stage, and reported then.
        self.fitted_ahead: set[str] = set()

    def __call__(self, jobs: list[Job]) -> list[Path]:
        """Each job's folder in the store. The jobs are of one model."""
        missing = self.missing(jobs)
        not_from_the_store = self.fitted_ahead | {job.key for job in missing}
        for job in jobs:
            if job.key not in not_from_the_store:
                note(tr("{}: taken from the store", job.title))
        if missing and self.runtime.engine == "ray" and not missing[0].plan.entry.CACHES:
            self._fit_on_ray(missing)
        elif missing:
            self._fit_here(missing)
        self.store.prune(keep={job.key for job in jobs})
        return [self.store.root / job.key for job in jobs]

    def fit_side_by_side(self, here: list[Job], beside: list[Job]) -> None:
        """Fit one model's jobs here and others in a second process, if both have some that the store lacks."""
        here = self.missing(here)
        beside = self.missing(beside)
        if not here or not beside:
            return
        with fitting_beside(beside) as wait:
            self._fit_here(here)
            self.fitted_ahead.update(job.key for job in here)
            results = wait()
        for job in beside:
            if job.key in results:
                log = self._receive(job, results[job.key])
                note(tr("{}: fitted in {}, in a second process", job.title, duration(log.seconds)))
                self.fitted_ahead.add(job.key)

    def missing(self, jobs: list[Job]) -> list[Job]:
        """Those that the store lacks."""
        for job in jobs:
            self.store.rename(job.key_in_format_2, job.key)
        return [job for job in jobs if not self.store.has(job.key)]

    def _receive(self, job: Job, files: Files) -> FitLog:
        """Store a fit that another process has made."""
        with self.store.new_entry(job.key) as folder:
            unpack(files, folder)
            return read_log(folder)

    def _fit_here(self, jobs: list[Job]) -> None:
        plan = jobs[0].plan
        progress = FitProgress(jobs)

        @cache
        def on_torch() -> None:
            if not self.machine_checked:
                size = plan.checkpoint.size if plan.checkpoint else 0
                act_on([*machine_findings(self.runtime.device), disk_finding(size)])
                self.machine_checked = True
            from dubclf.classifiers.encoder.device import describe, pick_device

            use_threads(self.runtime.threads)
            device = pick_device(self.runtime.device)
            progress.is_on_cpu = device.type == "cpu"
            place = describe(device, plan.entry.training_precision)
            note(tr("{}: {} on {}", plan.source.name, plan.entry.describe(), place))

        for job in jobs:
            with progress.showing(job), self.store.new_entry(job.key) as folder:
                run_job(job, folder, self.runtime.device, progress.on_step, on_torch, self.runtime.allows_graphs)

    def _fit_on_ray(self, jobs: list[Job]) -> None:
        note(tr("{}: sending {} to Ray", jobs[0].plan.source.name, count(len(jobs), "fit")))
        for done, (job, files) in enumerate(fit_on_ray(jobs, self.runtime), start=1):
            log = self._receive(job, files)
            note(tr("{}: fitted in {} on {}; {} to go", job.title, duration(log.seconds), log.device, len(jobs) - done))
