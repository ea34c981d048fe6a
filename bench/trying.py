"""How often `dubclf try` calls a mere change of seed better.

python bench/trying.py FILE --label COL [--group COL] [--model mini] [--seeds 13]

The model is cross-validated once for each seed. Each simulated run takes one seed for today's and tries some of the
others, by the rule of `try`, and again with no allowance for their number.
"""

import random

import numpy as np

from common import cross_validated, data_parser, prepared_rows, publish, shipped_entry
from dubclf.analysis.intervals import Resampling
from dubclf.commands.trying import Difference

RUNS = 1000


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--model", default="mini")
    parser.add_argument("--seeds", type=int, default=13)
    arguments = parser.parse_args()
    rows = prepared_rows(arguments)
    resampling = Resampling(rows.groups)
    scores = []
    for seed in range(arguments.seeds):
        oof = cross_validated(rows, shipped_entry(arguments.model, seed=seed))
        scores.append(resampling.measure(rows.targets, oof.predicted).score)
    values = [score.value for score in scores]
    found: dict[str, object] = {"scores": f"{min(values):.3f} to {max(values):.3f}, deviation {np.std(values):.4f}"}
    chance = random.Random(0)
    for tried in sorted({1, 4, arguments.seeds - 1}):
        named = []
        for _ in range(RUNS):
            today, *others = chance.sample(scores, tried + 1)
            by_rule = (Difference.of(other - today, len(rows), tried).verdict == "better" for other in others)
            named.append([any(by_rule), any((other - today).low > 0 for other in others)])
        allowed, plain = np.mean(named, axis=0)
        found[f"{tried} tried"] = f"one is called better in {allowed:.1%} of runs; with no allowance in {plain:.1%}"
    publish(found, arguments.json)


if __name__ == "__main__":
    main()
