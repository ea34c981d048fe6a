"""The stages of dvc.yaml, one to a process. Each imports only what it needs."""

from collections.abc import Iterator
from contextlib import contextmanager

from dubclf.classifiers.settings import check_names, model_entries, run_list
from dubclf.dataset.rows import read_rows
from dubclf.pipeline.checks import check_checkpoints, checked_params, encoders
from dubclf.support.errors import UserError
from dubclf.support.layout import USUAL
from dubclf.support.lock import project_lock
from dubclf.support.params import Params

MODEL_STAGES = ("cv", "final", "evaluate")
SHARED_STAGES = ("best", "report")


@contextmanager
def open_project() -> Iterator[Params]:
    params = checked_params()
    with project_lock():
        yield params


def prepare() -> None:
    from dubclf.dataset.prepare import run_prepare

    with open_project() as params:
        run_prepare(params)


def run_stage(stage: str, model: str | None) -> None:
    if stage not in (MODEL_STAGES if model else SHARED_STAGES):
        raise UserError("The stages are `cv MODEL`, `final MODEL`, `best`, `evaluate MODEL` and `report`.")
    with open_project() as params:
        rows = read_rows(USUAL.processed)
        check_names([model] if model else [], model_entries(params))
        if stage == "best":
            from dubclf.release.best import run_best

            run_best(run_list(params), params, rows, USUAL)
        elif model is None:
            from dubclf.report.summary import run_report

            run_report(rows, USUAL)
        elif stage == "evaluate":
            from dubclf.report.evaluate import run_evaluate

            run_evaluate(model, rows, USUAL)
        else:
            from dubclf.fits.cv import run_cv
            from dubclf.fits.final import run_final
            from dubclf.fits.fitter import StoredFitter
            from dubclf.fits.plan import make_plan

            if encoders(params, [model]):
                # All of them now: the last one's absence should not come to light after the first has trained.
                check_checkpoints(params, [*run_list(params), model])
            (run_cv if stage == "cv" else run_final)(make_plan(model, params, rows, USUAL), StoredFitter(params))
