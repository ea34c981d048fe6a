"""How often the 95% intervals cover the truth, on simulated groups that differ in size, classes and difficulty.

python bench/intervals.py [--groups 300] [--classes 18]
"""

import argparse

import numpy as np

from common import publish
from dubclf.analysis.intervals import Resampling
from dubclf.analysis.score import accuracy, macro_f1
from dubclf.portable.schema import Answers, Target, Targets


def simulate(generator: np.random.Generator, groups: int, classes: int) -> tuple[list[str], Targets, Answers, Answers]:
    """Group names, labels, and the predictions of two related models."""
    shares = 1 / np.arange(3, classes + 3)
    shares /= shares.sum()
    group = np.repeat(np.arange(groups), generator.geometric(1 / 12, groups))
    favourite = generator.choice(classes, groups, p=shares)[group]
    labels = np.where(generator.random(len(group)) < 0.3, favourite, generator.choice(classes, len(group), p=shares))
    ease, hardness = generator.beta(6, 2, groups)[group], generator.random(len(group))

    def predictions(handicap: float) -> Answers:
        right = hardness + generator.normal(0, 0.15, len(group)) < ease - handicap
        return {
            "label": np.eye(classes, dtype=bool)[
                np.where(right, labels, generator.choice(classes, len(group), p=shares))
            ]
        }

    truth = Target(np.eye(classes, dtype=bool)[labels], np.ones(len(labels), dtype=bool))
    return list(map(str, group)), {"label": truth}, predictions(0), predictions(0.03)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", type=int, default=300)
    parser.add_argument("--classes", type=int, default=18)
    parser.add_argument("--trials", type=int, default=600)
    arguments = parser.parse_args()
    generator = np.random.default_rng(0)
    _, labels, first, second = simulate(generator, 150_000, arguments.classes)
    f1, other_f1 = (macro_f1(labels["label"], model["label"]) for model in (first, second))
    truth = {"accuracy": accuracy(labels["label"], first["label"]), "macro_f1": f1, "paired_difference": f1 - other_f1}
    covered = dict.fromkeys(truth, 0)
    for trial in range(arguments.trials):
        groups, labels, first, second = simulate(generator, arguments.groups, arguments.classes)
        resampling = Resampling(groups, seed=trial)
        one, other = resampling.measure(labels, first), resampling.measure(labels, second)
        for name, estimate in zip(truth, (one.accuracy["label"], one.score, one.score - other.score), strict=True):
            covered[name] += estimate.low <= truth[name] <= estimate.high
    publish(vars(arguments) | {"coverage": {name: round(hits / arguments.trials, 3) for name, hits in covered.items()}})


if __name__ == "__main__":
    main()
