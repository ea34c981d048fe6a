"""What the exam adds to a refresh: its seconds, against all the others of the same run.

Run it in a project trained with tfidf,frozen: python PATH/TO/bench/exam.py NEXT
It works on copies. Under DVC each stage has a process of its own, so that way is timed too, without DVC's own time.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

from common import in_new_process, publish

MODELS = ("tfidf", "frozen")
STAGES = [
    ["prepare"],
    *(["stage", name, model] for model in MODELS for name in ("cv", "final")),
    ["stage", "best"],
    *(["stage", "evaluate", model] for model in MODELS),
    ["stage", "report"],
]


def seconds_of_the_exam(arguments: list[str]) -> float:
    """Run a command, and return the time that it spent on examining batches and on working out alarms."""
    from dubclf.cli import main
    from dubclf.release import alarms, exams

    spent = []

    def timing(work: Callable[..., object]) -> Callable[..., object]:
        def timed_work(*values: object) -> object:
            started = time.perf_counter()
            result = work(*values)
            spent.append(time.perf_counter() - started)
            return result

        return timed_work

    exams.examine_batches = timing(exams.examine_batches)
    alarms.standing_alarms = timing(alarms.standing_alarms)
    try:
        main(arguments)
    except SystemExit as stop:
        assert not stop.code
    return sum(spent)


def refresh(new_rows: Path, commands: list[list[str]]) -> str:
    with tempfile.TemporaryDirectory() as scratch, chdir(shutil.copytree(".", Path(scratch, "project"))):
        with Path("data/labels.csv").open("ab") as labels:
            labels.write(new_rows.read_bytes().partition(b"\n")[2])
        started = time.perf_counter()
        exam = sum(in_new_process(seconds_of_the_exam, command) for command in commands)
        others = time.perf_counter() - started - exam
    assert exam, "the exam was not timed"
    return f"{exam:.2f} s on {others:.1f} s: {exam / others:.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("next", type=lambda name: Path(name).resolve())
    new_rows = parser.parse_args().next
    publish({"train": refresh(new_rows, [["train"]]), "stage by stage": refresh(new_rows, STAGES)})


if __name__ == "__main__":
    main()
