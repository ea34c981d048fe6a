"""`dubclf evaluate`: a model's scores on any labelled file."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from dubclf.dataset.rows import read_rows
from dubclf.dataset.settings import DataSettings, data_settings
from dubclf.dataset.test_rows import read_scored_rows
from dubclf.portable.saved import open_saved
from dubclf.portable.schema import Schema
from dubclf.release.testing import Trial
from dubclf.support.console import json_line, printable, warn
from dubclf.support.errors import UserError, count, listing
from dubclf.support.language import tr
from dubclf.support.layout import DEFAULT_LAYOUT
from dubclf.support.params import read_params


def evaluate(file: Path, model: Path, as_json: bool) -> None:
    """Print the scores of the model in this folder on the file's labelled rows, and warn where they may mislead."""
    schema = open_saved(model).schema
    settings = _settings_for(schema)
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
    trial = Trial(model, test, project_rows, "auto", None)
    scores = trial.scorecard()
    _warn_of_unknown_classes(trial)
    _warn_of_trained_rows(scores["trained_rows"])
    if as_json:
        print(json_line(scores))
    else:
        _print_scores(scores)


def _settings_for(schema: Schema) -> DataSettings:
    """What the model itself tells about how to read a file."""
    return DataSettings(
        text=schema.text_columns,
        labels=[column.name for column in schema.columns],
        multi_label={column.name: column.separator for column in schema.columns if column.separator},
    )


def _warn_of_unknown_classes(trial: Trial) -> None:
    for column in trial.schema.columns:
        unknown = [repr(name) for name in column.classes if name not in trial.classes[column.name]]
        if unknown:
            warn(tr("In {!r} the model has no class {}. Those rows count as errors.", column.name, listing(unknown)))


def _warn_of_trained_rows(trained_rows: int | None) -> None:
    if trained_rows is None:
        warn(tr("This model does not record its training rows. If it was trained on these, the score is far too high."))
    elif trained_rows:
        warn(
            tr("The model was trained on {:,} of these rows or on their twins, so the score is too high.", trained_rows)
        )


def _print_scores(scores: dict[str, Any]) -> None:
    headline = tr("Score {:.3f} ± {:.3f} on {}", scores["score"], scores["score_margin"], count(scores["rows"], "row"))
    if scores["trained_rows"] is not None:
        headline += tr(", of which the model was trained on {:,}", scores["trained_rows"])
    print(headline)
    for name, metrics in scores["labels"].items():
        accuracy = f"{metrics['accuracy']:.3f} ± {metrics['accuracy_margin']:.3f}"
        macro_f1 = f"{metrics['macro_f1']:.3f} ± {metrics['macro_f1_margin']:.3f}"
        print(tr("  {}: accuracy {}, macro-F1 {}", printable(name), accuracy, macro_f1))
