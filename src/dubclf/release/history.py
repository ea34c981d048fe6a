"""A small history of full runs: every snapshot's scores, and the last few snapshots' predictions."""

from datetime import date
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic import BaseModel

from dubclf.dataset.rows import Rows
from dubclf.release.choice import Choice
from dubclf.support.errors import UserError
from dubclf.support.files import write_json
from dubclf.support.records import Record, read_record
from dubclf.support.tables import read_table, write_table

SNAPSHOTS_KEPT = 200
PREDICTIONS_KEPT = 5


class PastModel(BaseModel):
    score: float
    # One for each part of a blend.
    settings: list[dict[str, Any]]


class PastRun(BaseModel):
    dataset: str
    digest: str
    date: date
    rows: int
    best: str
    models: dict[str, PastModel]


class History(Record):
    """The latest snapshot is the last."""

    snapshots: list[PastRun] = []


def read_history(folder: Path) -> list[PastRun]:
    remedy = "Restore it with `dvc checkout`, or delete it to start a new history."
    return (read_record(History, folder / "history.json", if_damaged=remedy) or History()).snapshots


def record_run(folder: Path, rows: Rows, choice: Choice) -> None:
    """A later run on the same snapshot takes the place of the earlier."""
    results = [*choice.models, *filter(None, [choice.joined])]
    runs = {(past.dataset, past.digest): past for past in read_history(folder)}
    same = runs.pop((rows.manifest.dataset, rows.manifest.digest), None)
    now = PastRun(
        dataset=rows.manifest.dataset,
        digest=rows.manifest.digest,
        date=same.date if same else date.today(),
        rows=len(rows),
        best=choice.winner.name,
        models={
            result.name: PastModel(score=result.score, settings=[part.settings for part in result.parts])
            for result in results
        },
    )
    predictions = {
        f"{result.name}/{column.name}": pa.array(column.decode(result.oof.predicted[column.name]))
        for result in results
        for column in rows.schema.columns
    }
    history = History(snapshots=[*runs.values(), now][-SNAPSHOTS_KEPT:])
    write_table(folder / f"{now.digest}.parquet", pa.table({"id": rows.ids, "fold": rows.folds, **predictions}))
    write_json(folder / "history.json", history)
    kept = {past.digest for past in history.snapshots[-PREDICTIONS_KEPT:]}
    for path in folder.glob("*.parquet"):
        if path.stem not in kept:
            path.unlink()


def past_predictions(folder: Path, past: PastRun) -> pa.Table | None:
    path = folder / f"{past.digest}.parquet"
    try:
        return read_table(path) if path.exists() else None
    except UserError as error:
        raise UserError(f"{path} is damaged. Restore it with `dvc checkout`, or delete it.") from error
