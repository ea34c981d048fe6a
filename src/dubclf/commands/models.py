"""`dubclf history`, `rollback` and `promote`."""

from dataclasses import replace

from dubclf.fits.run import Run
from dubclf.pipeline.stages import REPORT, checked_params
from dubclf.release.best import run_best
from dubclf.release.current import Ranking
from dubclf.release.in_use import read_in_use, read_release
from dubclf.release.kept import keep, kept_models, restore
from dubclf.release.records import Declined
from dubclf.support.console import note, printable, warn
from dubclf.support.errors import RUN_AGAIN, UserError
from dubclf.support.layout import DEFAULT_LAYOUT
from dubclf.support.lock import project_lock
from dubclf.support.messages import message
from dubclf.support.records import read_record

ROLLED_BACK = message("rolled_back")


def history() -> None:
    checked_params()
    if read_release(DEFAULT_LAYOUT.best) is None or not kept_models():
        with project_lock():
            _keep_the_one_in_use()
    in_use, models = read_release(DEFAULT_LAYOUT.best), kept_models()
    if not models:
        raise UserError(f"No full run has made a model yet. {RUN_AGAIN}")
    print(f"{'N':>3}  {'Date':<10}  {'Rows':>7}  {'CV score':>8}  {'Test':>5}  Model")
    for kept in models:
        about, scores = kept.release.about, kept.release.scores
        test = "" if kept.release.test_score is None else f"{kept.release.test_score:.3f}"
        mark = "  <- in use" if in_use and in_use.key == kept.release.key else ""
        figures = f"{about.rows:>7,}  {scores['score']:>8.3f}  {test:>5}"
        print(printable(f"{kept.number:>3}  {about.date}  {figures}  {about.name}{mark}"))
    if in_use and in_use.declined:
        print(f"The latest run's model was held back. {in_use.declined.reason} `dubclf promote` takes the latest.")


def rollback(number: int | None) -> None:
    run = Run(checked_params())
    with project_lock():
        key, models = _keep_the_one_in_use(), kept_models()
        now = next((kept.number for kept in models if kept.release.key == key), float("inf"))
        fitting = [kept for kept in models if (kept.number < now if number is None else kept.number == number)]
        if not fitting:
            wanted = "no earlier model" if number is None else f"no model {number}"
            raise UserError(f"There is {wanted} to go back to. `dubclf history` lists the kept ones.")
        chosen, ranking = fitting[-1], read_record(Ranking, DEFAULT_LAYOUT.ranking)
        if ranking and ranking.key != chosen.release.key:
            chosen.release.declined = Declined(key=ranking.key, reason=ROLLED_BACK, by_rollback=True)
        restore(chosen, DEFAULT_LAYOUT.best)
        note(f"{DEFAULT_LAYOUT.best} is now model {chosen.number}, {chosen.release.about.name}.", style="bold")
        try:
            _choose_again(run, ranking, promote=False)
        except UserError as error:
            warn(f"The summary could not be brought up to date. {error}")


def promote() -> None:
    run = Run(checked_params())
    with project_lock():
        ranking = read_record(Ranking, DEFAULT_LAYOUT.ranking)
        if not (ranking and ranking.held_back):
            raise UserError("No model is held back. `dubclf history` lists the kept ones.")
        _choose_again(run, ranking, promote=True)


def _keep_the_one_in_use() -> str | None:
    if in_use := read_in_use(DEFAULT_LAYOUT):
        in_use.save()
        keep(in_use)
    return in_use.release.key if in_use else None


def _choose_again(run: Run, ranking: Ranking | None, promote: bool) -> None:
    """Among the models of the latest run, and only if those would still give its choice."""
    names = [*ranking.ranked, *(entry.name for entry in ranking.unranked)] if ranking else []
    run = replace(run, carried_over=[name for name in names if name in run.entries])
    run_best(run, promote, only=ranking.key if ranking else "")
    REPORT.work(run)
