"""`dubclf evaluate`: a model's scores on any labelled file."""

from contextlib import suppress
from pathlib import Path

from dubclf.dataset.rows import read_rows
from dubclf.dataset.settings import DataSettings, data_settings
from dubclf.dataset.test_rows import read_scored_rows
from dubclf.portable.saved import open_saved
from dubclf.release.testing import Trial
from dubclf.support.console import json_line, printable, warn
from dubclf.support.errors import UserError, count, listing
from dubclf.support.layout import DEFAULT_LAYOUT
from dubclf.support.params import read_params


def evaluate(file: Path, model: Path, as_json: bool) -> None:
    schema, rows = open_saved(model).schema, None
    separators = {column.name: column.separator for column in schema.columns if column.separator}
    settings = DataSettings(text=schema.text_columns, labels=[of.name for of in schema.columns], multi_label=separators)
    # In the model's project, the file is read as the labels file is: with its aliases, flags and group.
    with suppress(UserError):
        own = data_settings(read_params())
        settings = own if (own.text, own.labels) == (settings.text, settings.labels) else settings
        rows = read_rows(DEFAULT_LAYOUT.processed)
    if not (test := read_scored_rows(file, settings)).texts:
        raise UserError(f"{file} has no rows with a text and a label.")
    trial = Trial(model, test, rows, "auto", None)
    scores, known = trial.scorecard(), {column.name: column.classes for column in schema.columns}
    for column in trial.schema.columns:
        if unknown := column.classes[len(known[column.name]) :]:
            warn(
                f"In {column.name!r} the model has no class {listing(map(repr, unknown))}. Those rows count as errors."
            )
    seen = scores["trained_rows"]
    if seen is None:
        warn("This model does not record its training rows. If it was trained on these, the score is far too high.")
    elif seen:
        warn(f"The model was trained on {seen:,} of these rows or on their twins, so the score is too high.")
    if as_json:
        print(json_line(scores))
        return
    print(f"Score {scores['score']:.3f} ± {scores['score_margin']:.3f} on {count(scores['rows'], 'row')}", end="")
    print("" if seen is None else f", of which the model was trained on {seen:,}")
    for name, found in scores["labels"].items():
        line = "accuracy {accuracy:.3f} ± {accuracy_margin:.3f}, macro-F1 {macro_f1:.3f} ± {macro_f1_margin:.3f}"
        print(f"  {printable(name)}: {line.format(**found)}")
