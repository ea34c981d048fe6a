"""The evaluate stage: one model's metrics and plots."""

from dubclf.analysis.oof import read_oof
from dubclf.analysis.scorecard import as_published
from dubclf.fits.run import Run
from dubclf.release.choice import final_scores
from dubclf.report.confusion import confusion_plot
from dubclf.report.plots import history_plot
from dubclf.report.results import read_model_record
from dubclf.support.files import write_bytes, write_json


def run_evaluate(run: Run, name: str) -> None:
    """Write the model's final_<name>.json, history_<name>.png and confusion_<name>.png."""
    rows = run.rows
    reports = run.layout.reports
    record = read_model_record(name, run.layout)
    oof = read_oof(run.layout.oof(name), rows)
    write_json(reports / f"final_{name}.json", as_published(final_scores([record.cv], rows, oof, run.aim)))
    write_bytes(reports / f"history_{name}.png", history_plot(record))
    write_bytes(reports / f"confusion_{name}.png", confusion_plot(name, rows.schema, rows.targets, oof.predicted))
