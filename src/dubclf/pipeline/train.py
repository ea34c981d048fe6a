"""`dubclf train`: every stage in one process, with neither DVC nor git."""

from pathlib import Path

from dubclf.classifiers.settings import check_names, model_entries, run_list
from dubclf.dataset.cv_settings import cv_settings
from dubclf.dataset.prepare import prepare_latest, publish, run_prepare
from dubclf.dataset.rows import Rows
from dubclf.dataset.settings import data_settings
from dubclf.fits.cv import run_cv
from dubclf.fits.final import run_final
from dubclf.fits.fitter import StoredFitter
from dubclf.fits.plan import make_plan
from dubclf.fits.settings import runtime_settings
from dubclf.pipeline.checks import act_on, check_checkpoints, machine_findings
from dubclf.pipeline.stages import open_project
from dubclf.release.best import run_best
from dubclf.support.console import note
from dubclf.support.layout import QUICK, USUAL, Layout
from dubclf.support.params import Params
from dubclf.support.records import ModelRecord, Quick, Ranking, read_record


def train(models: list[str], epochs: int | None = None, folds: int | None = None, engine: str | None = None) -> Path:
    """Train the named models, or all of `run`, and return the path of the summary."""
    quick = Quick(epochs=epochs, folds=folds) if epochs or folds else None
    with open_project() as params:
        if engine:
            params["runtime"] = (params.get("runtime") or {}) | {"engine": engine}
            runtime_settings(params)
        names = list(dict.fromkeys(models)) or run_list(params)
        check_names(names, model_entries(params))
        rows, layout = _prepare_quick(params, quick) if quick else (run_prepare(params).rows, USUAL)
        check_checkpoints(params, names)
        if runtime_settings(params).device.startswith("cuda") and runtime_settings(params).engine == "local":
            act_on([finding for finding in machine_findings(params) if finding.level == "error"])
        fitter = StoredFitter(params)
        for name in names:
            plan = make_plan(name, params, rows, layout, quick)
            run_cv(plan, fitter)
            run_final(plan, fitter)
        run_best(_to_rank(params, names, layout), params, rows, layout, quick)
        _write_reports(rows, layout)
    return layout.summary


def _prepare_quick(params: Params, quick: Quick) -> tuple[Rows, Layout]:
    cv = cv_settings(params)
    prepared = prepare_latest(data_settings(params), cv.model_copy(update={"folds": quick.folds or cv.folds}))
    sources = [record.cv.source for record in _records(params, USUAL)]
    dataset = prepared.rows.manifest.dataset
    layout = QUICK if any(source.dataset == dataset and not source.quick for source in sources) else USUAL
    if layout == QUICK:
        note(
            f"This is a quick run. A full run's results stay as they are, and these go to {QUICK.models} "
            f"and {QUICK.reports}."
        )
    publish(prepared, layout)
    return prepared.rows, layout


def _records(params: Params, layout: Layout) -> list[ModelRecord]:
    records = (read_record(ModelRecord, layout.model_record(name)) for name in model_entries(params))
    return [record for record in records if record]


def _to_rank(params: Params, names: list[str], layout: Layout) -> list[str]:
    """A model that was trained by name stays in the comparison. One that was taken off `run` does not."""
    by_name = [record.cv.source.name for record in _records(params, layout) if not record.cv.source.in_run]
    return list(dict.fromkeys([*run_list(params), *names, *by_name]))


def _write_reports(rows: Rows, layout: Layout) -> None:
    from dubclf.report.evaluate import run_evaluate
    from dubclf.report.summary import run_report

    for name in Ranking.model_validate_json(layout.ranking.read_bytes()).ranked:
        run_evaluate(name, rows, layout)
    run_report(rows, layout)
