"""95% intervals from resampling groups. Rows of one group are alike, so resampling rows would flatter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from dubclf.portable.schema import Answers, Bools, Floats, Targets

RESAMPLES = 1000
# More groups than this are pooled at random into this many, which bounds the cost and keeps the spread.
MOST_GROUPS = 2000
FEW_GROUPS = 100


@dataclass(frozen=True)
class Estimate:
    """A measure on the rows as they are, and on each resample. Estimates of one resampling subtract pairwise."""

    value: float
    resampled: Floats
    groups: int

    @property
    def margin(self) -> float:
        # Centred on the value: with rare classes the resamples' own percentiles sit below it.
        return min(1.0, float(stdtrit(max(self.groups - 1, 1), 0.975) * np.nanstd(self.resampled)))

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
        return f"{self.value:+z.3f} ± {self.margin:.3f}"

    def verdict(self, above_zero: str, below_zero: str, unclear: str) -> str:
        return above_zero if self.low > 0 else below_zero if self.high < 0 else unclear

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.resampled - other.resampled, self.groups)


@dataclass(frozen=True)
class Measures:
    score: Estimate
    accuracy: dict[str, Estimate]
    macro_f1: dict[str, Estimate]

    @property
    def mean_accuracy(self) -> Estimate:
        values, resampled = zip(*((of.value, of.resampled) for of in self.accuracy.values()), strict=True)
        return Estimate(float(np.mean(values)), np.mean(resampled, axis=0), self.score.groups)


class Resampling:
    def __init__(self, groups: Sequence[str], seed: int = 0) -> None:
        generator = np.random.default_rng(seed)
        position = {name: index for index, name in enumerate(sorted(set(groups)))}
        self.count = min(len(position), MOST_GROUPS)
        pool = (generator.permutation(len(position)) % self.count)[[position[group] for group in groups]]
        self.membership = sparse.csr_array((np.ones(len(groups)), (pool, np.arange(len(groups)))))
        draws = generator.multinomial(self.count, np.full(self.count, 1 / self.count), size=RESAMPLES)
        # How often each group counts. The first row is the data as it is.
        self.weights = np.vstack([np.ones(self.count), draws])

    def measure(self, truth: Targets, predicted: Answers) -> Measures:
        accuracy, macro_f1 = {}, {}
        with np.errstate(invalid="ignore"):
            for name, target in ((name, target) for name, target in truth.items() if target.matrix.any()):
                scored = target.given[:, None]
                given, said = target.matrix, predicted[name] & scored
                support = self._totals(given)
                f1 = 2 * self._totals(given & said) / np.maximum(support + self._totals(said), 1)
                macro_f1[name] = f1.sum(axis=1) / (support > 0).sum(axis=1)
                right = target.right(said)[:, None]
                accuracy[name] = (self._totals(right) / self._totals(scored))[:, 0]
        return Measures(
            score=self._estimate(np.mean(list(macro_f1.values()), axis=0)),
            accuracy={name: self._estimate(values) for name, values in accuracy.items()},
            macro_f1={name: self._estimate(values) for name, values in macro_f1.items()},
        )

    def _totals(self, flags: Bools) -> Floats:
        return self.weights @ (self.membership @ sparse.csr_array(flags, dtype=np.float64)).toarray()

    def _estimate(self, values: Floats) -> Estimate:
        return Estimate(float(values[0]), values[1:], self.count)
