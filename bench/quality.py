"""Each model and their stack on each file, with the columns that `init` guesses.

python bench/quality.py FILE... [--models tfidf,frozen] [--keep DIR] [--shuffle-groups] [--aim accuracy]

--shuffle-groups gives each group one random label, so that every score should be at chance.
"""

import argparse
import json
import random
import subprocess
import tempfile
from contextlib import chdir
from pathlib import Path

from common import as_csv, dubclf_command, publish, read_columns, set_param, timed
from dubclf.dataset.guess import guess_columns
from dubclf.reading.files import open_table

RANDOM_CLASSES = 4


def with_random_labels(file: Path, folder: Path) -> Path:
    with open_table(file) as table:
        columns = guess_columns(table)
    texts, groups = read_columns(file, columns.text[0], columns.group or columns.text[0])
    rows = [
        [text, f"c{random.Random(group).randrange(RANDOM_CLASSES)}", group]
        for text, group in zip(texts, groups, strict=True)
    ]
    path = folder / f"random_{file.stem}.csv"
    path.write_bytes(as_csv([["text", "label", "group"], *rows]))
    return path


def measure(file: Path, models: str, aim: str | None, project: Path) -> dict[str, object]:
    if not project.exists():
        subprocess.run(
            dubclf_command("init", project, "--data", file, "--models", models), check=True, capture_output=True
        )
    if aim:
        with chdir(project):
            set_param("best", "aim", value=aim)
    seconds = timed(lambda: subprocess.run(dubclf_command("train"), cwd=project, check=True, capture_output=True))
    found: dict[str, object] = {"seconds": round(seconds)}
    for name in [*models.split(","), "best"]:
        final = json.loads((project / f"reports/final_{name}.json").read_bytes())
        columns = [
            "{}: accuracy {accuracy:.3f}, macro-F1 {macro_f1:.3f}, error {calibration_error:.3f}".format(column, **of)
            for column, of in final["labels"].items()
        ]
        found[f"best: {final['name']}" if name == "best" else name] = "; ".join([f"{final['score']:.3f}", *columns])
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--models", default="tfidf,frozen")
    parser.add_argument("--keep", type=Path, help="a folder for the projects, whose fits a later run then reuses")
    parser.add_argument("--shuffle-groups", action="store_true")
    parser.add_argument("--aim", choices=["macro_f1", "accuracy"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        files = [
            with_random_labels(file, Path(scratch)) if arguments.shuffle_groups else file for file in arguments.files
        ]
        publish(
            {
                file.name: measure(file, arguments.models, arguments.aim, (arguments.keep or Path(scratch)) / file.stem)
                for file in files
            }
        )


if __name__ == "__main__":
    main()
