"""`dubclf train`: every stage in one process, with neither DVC nor git."""

from functools import partial
from pathlib import Path

from dubclf.classifiers.kinds import check_names, model_entries, run_list
from dubclf.dataset.prepare import prepare_latest
from dubclf.dataset.settings import data_settings
from dubclf.fits.hardware import act_on, machine_findings
from dubclf.fits.records import Quick
from dubclf.fits.run import Run
from dubclf.fits.training import fit_baselines_beside_frozen
from dubclf.pipeline.restart import restarting_without_graphs
from dubclf.pipeline.stages import AFTER_PREPARE, PREPARE, checked_params
from dubclf.release.current import best_settings, finished
from dubclf.release.history import read_history
from dubclf.release.interface import breaking_changes
from dubclf.support.console import note
from dubclf.support.language import tr
from dubclf.support.layout import DEFAULT_LAYOUT, QUICK_LAYOUT, Layout
from dubclf.support.lock import project_lock
from dubclf.support.params import Params


def train(models: list[str], epochs: int | None = None, folds: int | None = None, engine: str | None = None) -> Path:
    """Train the named models, or all of `run`, and return the path of the summary."""
    params = _with_flags(checked_params(), epochs, folds, engine)
    check_names(models, model_entries(params))
    quick = Quick(epochs=epochs, folds=folds) if epochs or folds else None
    layout = _layout_of_a_quick_run(params) if quick else DEFAULT_LAYOUT
    arguments = ["train", *(word for name in models for word in ("--models", name))]
    for flag, value in (("--epochs-override", epochs), ("--folds", folds), ("--engine", engine)):
        if value:
            arguments += [flag, str(value)]
    restarting_without_graphs(partial(_run_all_stages, models, params, quick, layout), arguments)
    return layout.summary


def _run_all_stages(models: list[str], params: Params, quick: Quick | None, layout: Layout) -> None:
    with project_lock():
        # A model that was trained by name stays in the comparison. One that was taken off `run` does not.
        carried_over = [source.name for source in finished(model_entries(params), layout) if not source.in_run]
        run = Run(params, quick, layout, _with_cheap_models(models, params), carried_over)
        PREPARE.work(run)
        _check_before_training(run)
        fit_baselines_beside_frozen(run)
        for stage in AFTER_PREPARE:
            stage.work_through(run)


def _with_flags(params: Params, epochs: int | None, folds: int | None, engine: str | None) -> Params:
    changed = dict(params)
    if engine is not None:
        changed["runtime"] = (params.get("runtime") or {}) | {"engine": engine}
    if folds:
        changed["cv"] = (params.get("cv") or {}) | {"folds": folds}
    if epochs:
        shorter = {"epochs": epochs, "min_steps": 0}
        changed["models"] = {name: entry | shorter for name, entry in params["models"].items()}
    return changed


def _layout_of_a_quick_run(params: Params) -> Layout:
    """The usual places, unless they hold a full run's results on this file's texts."""
    datasets = {source.dataset for source in finished(model_entries(params), DEFAULT_LAYOUT) if not source.quick}
    history = read_history(DEFAULT_LAYOUT)
    if history.ledger.latest_outcome:
        datasets.add(history.ledger.latest_outcome.in_use.about.dataset)
    if not datasets:
        return DEFAULT_LAYOUT
    rows = prepare_latest(params).rows
    in_use = history.in_use
    would_break = in_use and not in_use.release.is_quick and breaking_changes(in_use, rows, data_settings(params))
    if rows.manifest.dataset not in datasets and not would_break:
        return DEFAULT_LAYOUT
    note(
        tr(
            "This is a quick run. A full run's results stay, and these go to {} and {}.",
            QUICK_LAYOUT.models,
            QUICK_LAYOUT.reports,
        )
    )
    return QUICK_LAYOUT


def _with_cheap_models(models: list[str], params: Params) -> list[str]:
    """The named models, after the cheap ones of `run` if there is to be a stack: it needs them on each snapshot."""
    cheap = []
    if models and best_settings(params).stack:
        entries = model_entries(params)
        cheap = [name for name in run_list(params) if not entries[name].SLOW]
    return list(dict.fromkeys([*cheap, *models]))


def _check_before_training(run: Run) -> None:
    """A missing class, checkpoint or card should not come to light after the first models have trained."""
    run.aim.promised(run.rows.schema)
    run.check_checkpoints()
    if run.runtime.engine == "local" and run.runtime.device.startswith("cuda"):
        act_on([finding for finding in machine_findings(run.runtime.device) if finding.level == "error"])
