"""A batch as an exam: are its labels what a model that has not seen it would expect?

Cross-validation cannot tell, as a batch teaches the folds its own mistakes. The yardstick is how the same model did,
out of fold, on the old rows. Five things can be found:

    many_wrong      the model disagrees with far more labels than expected
    pair            far more rows than expected are answered with one class and labelled with another
    default_label   one label is given to far more rows than expected, which the model is sure are of other classes
    chance          labels and answers agree no more often than if the labels were shuffled
    own_answers     the model disagrees with almost none, where much disagreement was expected

A sound batch can still be unusual in two ways. If its rows were picked by their texts, as `suggest` picks hard ones,
the model's probabilities say what to expect. If they were picked by their class, the old rows of that class say it. So
each test has both expectations, and finds something only if the batch defies both.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import xlogy

from dubclf.analysis.mistakes import confusion
from dubclf.portable.schema import Bools, Floats, Ints

Kind = Literal["many_wrong", "pair", "default_label", "chance", "own_answers"]

# A finding's strength is in standard errors. There are many pairs and labels to be unlucky with, so those need more.
LEAST_STRENGTH: dict[Kind, float] = {
    "many_wrong": 2.2,
    "pair": 2.7,
    "default_label": 3.0,
    "chance": 3.0,
    "own_answers": 2.2,
}
LEAST_RELABELLING_STRENGTH = 3.0
# Of the batch's labels, this share and this number more than expected must be disputed for there to be many wrong.
LEAST_EXCESS = 0.07
LEAST_EXCESS_ROWS = 5
# A pair needs this many rows, and odds this many times the expected ones.
LEAST_PAIR_ROWS = 4
LEAST_PAIR_ODDS = 3
# A collector may really improve, so own answers must have under this part of the expected disagreement, and under
# this share in all.
OWN_ANSWERS_PART = 1 / 3
OWN_ANSWERS_SHARE = 0.05
UNSEEN_BAD_CLUSTERS = 1.5
# A model gets the rewordings of its training rows right. If this share of a batch are, others will have been missed.
MANY_REWORDINGS = 1 / 3
# A class's old rows count as so many more, which are disputed as often as any.
PRIOR_ROWS = 10
# Labels and answers vary if two rows of a group differ in them this often, and the old rows must foretell this much
# more agreement than chance gives. A batch is at chance if it has under this part of that.
LEAST_VARIETY = 0.3
LEAST_FORETOLD = 0.2
CHANCE_PART = 0.25
# A batch that is worth fewer independent rows than this can show only a gross fault.
LEAST_TELLING_ROWS = 25
# The narrower account of a batch is the better one if it has this part of the excess disagreement.
LEADING_PART = 0.6


@dataclass(frozen=True)
class Graded:
    """In one label column, a model's answers for rows that it had not learned from, beside their labels.

    The first three are rows by classes. A last class stands for "none of these".
    """

    labels: Bools
    answers: Bools
    # All zero if they were not kept.
    probabilities: Floats
    confidences: Floats
    groups: NDArray[np.str_]
    # The rows that reword one that the model had learned.
    rewordings: Bools

    @classmethod
    def of(
        cls,
        labels: Bools,
        answers: Bools,
        probabilities: Floats,
        confidences: Floats,
        groups: list[str],
        rewordings: Bools | None = None,
    ) -> "Graded":
        """From matrices that have no class for "none of these"."""
        return cls(
            np.column_stack([labels, ~labels.any(axis=1)]),
            np.column_stack([answers, ~answers.any(axis=1)]),
            np.column_stack([probabilities, (1 - probabilities).prod(axis=1) * probabilities.any(axis=1)]),
            confidences,
            np.array(groups, dtype=str),
            np.zeros(len(groups), dtype=bool) if rewordings is None else rewordings,
        )

    @classmethod
    def joined(cls, parts: list["Graded"]) -> "Graded":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Bools | Ints) -> "Graded":
        return Graded(*(values[rows] for values in vars(self).values()))

    @property
    def disputed(self) -> Bools:
        """The rows whose answer is not exactly their label."""
        return np.asarray((self.labels != self.answers).any(axis=1))


@dataclass(frozen=True)
class Finding:
    kind: Kind
    strength: float
    # The batch's rows that show it, and how many such rows were expected. Own answers show in those that agree.
    rows: Bools
    expected: float
    # Of a pair: the class that they are answered with, and the class that they are labelled with.
    pair: tuple[int, int] | None = None
    # Of a default label.
    label: int | None = None


def examine(batch: Graded, old: Graded, leeway: float = 0.0) -> list[Finding]:
    """All that is wrong with the batch, with the best account of it first. `leeway` lowers the strength needed."""
    if not len(batch) or not len(old):
        return []
    found = [
        *_pairs(batch, old),
        *_default_labels(batch, old),
        *_at_chance(batch, old),
        *_too_many(batch, old),
        *_own_answers(batch, old),
    ]
    found = [finding for finding in found if finding.strength > LEAST_STRENGTH[finding.kind] - leeway]
    found.sort(key=lambda finding: -finding.strength)
    if not found:
        return []
    best = _best_account(found)
    return [best, *(finding for finding in found if finding is not best)]


def _best_account(found: list[Finding]) -> Finding:
    """The narrowest that explains most of what is wrong. They come with the strongest first."""
    most = max(map(_excess, found))
    for kind in ("pair", "default_label"):
        finding = next((one for one in found if one.kind == kind), None)
        if finding is None:
            continue
        both_ways = [one for one in found if one.pair and set(one.pair) == set(finding.pair or ())]
        if sum(map(_excess, both_ways or [finding])) >= LEADING_PART * most:
            return finding
    return max(found, key=_excess)


def can_be_judged(batch: Graded, old: Graded) -> bool:
    """Whether it has enough rows, in enough groups, for more than a gross fault to show."""
    return _effective_rows(batch.groups, _correlation_within(old.groups, old)) >= LEAST_TELLING_ROWS


def is_relabelled_for_the_worse(disputed_now: Bools, disputed_before: Bools) -> bool:
    """Whether the model disputes some rows' new labels clearly more often than their former ones: McNemar's test.

    Rows whose label has changed are doubtful ones, which the model disputes often even if the change was a mending.
    """
    lost = (disputed_now & ~disputed_before).sum()
    won = (disputed_before & ~disputed_now).sum()
    return bool(lost - won > LEAST_RELABELLING_STRENGTH * np.sqrt(lost + won))


def _excess(finding: Finding) -> float:
    return finding.rows.sum() - finding.expected


def _expected_disputes(batch: Graded, old: Graded) -> tuple[float, float]:
    """The least and the most of the expectations for the share of disputed labels."""
    doubt = 1 - batch.confidences.mean()
    # The old labels may be disputed more often than the confidence foretells, or less often.
    old_shortfall = old.disputed.mean() - (1 - old.confidences.mean())
    expectations = np.clip([doubt, doubt + old_shortfall, _disputes_by_class(batch, old).mean()], 0, 1)
    return expectations.min(), expectations.max()


def _strength_of_disputes(batch: Graded, old: Graded, expected: float) -> float:
    correlation = _correlation_within(old.groups, old)
    rows = _effective_rows(batch.groups, correlation)
    return _g_test(batch.disputed.mean(), rows, expected, _effective_rows(old.groups, correlation))


def _too_many(batch: Graded, old: Graded) -> list[Finding]:
    """As with each test, any finding is returned however weak it is."""
    _, most = _expected_disputes(batch, old)
    if batch.disputed.mean() <= most + max(LEAST_EXCESS, LEAST_EXCESS_ROWS / len(batch)):
        return []
    return [Finding("many_wrong", _strength_of_disputes(batch, old, most), batch.disputed, most * len(batch))]


def _own_answers(batch: Graded, old: Graded) -> list[Finding]:
    if batch.rewordings.mean() > MANY_REWORDINGS:
        return []
    fresh = batch[~batch.rewordings]
    least, _ = _expected_disputes(fresh, old)
    if fresh.disputed.mean() >= min(OWN_ANSWERS_PART * least, OWN_ANSWERS_SHARE):
        return []
    strength = _strength_of_disputes(fresh, old, 2 * OWN_ANSWERS_PART * least)
    return [Finding("own_answers", strength, ~batch.disputed & ~batch.rewordings, (1 - least) * len(fresh))]


def _at_chance(batch: Graded, old: Graded) -> list[Finding]:
    """Chance is that of shuffling the labels within each group, so the groups need no other allowance.

    Where labels or answers hardly vary within the groups, even a sound batch is at chance.
    """
    _, codes = np.unique(np.vstack([batch.labels, batch.answers]), axis=0, return_inverse=True)
    _, groups, sizes = np.unique(batch.groups, return_inverse=True, return_counts=True)
    labels, answers = (
        sparse.csr_array((np.ones(len(batch)), (groups, part)), (len(sizes), codes.max() + 1))
        for part in np.split(codes.ravel(), 2)
    )

    def agreement(ones: sparse.csr_array, others: sparse.csr_array) -> float:
        return float((ones.multiply(others).sum(axis=1) / sizes).sum() / len(batch))

    by_chance = agreement(labels, answers)
    _, most = _expected_disputes(batch, old)
    foretold = 1 - most - by_chance
    variety = 1 - max(agreement(labels, labels), agreement(answers, answers))
    agreed = 1 - batch.disputed.mean()
    if variety < LEAST_VARIETY or foretold < LEAST_FORETOLD or agreed - by_chance > CHANCE_PART * foretold:
        return []
    strength = _g_test(agreed, len(batch), by_chance + foretold / 2, len(old))
    return [Finding("chance", strength, batch.disputed, most * len(batch))]


def _default_labels(batch: Graded, old: Graded) -> list[Finding]:
    """A true row of a weak class is disputed too, but seldom surely. So only the surer half of the answers count."""
    sure = np.median(old.confidences)
    correlation = _correlation_within_classes(old)
    usual = (old.disputed & (old.confidences >= sure)).mean()
    findings = []
    for label in np.flatnonzero((batch.labels & ~batch.answers).sum(axis=0) >= LEAST_PAIR_ROWS).tolist():
        labelled = batch.labels[:, label]
        others = ~batch.answers[:, label] & (batch.confidences >= sure)
        if (labelled & others).sum() < LEAST_PAIR_ROWS:
            continue
        old_labelled = old.labels[:, label]
        old_others = ~old.answers[:, label] & (old.confidences >= sure)
        old_count = (old_labelled & old_others).sum()
        of_others = max(old_count / max(old_others.sum(), 1), batch.probabilities[others, label].mean())
        of_labelled = (old_count + PRIOR_ROWS * usual) / (old_labelled.sum() + PRIOR_ROWS)
        old_rows = _effective_rows(old.groups[old_labelled], correlation) + PRIOR_ROWS
        weaker = min(
            _far_above(labelled[others], batch.groups[others], of_others, old_others.sum(), correlation),
            _far_above(others[labelled], batch.groups[labelled], of_labelled, old_rows, correlation),
        )
        unanswered = ~batch.answers[:, label]
        expected = batch.probabilities[unanswered, label].sum()
        findings.append(Finding("default_label", weaker, labelled & unanswered, expected, label=label))
    return findings


def _pairs(batch: Graded, old: Graded) -> list[Finding]:
    """Each pair of classes that the batch has far more often than both expectations. "None of these" is in no pair."""
    counts = confusion(batch.labels[:, :-1], batch.answers[:, :-1])
    np.fill_diagonal(counts, 0)
    correlation = _correlation_within_classes(old)

    def strength(shows: Bools, among: Bools, expected: float, old_among: Bools) -> float:
        old_rows = _effective_rows(old.groups[old_among], correlation)
        return _far_above(shows[among], batch.groups[among], expected, old_rows, correlation)

    findings = []
    for label, answer in np.argwhere(counts >= LEAST_PAIR_ROWS).tolist():
        answered = batch.answers[:, answer] & ~batch.answers[:, label]
        labelled = batch.labels[:, label] & ~batch.labels[:, answer]
        old_answered = old.answers[:, answer] & ~old.answers[:, label]
        old_labelled = old.labels[:, label] & ~old.labels[:, answer]
        shows = answered & labelled
        old_count = (old_answered & old_labelled).sum()
        of_answered = max(old_count / max(old_answered.sum(), 1), batch.probabilities[answered, label].mean())
        of_labelled = old_count / max(old_labelled.sum(), 1)
        weaker = min(
            strength(shows, answered, of_answered, old_answered), strength(shows, labelled, of_labelled, old_labelled)
        )
        findings.append(Finding("pair", weaker, shows, of_answered * answered.sum(), (answer, label)))
    return findings


def _far_above(shows: Bools, groups: NDArray[np.str_], expected: float, old_rows: float, correlation: float) -> float:
    """How sure it is that more rows show something than expected. 0 unless its odds are several times as high."""
    share = shows.mean()
    if share * (1 - expected) <= LEAST_PAIR_ODDS * expected * (1 - share):
        return 0.0
    return _g_test(share, _effective_rows(groups, correlation), expected, old_rows)


def _correlation_within_classes(old: Graded) -> float:
    """One author's rows of one class are often near copies, and go wrong together."""
    return _correlation_within(np.char.add(old.groups, old.labels.argmax(axis=1).astype(str)), old)


