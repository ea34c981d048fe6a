"""The list of stages. `train` walks it, `stage` runs one, and dvc.yaml is written from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

from dubclf.classifiers.kinds import check_names, model_entries, run_list
from dubclf.classifiers.protocol import ignore
from dubclf.dataset.hand_work.tables import provide_folder
from dubclf.dataset.prepare import notice_late_rows, prepare_latest, publish, remember
from dubclf.dataset.settings import cv_settings, data_settings
from dubclf.fits.run import Run
from dubclf.fits.settings import runtime_settings
from dubclf.pipeline.dvc_cache import notice_large_cache
from dubclf.pipeline.restart import restarting_without_graphs
from dubclf.release.current import best_settings, ranked
from dubclf.release.decision import is_comparable, shrinkage
from dubclf.release.model import read_release
from dubclf.support.console import warn
from dubclf.support.errors import UserError, listing
from dubclf.support.language import speaking, tr
from dubclf.support.layout import DEFAULT_LAYOUT, Layout
from dubclf.support.lock import project_lock
from dubclf.support.params import Params, read_params, report_language
from dubclf.support.protected import first_overlap, named_inputs

MODEL = "${item}"
TRAINING_PARAMS = ["train", "cv.stop_fraction"]


@dataclass(frozen=True)
class Stage:
    name: str
    # Named and not imported, so that no stage pays for another's libraries.
    function: str
    # The stage depends on the code of this package and of those under it.
    package: str
    deps: Sequence[str]
    params: Sequence[str] = ()
    # A section that params.yaml may lack. DVC fails on such a one in `params`, so it goes into the command instead.
    optional_section: str | None = None
    outs: Sequence[str] = ()
    metrics: Sequence[str] = ()
    plots: Sequence[str] = ()
    # If it runs once for each model: those that `train` gives it.
    models: Callable[[Run], list[str]] | None = None
    # The dubclf command that runs it, if it has one of its own.
    command: str | None = None
    # Its outputs have words in them, and it is not rerun when `report.language` changes.
    is_always_english: bool = False
    # What to do once its outputs are written.
    afterwards: Callable[[Layout], None] = ignore

    def work(self, run: Run, *model: str) -> None:
        """Run it once, on the model if it takes one."""
        with speaking("en" if self.is_always_english else report_language(run.params)):
            resolve_name(f"dubclf.{self.function}")(run, *model)
            self.afterwards(run.layout)

    def work_through(self, run: Run) -> None:
        """Run it for each of its models, or once if it takes none."""
        if self.models is None:
            self.work(run)
            return
        for name in self.models(run):
            self.work(run, name)


def last_notices(layout: Layout) -> None:
    notice_late_rows(layout)
    notice_large_cache()


PREPARE = Stage(
    "prepare_data", "pipeline.stages:run_prepare", "dataset", command="prepare",
    deps=["${data.path}", "data/checked"],
    params=["data", "cv.folds", "cv.stratify"],
    outs=["data/processed", "data/folds.csv", "data/folds.json", "data/inventory.json", "reports/data"],
)  # fmt: skip
REPORT = Stage(
    "report", "report.summary:run_report", "report", afterwards=last_notices,
    deps=["data/processed", "reports/data", "reports/fits", "reports/ranking", "reports/history"],
    optional_section="report",
    outs=["reports/summary.md", "reports/summary.html", "reports/figures",
          "reports/suspect_labels.csv", "reports/suspect_labels.xlsx"],
    metrics=["reports/final_best.json"],
)  # fmt: skip
AFTER_PREPARE = (
    Stage(
        "cv", "fits.training:run_cv", "fits", models=lambda run: run.trained,
        deps=["data/processed"],
        params=[f"models.{MODEL}", *TRAINING_PARAMS],
        outs=[f"reports/cv/{MODEL}"],
    ),
    Stage(
        "final", "fits.training:run_final", "fits", models=lambda run: run.trained,
        deps=["data/processed", f"reports/cv/{MODEL}"],
        params=[f"models.{MODEL}", *TRAINING_PARAMS],
        outs=[f"models/{MODEL}", f"reports/fits/{MODEL}.json"],
    ),
    Stage(
        "best", "release.best:run_best", "release",
        deps=["data/processed", "reports/data/lines.parquet", "reports/data/test.json", "reports/fits"],
        params=["run", "best", "models", *TRAINING_PARAMS],
        outs=["models/best", "reports/ranking", "reports/history"],
    ),
    Stage(
        "evaluate", "report.evaluate:run_evaluate", "report", models=ranked, is_always_english=True,
        deps=["data/processed", f"reports/cv/{MODEL}", f"reports/fits/{MODEL}.json"],
        params=["best"],
        metrics=[f"reports/final_{MODEL}.json"],
        plots=[f"reports/history_{MODEL}.png", f"reports/confusion_{MODEL}.png"],
    ),
    REPORT,
)  # fmt: skip
STAGES = (PREPARE, *AFTER_PREPARE)


def run_prepare(run: Run) -> None:
    provide_folder()
    prepared = prepare_latest(run.params)
    if not run.quick:
        remember(prepared)
    publish(prepared, run.layout)
    in_use = read_release(DEFAULT_LAYOUT.best)
    if in_use and is_comparable(in_use, prepared.rows.manifest.dataset, set(prepared.rows.targets)):
        warning = shrinkage(in_use, prepared.test.rows_in_file, prepared.test.dropped_and_gone)
        if warning:
            warn(tr("{} Ctrl-C stops this run.", warning))


def checked_params() -> Params:
    """params.yaml with every section checked, whichever of them this command uses."""
    params = read_params()
    check_params(params)
    _check_that_no_stage_writes_an_input(list(model_entries(params)))
    return params


def check_params(params: Params) -> None:
    for check in (run_list, data_settings, cv_settings, best_settings, report_language, runtime_settings):
        check(params)


def _check_that_no_stage_writes_an_input(models: list[str]) -> None:
    templates = [path for stage in STAGES for path in (*stage.outs, *stage.metrics, *stage.plots)]
    outputs = {Path(template.replace(MODEL, name)) for template in templates for name in models}
    for path in named_inputs(Path()):
        # One model may well start from another that was trained here.
        if not (path / "dub_config.json").exists() and (output := first_overlap(path, sorted(outputs))):
            raise UserError(tr("params.yaml names {}, but a run would write over {}. Move it elsewhere.", path, output))


def run_stage(name: str, *model: str) -> None:
    """Run one stage as DVC does, on a model if the stage takes one."""
    by_usage = {f"{stage.name} MODEL" if stage.models else stage.name: stage for stage in STAGES}
    stage = by_usage.get(f"{name} MODEL" if model else name)
    if stage is None:
        raise UserError(tr("The stages are: {}.", listing(by_usage)))
    run = Run(checked_params())
    check_names(list(model), run.entries)

    def work() -> None:
        with project_lock():
            stage.work(run, *model)

    restarting_without_graphs(work, ["stage", name, *model])
