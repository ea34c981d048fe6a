"""`dubclf history`, `rollback` and `promote`. The last two install the model that they name, and choose nothing."""

from contextlib import suppress
from pathlib import Path

from dubclf.analysis.scorecard import Scorecard, is_scored
from dubclf.dataset.hand_work.test_table import TestTable
from dubclf.dataset.settings import data_settings
from dubclf.dataset.test_rows import ScoredRows
from dubclf.fits.run import Run
from dubclf.pipeline.stages import REPORT, checked_params
from dubclf.release.alarms import standing_alarms
from dubclf.release.candidate import try_earlier_model, write_candidate
from dubclf.release.choice import named_in
from dubclf.release.current import Ranking
from dubclf.release.decision import ROLLED_BACK, Refusal
from dubclf.release.events import Acceptance
from dubclf.release.history import History, read_history
from dubclf.release.install import checked_history, install
from dubclf.release.kept import KeptModels
from dubclf.release.model import ReleasedModel
from dubclf.release.testing import seen_in_training
from dubclf.support.console import note, printable, warn
from dubclf.support.errors import RUN_AGAIN, UserError, listing
from dubclf.support.files import draft_folder
from dubclf.support.language import number as number_in_words
from dubclf.support.language import tr
from dubclf.support.layout import DEFAULT_LAYOUT
from dubclf.support.lock import project_lock
from dubclf.support.records import read_record

KEPT = KeptModels(DEFAULT_LAYOUT.kept)


def history() -> None:
    """Print the kept models and the one in use."""
    aim = Run(checked_params()).aim
    past = read_history(DEFAULT_LAYOUT)
    numbers = past.ledger.numbers()
    releases = past.ledger.releases()
    key_in_use = past.in_use.release.key if past.in_use else KEPT.last_whole(list(releases))
    keys = [key for key in releases if key in KEPT.by_key() or key == key_in_use]
    if not keys:
        raise UserError(tr("No full run has made a model yet. {}", RUN_AGAIN))
    table = [["N", *tr("Date | Rows | CV score | Test | Model").split(" | ")]]
    for key in sorted(keys, key=lambda key: numbers[key]):
        release = releases[key]
        when = f"{release.about.date} {past.ledger.time_made(key) or ''}".strip()
        has_test_score = release.test_score is not None and release.about.aim.measure == aim.measure
        test = f"{release.test_score:.3f}" if has_test_score else ""
        score = f"{aim.score_from(release.scores['labels']):.3f}" if is_scored(release.scores) else ""
        name = str(release.about.title) + (tr("  <- in use") if key == key_in_use else "")
        table.append([str(numbers[key]), when, number_in_words(release.about.rows), score, test, name])
    date_width = max(len(row[1]) for row in table)
    for number, when, rows, score, test, name in table:
        print(printable(f"{number:>3}  {when:<{date_width}}  {rows:>7}  {score:>8}  {test:>5}  {name}"))
    if key_in_use and not past.in_use:
        template = "{0} is missing. The next run puts model {1} back, and so does `dubclf rollback {1}`."
        print(tr(template, past.layout.best, numbers[key_in_use]))
    if past.refusal:
        print(
            tr("The latest run's model was held back. {} `dubclf promote` takes the latest.", past.refusal.reasons[0])
        )


def rollback(number: int | None) -> None:
    """Install the kept model with this number, or else the one before the model in use."""
    run = Run(checked_params())
    with project_lock():
        past = checked_history(run.layout)
        key = _model_to_go_back_to(past, number)
        number = past.ledger.numbers()[key]
        if damaged := KEPT.first_damaged(key):
            raise UserError(
                tr("The kept model {} is damaged ({}), so {} stays as it is.", number, damaged, run.layout.best)
            )
        with draft_folder(run.layout.best) as draft:
            KEPT.copy_out(key, draft, replaced=run.layout.best)
            # Its predictions are among the files just copied.
            model = ReleasedModel(draft, past.ledger.releases()[key], predictions=None)
            # Without a refusal, the next run would put the latest model straight back.
            latest = _key_of_the_latest_choice(past)
            if latest is None or latest == key:
                install(model, past, "rollback")
            else:
                install(model, past, "rollback", Refusal(key=latest, reasons=[ROLLED_BACK]), _test_scores(model, run))
        note(tr("{} is now model {}, {}.", run.layout.best, number, model.release.about.title), style="bold")
        if past.in_use and (lacking := past.in_use.release.columns - model.release.columns):
            warn(tr("Model {} does not answer {}, which the model before did.", number, listing(sorted(lacking))))
        _warn_of_seen_test_rows(number, model, run)
        _finish(run)


