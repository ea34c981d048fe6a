"""A year of snapshots with planted faults: are the alarms and holds right, and is the model in use a good one?

python bench/year.py FILE --label COL [--group COL] [--runs 8] [--keep DIR]

Several --label columns of 0 and 1 make one multi-label column. Each run starts a `tfidf` project on 600 rows, and
appends the rest in snapshots of 15 to 400. Its user sets `data.group`, reviews suspects, makes test rows, and does what
the summary's first lines say. A run has three faults in its batches and one in the project, the same for every file.
It is then played again with none. Groups that never enter it give the true score of the model in use.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean, median

from common import publish
from year_collector import GROSS_FAULTS

# How far below that of the run with no faults the model in use may truly score.
ALLOWED_LOSS = 0.02


def share(count: int, total: int) -> str:
    return f"{count} of {total} ({count / max(total, 1):.1%})"


def named(delays: list[int | None]) -> str:
    rows = [delay for delay in delays if delay is not None]
    return share(len(rows), len(delays)) + (f", after a median of {median(rows):.0f} rows" if rows else "")


def summarise(with_faults: list[dict], without: list[dict]) -> dict[str, object]:
    tallies = [*with_faults, *without]
    false_alarms = [said for tally in tallies for said in tally["false_alarms"]]
    delays = defaultdict(list)
    caught = defaultdict(list)
    losses = []
    for tally, faultless in zip(with_faults, without, strict=True):
        for name, delay in tally["batch_faults"]:
            delays[name].append(delay)
        for name, was_named in tally["project_faults"]:
            caught[name].append(was_named)
        losses += [clean - score for clean, score in zip(faultless["in_use"], tally["in_use"], strict=True)]
    return {
        "false alarms and holds, of the sound snapshots": share(len(false_alarms), sum(t["sound"] for t in tallies)),
        "they said": false_alarms,
        "shifts, swaps and default labels named": named([delay for name in GROSS_FAULTS for delay in delays[name]]),
        "bad batches": {name: named(delays[name]) for name in sorted(delays)},
        "cuts and settings": {name: share(sum(caught[name]), len(caught[name])) for name in sorted(caught)},
        "in use within 2 points of the run with no faults": share(sum(x <= ALLOWED_LOSS for x in losses), len(losses)),
        "the mean loss and the worst": [round(mean(losses), 3), round(max(losses), 3)],
        "gain over the year, with faults and without": [
            round(mean(tally["in_use"][-1] - tally["in_use"][0] for tally in runs), 3)
            for runs in (with_faults, without)
        ],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=lambda name: Path(name).resolve())
    parser.add_argument("--label", required=True, action="append")
    parser.add_argument("--group", default="")
    parser.add_argument("--runs", type=int, default=8)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--keep", type=Path, help="a folder for each run's result, which is then not played again")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(arguments.jobs) as pool:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)

        def play(number: int, faults: str) -> dict:
            result = folder / f"{arguments.file.stem}-{arguments.label[0]}-{number}-{faults}.json"
            if not result.exists():
                script = Path(__file__).with_name("year_run.py")
                command = [sys.executable, script, arguments.file, number, faults, arguments.group, *arguments.label]
                environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
                result.write_bytes(subprocess.check_output(list(map(str, command)), env=environment))
            return json.loads(result.read_bytes())

        runs = [
            [pool.submit(play, number, faults) for faults in ("faults", "none")] for number in range(arguments.runs)
        ]
        publish(summarise([first.result() for first, _ in runs], [second.result() for _, second in runs]))


if __name__ == "__main__":
    main()
