"""A run's choice, written out as a model that could go into models/best."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np

from dubclf.analysis.scorecard import Scorecard
from dubclf.classifiers.loading import open_model
from dubclf.dataset.test_rows import ScoredRows
from dubclf.fits.run import Run
from dubclf.portable.calibration import calibrate
from dubclf.release.choice import Choice, final_scores, write_choice
from dubclf.release.current import Taught
from dubclf.release.decision import is_comparable
from dubclf.release.history import History
from dubclf.release.model import ReleasedModel
from dubclf.release.predictions import StoredAnswers
from dubclf.release.records import Answered, Release
from dubclf.release.testing import Trial
from dubclf.support.layout import STATE_FOLDER
from dubclf.support.records import read_record


@dataclass(frozen=True)
class Candidate(ReleasedModel):
    predictions: StoredAnswers
    # Its answers for the test rows and their scores, if there are such rows.
    trial: Trial | None
    test: Scorecard | None
    taught: Taught | None


def write_candidate(choice: Choice, run: Run, history: History, draft: Path) -> Candidate:
    """Write the winner into `draft`, score it on the test rows, and describe it."""
    rows = run.rows
    winner = choice.winner
    write_choice(choice, run, draft)
    trial = _trial(draft, run)
    test = trial.scorecard(choice.aim) if trial else None

    key = choice.key
    in_use = history.in_use
    about = Answered(
        name=winner.name,
        settings=[source.settings for source in winner.sources],
        dataset=rows.manifest.dataset,
        digest=rows.manifest.digest,
        date=in_use.release.about.date if in_use and in_use.release.key == key else date.today(),
        rows=len(rows),
        rewordings=rows.manifest.rewordings,
        aim=choice.aim,
    )
    file = _test_rows(run)
    release = Release(
        about=about,
        key=key,
        rows_in_file=file.rows_in_file,
        dropped_and_gone=file.dropped_and_gone,
        scores=final_scores(winner.members, rows, winner.oof, choice.aim),
        test_score=test["score"] if test else None,
    )
    predictions = StoredAnswers.of(about, rows.schema, winner.oof, run.origins, np.arange(len(rows)))
    return Candidate(draft, release, predictions, trial, test, _answer_taught_rows(draft, run))


def _answer_taught_rows(folder: Path, run: Run) -> Taught | None:
    taught = {name: run.origins.taught(name) for name in run.rows.targets}
    chosen = np.flatnonzero(np.any(list(taught.values()), axis=0))
    if not len(chosen):
        return None
    saved, model = open_model(folder, run.runtime.device, STATE_FOLDER)
    answers = calibrate(saved.calibration, model.scores([run.rows.texts[row] for row in chosen])).answers
    is_wrong = [
        taught[name][chosen] & ~target[chosen].right(answers[name]) for name, target in run.rows.targets.items()
    ]
    return Taught(rows=len(chosen), as_taught=int((~np.any(is_wrong, axis=0)).sum()))


def try_earlier_model(model: ReleasedModel, run: Run) -> Trial | None:
    """Its answers for today's test rows. None if there are none, or it was made for other data or label columns."""
    if not is_comparable(model.release, run.rows.manifest.dataset, set(run.rows.targets)):
        return None
    return _trial(model.folder, run)


def _trial(folder: Path, run: Run) -> Trial | None:
    test = _test_rows(run)
    return Trial(folder, test, run.rows, run.runtime.device, STATE_FOLDER) if test.texts else None


def _test_rows(run: Run) -> ScoredRows:
    return read_record(ScoredRows, run.layout.test) or ScoredRows(rows_in_file=len(run.rows))
