"""One fit as a plain function of a job."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dubclf.classifiers.kinds import fit_model, save_model
from dubclf.classifiers.protocol import Examples, Step, Task
from dubclf.classifiers.settings import EncoderSettings, ModelSettings
from dubclf.dataset.rows import Rows
from dubclf.dataset.schema import Bools, Scores, take
from dubclf.support.errors import UserError
from dubclf.support.files import code_digest, digest, json_bytes
from dubclf.support.records import FitLog

TRAINING_CODE = ("support", "dataset", "analysis", "classifiers", "fits")


@dataclass(frozen=True)
class Job:
    """A fit that is scored on `fold`, or with no fold the final fit on all rows."""

    name: str
    rows: Rows
    settings: ModelSettings
    checkpoint_identity: str | None
    fold: int | None = None
    stop_fraction: float | None = None
    last_epoch: int | None = None

    @property
    def key(self) -> str:
        """A digest of all that decides the fit. The model's name and the place of its checkpoint do not."""
        settings = self.settings.model_dump(exclude={"checkpoint", "revision"})
        split = (self.fold, self.stop_fraction, self.last_epoch)
        return digest(self.rows.manifest.digest, settings, self.checkpoint_identity, split, code_digest(*TRAINING_CODE))

    @property
    def title(self) -> str:
        part = "final fit" if self.fold is None else f"fold {self.fold + 1}/{self.rows.manifest.folds}"
        return f"{self.name} {part}"


def stops_early(settings: ModelSettings) -> bool:
    return isinstance(settings, EncoderSettings) and settings.patience is not None and settings.epochs > 1


def run_job(
    job: Job, folder: Path, device: str, on_step: Callable[[Step], None], on_note: Callable[[str], None]
) -> None:
    """Fit, and write into `folder` the log with either the held-out rows' scores or the model."""
    started, rows, notes = time.perf_counter(), job.rows, []
    train, stop = split_rows(job)

    def keep_note(text: str) -> None:
        notes.append(text)
        on_note(text)

    stop_examples = _examples(rows, stop) if stop.any() else None
    task = Task(rows.schema, _examples(rows, train), stop_examples, job.last_epoch, device, on_step, keep_note)
    try:
        model, log = fit_model(job.settings, task)
    except UserError as error:
        raise UserError(f"{job.title}: {error}") from error
    log.train_rows, log.stop_rows, log.notes = int(train.sum()), int(stop.sum()), notes
    if job.fold is None:
        log.truncated_rows = model.count_truncated(rows.texts)
        (folder / "model").mkdir()
        save_model(model, rows.schema, folder / "model")
    else:
        texts = _examples(rows, rows.folds == job.fold).texts
        scoring_started = time.perf_counter()
        scores = model.scores(texts)
        if not all(np.isfinite(matrix).all() for matrix in scores.values()):
            raise UserError(f"{job.title}: the held-out scores are NaN or infinite. Lower `lr`, or set `clip`.")
        log.rows_per_second = len(texts) / (time.perf_counter() - scoring_started)
        log.truncated_rows = model.count_truncated(texts)
        np.savez(folder / "scores.npz", *(scores[column.name] for column in rows.schema.columns))
    log.seconds = time.perf_counter() - started
    (folder / "log.json").write_bytes(json_bytes(log))


def read_log(folder: Path) -> FitLog:
    return FitLog.model_validate_json((folder / "log.json").read_bytes())


def read_scores(folder: Path, rows: Rows) -> Scores:
    with np.load(folder / "scores.npz") as arrays:
        return {column.name: arrays[f"arr_{index}"] for index, column in enumerate(rows.schema.columns)}


def split_rows(job: Job) -> tuple[Bools, Bools]:
    """The rows to learn from and the rows to stop by. Neither has a held-out row, its group or its twin."""
    rows = job.rows
    usable = np.ones(len(rows), dtype=bool) if job.fold is None else rows.trains(job.fold)
    stop = np.zeros_like(usable)
    if job.stop_fraction is not None:
        sizes = Counter(group for group, use in zip(rows.groups, usable, strict=True) if use)
        wanted, chosen, taken = job.stop_fraction * usable.sum(), set(), 0
        # By hash, so that a new snapshot watches mostly the same groups.
        for group in sorted(sizes, key=lambda group: digest(job.settings.seed, job.fold, group)):
            if taken < wanted and taken + sizes[group] <= 1.5 * wanted:
                chosen.add(group)
                taken += sizes[group]
        if not chosen and len(sizes) > 1:
            chosen = {min(sizes, key=lambda group: (sizes[group], group))}
        stop = usable & np.array([group in chosen for group in rows.groups])
    return usable & ~stop, stop


def _examples(rows: Rows, chosen: Bools) -> Examples:
    return Examples([rows.texts[index] for index in np.flatnonzero(chosen)], take(rows.targets, chosen))
