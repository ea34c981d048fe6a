"""Do the promises hold? That of `--min-accuracy`: by groups, as dubclf counts, and by rows, as 0.2 did.

python bench/promise.py FILE --label COL --group COL [--asked 0.9] [--recall]

`tfidf`'s out-of-fold answers for the whole file stand for all texts of its kind. Each run draws as many groups from it
as it has, with replacement, sets the threshold by those, and has held if the whole file is that accurate above it. Half
runs set it by half of the groups, and try it on the other half, whose accuracy is itself uncertain.

With `--recall`, the same is done for `best.recall`, for each of the column's largest classes in turn.
"""

from itertools import product

import numpy as np

from common import cross_validated, data_parser, prepared_rows, publish, shipped_entry
from dubclf.analysis.aim import Aim
from dubclf.analysis.fit_calibration import with_coverage
from dubclf.analysis.oof import OutOfFold
from dubclf.analysis.recall import can_promise
from dubclf.analysis.score import class_metrics
from dubclf.analysis.stacking import fit_stack
from dubclf.dataset.rows import Rows
from dubclf.portable.calibration import Calibration, calibrate
from dubclf.portable.schema import Bools, Floats, Ints, LabelColumn, Schema, take

RUNS = 500
RECALL_RUNS = 100
RECALL_CLASSES = 6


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


def try_recall(rows: Rows, column: LabelColumn, oof: OutOfFold, asked: float, halves: bool) -> str:
    """The stack is fitted as a run fits it, on the drawn groups' answers."""
    generator = np.random.default_rng(0)
    schema = Schema(text_columns=["text"], columns=[column])
    truth = rows.targets[column.name]
    scores = {column.name: oof.logits[column.name]}
    _, groups = np.unique(rows.groups, return_inverse=True)
    rows_by_group = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
    count = len(rows_by_group)
    largest = np.argsort(-truth.matrix.sum(axis=0))[:RECALL_CLASSES].tolist()
    # The recall and the precision of each run that gave no warning.
    promised = []
    for index in largest * RECALL_RUNS:
        drawn = generator.choice(count, count // 2 if halves else count, replace=not halves)
        seen = np.concatenate([rows_by_group[group] for group in drawn])
        names = np.repeat(np.arange(len(drawn)), [len(rows_by_group[group]) for group in drawn]).astype(str)
        members = names[truth.matrix[seen, index]].tolist()
        if not (members and can_promise(asked, members)):
            continue
        aim = Aim(measure="accuracy", recall={column.name: {column.classes[index]: asked}})
        stack = fit_stack(schema, {"": take(scores, seen)}, {column.name: truth[seen]}, aim, names.tolist())
        answers = calibrate(stack.calibrations, stack.scores({"": scores})).answers[column.name]
        is_tried = ~np.isin(np.arange(len(groups)), seen) if halves else np.ones(len(groups), dtype=bool)
        metrics = class_metrics(truth[is_tried], answers[is_tried])
        promised.append((metrics.recall[index], metrics.precision[index]))
    warned = f"warned in {1 - len(promised) / (len(largest) * RECALL_RUNS):.0%} of runs"
    if not promised:
        return warned
    recalls, precisions = np.transpose(promised)
    return (
        f"{warned}; of the others broken in {(recalls < asked).mean():.1%}, with a mean recall of {recalls.mean():.1%} "
        f"at a precision of {precisions.mean():.1%}"
    )


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--asked", type=float, action="append")
    parser.add_argument("--recall", action="store_true")
    arguments = parser.parse_args()
    rows = prepared_rows(arguments)
    oof = cross_validated(rows, shipped_entry("tfidf"))
    if arguments.recall:
        cases = product(rows.schema.columns, arguments.asked or [0.8, 0.9, 0.95], (False, True))
        publish(
            {
                f"{column.name}, {asked}, {'halves' if halves else 'resampled'}": try_recall(
                    rows, column, oof, asked, halves
                )
                for column, asked, halves in cases
            }
        )
        return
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
