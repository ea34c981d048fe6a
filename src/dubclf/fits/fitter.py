"""Getting jobs fitted: from the store if they were before, otherwise by an engine."""

from pathlib import Path

from dubclf.classifiers.settings import EncoderSettings
from dubclf.fits.cluster import map_on_ray
from dubclf.fits.job import Job, read_log, run_job
from dubclf.fits.progress import FitProgress
from dubclf.fits.remote import fit_on_worker, make_shipment, unpack, use_threads
from dubclf.fits.settings import runtime_settings
from dubclf.fits.store import Store
from dubclf.pipeline.checks import act_on, disk_finding, machine_findings, weights_size
from dubclf.support.console import duration, note, warn
from dubclf.support.errors import count
from dubclf.support.layout import STATE_FOLDER
from dubclf.support.params import Params


class StoredFitter:
    def __init__(self, params: Params) -> None:
        self.params, self.runtime = params, runtime_settings(params)
        self.store = Store(STATE_FOLDER / "fits", self.runtime.store_gb * 1024**3)
        self.machine_checked = False

    def __call__(self, jobs: list[Job]) -> list[Path]:
        missing = []
        for job in jobs:
            if self.store.has(job.key):
                note(f"{job.title}: taken from the store")
            else:
                missing.append(job)
        if missing:
            (self._fit_on_ray if self.runtime.engine == "ray" else self._fit_here)(missing)
        self.store.prune(keep={job.key for job in jobs})
        return [self.store.root / job.key for job in jobs]

    def _fit_here(self, jobs: list[Job]) -> None:
        settings, on_cpu = jobs[0].settings, True
        if isinstance(settings, EncoderSettings):
            if not self.machine_checked:
                act_on([*machine_findings(self.params), disk_finding(weights_size(settings))])
                self.machine_checked = True
            from dubclf.classifiers.encoder.device import describe, pick_device

            use_threads(self.runtime.threads)
            device = pick_device(self.runtime.device)
            on_cpu = device.type == "cpu"
            note(f"{jobs[0].name}: {settings.checkpoint} on {describe(device)}")
        progress = FitProgress(jobs, on_cpu)
        for job in jobs:
            with progress.showing(job), self.store.new_entry(job.key) as folder:
                run_job(job, folder, self.runtime.device, progress.on_step, warn)

    def _fit_on_ray(self, jobs: list[Job]) -> None:
        settings = jobs[0].settings
        shipment = make_shipment(settings, self.runtime.device, self.runtime.threads or 1)
        note(f"{jobs[0].name}: sending {count(len(jobs), 'fit')} to Ray")
        finished = map_on_ray(fit_on_worker, jobs, shipment, self.runtime, isinstance(settings, EncoderSettings))
        for done, (job, files) in enumerate(finished, start=1):
            with self.store.new_entry(job.key) as folder:
                unpack(files, folder)
                log = read_log(folder)
            note(f"{job.title}: fitted in {duration(log.seconds)} on {log.device}; {len(jobs) - done} to go")
