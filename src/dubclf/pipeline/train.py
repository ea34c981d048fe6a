"""`dubclf train`: every stage in one process, with neither DVC nor git."""

from pathlib import Path

from dubclf.classifiers.kinds import check_names
from dubclf.fits.hardware import act_on, machine_findings
from dubclf.fits.records import Quick
from dubclf.fits.run import Run
from dubclf.pipeline.stages import STAGES, checked_params
from dubclf.release.current import best_settings, finished
from dubclf.support.lock import project_lock
from dubclf.support.params import Params


def train(models: list[str], epochs: int | None = None, folds: int | None = None, engine: str | None = None) -> Path:
    """Train the named models, or all of `run`, and return the path of the summary."""
    params = checked_params()
    _override(params, "runtime", engine=engine)
    _override(params, "cv", folds=folds)
    for name in params["models"] if epochs else ():
        _override(params["models"], name, epochs=epochs, min_steps=0)
    run = Run(params, Quick(epochs=epochs, folds=folds) if epochs or folds else None)
    check_names(models, run.entries)
    run.trained = list(dict.fromkeys(models)) or run.listed
    if models and best_settings(params).stack:
        # They take seconds, and without them a new snapshot would have no stack.
        cheap = [name for name in run.listed if not run.entries[name].SLOW]
        run.trained = list(dict.fromkeys([*cheap, *models]))
    with project_lock():
        STAGES[0].work(run)
        # A model that was trained by name stays in the comparison. One that was taken off `run` does not.
        by_name = [source.name for source in finished(run) if not source.in_run]
        run.compared = list(dict.fromkeys([*run.listed, *run.trained, *by_name]))
        run.check_checkpoints()
        if (runtime := run.fitter.runtime).device.startswith("cuda") and runtime.engine == "local":
            act_on([finding for finding in machine_findings(runtime.device) if finding.level == "error"])
        for stage in STAGES[1:]:
            for model in [[name] for name in stage.models(run)] if stage.models else [[]]:
                stage.work(run, *model)
    return run.layout.summary


def _override(params: Params, section: str, **values: object) -> None:
    params[section] = (params.get(section) or {}) | {key: value for key, value in values.items() if value is not None}
