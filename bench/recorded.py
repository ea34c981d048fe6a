"""How the time of `review --recorded` grows with the number of verdicts.

python bench/recorded.py FILE --label COL --label COL --group COL

It keeps the labels of the file's first rows, and times the command in this process, with its imports done.
"""

import tempfile
from contextlib import chdir
from pathlib import Path

from common import as_csv, data_parser, publish, read_columns, timed
from dubclf.checking.focus import Focus
from dubclf.commands.correct import correct
from dubclf.commands.init import init
from dubclf.commands.review import review_sheet
from dubclf.pipeline.stages import run_stage

FEW = 570
MANY = 5700


def time_the_sheet(verdicts: list[list[str]]) -> float:
    Path("verdicts.csv").write_bytes(as_csv([["text", "column", "verdict", "label"], *verdicts]))
    correct(Path("verdicts.csv"), None, None)
    outputs = [Path(f"out/{len(verdicts)}-{attempt}.xlsx") for attempt in range(3)]
    return min(timed(lambda output=output: review_sheet(Focus(recorded=True), output)) for output in outputs)


def main() -> None:
    arguments = data_parser(__doc__).parse_args()
    verdicts = []
    for text, *labels in zip(*read_columns(arguments.file, "text", *arguments.label), strict=True):
        verdicts += [[text, column, "keep", label] for column, label in zip(arguments.label, labels, strict=True)]
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch, "project")
        init(project, arguments.file, ["text"], arguments.label, arguments.group, ["tfidf"], "en")
        with chdir(project):
            run_stage("prepare_data")
            few = time_the_sheet(verdicts[:FEW])
            many = time_the_sheet(verdicts[:MANY])
    publish({f"seconds for {FEW}": round(few, 2), f"seconds for {MANY}": round(many, 2), "ratio": round(many / few, 1)})


if __name__ == "__main__":
    main()
