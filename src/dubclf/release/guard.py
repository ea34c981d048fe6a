"""Whether a new model should be kept out of models/best."""

import numpy as np

from dubclf.analysis.intervals import Estimate, Resampling
from dubclf.dataset.rows import Rows
from dubclf.portable.schema import Answers, Bools, Targets, take
from dubclf.release.in_use import InUse
from dubclf.release.records import Release
from dubclf.release.testing import Trial
from dubclf.support.messages import Message, message

MOST_ROWS_LOST = 0.2
LEAST_TEST_ROWS = 100
LEAST_SHARED_ROWS = 30
# A loss must be clear of its interval, and larger than this.
LEAST_LOSS = 0.01
# Rows that have become test rows no longer train. The loss of all rows may add this share to the errors.
COST_OF_ROWS = 0.5


def comparable(in_use: Release, rows: Rows) -> bool:
    """A new data set, new label columns or a full run after a quick one are never held back."""
    same_columns = in_use.scores["labels"].keys() == rows.targets.keys()
    return in_use.about.dataset == rows.manifest.dataset and same_columns and not in_use.scores["quick"]


def shrinkage(in_use: Release, rows_in_file: int) -> Message | None:
    if rows_in_file >= (1 - MOST_ROWS_LOST) * in_use.rows_in_file:
        return None
    return message("file_shrank", rows=rows_in_file, rows_before=in_use.rows_in_file)


def clearly_worse(new: Answers, old: InUse, rows: Rows, trials: tuple[Trial, Trial] | None) -> Message | None:
    """On today's labels: of the test rows that neither model has seen, or else of the rows that both have scored."""
    if trials and trials[0].seen is not None and trials[1].seen is not None:
        unseen, test = ~trials[0].seen & ~trials[1].seen, trials[0]
        if unseen.sum() >= LEAST_TEST_ROWS:
            said = (
                {of.name: of.encode_loosely(trial.labels[of.name]) for of in test.schema.columns} for trial in trials
            )
            loss = _loss(test.truth, test.test.resampled_by, unseen, next(said), next(said))
            if loss is None:
                return None
            return message("worse_on_test_rows", rows=int(unseen.sum()), loss=loss.value, margin=loss.margin)
    if old.predictions is None:
        return None
    shared, earlier, _ = old.predictions.for_rows(rows, relabelled_too=True)
    tested = int(trials[1].seen.sum()) if trials and trials[1].seen is not None else 0
    excused = COST_OF_ROWS * (1 - old.release.scores["score"]) * tested / old.release.about.rows
    loss = (
        _loss(rows.targets, rows.groups, shared, new, earlier, excused) if shared.sum() >= LEAST_SHARED_ROWS else None
    )
    if loss is None:
        return None
    return message("worse_on_shared_rows", rows=int(shared.sum()), loss=loss.value, margin=loss.margin)


def _loss(
    truth: Targets, groups: list[str], chosen: Bools, new: Answers, old: Answers, excused: float = 0
) -> Estimate | None:
    resampling = Resampling([groups[row] for row in np.flatnonzero(chosen)])
    after, before = (resampling.measure(take(truth, chosen), take(said, chosen)).score for said in (new, old))
    loss: Estimate = before - after
    return loss if loss.low > excused and loss.value > LEAST_LOSS else None
