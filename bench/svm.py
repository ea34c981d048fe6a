"""Our ADMM solver beside liblinear, on the same TF-IDF features of each fold.

python bench/svm.py FILE --label COL --group COL

The solver is worth its code only while it saves over a tenth of what bench/refresh.py measures. A refresh also makes
the final fit and two small ones for the learning curve, so it saves somewhat more than the folds here do.
"""

import time
from collections import Counter

import numpy as np
import sklearn.svm  # noqa: F401  (so that importing is not timed)

from common import data_parser, prepared_rows, publish
from dubclf.classifiers.svm import solve_with_admm, solve_with_liblinear
from dubclf.classifiers.tfidf import fit_tfidf
from dubclf.dataset.rows import Rows
from dubclf.portable.ngrams import LinearModel
from dubclf.portable.schema import Scores

SOLVERS = {
    "admm": lambda *problem: solve_with_admm(*problem, c=1.0),
    "liblinear": lambda *problem: solve_with_liblinear(*problem, c=1.0, seed=42),
}


def solve_fold(rows: Rows, fold: int) -> tuple[dict[str, float], dict[str, Scores]]:
    """By solver, its CPU seconds and its scores of the held-out rows."""
    train = np.flatnonzero(rows.folds != fold)
    held_out_texts = [rows.texts[row] for row in np.flatnonzero(rows.folds == fold)]
    tfidf = fit_tfidf([rows.texts[row] for row in train])
    targets = [rows.targets[column.name][train] for column in rows.schema.columns]
    positive = np.hstack([target.matrix for target in targets])
    counted = np.hstack([np.broadcast_to(target.given[:, None], target.matrix.shape) for target in targets])
    learnable = (positive & counted).any(axis=0) & (~positive & counted).any(axis=0)
    costs = counted[:, learnable].astype(np.float32)

    seconds = {}
    scores = {}
    for name, solve in SOLVERS.items():
        weights = np.zeros((tfidf.features.shape[1] + 1, len(learnable)), dtype=np.float32)
        weights[-1] = -2  # so that a class with nothing to learn from is never the answer
        started = time.process_time()
        weights[:, learnable] = solve(tfidf.features, positive[:, learnable], costs)
        seconds[name] = time.process_time() - started
        scores[name] = LinearModel(tfidf.views, weights, rows.schema).scores(held_out_texts)
    return seconds, scores


def main() -> None:
    arguments = data_parser(__doc__).parse_args()
    rows = prepared_rows(arguments)
    seconds: Counter[str] = Counter()
    differences = []
    same_answers = []
    for fold in range(rows.manifest.folds):
        fold_seconds, scores = solve_fold(rows, fold)
        seconds.update(fold_seconds)
        for column, ours in scores["admm"].items():
            theirs = scores["liblinear"][column]
            differences.append(float(np.abs(ours - theirs).max()))
            same_answers.extend(ours.argmax(axis=1) == theirs.argmax(axis=1))
    result = {
        "cpu_seconds": {name: round(total, 2) for name, total in seconds.items()},
        "times_as_fast": round(seconds["liblinear"] / seconds["admm"], 2),
        "largest_score_difference": round(max(differences), 4),
        "same_top_class": round(float(np.mean(same_answers)), 4),
    }
    publish(result, arguments.json)


if __name__ == "__main__":
    main()
