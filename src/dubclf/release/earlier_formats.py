"""Reading what dubclf 0.1 and 0.2 stored, in formats 1 and 2, as the ledger's events. Nothing here writes.

Both kept a list of snapshots in reports/history, with a table of all models' answers for each of the last few. 0.2
added each row's batch to those tables, numbered its kept models, and wrote a refusal into models/best/release.json.
"""

import math
from datetime import date
from pathlib import Path

import pyarrow as pa
from pydantic import BaseModel

from dubclf.release.decision import ROLLED_BACK, Refusal
from dubclf.release.events import Batch, Outcome, Scoring
from dubclf.release.ledger import Ledger
from dubclf.release.model import RELEASE, RESTORE, ReleasedModel
from dubclf.release.predictions import StoredAnswers
from dubclf.release.records import Answered, Release
from dubclf.support.files import read_json, whole_folder
from dubclf.support.language import tr
from dubclf.support.layout import Layout
from dubclf.support.messages import Message
from dubclf.support.records import Record, read_record
from dubclf.support.tables import read_table


class _Snapshots(Record):
    snapshots: list[Scoring] = []


class _Declined(BaseModel):
    key: str
    reason: Message
    by_rollback: bool = False


class _ReleaseWithRefusal(Release):
    declined: _Declined | None = None


class _NumberedModel(Record):
    number: int
    # Rose each time that a model was taken into use.
    turn: int
    release: Release


def read_snapshots(folder: Path) -> tuple[Ledger, dict[str, StoredAnswers]]:
    """The batches and snapshots that reports/history tells of, and the tables of predictions that they name."""
    snapshots = (read_record(_Snapshots, folder / "history.json", RESTORE) or _Snapshots()).snapshots
    ledger = Ledger()
    tables = {}
    for scoring in snapshots:
        path = folder / f"{scoring.digest}.parquet"
        if path.exists():
            table = read_table(path, RESTORE)
            ledger.events += _batches(scoring.dataset, table, ledger)
            best = _best_answers(scoring, table)
            tables[best.name] = best
            scoring.answers = best.name
        ledger.events.append(scoring)
    if snapshots and (folder / "before.parquet").exists():
        before = StoredAnswers.read(folder / "before.parquet", RESTORE)
        tables[before.name] = before
        snapshots[-1].before = before.name
    return ledger, tables


def read_refusal(folder: Path) -> Refusal | None:
    """The one that 0.2 wrote into this model's folder."""
    release = read_record(_ReleaseWithRefusal, folder / RELEASE, RESTORE)
    if release is None or release.declined is None:
        return None
    declined = release.declined
    return Refusal(key=declined.key, reasons=[ROLLED_BACK if declined.by_rollback else declined.reason])


def read_reported_file(layout: Layout) -> str | None:
    """Up to 0.3, only the report said which labels file it was of. That is still so after nothing but quick runs."""
    try:
        return read_json(layout.final_best)["file_digest"]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


def read_model_of_format_1(folder: Path, ledger: Ledger, tables: dict[str, StoredAnswers]) -> ReleasedModel | None:
    """Such a folder has no release.json. Its train_config.json and its snapshot in the ledger have most of that."""
    try:
        training = read_json(folder / "train_config.json")
        name = training["name"]
        data = training["data"]
        scores = {
            "score": training["metrics"]["cv_score"],
            "labels": training["metrics"]["labels"],
            "rows": data["rows"],
            "quick": bool(training["quick"]),
        }
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
    about = Answered(name=name, dataset="", digest=data["digest"], date=date.today(), rows=data["rows"])
    predictions = None
    for scoring in ledger.scorings():
        if scoring.digest == about.digest:
            about = about.model_copy(update={"dataset": scoring.dataset, "date": scoring.date})
            if scoring.best == name:
                predictions = tables.get(scoring.answers or "")
    release = Release(about=about, key=f"{name} {about.digest}", rows_in_file=about.rows, scores=scores)
    # A later model that has only lost its release.json must keep its key.
    for known in ledger.releases().values():
        same_run = (known.about.name, known.about.digest) == (name, about.digest)
        if same_run and math.isclose(known.scores["score"], scores["score"]):
            release = known
    return ReleasedModel(folder, release, predictions)


def _batches(dataset: str, table: pa.Table, ledger: Ledger) -> list[Batch]:
    """Of the table's rows that the ledger lacks. 0.1 knew no batches, so its rows are all batch 0."""
    if "batch" in table.column_names:
        numbers = dict(zip(table["place"].to_pylist(), table["batch"].to_pylist(), strict=True))
    else:
        numbers = dict.fromkeys(table["id"].to_pylist(), 0)
    known = ledger.known_rows(dataset)
    rows_by_batch: dict[int, list[str]] = {}
    for row, number in numbers.items():
        if row not in known:
            rows_by_batch.setdefault(number, []).append(row)
    return [Batch(dataset=dataset, number=number, rows=rows) for number, rows in rows_by_batch.items()]


def _best_answers(scoring: Scoring, table: pa.Table) -> StoredAnswers:
    """The table has a field `<model>/<label column>` for every model."""
    prefix = f"{scoring.best}/"
    answers = {
        f"pred.{field.removeprefix(prefix)}": table[field] for field in table.column_names if field.startswith(prefix)
    }
    about = Answered(
        name=scoring.best,
        settings=scoring.models[scoring.best].settings,
        dataset=scoring.dataset,
        digest=scoring.digest,
        date=scoring.date,
        rows=scoring.rows,
    )
    return StoredAnswers(about, pa.table({"id": table["id"], "key": table["id"], "fold": table["fold"], **answers}))


def read_installs(layout: Layout) -> list[Outcome]:
    """One for each kept model, under its number, in the order in which they were last in use."""
    best = whole_folder(layout.best)
    in_use = read_record(Release, best / RELEASE, RESTORE)
    paths = layout.kept.glob("[0-9]*.json")
    models = filter(
        None, (read_record(_NumberedModel, path, tr("Delete it to do without that model.")) for path in paths)
    )
    installs = []
    for model in sorted(models, key=lambda model: model.turn):
        release = model.release
        refusal = read_refusal(best) if in_use and in_use.key == release.key else None
        installs.append(
            Outcome(event="install", date=release.about.date, in_use=release, refusal=refusal, number=model.number)
        )
    return installs
