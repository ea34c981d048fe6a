"""What is to be trained for one entry of `models`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from dubclf.classifiers.checkpoints import find_checkpoint
from dubclf.classifiers.settings import EncoderSettings, ModelSettings, model_entries, recorded_settings, run_list
from dubclf.dataset.cv_settings import cv_settings
from dubclf.dataset.rows import Rows
from dubclf.fits.job import Job, stops_early
from dubclf.support.layout import Layout
from dubclf.support.params import Params
from dubclf.support.records import Provenance, Quick

# Gives each job's folder in the store, fitting first those that it lacks.
Fitter = Callable[[list[Job]], list[Path]]


@dataclass(frozen=True)
class Plan:
    source: Provenance
    rows: Rows
    layout: Layout
    settings: ModelSettings
    checkpoint_identity: str | None
    stop_fraction: float | None

    def fold_jobs(self) -> list[Job]:
        return [self._job(fold, self.stop_fraction, None) for fold in range(self.rows.manifest.folds)]

    def final_job(self, last_epoch: int | None) -> Job:
        return self._job(None, None, last_epoch)

    def _job(self, fold: int | None, stop_fraction: float | None, last_epoch: int | None) -> Job:
        return Job(
            self.source.name, self.rows, self.settings, self.checkpoint_identity, fold, stop_fraction, last_epoch
        )


def make_plan(name: str, params: Params, rows: Rows, layout: Layout, quick: Quick | None = None) -> Plan:
    settings, stop_fraction = model_entries(params)[name], cv_settings(params).stop_fraction
    source = Provenance(
        name=name,
        dataset=rows.manifest.dataset,
        rows_digest=rows.manifest.digest,
        row_count=len(rows),
        settings=recorded_settings(settings, stop_fraction),
        quick=quick,
        in_run=name in run_list(params),
    )
    identity = find_checkpoint(settings).identity if isinstance(settings, EncoderSettings) else None
    settings = schedule(settings, len(rows), quick.epochs if quick else None)
    return Plan(source, rows, layout, settings, identity, stop_fraction if stops_early(settings) else None)


def schedule(settings: ModelSettings, row_count: int, epochs_override: int | None = None) -> ModelSettings:
    """Settle the number of epochs once, from all rows, so that the folds and the final fit share one schedule."""
    if not isinstance(settings, EncoderSettings):
        return settings
    epochs = max(settings.epochs, math.ceil(settings.min_steps / math.ceil(row_count / settings.batch)))
    return settings.model_copy(update={"epochs": epochs_override or epochs, "min_steps": 0})
