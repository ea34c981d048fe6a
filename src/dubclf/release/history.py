"""A small history of full runs: every snapshot's scores, and the last few snapshots' predictions."""

from datetime import date
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic import BaseModel, ValidationError

from dubclf.dataset.rows import read_table, write_table
from dubclf.report.results import Results
from dubclf.support.errors import UserError
from dubclf.support.files import write_json

FORMAT_VERSION = 1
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


class History(BaseModel):
    """The latest snapshot is the last."""

    format_version: int = FORMAT_VERSION
    snapshots: list[PastRun] = []


def record_snapshot(results: Results) -> list[PastRun]:
    """Add these results to the history, and return this data set's part of it."""
    folder, rows = results.layout.history, results.rows
    history = _read_history(folder / "history.json")
    identity = (rows.manifest.dataset, rows.manifest.digest)
    earlier = [past for past in history.snapshots if (past.dataset, past.digest) != identity]
    same = next((past for past in history.snapshots if (past.dataset, past.digest) == identity), None)
    models = {
        result.name: PastModel(
            score=result.measures.score.value, settings=[part.cv.source.settings for part in result.parts]
        )
        for result in results.all
    }
    now = PastRun(
        dataset=rows.manifest.dataset,
        digest=rows.manifest.digest,
        date=same.date if same else date.today(),
        rows=len(rows),
        best=results.best.name,
        models=models,
    )
    history.snapshots = [*earlier, now][-SNAPSHOTS_KEPT:]
    predictions = {
        f"{result.name}/{column.name}": pa.array(column.decode(result.oof.predicted[column.name]))
        for result in results.all
        for column in rows.schema.columns
    }
    write_table(folder / f"{now.digest}.parquet", pa.table({"id": rows.ids, "fold": rows.folds, **predictions}))
    write_json(folder / "history.json", history)
    kept = {past.digest for past in history.snapshots[-PREDICTIONS_KEPT:]}
    for path in folder.glob("*.parquet"):
        if path.stem not in kept:
            path.unlink()
    return [past for past in history.snapshots if past.dataset == now.dataset]


def past_predictions(folder: Path, past: PastRun) -> pa.Table | None:
    try:
        return read_table(folder / f"{past.digest}.parquet")
    except (FileNotFoundError, pa.ArrowException):
        return None


def _read_history(path: Path) -> History:
    if not path.is_file():
        return History()
    try:
        history = History.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise UserError(
            f"{path} is damaged. Restore it with `dvc checkout`, or delete it to start a new history."
        ) from error
    if history.format_version > FORMAT_VERSION:
        raise UserError(f"{path} was written by a newer dubclf. Upgrade dubclf.")
    return history