def promote() -> None:
    """Install the latest run's choice, which was held back or rolled back from. That settles any alarm."""
    run = Run(checked_params())
    with project_lock():
        past = checked_history(run.layout)
        ranking = read_record(Ranking, run.layout.ranking)
        if ranking is None or not ranking.key or (past.in_use and past.in_use.release.key == ranking.key):
            raise UserError(tr("No model is held back. `dubclf history` lists the kept ones."))
        choice = named_in(ranking, run)
        if choice is None or choice.key != ranking.key:
            raise UserError(tr("The rows or models have changed since the latest run. {}", RUN_AGAIN))
        alarmed = [alarm.number for alarm in standing_alarms(past, run.origins)]
        if alarmed:
            past.ledger.events.append(Acceptance(dataset=run.rows.manifest.dataset, numbers=alarmed))
        with draft_folder(run.layout.best) as draft:
            install(write_candidate(choice, run, past, draft), past, "promote")
        note(
            tr("{} is {}, with a CV score of {:.3f}.", run.layout.best, choice.winner.title, choice.winner.score),
            style="bold",
        )
        _finish(run)


def _model_to_go_back_to(past: History, number: int | None) -> str:
    """Its key."""
    keys = past.ledger.by_age()
    key_in_use = past.in_use.release.key if past.in_use else None
    if number is not None:
        keys = [key for key in keys if past.ledger.numbers()[key] == number]
        if keys == [key_in_use] and key_in_use not in KEPT.by_key():
            raise UserError(tr("Model {} is the one in use already.", number))
    elif key_in_use in keys:
        keys = keys[: keys.index(key_in_use)]
    kept = KEPT.by_key()
    keys = [key for key in keys if key in kept]
    if not keys:
        wanted = tr("no earlier model") if number is None else tr("no model {}", number)
        raise UserError(tr("There is {} to go back to. `dubclf history` lists the kept ones.", wanted))
    return keys[-1]


def _key_of_the_latest_choice(past: History) -> str | None:
    ranking = read_record(Ranking, past.layout.ranking)
    if ranking and ranking.key:
        return ranking.key
    if past.refusal:
        return past.refusal.key
    return past.in_use.release.key if past.in_use else None


def _test_scores(model: ReleasedModel, run: Run) -> Scorecard | None:
    """For the summary. A rollback goes ahead without them, as when no rows are prepared."""
    with suppress(UserError):
        if trial := try_earlier_model(model, run):
            return trial.scorecard(run.aim)
    return None


def _warn_of_seen_test_rows(number: int, model: ReleasedModel, run: Run) -> None:
    """The test rows are those of this moment, which no run need have prepared."""
    with suppress(UserError):
        test = TestTable(data_settings(run.params)).scored()
        prepared = read_record(ScoredRows, run.layout.test)
        test.twins = prepared.twins if prepared else []
        rows = run.rows if prepared else None
        seen = seen_in_training(run.layout.best, model.release.about.digest, test, rows) if test.texts else None
        if seen is not None and seen.any():
            template = "Model {} has trained on {:,} of your {:,} test rows or on their twins, so they flatter it."
            warn(tr(template, number, int(seen.sum()), len(seen)))


def _finish(run: Run) -> None:
    """Bring the summary up to date, and say what DVC still lacks."""
    try:
        REPORT.work(run)
    except UserError as error:
        warn(tr("The summary could not be brought up to date. {}", error))
    if Path("dvc.lock").exists():
        note(tr("Run `dvc repro` before you commit, or the commit will name the model that was in use before."))
