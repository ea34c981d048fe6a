"""The time and memory of one fold of the frozen model at ten times the rows, with an empty cache and a full one.

python bench/frozen.py FILE --label COL --group COL [--layers N]

Four layers give features as wide as twelve do, in a third of the time.
"""

import tempfile
from contextlib import chdir

from common import (
    as_csv,
    data_parser,
    fold_scores,
    in_new_process,
    peak_memory_mb,
    prepared_rows,
    publish,
    read_columns,
    shipped_entry,
    timed,
)
from dubclf.dataset.rows import Rows
from prepare import grown


def one_fold(rows: Rows, layers: int | None) -> dict[str, float]:
    entry = shipped_entry("frozen", layers=layers)
    entry.try_out()  # so that importing is not timed
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, chdir(scratch):
        first = timed(lambda: fold_scores(rows, entry, 1))
        cached = timed(lambda: fold_scores(rows, entry, 1))
    return {"seconds": round(first, 1), "seconds_cached": round(cached, 1), "peak_memory_mb": round(peak_memory_mb())}


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--layers", type=int)
    arguments = parser.parse_args()
    header = ["text", *arguments.label, arguments.group]
    table = [list(row) for row in zip(*read_columns(arguments.file, *header), strict=True)]

    def measure(times: int) -> dict[str, float]:
        content = as_csv([header, *grown(table, times * len(table))])
        return in_new_process(one_fold, prepared_rows(arguments, content), arguments.layers)

    small = measure(1)
    large = measure(10)
    ratios = {name: round(large[name] / small[name], 1) for name in small}
    publish({"as_it_is": small, "ten_times": large, "ratio": ratios}, arguments.json)


if __name__ == "__main__":
    main()
