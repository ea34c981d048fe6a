"""`suggest` beside random picking at the same budget, with tfidf.

python bench/suggest.py FILE --label COL --group COL

For each fold: start from 600 of its training rows, add 300 more either way, and score on the fold.
"""

import numpy as np

from common import data_parser, prepared_rows, publish
from dubclf.analysis.fit_calibration import fit_calibration
from dubclf.analysis.picking import pick, uncertainty
from dubclf.analysis.score import score
from dubclf.classifiers.linear import Linear
from dubclf.classifiers.protocol import Examples, Task
from dubclf.dataset.identity import text_key
from dubclf.dataset.rows import Rows
from dubclf.dataset.twins import twin_bits
from dubclf.portable.calibration import Calibration
from dubclf.portable.ngrams import LinearModel
from dubclf.portable.schema import Ints, take

START, BUDGET = 600, 300


def fit(rows: Rows, chosen: Ints) -> LinearModel:
    examples = Examples([rows.texts[row] for row in chosen], take(rows.targets, chosen))
    return Linear().fit(Task(rows.schema, examples))[0]


def suggested(rows: Rows, start: Ints, pool: Ints) -> Ints:
    both = np.concatenate([start, pool])
    marks = (np.arange(len(both)) < len(start)).astype(np.int64)
    pool = both[twin_bits([text_key(rows.texts[row]) for row in both], marks, 0.9) == 0]
    # Calibrated within the labelled rows, as a trained project's model is.
    learn, check = np.split(start, [len(start) * 3 // 4])
    checked = fit(rows, learn).scores([rows.texts[row] for row in check])
    scores, doubts = fit(rows, start).scores([rows.texts[row] for row in pool]), []
    for column in rows.schema.columns:
        calibration = fit_calibration(column, checked[column.name], rows.targets[column.name][check])
        doubts.append(uncertainty(column, calibration.probabilities(scores[column.name])))
    return pool[pick([" ".join(rows.texts[row]) for row in pool], np.mean(doubts, axis=0), BUDGET)]


def main() -> None:
    arguments = data_parser(__doc__).parse_args()
    rows = prepared_rows(arguments)
    results: dict[str, list[float]] = {"start": [], "random": [], "suggest": []}
    for fold in range(rows.manifest.folds):
        start, pool = np.split(np.random.default_rng(fold).permutation(np.flatnonzero(rows.trains(fold))), [START])
        held_out = np.flatnonzero(rows.folds == fold)
        for name, added in {
            "start": pool[:0],
            "random": pool[:BUDGET],
            "suggest": suggested(rows, start, pool),
        }.items():
            scores = fit(rows, np.concatenate([start, added])).scores([rows.texts[row] for row in held_out])
            plain = {column.name: Calibration.plain(column) for column in rows.schema.columns}
            predicted = {column: plain[column].decide(plain[column].probabilities(scores[column])) for column in scores}
            results[name].append(score(take(rows.targets, held_out), predicted))
    wins = int(np.greater(results["suggest"], results["random"]).sum())
    means = {name: round(float(np.mean(values)), 4) for name, values in results.items()}
    publish({"score": means, "folds_where_suggest_wins": wins}, arguments.json)


if __name__ == "__main__":
    main()
