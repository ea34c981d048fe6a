"""A model in a folder such as models/best. The folder says which model it is, wherever it is copied to."""

from dataclasses import dataclass
from pathlib import Path

from dubclf.release.predictions import StoredAnswers
from dubclf.release.records import Release
from dubclf.support.files import write_json
from dubclf.support.language import Phrase
from dubclf.support.records import read_record

# These two are outside the folder's checksums, as they can change while the model does not.
RELEASE = "release.json"
PREDICTIONS = "predictions.parquet"
RESTORE = Phrase("Restore it with `dvc checkout`, or delete it to do without.")


@dataclass(frozen=True)
class ReleasedModel:
    folder: Path
    release: Release
    # Out of fold, on the rows that it was trained on.
    predictions: StoredAnswers | None

    def describe_in_folder(self) -> None:
        if self.predictions:
            self.predictions.write(self.folder / PREDICTIONS)
        write_json(self.folder / RELEASE, self.release)


def read_release(folder: Path) -> Release | None:
    return read_record(Release, folder / RELEASE, RESTORE)


def read_model(folder: Path) -> ReleasedModel | None:
    """None if the folder does not describe itself. Its weights are not looked at."""
    release = read_release(folder)
    if release is None:
        return None
    has_predictions = (folder / PREDICTIONS).exists()
    return ReleasedModel(
        folder, release, StoredAnswers.read(folder / PREDICTIONS, RESTORE) if has_predictions else None
    )
