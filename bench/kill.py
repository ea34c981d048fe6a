"""Kill a real retrain at seeded moments. Each time a whole best model must be there, and the end must be the same.

python bench/kill.py OLD_FILE NEW_ROWS_FILE --label COL --group COL [--rows 400]

The project trains a small random BERT. Each `dvc repro` carries on from the last kill. Whenever one gets to its end,
its predictions are compared with an unbroken run's, and the retrain starts over.
"""

import random
import shutil
import subprocess
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

import dubclf
from common import as_csv, data_parser, dubclf_command, publish, read_columns, timed
from shapes import make_checkpoint

SMALL = {"vocab_size": 30_000, "hidden_size": 96, "num_hidden_layers": 1, "intermediate_size": 128}


def repro(project: Path, seconds: float | None = None) -> str | None:
    """Return the stage that was killed after `seconds`, or None if the run ended."""
    log = project.parent / "log.txt"
    with log.open("wb") as output:
        run = psutil.Popen(dubclf_command("repro"), cwd=project, stdout=output, stderr=output)
        with suppress(psutil.TimeoutExpired):
            assert run.wait(seconds) == 0, log.read_text(encoding="utf-8")
            return None
        psutil.wait_procs(kill_tree(run), timeout=30)
    return log.read_text(encoding="utf-8").rpartition("Running stage '")[2].partition("'")[0] or "start"


def kill_tree(process: psutil.Process) -> list[psutil.Process]:
    killed = [process]
    with suppress(psutil.NoSuchProcess):
        process.suspend()  # so that it starts no child that would be missed
        for child in process.children():
            killed += kill_tree(child)
        process.kill()
    return killed


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("new_rows", type=Path)
    parser.add_argument("--rows", type=int, default=400)
    parser.add_argument("--kills", type=int, default=20)
    arguments = parser.parse_args()
    header = ["text", *arguments.label, arguments.group]
    old, new = (list(zip(*read_columns(path, *header), strict=True)) for path in (arguments.file, arguments.new_rows))
    old, texts = old[: arguments.rows], [row[0] for row in new]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        start, work = Path(scratch, "start"), Path(scratch, "work")

        def predictions(project: Path) -> object:
            return dubclf.load(project / "models/best").predict_proba(texts)

        def from_the_start() -> None:
            shutil.rmtree(work, ignore_errors=True)
            shutil.copytree(start, work)

        (start / "data").mkdir(parents=True)
        (start / "data/labels.csv").write_bytes(as_csv([header, *old]))
        columns = [part for label in arguments.label for part in ("--label", label)]
        subprocess.run(
            dubclf_command(
                "init",
                start,
                "--data",
                start / "data/labels.csv",
                *columns,
                "--group",
                arguments.group,
                "--models",
                "tiny2",
            ),
            check=True,
            capture_output=True,
        )
        checkpoint = make_checkpoint(Path(scratch, "bert"), "tiny2", [row[0] for row in old], **SMALL)
        params = (start / "params.yaml").read_text(encoding="utf-8")
        params = params.replace("cointegrated/rubert-tiny2", f"'{checkpoint}'").replace("epochs: 20", "epochs: 4")
        (start / "params.yaml").write_text(params, encoding="utf-8")
        repro(start)
        before = predictions(start)
        (start / "data/labels.csv").write_bytes(as_csv([header, *old, *new[: arguments.rows // 4]]))
        from_the_start()
        seconds = timed(lambda: repro(work))
        after = predictions(work)
        assert before != after

        chance, found, resumed = random.Random(0), Counter[str](), 0
        from_the_start()
        while True:
            last = found.total() == arguments.kills
            stage = repro(work, None if last else chance.uniform(0.05, 0.45) * seconds)
            survivor = predictions(work)
            if stage:
                assert survivor in (before, after), f"after a kill in {stage} the best model is neither old nor new"
                found[f"{stage}: {'old' if survivor == before else 'new'} model"] += 1
                continue
            assert survivor == after, "the run ended differently from an unbroken one"
            resumed += 1
            if last:
                break
            from_the_start()
    publish(
        {"retrain_seconds": round(seconds), "whole_after_a_kill_in": found, "ended_as_an_unbroken_run": resumed},
        arguments.json,
    )


if __name__ == "__main__":
    main()
