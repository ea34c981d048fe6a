"""`dubclf evaluate`: a model's scores on any labelled file."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from dubclf.analysis.aim import USUAL_AIM, Aim
from dubclf.analysis.score import class_metrics
from dubclf.dataset.rows import read_rows
from dubclf.dataset.settings import DataSettings, data_settings
from dubclf.dataset.test_rows import read_scored_rows
from dubclf.fits.settings import best_settings
from dubclf.portable.saved import open_saved
from dubclf.portable.schema import Schema
from dubclf.release.choice import title_of
from dubclf.release.history import read_history
from dubclf.release.kept import KeptModels
from dubclf.release.model import read_release
from dubclf.release.testing import Trial
from dubclf.support.console import json_line, note, printable, warn
from dubclf.support.errors import UserError, class_listing, count, shorten
from dubclf.support.files import write_bytes
from dubclf.support.language import tr
from dubclf.support.layout import DEFAULT_LAYOUT, STATE_FOLDER
from dubclf.support.params import read_params
from dubclf.support.protected import check_output
from dubclf.support.spreadsheet import csv_bytes, workbook_bytes

CLASS_NAME_LENGTH = 40


def evaluate(file: Path, model: Path, as_json: bool, errors: Path | None = None) -> None:
    """Print a model's scores on the file's labelled rows, and warn where they may mislead.

    `model` is a folder, or else a number in `dubclf history`. The rows that it gets wrong are written to `errors`.
    """
    if errors and errors.suffix.lower() not in (".csv", ".xlsx"):
        raise UserError(tr("Name the output .csv or .xlsx."))
    check_output(errors, file, model)
    with _folder_of(model) as folder:
        trial = _try_on(file, folder)
        aim = _aim_for(folder)
    training = trial.training
    scores = trial.scorecard(aim) | {"model": training["name"], "data_digest": training["data"]["digest"]}
    for name, metrics in scores["labels"].items():
        metrics["classes"] = _by_class(trial, name)
    _warn_of_unknown_classes(trial)
    _warn_of_trained_rows(scores["trained_rows"])
    if as_json:
        print(json_line(scores))
    else:
        trained_on = count(training["data"]["rows"], "row")
        print(printable(tr("Model {}: {}, trained on {}", model, title_of(training["name"]), trained_on)))
        _print_scores(scores)
    if errors:
        table = _errors_table(trial)
        write_bytes(errors, workbook_bytes(table) if errors.suffix.lower() == ".xlsx" else csv_bytes(table))
        note(tr("The wrong answers ({:,}) are in {}.", len(table) - 1, errors))


@contextmanager
def _folder_of(model: Path) -> Iterator[Path]:
    """A kept model is only files under their checksums, so it is given a folder for the while."""
    if model.exists() or not str(model).isdecimal():
        yield model
        return
    kept = KeptModels(DEFAULT_LAYOUT.kept)
    numbers = read_history(DEFAULT_LAYOUT).ledger.numbers()
    keys = [key for key in kept.by_key() if numbers.get(key) == int(str(model))]
    if not keys:
        raise UserError(tr("There is no folder and no kept model {}. `dubclf history` lists the kept ones.", model))
    with tempfile.TemporaryDirectory(dir=STATE_FOLDER, ignore_cleanup_errors=True) as folder:
        kept.copy_out(keys[0], Path(folder), replaced=DEFAULT_LAYOUT.best)
        yield Path(folder)


def _try_on(file: Path, folder: Path) -> Trial:
    settings = _settings_for(open_saved(folder).schema)
    project_rows = None
    # Outside a project, or before its rows are prepared, the model alone must do.
    with suppress(UserError):
        project_settings = data_settings(read_params())
        # In the model's project, the file is read as the labels file is: with its aliases, flags and group.
        if project_settings.text == settings.text and project_settings.labels == settings.labels:
            settings = project_settings
        project_rows = read_rows(DEFAULT_LAYOUT.processed)
    test = read_scored_rows(file, settings)
    for warning in test.warnings:
        warn(str(warning))
    if not test.texts:
        raise UserError(tr("{} has no rows with a text and a label.", file))
    if len(set(test.groups)) == 1 and test.groups[0]:
        warn(tr("All these rows are of one group, so the ± goes by rows. It says nothing of other groups."))
        test.groups = [""] * len(test.groups)
    return Trial(folder, test, project_rows, "auto", None)


def _aim_for(folder: Path) -> Aim:
    """The project's, or outside one that which the model was chosen by."""
    with suppress(UserError):
        return best_settings(read_params()).whole_aim
    release = read_release(folder)
    return release.about.aim if release else USUAL_AIM


