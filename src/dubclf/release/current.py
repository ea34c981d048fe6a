"""Which models have current results, and how those rank."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel

from dubclf.analysis.scorecard import Scorecard
from dubclf.classifiers.checkpoints import UnavailableError
from dubclf.classifiers.protocol import Kind
from dubclf.fits.records import CvRecord, KeyPart, ModelRecord, Provenance, Quick
from dubclf.fits.run import Run
from dubclf.fits.settings import BestSettings as BestSettings
from dubclf.fits.settings import best_settings as best_settings
from dubclf.support.checksums import CHECKSUMS, file_digest
from dubclf.support.files import read_json
from dubclf.support.layout import Layout
from dubclf.support.records import Record, read_record

# These are ids, which ranking.json stores and the report puts into words.
WhyUnranked = Literal[
    "not trained", "unfinished", "quick run", "full run",
    "earlier snapshot", "other settings", "other checkpoint", "other version",
]  # fmt: skip


class Unranked(BaseModel):
    """A model whose results are missing or not current, with the score that they had."""

    name: str
    why: WhyUnranked
    score: float | None = None


class Joined(BaseModel):
    """A stack, or a blend of the best fine-tuned model with the best baseline."""

    title: str = ""
    parts: list[str]
    score: float
    # For each label column, what each part's raw scores are multiplied by.
    weights: dict[str, list[float]]

    @property
    def name(self) -> str:
        return self.title or " + ".join(self.parts)


class Taught(BaseModel):
    """The rows that the user has added or fixed, and how many of them a model that has trained on them answers so."""

    rows: int
    as_taught: int


class Ranking(Record):
    """`ranked` names the models with current results, the best score first."""

    best: str
    # The single model at the top of its folder.
    root: str | None = None
    ranked: list[str]
    unranked: list[Unranked]
    blend: Joined | None = None
    quick: Quick | None = None
    key: str = ""
    settings: BestSettings = BestSettings()
    # An entry of params.yaml that would bring what the ranked models lack: a pretrained encoder, or a fine-tuned one.
    untried: str | None = None
    # About how long it would take to train on this CPU, if that is known.
    untried_seconds: float | None = None
    # The best one's scores, out of fold and on the test rows.
    scores: Scorecard | None = None
    test: Scorecard | None = None
    taught: Taught | None = None


def find_record(name: str, layout: Layout) -> ModelRecord | None:
    """The record of the model's last final fit, current or not."""
    record = read_record(ModelRecord, layout.model_record(name))
    if record is None:
        record = read_record(ModelRecord, layout.model_record(name, shelved=True))
    if record and record.folder_digest is None:
        # dubclf 0.1 kept the checkpoint's identity in the model's folder, and `stop_fraction` even for one epoch.
        source = record.cv.source
        with suppress(OSError, ValueError, KeyError):
            source.checkpoint_identity = read_json(layout.model(name) / "train_config.json")["checkpoint_identity"]
        if not source.entry.for_rows(source.row_count).stops_early:
            source.settings.pop("stop_fraction", None)
    return record


def finished(names: Iterable[str], layout: Layout) -> list[Provenance]:
    """What each of these models was last made from, current or not. One that has never finished is left out."""
    records = [find_record(name, layout) for name in names]
    return [record.cv.source for record in records if record]


def ranked(run: Run) -> list[str]:
    """The models that the best stage last ranked."""
    ranking = read_record(Ranking, run.layout.ranking)
    return ranking.ranked if ranking else []


def shelve_others(names: list[str], layout: Layout) -> None:
    """DVC hashes the whole folder of records, and a clone gets only those of `run`. So the others wait elsewhere."""
    for path in layout.model_record("*").parent.glob("*.json"):
        if path.stem not in names:
            layout.model_record(path.stem, shelved=True).parent.mkdir(exist_ok=True)
            path.replace(layout.model_record(path.stem, shelved=True))


def standing(name: str, run: Run) -> ModelRecord | Unranked:
    """The model's record if it is current, and otherwise why it is not."""
    record = find_record(name, run.layout)
    if record is None or record.cv.source.dataset != run.rows.manifest.dataset or not run.layout.model(name).is_dir():
        return Unranked(name=name, why="not trained")
    then = record.cv.source
    now = run.provenance(name, _checkpoint_identity(run.entries[name], then))
    if then.key != now.key:
        return Unranked(name=name, why=_why_stale(then, now), score=run.aim.score_from(record.cv.metrics))
    if not is_whole(record, run.layout):
        return Unranked(name=name, why="unfinished", score=run.aim.score_from(record.cv.metrics))
    return record


def _checkpoint_identity(entry: Kind, then: Provenance) -> str | None:
    """Of the entry's checkpoint as it is now, found with no download."""
    try:
        checkpoint = entry.find_checkpoint(download=False)
    except UnavailableError:
        # As in a clone that has pulled its models: only the checkpoint's name can show a change.
        place = {"checkpoint", "revision"}
        is_same = entry.model_dump(include=place) == then.entry.model_dump(include=place)
        return then.checkpoint_identity if is_same else None
    return checkpoint.identity if checkpoint else None


def _why_stale(then: Provenance, now: Provenance) -> WhyUnranked:
    reasons: dict[KeyPart, WhyUnranked] = {
        "quick": "quick run" if then.quick else "full run",
        "rows": "earlier snapshot",
        "settings": "other settings",
        "checkpoint": "other checkpoint",
        "version": "other version",
    }
    return next(reason for part, reason in reasons.items() if then.key_parts[part] != now.key_parts[part])


def is_whole(record: ModelRecord, layout: Layout) -> bool:
    """Whether the model's predictions and folder are those that its record names, and not a later, unfinished run's."""
    name = record.cv.source.name
    cv = read_record(CvRecord, layout.cv_record(name))
    if cv is None or cv.oof_digest != record.cv.oof_digest:
        return False
    # A folder that dubclf 0.1 wrote has no checksums.
    checksums = layout.model(name) / CHECKSUMS
    return not checksums.is_file() or file_digest(checksums) == record.folder_digest