def _disputes_by_class(graded: Graded, old: Graded) -> Floats:
    """For each row, how often the model disputed the old rows of its class, or of its classes on average."""
    # Each class counts one more row, which is disputed as often as any, so that a class with no rows has a share too.
    shares = (old.labels[old.disputed].sum(axis=0) + old.disputed.mean()) / (old.labels.sum(axis=0) + 1)
    return (graded.labels @ shares) / graded.labels.sum(axis=1)


def _correlation_within(clusters: NDArray[np.str_], old: Graded) -> float:
    """The intraclass correlation of disputes: how far two rows of one cluster go wrong together, from 0 to 1."""
    residuals = old.disputed - _disputes_by_class(old, old)
    _, cluster_of_row, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    # The square of a cluster's sum holds the product of each pair of its rows, and each row's own square.
    products = (np.bincount(cluster_of_row, weights=residuals) ** 2).sum() - (residuals**2).sum()
    covariance = products / max((sizes * (sizes - 1)).sum(), 1)
    measured = max(covariance / max((residuals**2).mean(), 1e-9), 0)
    # A few clusters have seldom shown the worst that one can do.
    return float(min(measured + UNSEEN_BAD_CLUSTERS / len(sizes), 1))


def _effective_rows(groups: NDArray[np.str_], correlation: float) -> float:
    """How many independent rows these are worth, by Kish's design effect."""
    if not len(groups):
        return 0.0
    _, sizes = np.unique(groups, return_counts=True)
    usual_size = (sizes**2).sum() / len(groups)
    return float(len(groups) / (1 + correlation * (usual_size - 1)))


def _g_test(share: float, rows: float, other_share: float, other_rows: float) -> float:
    """By how many standard errors two shares differ, each measured on so many rows: the root of the G statistic."""
    counts = np.array([[share, 1 - share], [other_share, 1 - other_share]]) * [[rows], [other_rows]]
    if_alike = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return float(np.sqrt(max(2 * (xlogy(counts, counts) - xlogy(counts, if_alike)).sum(), 0)))
