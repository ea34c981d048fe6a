"""An epoch's time at ten times the rows, and peak memory over ten folds, on a random model of tiny2's shape.

python bench/scaling.py FILE --label COL --group COL
"""

import tempfile
from pathlib import Path

import numpy as np

from common import (
    data_parser,
    fold_scores,
    in_new_process,
    peak_memory_mb,
    prepared_rows,
    publish,
    shipped_entry,
    timed,
)
from dubclf.classifiers.checkpoints import find_checkpoint
from dubclf.classifiers.encoder.fit import start_fit
from dubclf.classifiers.encoder.kind import Encoder
from dubclf.classifiers.encoder.loop import run_epochs
from dubclf.classifiers.encoder.pretrained import open_pretrained
from dubclf.classifiers.protocol import Examples, Task
from dubclf.dataset.rows import Rows
from dubclf.portable.schema import take
from shapes import make_checkpoint


def epoch_seconds(rows: Rows, settings: Encoder, times: int) -> float:
    chosen = np.tile(np.arange(len(rows)), times)
    task = Task(rows.schema, Examples([rows.texts[row] for row in chosen], take(rows.targets, chosen)))
    stepper = start_fit(open_pretrained(find_checkpoint(settings), settings), settings, task)
    return timed(lambda: run_epochs(stepper, task, None))


def peaks_by_fold(rows: Rows, settings: Encoder) -> list[int]:
    peaks = []
    for fit in range(10):
        fold_scores(rows, settings, fit % rows.manifest.folds)
        peaks.append(round(peak_memory_mb()))
    return peaks


def main() -> None:
    arguments = data_parser(__doc__).parse_args()
    rows = prepared_rows(arguments)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = make_checkpoint(Path(scratch, "model"), "tiny2", [text for (text,) in rows.texts])
        settings = shipped_entry("tiny2", checkpoint=str(folder), epochs=1)
        before, tenfold, after = (epoch_seconds(rows, settings, times) for times in (1, 10, 1))
        part = Rows(rows.manifest, rows.table.slice(0, 1000))
        peaks = in_new_process(peaks_by_fold, part, settings.model_copy(update={"epochs": 2}))
    result = {
        "epoch_seconds": {len(rows): round((before + after) / 2, 1), 10 * len(rows): round(tenfold, 1)},
        "ten_times_the_rows_takes": round(2 * tenfold / (before + after), 1),
        "peak_memory_mb_by_fold": " ".join(map(str, peaks)),
        "fold_10_over_fold_2": round(peaks[9] / peaks[1], 3),
    }
    publish(result, arguments.json)


if __name__ == "__main__":
    main()
