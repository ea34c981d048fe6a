"""A year of snapshots with planted faults: are the alarms and holds right, and is the model in use a good one?

python bench/year.py FILE --label COL --group COL [--seeds 5] [--runs 2] [--release ours|0.2] [--keep DIR]

Each run starts a `tfidf` project on 600 rows, and appends the rest in at least 20 snapshots of 15 to 400 rows. Its user
sets `data.group`, reviews suspects, makes test rows, and does what the summary's first lines say. Each run has two
faults in its batches and one in the project. Groups that never enter it give each installed model's true score.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, product
from pathlib import Path

from common import PREVIOUS, publish, source_of

# How far below the best earlier model an installed one may truly score.
ALLOWED_LOSS = 0.02


def share(count: int, total: int) -> str:
    return f"{count} of {total} ({count / max(total, 1):.1%})"


def summarise(tallies: list[dict]) -> dict[str, object]:
    false_alarms = [said for tally in tallies for said in tally["false_alarms"]]
    faults = [fault for tally in tallies for fault in tally["faults"]]
    planted = Counter(name for name, _ in faults)
    named = Counter(name for name, was_named in faults if was_named)
    losses = [
        best_earlier - score
        for tally in tallies
        for best_earlier, score in zip(accumulate(tally["installed"], max), tally["installed"][1:], strict=False)
    ]
    return {
        "snapshots": sum(tally["snapshots"] for tally in tallies),
        "clean batches with a new alarm or hold": share(len(false_alarms), sum(t["clean_batches"] for t in tallies)),
        "they said": false_alarms,
        "faults named": share(named.total(), planted.total()),
        "by fault": {name: share(named[name], planted[name]) for name in sorted(planted)},
        "installed within 2 points of the best earlier": share(sum(x <= ALLOWED_LOSS for x in losses), len(losses)),
        "the worst loss": round(max(losses), 3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=lambda name: Path(name).resolve())
    parser.add_argument("--label", required=True)
    parser.add_argument("--group", required=True)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--runs", type=int, default=2, help="for each seed")
    parser.add_argument("--release", choices=["ours", "0.2"], action="append", help="by default, both")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--keep", type=Path, help="a folder for each run's result, which is then not played again")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(arguments.jobs) as pool:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        sources = {"ours": str(Path(__file__).parent.parent / "src"), "0.2": source_of(PREVIOUS, Path(scratch))}

        def play(release: str, number: int, seed: int) -> dict:
            result = folder / f"{arguments.file.stem}-{arguments.label}-{release}-{seed}-{number}.json"
            if not result.exists():
                script = Path(__file__).with_name("year_run.py")
                command = [sys.executable, script, arguments.file, arguments.label, arguments.group, seed, number]
                environment = {"PYTHONPATH": sources[release], "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
                result.write_bytes(subprocess.check_output(list(map(str, command)), env=os.environ | environment))
            return json.loads(result.read_bytes())

        runs = list(product(range(arguments.runs), range(arguments.seeds)))
        playing = {name: [pool.submit(play, name, *run) for run in runs] for name in arguments.release or sources}
        publish({name: summarise([run.result() for run in started]) for name, started in playing.items()})


if __name__ == "__main__":
    main()
