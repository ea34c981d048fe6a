"""How often the alarm is raised for bad and clean batches, and whether the guard holds a clean one back.

python bench/batches.py FILE... [--models tfidf] [--seeds 20]

Whole groups of the files' rows are held out as a pool, and each batch is appended to a project trained on the rest.
"""

import argparse
import io
import os
import random
import shutil
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

from common import as_csv, publish, read_columns
from dubclf.commands.init import init
from dubclf.commands.suggest import suggest
from dubclf.dataset.settings import data_settings
from dubclf.fits.run import Run
from dubclf.pipeline.stages import STAGES, checked_params
from dubclf.report.results import Results
from dubclf.report.sections.batches import bad_batches

BATCH_ROWS, POOL_ROWS, WRONG_SHARE = 374, 1100, 0.25
STATE = ("data", "models", "reports", ".dubclf/ledger")
Table = list[list[str]]


def run_on(header: list[str], rows: Table) -> tuple[bool, bool]:
    """Whether the alarm was raised, and whether the model was held back. Nothing is drawn."""
    Path("data/labels.csv").unlink()
    Path("data/labels.csv").write_bytes(as_csv([header, *rows]))
    run = Run(checked_params())
    for stage in (stage for stage in STAGES if stage.package != "report"):
        stage.work_through(run)
    results = Results(run.rows, run.layout)
    return bool(bad_batches(results)), bool(results.held_back)


def by_random_groups(rows: Table, chance: random.Random) -> Table:
    place = {group: chance.random() for group in sorted({row[-1] for row in rows})}
    return sorted(rows, key=lambda row: place[row[-1]])


def picked(pool: Table) -> Table:
    Path("pool.csv").write_bytes(as_csv([["text"], *(row[:1] for row in pool)]))
    suggest(Path("pool.csv"), Path("models/best"), BATCH_ROWS, [], Path("picked.csv"))
    return [pool[int(line) - 2] for line in read_columns(Path("picked.csv"), "line")[0]]


def copy_state(source: Path, target: Path) -> None:
    for name in STATE:
        shutil.rmtree(target / name, ignore_errors=True)
        shutil.copytree(source / name, target / name, copy_function=os.link)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", type=lambda name: Path(name).resolve(), nargs="+")
    parser.add_argument("--models", default="tfidf")
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    counts = {kind: {"alarms": 0, "held_back": 0} for kind in ("a quarter wrong", "clean, random", "clean, by suggest")}
    with (
        tempfile.TemporaryDirectory() as scratch,
        chdir(scratch),
        redirect_stderr(io.StringIO()),
        redirect_stdout(io.StringIO()),
    ):
        init(Path(), arguments.files[0], [], [], None, arguments.models.split(","))
        data = data_settings(checked_params())
        header = data.columns
        rows = [list(row) for file in arguments.files for row in zip(*read_columns(file, *header), strict=True)]
        rows = by_random_groups(rows, random.Random(0))
        pool, base = rows[:POOL_ROWS], rows[POOL_ROWS:]
        run_on(header, base)
        copy_state(Path(), Path("base"))
        for seed in range(arguments.seeds):
            chance = random.Random(seed + 1)
            shuffled = by_random_groups(pool, chance)
            wrong = [list(row) for row in shuffled[:BATCH_ROWS]]
            for row in chance.sample(wrong, round(WRONG_SHARE * BATCH_ROWS)):
                row[1:-1] = chance.choice([other[1:-1] for other in base if other[1:-1] != row[1:-1]])
            batches = [wrong, shuffled[:BATCH_ROWS], picked(shuffled[: 2 * BATCH_ROWS])]
            for found, batch in zip(counts.values(), batches, strict=True):
                alarm, held_back = run_on(header, base + batch)
                found["alarms"] += alarm
                found["held_back"] += held_back
                copy_state(Path("base"), Path())
    publish({"models": arguments.models, "batches_of_each_kind": arguments.seeds, "base_rows": len(base)} | counts)


if __name__ == "__main__":
    main()
