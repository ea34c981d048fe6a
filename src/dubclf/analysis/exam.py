"""A batch as an exam: are its labels what a model that has not seen it would expect?

Cross-validation cannot tell, as a batch teaches the folds its own mistakes. The yardstick is how the same model did,
out of fold, on the old rows. Three things can be found:

    many_wrong    the model disagrees with far more labels than expected
    pair          far more rows than expected are answered with one class and labelled with another
    own_answers   the model disagrees with almost none, where much disagreement was expected

A sound batch can still be unusual in two ways. If its rows were picked by their texts, as `suggest` picks hard ones,
the model's probabilities say what to expect. If they were picked by their class, the old rows of that class say it. So
each test has both expectations, and finds something only if the batch defies both.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from dubclf.analysis.mistakes import confusion
from dubclf.portable.schema import Bools, Floats, Ints

Kind = Literal["many_wrong", "pair", "own_answers"]

# A finding's strength is in standard errors. There are many pairs to be unlucky with, so a pair needs more.
LEAST_STRENGTH: dict[Kind, float] = {"many_wrong": 2.2, "pair": 2.7, "own_answers": 2.2}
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
# A pair is the better account of a batch if it has this part of the excess disagreement.
LEADING_PAIR_PART = 0.6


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

    @classmethod
    def of(
        cls, labels: Bools, answers: Bools, probabilities: Floats, confidences: Floats, groups: list[str]
    ) -> "Graded":
        """From matrices that have no class for "none of these"."""
        return cls(
            np.column_stack([labels, ~labels.any(axis=1)]),
            np.column_stack([answers, ~answers.any(axis=1)]),
            np.column_stack([probabilities, (1 - probabilities).prod(axis=1) * probabilities.any(axis=1)]),
            confidences,
            np.array(groups, dtype=str),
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


def examine(batch: Graded, old: Graded, leeway: float = 0.0) -> list[Finding]:
    """All that is wrong with the batch, with the best account of it first. `leeway` lowers the strength needed."""
    if not len(batch) or not len(old):
        return []
    found = [*_pairs(batch, old), *_too_many_or_too_few(batch, old)]
    found = [finding for finding in found if finding.strength > LEAST_STRENGTH[finding.kind] - leeway]
    found.sort(key=lambda finding: -finding.strength)
    pairs = [finding for finding in found if finding.pair]
    others = [finding for finding in found if not finding.pair]
    if pairs and others:
        both_ways = [finding for finding in pairs if set(finding.pair or ()) == set(pairs[0].pair or ())]
        if sum(map(_excess, both_ways)) < LEADING_PAIR_PART * _excess(others[0]):
            return [*others, *pairs]
    return [*pairs, *others]


def is_relabelled_for_the_worse(disputed_now: Bools, disputed_before: Bools) -> bool:
    """Whether the model disputes some rows' new labels clearly more often than their former ones: McNemar's test.

    Rows whose label has changed are doubtful ones, which the model disputes often even if the change was a mending.
    """
    lost = (disputed_now & ~disputed_before).sum()
    won = (disputed_before & ~disputed_now).sum()
    return bool(lost - won > LEAST_RELABELLING_STRENGTH * np.sqrt(lost + won))


def _excess(finding: Finding) -> float:
    return finding.rows.sum() - finding.expected


def _too_many_or_too_few(batch: Graded, old: Graded) -> list[Finding]:
    """The finding on the share of disputed labels, however weak, if that is far from both expectations."""
    share = batch.disputed.mean()
    doubt = 1 - batch.confidences.mean()
    # The old labels may be disputed more often than the confidence foretells, or less often.
    old_shortfall = old.disputed.mean() - (1 - old.confidences.mean())
    by_class = _disputes_by_class(batch, old).mean()
    most = min(max(doubt, doubt + old_shortfall, by_class), 1)
    least = max(min(doubt, doubt + old_shortfall, by_class), 0)

    correlation = _correlation_within(old.groups, old)
    rows = _effective_rows(batch.groups, correlation)
    old_rows = _effective_rows(old.groups, correlation)
    if share > most + max(LEAST_EXCESS, LEAST_EXCESS_ROWS / len(batch)):
        return [Finding("many_wrong", _g_test(share, rows, most, old_rows), batch.disputed, most * len(batch))]
    if share < min(OWN_ANSWERS_PART * least, OWN_ANSWERS_SHARE):
        strength = _g_test(share, rows, 2 * OWN_ANSWERS_PART * least, old_rows)
        return [Finding("own_answers", strength, ~batch.disputed, (1 - least) * len(batch))]
    return []


def _pairs(batch: Graded, old: Graded) -> list[Finding]:
    """A finding, however weak, for each pair of classes that the batch has far more often than both expectations."""
    counts = confusion(batch.labels, batch.answers)
    np.fill_diagonal(counts, 0)
    # One author's rows of one class are often near copies, and go wrong together.
    correlation = _correlation_within(np.char.add(old.groups, old.labels.argmax(axis=1).astype(str)), old)

    def strength(shows: Bools, among: Bools, expected: float, old_among: Bools) -> float:
        share = shows[among].mean()
        rows = _effective_rows(batch.groups[among], correlation)
        old_rows = _effective_rows(old.groups[old_among], correlation)
        is_far_above = share * (1 - expected) > LEAST_PAIR_ODDS * expected * (1 - share)
        return _g_test(share, rows, expected, old_rows) if is_far_above else 0.0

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
