"""One fit as a plain function of a job."""

import platform
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from dubclf.classifiers.checkpoints import Checkpoint
from dubclf.classifiers.folder import describe_model
from dubclf.classifiers.protocol import Examples, FitLog, Kind, Step, Task, ignore
from dubclf.dataset.rows import Rows
from dubclf.dataset.twins import twin_marks
from dubclf.fits import curve
from dubclf.fits.records import Provenance
from dubclf.portable.schema import Bools, Scores, take
from dubclf.support.console import warn
from dubclf.support.errors import UserError
from dubclf.support.files import digest, json_bytes
from dubclf.support.layout import STATE_FOLDER
from dubclf.support.messages import Message

LIBRARIES = ("dubclf", "torch", "transformers", "tokenizers", "scikit-learn", "numpy")


@dataclass(frozen=True)
class Plan:
    """What all fits of one model share."""

    source: Provenance
    rows: Rows
    entry: Kind
    checkpoint: Checkpoint | None


@dataclass(frozen=True)
class Job:
    """A fit that is scored on `fold`, or with no fold the final fit on all rows."""

    plan: Plan
    fold: int | None = None
    last_epoch: int | None = None

    @property
    def key(self) -> str:
        return digest(self.plan.source.key, self.fold, self.last_epoch)

    @property
    def key_in_format_2(self) -> str:
        return digest(self.plan.source.key_in_format_2, self.fold, self.last_epoch)

    @property
    def title(self) -> str:
        part = "final fit" if self.fold is None else f"fold {self.fold + 1}/{self.plan.rows.manifest.folds}"
        return f"{self.plan.source.name} {part}"


def run_job(
    job: Job, folder: Path, device: str, on_step: Callable[[Step], None] = ignore, on_torch: Callable[[], None] = ignore
) -> None:
    """Fit, and write into `folder` the log with either the held-out rows' scores or the model."""
    started, rows, entry, notes = time.perf_counter(), job.plan.rows, job.plan.entry, []
    train, stop = split_rows(job)

    def keep_note(note: Message) -> None:
        notes.append(note)
        warn(str(note))

    watched = examples(rows, stop) if stop.any() else None
    task = Task(
        rows.schema,
        examples(rows, train),
        watched,
        job.last_epoch,
        device,
        on_step,
        keep_note,
        on_torch,
        STATE_FOLDER,
        rows.texts,
    )
    try:
        model, log = entry.fit(task)
    except UserError as error:
        raise UserError(f"{job.title}: {error}") from error
    log.train_rows, log.stop_rows, log.notes = int(train.sum()), int(stop.sum()), notes
    log.versions = {"python": platform.python_version()} | {library: version(library) for library in LIBRARIES}
    texts = rows.texts if job.fold is None else examples(rows, rows.folds == job.fold).texts
    if job.fold is None:
        (folder / "model").mkdir()
        describe_model(folder / "model", rows.schema, {"kind": entry.kind} | model.save(folder / "model"))
    else:
        scoring_started = time.perf_counter()
        scores = model.scores(texts)
        if not all(np.isfinite(matrix).all() for matrix in scores.values()):
            raise UserError(f"{job.title}: the held-out scores are NaN or infinite. {entry.advise('not finite')}")
        log.rows_per_second = log.rows_per_second or len(texts) / (time.perf_counter() - scoring_started)
        np.savez(folder / "scores.npz", *(scores[column.name] for column in rows.schema.columns))
    log.truncated_rows, log.seconds = model.count_truncated(texts), time.perf_counter() - started
    for chosen in curve.training_sets(rows) if job.fold == 0 and not entry.SLOW else ():
        smaller, _ = entry.fit(replace(task, train=examples(rows, chosen), stop=None, upcoming=()))
        logits = smaller.scores(examples(rows, curve.scored_rows(rows)).texts)
        log.learning_curve.append((int(chosen.sum()), curve.score_on_scored_rows(rows, logits)))
    (folder / "log.json").write_bytes(json_bytes(log))


def read_log(folder: Path) -> FitLog:
    return FitLog.model_validate_json((folder / "log.json").read_bytes())


def read_scores(folder: Path, rows: Rows) -> Scores:
    with np.load(folder / "scores.npz") as arrays:
        return {column.name: arrays[f"arr_{index}"] for index, column in enumerate(rows.schema.columns)}


def split_rows(job: Job) -> tuple[Bools, Bools]:
    """The rows to learn from and the rows to stop by. These two and the held-out rows share no group and no twin."""
    rows = job.plan.rows
    usable = np.ones(len(rows), dtype=bool) if job.fold is None else rows.trains(job.fold)
    if job.fold is None or not job.plan.entry.stops_early:
        return usable, np.zeros_like(usable)
    sizes = Counter(group for group, use in zip(rows.groups, usable, strict=True) if use)
    wanted, chosen, taken = job.plan.source.settings["stop_fraction"] * usable.sum(), set(), 0
    # By hash, so that a new snapshot watches mostly the same groups.
    for group in sorted(sizes, key=lambda group: digest(job.plan.entry.seed, job.fold, group)):
        if taken < wanted and taken + sizes[group] <= 1.5 * wanted:
            chosen.add(group)
            taken += sizes[group]
    chosen = chosen or {min(sizes, key=lambda group: (sizes[group], group))}
    stop = usable & np.array([group in chosen for group in rows.groups])
    train = usable & (twin_marks(rows.text_keys, stop.astype(np.int64), rows.manifest.twin_similarity) == 0)
    return (train, stop) if train.any() else (usable, np.zeros_like(usable))


def examples(rows: Rows, chosen: Bools) -> Examples:
    at = np.flatnonzero(chosen)
    return Examples([rows.texts[row] for row in at], take(rows.targets, at), [rows.groups[row] for row in at])
