"""Measuring a candidate against the model in use, always on today's labels."""

import numpy as np

from dubclf.analysis.intervals import Resampling
from dubclf.dataset.rows import Rows
from dubclf.portable.schema import Answers, Bools, Targets, take
from dubclf.release.decision import Comparison
from dubclf.release.model import Model
from dubclf.release.testing import Trial

# Rows that have become test rows no longer train. The loss of all rows may add this share to the errors.
COST_OF_ROWS = 0.5


def compare_on_test_rows(candidate: Trial | None, in_use: Trial | None) -> Comparison | None:
    """On the test rows that neither model has trained on. None if there are none, or that cannot be known."""
    if candidate is None or in_use is None or candidate.seen is None or in_use.seen is None:
        return None
    unseen = ~candidate.seen & ~in_use.seen
    new_answers = candidate.answers_under(candidate.schema)
    old_answers = in_use.answers_under(candidate.schema)
    return _compare(candidate.truth, candidate.test.resampled_by, unseen, new_answers, old_answers)


def compare_on_shared_rows(
    new_answers: Answers, in_use: Model, in_use_trial: Trial | None, rows: Rows
) -> Comparison | None:
    """On out-of-fold answers, for the rows that both models have. None if there are none."""
    if in_use.predictions is None:
        return None
    old = in_use.predictions.for_rows(rows, relabelled_too=True)
    excused = 0.0
    if in_use_trial and in_use_trial.seen is not None:
        share_now_tested = int(in_use_trial.seen.sum()) / in_use.release.about.rows
        excused = COST_OF_ROWS * (1 - in_use.release.scores["score"]) * share_now_tested
    return _compare(rows.targets, rows.groups, old.shared, new_answers, old.answers, excused)


def _compare(
    truth: Targets, groups: list[str], chosen: Bools, new_answers: Answers, old_answers: Answers, excused: float = 0.0
) -> Comparison | None:
    """A paired bootstrap by group, over the `chosen` rows."""
    if not any(target.matrix[chosen].any() for target in truth.values()):
        return None
    resampling = Resampling([groups[row] for row in np.flatnonzero(chosen)])
    new_score = resampling.measure(take(truth, chosen), take(new_answers, chosen)).score
    old_score = resampling.measure(take(truth, chosen), take(old_answers, chosen)).score
    loss = old_score - new_score
    return Comparison(int(chosen.sum()), loss.value, loss.margin, excused)
