"""One fit as a plain function of a job."""

import platform
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dubclf.classifiers.checkpoints import Checkpoint
from dubclf.classifiers.folder import describe_model
from dubclf.classifiers.protocol import Examples, FitLog, Kind, Model, Step, Task, ignore
from dubclf.dataset.rows import Rows
from dubclf.dataset.twins import twin_bits
from dubclf.fits import curve
from dubclf.fits.records import Provenance
from dubclf.portable.schema import Bools, Scores, take
from dubclf.portable.text import Text
from dubclf.support.console import warn
from dubclf.support.errors import LACK_OF_MEMORY, UserError, is_lack_of_memory
from dubclf.support.files import digest, json_bytes
from dubclf.support.language import tr
from dubclf.support.layout import STATE_FOLDER
from dubclf.support.messages import Message

LIBRARIES = ("dubclf", "torch", "transformers", "tokenizers", "scikit-learn", "numpy")
# A folder that travels between processes: each file's content, by its path in the folder.
Files = dict[str, bytes]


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
        part = tr("final fit") if self.fold is None else tr("fold {}/{}", self.fold + 1, self.plan.rows.manifest.folds)
        return f"{self.plan.source.name} {part}"


class Split(NamedTuple):
    """Masks over the prepared rows."""

    train: Bools
    # Watched for early stopping.
    stop: Bools


def run_job(
    job: Job,
    folder: Path,
    device: str,
    on_step: Callable[[Step], None] = ignore,
    on_torch: Callable[[], None] = ignore,
    graphs: bool = False,
) -> None:
    """Fit, and write into `folder` the log with either the held-out rows' scores or the model."""
    started = time.perf_counter()
    rows = job.plan.rows
    entry = job.plan.entry
    notes: list[Message] = []

    def keep_note(note: Message) -> None:
        notes.append(note)
        warn(str(note))

    split = split_rows(job)
    every_row = Examples(entry.as_read(rows.texts), rows.targets, rows.groups)
    task = Task(
        schema=rows.schema,
        train=examples(every_row, split.train),
        stop=examples(every_row, split.stop) if split.stop.any() else None,
        last_epoch=job.last_epoch,
        device=device,
        on_step=on_step,
        on_note=keep_note,
        on_torch=on_torch,
        cache=STATE_FOLDER,
        upcoming=every_row.texts,
        graphs=graphs,
    )
    try:
        model, log = entry.fit(task)
    except UserError as error:
        raise UserError(f"{job.title}: {error}") from error
    except (MemoryError, RuntimeError, OSError) as error:
        if not is_lack_of_memory(error):
            raise
        advice = tr("If that is not enough for {}: {}", job.plan.source.name, entry.advise("out of memory"))
        raise UserError(f"{LACK_OF_MEMORY} {advice}") from None

    if job.fold is None:
        texts = every_row.texts
        (folder / "model").mkdir()
        config = model.save(folder / "model") | ({"tidy": True} if entry.tidy else {})
        describe_model(folder / "model", rows.schema, {"kind": entry.kind} | config)
    else:
        texts = examples(every_row, rows.folds == job.fold).texts
        rows_per_second = _write_scores(job, model, texts, folder)
        log.rows_per_second = log.rows_per_second or rows_per_second

    log.train_rows = int(split.train.sum())
    log.stop_rows = int(split.stop.sum())
    log.notes = notes
    log.versions = {"python": platform.python_version()} | {library: version(library) for library in LIBRARIES}
    log.truncated_rows = model.count_truncated(texts)
    log.seconds = time.perf_counter() - started
    if job.fold == 0 and not entry.SLOW:
        log.learning_curve = _learning_curve(entry, task, rows, every_row)
    (folder / "log.json").write_bytes(json_bytes(log))


def _write_scores(job: Job, model: Model, texts: list[Text], folder: Path) -> float:
    """Score the held-out texts, and return how many a second that took."""
    started = time.perf_counter()
    scores = model.scores(texts)
    seconds = time.perf_counter() - started
    if not all(np.isfinite(matrix).all() for matrix in scores.values()):
        advice = job.plan.entry.advise("not finite")
        raise UserError(tr("{}: the held-out scores are NaN or infinite. {}", job.title, advice))
    np.savez(folder / "scores.npz", *(scores[column.name] for column in job.plan.rows.schema.columns))
    return len(texts) / seconds


def _learning_curve(entry: Kind, task: Task, rows: Rows, every_row: Examples) -> list[tuple[int, float]]:
    """The number of training rows and the score, for each of a few fits on fewer rows."""
    scored_texts = examples(every_row, curve.scored_rows(rows)).texts
    points = []
    for chosen in curve.training_sets(rows):
        model, _ = entry.fit(replace(task, train=examples(every_row, chosen), stop=None, upcoming=()))
        points.append((int(chosen.sum()), curve.score_on_scored_rows(rows, model.scores(scored_texts))))
    return points


def read_log(folder: Path) -> FitLog:
    return FitLog.model_validate_json((folder / "log.json").read_bytes())


def read_scores(folder: Path, rows: Rows) -> Scores:
    """A fold's raw scores: for each label column, its held-out rows by classes."""
    with np.load(folder / "scores.npz") as arrays:
        return {column.name: arrays[f"arr_{index}"] for index, column in enumerate(rows.schema.columns)}


def split_rows(job: Job) -> Split:
    """The rows to learn from and the rows to stop by. These two and the held-out rows share no group and no twin."""
    rows = job.plan.rows
    no_rows = np.zeros(len(rows), dtype=bool)
    if job.fold is None:
        return Split(train=~no_rows, stop=no_rows)
    usable = rows.trains(job.fold)
    if not job.plan.entry.stops_early:
        return Split(train=usable, stop=no_rows)
    stop_groups = _groups_to_stop_by(job, usable)
    stop = usable & np.array([group in stop_groups for group in rows.groups])
    stop_or_twin = twin_bits(rows.text_keys, stop.astype(np.int64), rows.manifest.twin_similarity) > 0
    train = usable & ~stop_or_twin
    if not train.any():
        return Split(train=usable, stop=no_rows)
    return Split(train, stop)


def _groups_to_stop_by(job: Job, usable: Bools) -> set[str]:
    """Groups that hold about `stop_fraction` of the usable rows, or else the smallest group."""
    sizes = Counter(group for group, is_usable in zip(job.plan.rows.groups, usable, strict=True) if is_usable)
    wanted_rows = job.plan.source.settings["stop_fraction"] * usable.sum()
    groups = set()
    taken_rows = 0
    # By hash, so that a new snapshot watches mostly the same groups.
    for group in sorted(sizes, key=lambda group: digest(job.plan.entry.seed, job.fold, group)):
        if taken_rows < wanted_rows and taken_rows + sizes[group] <= 1.5 * wanted_rows:
            groups.add(group)
            taken_rows += sizes[group]
    return groups or {min(sizes, key=lambda group: (sizes[group], group))}


def examples(rows: Rows | Examples, chosen: Bools) -> Examples:
    positions = np.flatnonzero(chosen)
    texts = [rows.texts[position] for position in positions]
    groups = rows.groups and [rows.groups[position] for position in positions]
    return Examples(texts, take(rows.targets, positions), groups)
