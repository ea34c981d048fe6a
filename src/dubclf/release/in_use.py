"""The model in use. models/best records that itself, so that a clone or a checkout cannot leave the record behind."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

from dubclf.portable.saved import open_saved
from dubclf.release.history import past_best, read_history
from dubclf.release.predictions import Predictions
from dubclf.release.records import Answered, Release
from dubclf.support.checksums import CHECKSUMS
from dubclf.support.console import warn
from dubclf.support.errors import NewerFormatError, UserError
from dubclf.support.files import whole_folder, write_json
from dubclf.support.layout import Layout
from dubclf.support.records import read_record

RELEASE = "release.json"
PREDICTIONS = "predictions.parquet"


@dataclass
class InUse:
    folder: Path
    release: Release
    predictions: Predictions | None

    def save(self) -> None:
        """These two files are outside the folder's checksums, as they change while the model does not."""
        if self.predictions:
            self.predictions.write(self.folder / PREDICTIONS)
        write_json(self.folder / RELEASE, self.release)


def read_release(folder: Path) -> Release | None:
    return read_record(Release, folder / RELEASE, "Restore it with `dvc checkout`, or delete it to do without.")


def read_in_use(layout: Layout) -> InUse | None:
    if (folder := whole_folder(layout.best)) != layout.best:
        folder.rename(layout.best)  # a run died between its two renames
    folder = layout.best
    if not (folder / "dub_config.json").exists() and not (folder / CHECKSUMS).exists():
        return None
    release = read_release(folder)
    try:
        training = open_saved(folder).training
        if release:
            path = folder / PREDICTIONS
            return InUse(folder, release, Predictions.read(path) if path.exists() else None)
    except NewerFormatError:
        raise
    except UserError as error:
        warn(f"{error} It cannot be compared with, and will be replaced.")
        return None
    # dubclf 0.1 kept no record here, and the history has what it lacks.
    data, metrics = training["data"], training["metrics"]
    past = next((past for past in read_history(layout.history) if past.digest == data["digest"]), None)
    predictions = past_best(layout.history, past, training["name"]) if past else None
    dataset, day = (past.dataset, past.date) if past else ("", date.today())
    unknown = Answered(
        name=training["name"],
        title=training["name"],
        dataset=dataset,
        digest=data["digest"],
        date=day,
        rows=data["rows"],
    )
    scores = {
        "score": metrics["cv_score"],
        "labels": metrics["labels"],
        "rows": data["rows"],
        "quick": bool(training["quick"]),
    }
    about = predictions.about if predictions else unknown
    release = Release(about=about, key=f"{about.name} {about.digest}", rows_in_file=about.rows, scores=scores)
    return InUse(folder, release, predictions)
