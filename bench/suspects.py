"""Replace 5% of a column's labels at random, and count the planted ones among the first 100 suspects.

python bench/suspects.py FILE --label COL --group COL [--with-mini]

cleanlab, from the `bench` extra, ranks the same probabilities.
"""

import numpy as np
import pyarrow as pa
from cleanlab.filter import find_label_issues

from common import cross_validated, data_parser, prepared_rows, publish, shipped_entry
from dubclf.analysis.oof import OutOfFold
from dubclf.analysis.stacking import fit_blend
from dubclf.analysis.suspects import find_suspects
from dubclf.dataset.rows import Rows
from dubclf.portable.schema import Bools

NOISE = 0.05
FIRST = 100


def with_planted_errors(rows: Rows, seed: int) -> tuple[Rows, Bools]:
    generator, column = np.random.default_rng(seed), rows.schema.columns[0]
    labels = rows.targets[column.name].matrix.argmax(axis=1)
    planted = generator.permutation(len(rows)) < NOISE * len(rows)
    labels[planted] = (labels[planted] + generator.integers(1, len(column.classes), planted.sum())) % len(
        column.classes
    )
    field = f"label.{column.name}"
    table = rows.table.set_column(
        rows.table.column_names.index(field), field, pa.array([column.classes[at] for at in labels])
    )
    return Rows(rows.manifest, table), planted


def hits(rows: Rows, oof: OutOfFold, planted: Bools) -> dict[str, int]:
    column = rows.schema.columns[0]
    truth, probabilities = rows.targets[column.name], oof.probabilities[column.name]
    rankings = {"ours": find_suspects(column, truth, probabilities, oof.predicted[column.name]).rows}
    for method in ("self_confidence", "normalized_margin"):
        rankings[f"cleanlab_{method}"] = find_label_issues(
            truth.matrix.argmax(axis=1), probabilities, return_indices_ranked_by=method, n_jobs=1
        )
    return {name: int(planted[ranking[:FIRST]].sum()) for name, ranking in rankings.items()}


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--with-mini", action="store_true", help="also blend the first seed's tfidf with mini")
    arguments = parser.parse_args()
    clean, runs, result = prepared_rows(arguments), [], {}
    for seed in range(5):
        rows, planted = with_planted_errors(clean, seed)
        linear = cross_validated(rows, shipped_entry("tfidf"))
        runs.append(hits(rows, linear, planted))
        if seed == 0 and arguments.with_mini:
            members = {"mini": cross_validated(rows, shipped_entry("mini")).logits, "tfidf": linear.logits}
            result["mini_and_tfidf"] = hits(rows, OutOfFold.of_stack(rows, members, fit_blend), planted)
    result["tfidf_by_seed"] = {name: " ".join(str(run[name]) for run in runs) for name in runs[0]}
    result["tfidf_mean"] = {name: float(np.mean([run[name] for run in runs])) for name in runs[0]}
    publish(result, arguments.json)


if __name__ == "__main__":
    main()