def _settings_for(schema: Schema) -> DataSettings:
    """What the model itself tells about how to read a file."""
    return DataSettings(
        text=schema.text_columns,
        labels=[column.name for column in schema.columns],
        multi_label={column.name: column.separator for column in schema.columns if column.separator},
    )


def _by_class(trial: Trial, name: str) -> dict[str, dict[str, float]]:
    """For each class that the file has, the weakest first."""
    [column] = [column for column in trial.schema.columns if column.name == name]
    metrics = class_metrics(trial.truth[name], trial.answers_under(trial.schema)[name])
    return {
        column.classes[index]: {
            "precision": float(metrics.precision[index]),
            "recall": float(metrics.recall[index]),
            "f1": float(metrics.f1[index]),
            "rows": int(metrics.support[index]),
        }
        for index in np.argsort(metrics.f1, kind="stable")
        if metrics.support[index]
    }


def _errors_table(trial: Trial) -> list[Sequence[object]]:
    """A header, and a row for each wrong answer, the surest first."""
    answers = trial.answers_under(trial.schema)
    rows: list[list[Any]] = []
    for column in trial.schema.columns:
        truth = trial.truth[column.name]
        labels = column.decode(truth.matrix)
        for row in np.flatnonzero(truth.given & ~truth.right(answers[column.name])).tolist():
            cells = [column.name, column.as_cell(labels[row]), column.as_cell(trial.labels[column.name][row])]
            confidence = round(float(trial.confidences[column.name][row]), 3)
            rows.append([*trial.test.texts[row], *cells, confidence, trial.test.lines[row]])
    header = [*trial.schema.text_columns, "column", "given", "predicted", "confidence", "line"]
    return [header, *sorted(rows, key=lambda cells: cells[-2], reverse=True)]


def _warn_of_unknown_classes(trial: Trial) -> None:
    for column in trial.schema.columns:
        unknown = [name for name in column.classes if name not in trial.classes[column.name]]
        if unknown:
            warn(
                tr(
                    "In {!r} the model has no class {}. Those rows count as errors.",
                    column.name,
                    class_listing(unknown),
                )
            )


def _warn_of_trained_rows(trained_rows: int | None) -> None:
    if trained_rows is None:
        warn(tr("This model does not record its training rows. If it was trained on these, the score is far too high."))
    elif trained_rows:
        warn(
            tr("The model was trained on {:,} of these rows or on their twins, so the score is too high.", trained_rows)
        )


def _print_scores(scores: dict[str, Any]) -> None:
    """The totals, and then a table by class for each label column."""
    headline = tr("Score {:.3f} ± {:.3f} on {}", scores["score"], scores["score_margin"], count(scores["rows"], "row"))
    if scores["trained_rows"] is not None:
        headline += tr(", of which the model was trained on {:,}", scores["trained_rows"])
    print(headline)
    for name, metrics in scores["labels"].items():
        accuracy = f"{metrics['accuracy']:.3f} ± {metrics['accuracy_margin']:.3f}"
        macro_f1 = f"{metrics['macro_f1']:.3f} ± {metrics['macro_f1_margin']:.3f}"
        print(tr("  {}: accuracy {}, macro-F1 {}", printable(name), accuracy, macro_f1))
    for name, metrics in scores["labels"].items():
        table = [[name, *tr("Precision | Recall | F1 | Rows").split(" | ")]]
        for class_name, figures in metrics["classes"].items():
            shares = [f"{figures[key]:.2f}" for key in ("precision", "recall", "f1")]
            table.append([shorten(class_name, CLASS_NAME_LENGTH), *shares, str(figures["rows"])])
        width = max(len(row[0]) for row in table)
        print()
        for first, *others in table:
            print(printable(first.ljust(width) + "".join(cell.rjust(11) for cell in others)))
