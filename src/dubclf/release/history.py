"""A small history of full runs: every snapshot's scores, and the last few snapshots' predictions."""

from datetime import date
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic import BaseModel

from dubclf.dataset.rows import Rows
from dubclf.release.choice import Choice
from dubclf.release.predictions import Predictions
from dubclf.release.records import Answered
from dubclf.support.files import digest, write_json
from dubclf.support.messages import verbatim
from dubclf.support.records import Record, read_record
from dubclf.support.tables import read_table, write_table

SNAPSHOTS_KEPT = 200
PREDICTIONS_KEPT = 5
# The predictions of the model that was in use when the latest snapshot came.
BEFORE = "before.parquet"
RESTORE = "Restore it with `dvc checkout`, or delete it to do without."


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
    return (read_record(History, folder / "history.json", RESTORE) or History()).snapshots


def record_run(folder: Path, rows: Rows, choice: Choice, in_use: Predictions | None) -> None:
    """A later run on the same snapshot takes the place of the earlier. `in_use` is from before this run."""
    results, history = [*choice.models, *filter(None, [choice.joined])], read_history(folder)
    identity = rows.manifest.dataset, rows.manifest.digest
    earlier = [past for past in history if past.dataset == rows.manifest.dataset]
    arrivals = _arrivals(folder, earlier, rows)
    is_rerun = bool(history) and (history[-1].dataset, history[-1].digest) == identity
    if not is_rerun or not (folder / BEFORE).exists():
        others = earlier[:-1] if is_rerun else earlier
        before = None if is_rerun or not in_use or in_use.about.dataset != identity[0] else in_use
        if before := before or (past_best(folder, others[-1], others[-1].best) if others else None):
            before.write(folder / BEFORE)
        else:
            (folder / BEFORE).unlink(missing_ok=True)

    runs = {(past.dataset, past.digest): past for past in history}
    same = runs.pop(identity, None)
    models = {of.name: PastModel(score=of.score, settings=[part.settings for part in of.sources]) for of in results}
    day = same.date if same else date.today()
    now = PastRun(
        dataset=identity[0], digest=identity[1], date=day, rows=len(rows), best=choice.winner.name, models=models
    )
    predictions = {
        f"{result.name}/{column.name}": pa.array(column.decode(result.oof.predicted[column.name]))
        for result in results
        for column in rows.schema.columns
    }
    snapshots = [*runs.values(), now][-SNAPSHOTS_KEPT:]
    write_table(
        folder / f"{now.digest}.parquet", pa.table({"id": rows.ids, "fold": rows.folds, **arrivals, **predictions})
    )
    write_json(folder / "history.json", History(snapshots=snapshots))
    kept = {BEFORE, *(f"{past.digest}.parquet" for past in snapshots[-PREDICTIONS_KEPT:])}
    for path in folder.glob("*.parquet"):
        if path.name not in kept:
            path.unlink()


def _arrivals(folder: Path, earlier: list[PastRun], rows: Rows) -> dict[str, list[Any]]:
    """For each row, the number of the batch that it came in. A row stays in its batch when its label changes."""
    batches: dict[str, int] = {}
    for table in filter(None, (past_table(folder, past.digest) for past in reversed(earlier[-PREDICTIONS_KEPT:]))):
        if "batch" in table.column_names:
            batches |= zip(table["place"].to_pylist(), table["batch"].to_pylist(), strict=True)
        else:
            batches |= dict.fromkeys(table["id"].to_pylist(), 0)
    places, latest = list(map(digest, rows.keys, rows.groups)), max(batches.values(), default=-1) + 1
    found = [batches.get(place, batches.get(row_id, latest)) for place, row_id in zip(places, rows.ids, strict=True)]
    return {"place": places, "batch": found}


def past_table(folder: Path, rows_digest: str) -> pa.Table | None:
    path = folder / f"{rows_digest}.parquet"
    return read_table(path, RESTORE) if path.exists() else None


def past_best(folder: Path, past: PastRun, name: str) -> Predictions | None:
    if (table := past_table(folder, past.digest)) is None or name not in past.models:
        return None
    own = {of.replace(f"{name}/", "pred.", 1): table[of] for of in table.column_names if of.startswith(f"{name}/")}
    about = Answered(
        name=name,
        title=verbatim(name),
        settings=past.models[name].settings,
        **past.model_dump(exclude={"best", "models"}),
    )
    return Predictions(about, pa.table({"id": table["id"], "key": table["id"], "fold": table["fold"], **own}))
