"""Does `--min-accuracy` hold? By groups, as dubclf counts, and by rows, as 0.2 did.

python bench/promise.py FILE --label COL --group COL [--asked 0.9]

`tfidf`'s out-of-fold answers for the whole file stand for all texts of its kind. Each run draws as many groups from it
as it has, with replacement, sets the threshold by those, and has held if the whole file is that accurate above it. Half
runs set it by half of the groups, and try it on the other half, whose accuracy is itself uncertain.
"""

import numpy as np

from common import cross_validated, data_parser, prepared_rows, publish, shipped_entry
from dubclf.analysis.fit_calibration import with_coverage
from dubclf.portable.calibration import Calibration
from dubclf.portable.schema import Bools, Floats, Ints

RUNS = 500


def try_out(confidences: Floats, correct: Bools, groups: Ints, asked: list[float], halves: bool) -> dict[str, str]:
    generator = np.random.default_rng(0)
    rows_by_group = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    count = len(rows_by_group)
    # For each way of counting and each accuracy: whether it held, and the share answered, in each run that answered.
    outcomes: dict[str, list[tuple[bool, float]]] = {}
    for _ in range(RUNS):
        drawn = generator.choice(count, count // 2 if halves else count, replace=not halves)
        seen = np.concatenate([rows_by_group[group] for group in drawn])
        names = np.repeat(np.arange(len(drawn)), [len(rows_by_group[group]) for group in drawn]).astype(str).tolist()
        is_tried = ~np.isin(np.arange(len(groups)), seen) if halves else np.ones(len(groups), dtype=bool)
        by_groups = with_coverage(Calibration(), confidences[seen], correct[seen], names)
        by_rows = by_groups.model_copy(update={"effective_rows": []})
        for accuracy in asked:
            for way, calibration in (("groups", by_groups), ("rows", by_rows)):
                runs = outcomes.setdefault(f"{accuracy} by {way}", [])
                threshold = calibration.confidence_for(accuracy)
                if threshold is not None and (answered := is_tried & (confidences >= threshold)).any():
                    runs.append((correct[answered].mean() >= accuracy, answered.sum() / is_tried.sum()))
    return {
        name: f"broken in {sum(not held for held, _ in runs) / RUNS:.1%} of runs; out of reach in "
        f"{1 - len(runs) / RUNS:.1%}; answers {sum(share for _, share in runs) / RUNS:.1%} of rows"
        for name, runs in outcomes.items()
    }


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--asked", type=float, action="append")
    arguments = parser.parse_args()
    rows = prepared_rows(arguments)
    oof = cross_validated(rows, shipped_entry("tfidf"))
    _, groups = np.unique(rows.groups, return_inverse=True)
    results = {}
    for name, truth in rows.targets.items():
        labelled = (
            oof.confidences[name][truth.given],
            truth.right(oof.predicted[name])[truth.given],
            groups[truth.given],
        )
        for title, halves in (("resampled", False), ("halves", True)):
            results[f"{name}, {title}"] = try_out(*labelled, arguments.asked or [0.9, 0.95], halves)
    publish(results)


if __name__ == "__main__":
    main()
