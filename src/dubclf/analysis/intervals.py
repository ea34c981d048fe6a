"""95% intervals by the cluster bootstrap. Rows of one group are alike, so resampling rows would flatter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from dubclf.analysis.aim import USUAL_AIM, Aim
from dubclf.portable.schema import Answers, Bools, Floats, Target, Targets

RESAMPLES = 1000
# More groups than this are pooled at random into this many, which bounds the cost and keeps the spread.
MOST_GROUPS = 2000
# With fewer groups than this, the intervals run narrow.
FEW_GROUPS = 100


@dataclass(frozen=True)
class Estimate:
    """A measure on the rows as they are, and on each resample. Estimates of one resampling subtract pairwise."""

    value: float
    resampled: Floats
    groups: int

    @property
    def margin(self) -> float:
        """Half the width of the 95% interval: Student's t times the bootstrap's standard error."""
        return self.margin_among(1)

    def margin_among(self, count: int) -> float:
        """The margin under which so many intervals all hold at once, by Bonferroni's correction."""
        # Centred on the value: with rare classes the resamples' own percentiles sit below it.
        t = stdtrit(max(self.groups - 1, 1), 1 - 0.025 / count)
        return min(1.0, float(t * np.nanstd(self.resampled)))

    @property
    def low(self) -> float:
        return self.value - self.margin

    @property
    def high(self) -> float:
        return self.value + self.margin

    def __str__(self) -> str:
        return f"{self.value:.3f} ± {self.margin:.3f}"

    @property
    def signed(self) -> str:
        """As a difference is written: `+0.012 ± 0.008`."""
        return f"{self.value:+z.3f} ± {self.margin:.3f}"

    def verdict(self, above_zero: str, below_zero: str, unclear: str) -> str:
        """The one of three texts that fits where the whole interval lies."""
        if self.low > 0:
            return above_zero
        if self.high < 0:
            return below_zero
        return unclear

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.resampled - other.resampled, self.groups)


@dataclass(frozen=True)
class Measures:
    """One model's score, and its accuracy and macro-F1 by label column."""

    score: Estimate
    accuracy: dict[str, Estimate]
    macro_f1: dict[str, Estimate]

    @property
    def mean_accuracy(self) -> Estimate:
        """The accuracy, averaged over the label columns."""
        value = np.mean([estimate.value for estimate in self.accuracy.values()])
        resampled = np.mean([estimate.resampled for estimate in self.accuracy.values()], axis=0)
        return Estimate(float(value), resampled, self.score.groups)


class Resampling:
    """Fixed resamples of some rows' groups. All that is measured on one `Resampling` can be compared in pairs."""

    def __init__(self, groups: Sequence[str], seed: int = 0, aim: Aim = USUAL_AIM) -> None:
        """`groups` names each row's group."""
        self._aim = aim
        generator = np.random.default_rng(seed)
        numbers = {name: number for number, name in enumerate(sorted(set(groups)))}
        # A cluster is what is drawn: one group, or several when there are more than `MOST_GROUPS`.
        self._cluster_count = min(len(numbers), MOST_GROUPS)
        cluster_of_group = generator.permutation(len(numbers)) % self._cluster_count
        cluster_of_row = cluster_of_group[[numbers[group] for group in groups]]
        # Clusters by rows.
        self._membership = sparse.csr_array((np.ones(len(groups)), (cluster_of_row, np.arange(len(groups)))))
        chances = np.full(self._cluster_count, 1 / self._cluster_count)
        draws = generator.multinomial(self._cluster_count, chances, size=RESAMPLES)
        # Samples by clusters: how often each counts. The first sample is the data as it is, and the resamples follow.
        self._times_drawn = np.vstack([np.ones(self._cluster_count), draws])

    def measure(self, truth: Targets, predicted: Answers) -> Measures:
        """The measures of these answers, each with its interval. A column in which no row has a class is left out."""
        labelled = {name: target for name, target in truth.items() if target.matrix.any()}
        # A resample that has none of a column's labelled rows gives NaN, which `margin` passes over.
        with np.errstate(invalid="ignore"):
            accuracy = {name: self._accuracy(target, predicted[name]) for name, target in labelled.items()}
            macro_f1 = {name: self._macro_f1(target, predicted[name]) for name, target in labelled.items()}
        by_column = accuracy if self._aim.measure == "accuracy" else macro_f1
        return Measures(
            score=self._estimate(np.mean(list(by_column.values()), axis=0)),
            accuracy={name: self._estimate(by_sample) for name, by_sample in accuracy.items()},
            macro_f1={name: self._estimate(by_sample) for name, by_sample in macro_f1.items()},
        )

    def _accuracy(self, target: Target, predicted: Bools) -> Floats:
        correct = self._counts(target.right(predicted)[:, None])
        labelled = self._counts(target.given[:, None])
        return (correct / labelled)[:, 0]

    def _macro_f1(self, target: Target, predicted: Bools) -> Floats:
        predicted = predicted & target.given[:, None]
        support = self._counts(target.matrix)
        hits = self._counts(target.matrix & predicted)
        f1 = 2 * hits / np.maximum(support + self._counts(predicted), 1)
        return f1.sum(axis=1) / (support > 0).sum(axis=1)

    def _counts(self, flags: Bools) -> Floats:
        """From rows by classes to samples by classes: how many of each sample's rows are flagged."""
        by_cluster = self._membership @ sparse.csr_array(flags, dtype=np.float64)
        return self._times_drawn @ by_cluster.toarray()

    def _estimate(self, by_sample: Floats) -> Estimate:
        return Estimate(float(by_sample[0]), by_sample[1:], self._cluster_count)
