"""Append new rows to a trained project, and time the rerun beside dubclf 0.2, and beside tfidf,mini in dubclf 0.1.

python bench/refresh.py FILE NEXT [--keep DIR] [--no-baseline] [--rounds N]

`train` and `repro` are each set against the same command of those releases. Ours and 0.2 take turns, with the same
models. The baseline, 0.1, takes minutes, and runs once in the middle.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import mean

from common import BASELINE, PREVIOUS, dubclf_command, publish, read_columns, source_of, timed
from dubclf.classifiers.checkpoints import CheckpointSettings, find_checkpoint
from dubclf.support.params import parse_params

# The part that ends with a line of this beginning.
PARTS = {
    "data/": "start and prepare",
    "tfidf": "tfidf",
    "frozen": "frozen",
    "models/best": "stack and guard",
    "The summary": "plots and summary",
}


def run(project: Path, *arguments: object, **environment: str) -> dict[str, float]:
    """The seconds of each part."""
    seconds: Counter[str] = Counter()
    last = time.perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    with subprocess.Popen(dubclf_command(*arguments), cwd=project, env=os.environ | environment, **pipes) as process:
        for line in process.stdout:
            if part := next((part for start, part in PARTS.items() if line.startswith(start)), None):
                seconds[part], last = seconds[part] + time.perf_counter() - last, time.perf_counter()
    seconds["exit"] = time.perf_counter() - last
    assert process.returncode == 0, f"{arguments} failed in {project}"
    return {part: round(value, 1) for part, value in [("all", seconds.total()), *seconds.items()]}


def refresh(project: Path, file: Path, new: Path, models: str, command: str, **environment: str) -> dict[str, float]:
    if not project.exists():
        run(project.parent, "init", project, "--data", file, "--models", models, **environment)
        run(project, "repro", **environment)
    copy = project.with_name("timed")
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(project, copy)
    # Copied files count as changed, so their checksums are taken before the clock starts.
    for warm_up in dict.fromkeys(["train", command]):
        run(copy, warm_up, **environment)
    with (copy / "data/labels.csv").open("ab") as labels:
        labels.write(new.read_bytes().partition(b"\n")[2])
    seconds = run(copy, command, **environment)
    final = "final_mini.json" if "mini" in models else "final_best.json"
    return seconds | {"score": round(json.loads((copy / "reports" / final).read_bytes())["score"], 3)}


def means(runs: list[dict[str, float]]) -> dict[str, object]:
    parts = {part: round(mean(run[part] for run in runs), 3 if part == "score" else 1) for part in runs[0]}
    return parts | {"each run": str([run["all"] for run in runs])}


def floor(new: Path) -> dict[str, float]:
    imports = (
        "import torch, transformers.models.bert.modeling_bert, sklearn.feature_extraction.text, pandas, "
        "scipy.linalg, scipy.optimize, matplotlib.figure, openpyxl, pydantic, typer"
    )
    found = {"imports": timed(partial(subprocess.run, [sys.executable, "-c", imports], check=True))}
    from dubclf.classifiers.frozen.layers import LayerMeans

    params = parse_params((Path(__file__).parent.parent / "params.yaml").read_text(encoding="utf-8"))
    settings = CheckpointSettings(checkpoint=params["models"]["frozen"]["checkpoint"])
    layers = LayerMeans(find_checkpoint(settings), settings, "cpu", in_model=False)
    found["one forward pass"] = timed(partial(layers.encode, read_columns(new, "text")[0]))
    return {name: round(value, 1) for name, value in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", type=lambda name: Path(name).resolve(), nargs=2)
    parser.add_argument("--keep", type=Path, help="a folder for the trained projects, which a later run then reuses")
    parser.add_argument("--no-baseline", action="store_true")
    parser.add_argument("--rounds", type=int, default=3, help="on each side of the baseline")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = (arguments.keep or Path(scratch)).resolve()
        folder.mkdir(exist_ok=True)
        ours = partial(refresh, folder / "ours", *arguments.files, "tfidf,frozen")
        previous = partial(
            refresh,
            folder / "previous",
            *arguments.files,
            "tfidf,frozen",
            PYTHONPATH=source_of(PREVIOUS, Path(scratch)),
        )
        baseline = partial(
            refresh, folder / "baseline", *arguments.files, "tfidf,mini", PYTHONPATH=source_of(BASELINE, Path(scratch))
        )
        result: dict[str, object] = {}
        for command in ("train", "repro"):
            our_runs, previous_runs, baseline_run = [], [], None
            for turn in range(2 * arguments.rounds):
                if turn == arguments.rounds and not arguments.no_baseline:
                    baseline_run = baseline(command)
                our_runs.append(ours(command))
                previous_runs.append(previous(command))
            seconds = mean(run["all"] for run in our_runs)
            figures = {"ours": means(our_runs), "0.2": means(previous_runs)}
            figures["times as long as 0.2"] = round(seconds / mean(run["all"] for run in previous_runs), 2)
            if baseline_run:
                figures["baseline"] = {name: baseline_run[name] for name in ("all", "score")}
                figures["times as fast as the baseline"] = round(baseline_run["all"] / seconds, 1)
            result[command] = figures
    publish(result | {"floor": floor(arguments.files[1])})


if __name__ == "__main__":
    main()
