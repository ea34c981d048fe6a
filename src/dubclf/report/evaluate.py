"""The evaluate stage: one model's metrics and plots."""

from dubclf.analysis.intervals import Estimate, Resampling
from dubclf.analysis.oof import read_oof
from dubclf.analysis.reliability import reliability
from dubclf.fits.run import Run
from dubclf.report.plots import confusion_plot, history_plot
from dubclf.report.results import read_model_record
from dubclf.support.files import write_bytes, write_json


def run_evaluate(run: Run, name: str) -> None:
    rows, layout = run.rows, run.layout
    record, oof = read_model_record(name, layout), read_oof(layout.oof(name), rows)
    measures = Resampling(rows.groups).measure(rows.targets, oof.predicted)
    labels = {
        column.name: _with_margin("accuracy", measures.accuracy[column.name])
        | _with_margin("macro_f1", measures.macro_f1[column.name])
        | {"calibration_error": reliability(column, rows.targets[column.name], oof).error}
        for column in rows.schema.columns
    }
    source = record.cv.source
    facts = {
        "checkpoint": source.settings.get("checkpoint"),
        "rows": len(rows),
        "truncated_rows": sum(fit.truncated_rows for fit in record.cv.fits),
        "folds": rows.manifest.folds,
        "quick": source.quick is not None,
    }
    write_json(
        layout.reports / f"final_{name}.json", _with_margin("score", measures.score) | {"labels": labels} | facts
    )
    write_bytes(layout.reports / f"history_{name}.png", history_plot(record))
    write_bytes(
        layout.reports / f"confusion_{name}.png", confusion_plot(name, rows.schema, rows.targets, oof.predicted)
    )


def _with_margin(name: str, estimate: Estimate) -> dict[str, float]:
    return {name: estimate.value, f"{name}_margin": estimate.margin}
