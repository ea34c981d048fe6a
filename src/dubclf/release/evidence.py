"""Measuring a candidate against an earlier model, like with like and always on today's labels."""

from dataclasses import dataclass

import numpy as np

from dubclf.analysis.aim import USUAL_AIM, Aim
from dubclf.analysis.intervals import Measures, Resampling
from dubclf.dataset.origins import Origins
from dubclf.dataset.test_rows import Truth
from dubclf.portable.schema import Answers, Targets, take
from dubclf.release.decision import Comparison
from dubclf.release.predictions import EarlierAnswers, StoredAnswers
from dubclf.release.testing import Trial

# Rows that the user has withdrawn no longer train. The loss of all rows may add this share to the errors.
COST_OF_ROWS = 0.5


@dataclass(frozen=True)
class Pairing:
    """Two models' answers for the rows on which they can be compared, and those rows' labels and groups."""

    truth: Targets
    groups: list[str]
    old_answers: Answers
    new_answers: Answers

    def measure(self, aim: Aim = USUAL_AIM) -> tuple[Measures, Measures]:
        """The old model's measures and the new one's, on the same resamples of the groups."""
        resampling = Resampling(self.groups, aim=aim)
        return resampling.measure(self.truth, self.old_answers), resampling.measure(self.truth, self.new_answers)


def compare_on_test_rows(
    candidate: Trial | None, in_use: Trial | None, origins: Origins, aim: Aim = USUAL_AIM
) -> Comparison | None:
    """On the test rows that neither model has trained on. None if there are none, or that cannot be known."""
    if candidate is None or in_use is None or candidate.seen is None or in_use.seen is None:
        return None
    earlier = EarlierAnswers(~candidate.seen & ~in_use.seen, in_use.labels, in_use.classes, has_same_folds=True)
    truth = Truth(candidate.schema, candidate.truth)
    new_answers = candidate.answers_under(candidate.schema)
    return _loss(_pair(truth, candidate.test.resampled_by, new_answers, earlier, origins), share_withdrawn=0, aim=aim)


def compare_on_shared_rows(
    new_answers: Answers, old: StoredAnswers | None, origins: Origins, aim: Aim = USUAL_AIM
) -> Comparison | None:
    """On out-of-fold answers, for the rows that both models have. None if there are none, or the folds differ."""
    earlier = old.for_rows(origins.rows, relabelled_too=True) if old else None
    if old is None or earlier is None or not earlier.has_same_folds:
        return None
    withdrawn = origins.withdrawn - set(origins.rows.text_hashes)
    share_withdrawn = np.mean([key in withdrawn for key in old.table["key"].to_pylist()])
    return _loss(pair_on_shared_rows(new_answers, earlier, origins), float(share_withdrawn), aim)


def pair_on_shared_rows(new_answers: Answers, earlier: EarlierAnswers, origins: Origins) -> Pairing | None:
    """Today's out-of-fold answers beside earlier ones. None if no row is left to compare them on."""
    rows = origins.rows
    return _pair(Truth(rows.schema, rows.targets), rows.groups, new_answers, earlier, origins)


def _pair(
    truth: Truth, groups: list[str], new_answers: Answers, earlier: EarlierAnswers, origins: Origins
) -> Pairing | None:
    """A label is left out if it, or either answer, has a class that only one of the models knows."""
    targets = {}
    old_answers = {}
    for column in truth.schema.columns:
        name = column.name
        if name not in earlier.labels:
            continue
        old = origins.in_classes_of(column, earlier.labels[name])
        is_new = origins.new_classes(column, earlier.classes.get(name))
        has_new_class = (truth.targets[name].matrix | new_answers[name])[:, is_new].any(axis=1)
        targets[name] = truth.targets[name].only(earlier.shared & old.given & ~has_new_class)
        old_answers[name] = old.matrix
    if not any(target.matrix.any() for target in targets.values()):
        return None
    paired = np.flatnonzero(np.any([target.given for target in targets.values()], axis=0))
    new_answers = {name: new_answers[name] for name in targets}
    return Pairing(
        take(targets, paired), [groups[row] for row in paired], take(old_answers, paired), take(new_answers, paired)
    )


def _loss(pairing: Pairing | None, share_withdrawn: float, aim: Aim) -> Comparison | None:
    if pairing is None:
        return None
    old, new = pairing.measure(aim)
    loss = old.score - new.score
    excused = COST_OF_ROWS * (1 - old.score.value) * share_withdrawn
    rows = len(pairing.groups)
    # Yates's continuity correction. Without it, four rows lost and none won would pass for a clear loss.
    return Comparison(rows, loss.value, loss.margin + 1 / rows, excused)
