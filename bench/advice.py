"""What the summary's advice truly gains, on groups that never enter the project.

python bench/advice.py FILE... [--seeds 2]

Each trial trains `tfidf` on some groups of the file, with the columns that `init` guesses and 5% of the rows given
another row's labels. It then follows each piece of advice from there. Gains are in points of score, out of 100.
"""

import argparse
import json
import random
import tempfile
from contextlib import chdir
from pathlib import Path

import pandas as pd

from common import publish
from dubclf.analysis.gains import SMALL_CLASS_ROWS, small_and_weak
from dubclf.dataset.guess import guess_columns
from dubclf.dataset.prepare import prepare_latest
from dubclf.dataset.rows import read_rows
from dubclf.pipeline.stages import checked_params
from dubclf.reading.files import open_table
from dubclf.report.results import Results
from dubclf.report.sections.growth import doubling_gain
from dubclf.report.sections.labels import suspects
from dubclf.support.layout import DEFAULT_LAYOUT
from year_run import LABELS, run, set_param

WRONG = 0.05
REVIEWED = 100
UNSEEN_SHARE = 0.3
# The share of the file that the project starts with, by seed.
FIRST_SHARES = (0.3, 0.15)
LEAST_GROUPS = 6


def train(rows: pd.DataFrame) -> tuple[float, Results]:
    """The score on the unseen rows, and all that the summary would be made from."""
    rows.to_csv(LABELS, index=False)
    for stage in (["prepare"], ["stage", "cv", "tfidf"], ["stage", "final", "tfidf"], ["stage", "best"]):
        run(*stage)
    true_score = json.loads(run("evaluate", "unseen.csv", "--json"))["score"]
    return true_score, Results(read_rows(DEFAULT_LAYOUT.processed), DEFAULT_LAYOUT)


def rows_of_weak_classes(results: Results, spare: pd.DataFrame) -> list[int]:
    """The positions of enough spare rows to bring each small, weak class up to size."""
    spare.to_csv(LABELS, index=False)
    prepared = prepare_latest(checked_params())
    lines = prepared.lines["line"].to_numpy()
    positions: set[int] = set()
    for column, spare_column in zip(results.rows.schema.columns, prepared.rows.schema.columns, strict=True):
        truth = results.rows.targets[column.name]
        predicted = results.best.oof.predicted[column.name]
        for index in small_and_weak(truth, predicted, skipped=~truth.matrix.any(axis=0)):
            if column.classes[index] in spare_column.classes:
                has_it = prepared.rows.targets[column.name].matrix[:, spare_column.classes.index(column.classes[index])]
                positions.update(lines[has_it][: SMALL_CLASS_ROWS - truth.matrix[:, index].sum()] - 2)
    return sorted(positions)


def trial(file: Path, seed: int) -> dict[str, float | None]:
    chance = random.Random(seed)
    with open_table(file) as table:
        columns = guess_columns(table)
    # With a row on each line, a row's line is its position and 2.
    rows = pd.read_csv(file, dtype=str, keep_default_na=False).replace(r"\s+", " ", regex=True)
    groups = rows[columns.group or columns.text[0]]
    place = {group: chance.random() for group in groups.unique()}
    rows = rows.iloc[groups.map(place).argsort(kind="stable")]
    is_unseen = groups.isin(groups[rows.index[: round(UNSEEN_SHARE * len(rows))]])[rows.index]
    rows[is_unseen].to_csv("unseen.csv", index=False)
    truth = rows[~is_unseen].reset_index(drop=True)
    collected = truth.copy()
    wrong = chance.sample(range(len(truth)), round(WRONG * len(truth)))
    labels = [name for name in truth if name not in (*columns.text, columns.group)]
    collected.loc[wrong, labels] = truth[labels].sample(len(wrong), random_state=seed).to_numpy()

    run("init", ".", "--data", file, "--models", "tfidf")
    set_param("best", "guard", value=False)
    set_param("runtime", "threads", value=1)
    size = round(FIRST_SHARES[seed % len(FIRST_SHARES)] * len(rows))
    group_starts = truth[columns.group or columns.text[0]].drop_duplicates().index
    size = max(size, int(group_starts[LEAST_GROUPS]))
    first = collected[:size]
    before, results = train(first)
    forecast = doubling_gain(results)
    checked = suspects(results.answered).head(REVIEWED)["line"].unique() - 2
    reviewed = first.copy()
    reviewed.loc[checked] = truth.loc[checked]
    spare = collected[size:]
    wanted = spare.iloc[rows_of_weak_classes(results, spare)]

    after_review, reviewed_results = train(reviewed)
    gains = {
        "review": after_review - before,
        "review, in CV": reviewed_results.best.measures.score.value - results.best.measures.score.value,
        "small classes": train(pd.concat([first, wanted]))[0] - before if len(wanted) else None,
        "doubling": train(collected[: 2 * size])[0] - before,
        "doubling, forecast": forecast,
    }
    return {"rows": size} | {name: None if gain is None else round(100 * gain, 1) for name, gain in gains.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=lambda name: Path(name).resolve())
    parser.add_argument("--seeds", type=int, default=2)
    arguments = parser.parse_args()
    trials = {}
    for file in arguments.files:
        for seed in range(arguments.seeds):
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as project, chdir(project):
                trials[f"{file.stem} {seed}"] = trial(file, seed)
    figures = {name: ", ".join(f"{key}: {value}" for key, value in gains.items()) for name, gains in trials.items()}
    table = pd.DataFrame(trials, dtype=float).T.drop(columns="rows")
    for name, gains in table.items():
        figures[name] = f"{gains.mean():+.1f} on average, from {gains.min():+.1f} to {gains.max():+.1f}"
    error = table["doubling, forecast"] - table["doubling"]
    figures["the forecast"] = f"too low in {(error < 0).sum()} of {error.count()}; off by {error.abs().mean():.1f}"
    publish(figures)


if __name__ == "__main__":
    main()
