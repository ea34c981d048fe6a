"""The best stage: rank the current results, put the winner in models/best or hold it back, and add to the history."""

import shutil
from dataclasses import replace
from datetime import date
from pathlib import Path

from dubclf.analysis.oof import write_oof
from dubclf.dataset.test_rows import ScoredRows
from dubclf.fits.records import ModelRecord
from dubclf.fits.run import Run
from dubclf.release.choice import Choice, choose, final_scores, write_choice
from dubclf.release.current import Joined, Ranking, Unranked, best_settings, shelve_others, standing
from dubclf.release.decision import ROLLED_BACK, Evidence, Refusal, decide, is_comparable
from dubclf.release.evidence import compare_on_shared_rows, compare_on_test_rows
from dubclf.release.history import record_run
from dubclf.release.in_use import InUse, read_in_use
from dubclf.release.kept import keep
from dubclf.release.predictions import Predictions
from dubclf.release.records import Declined, Release
from dubclf.release.testing import Trial
from dubclf.support.console import note
from dubclf.support.errors import RUN_AGAIN, UserError
from dubclf.support.files import new_folder, write_json
from dubclf.support.layout import STATE_FOLDER
from dubclf.support.records import read_record


def run_best(run: Run, promote: bool = False, only: str | None = None) -> None:
    rows, layout = run.rows, run.layout
    shelve_others(run.compared, layout)
    standings = [standing(name, run) for name in run.compared]
    if not (records := [found.cv for found in standings if isinstance(found, ModelRecord)]):
        raise UserError("No model has results for the current rows, settings and checkpoints. Run `dubclf train`.")
    choice = choose(records, run)
    if only not in (None, choice.key):
        raise UserError(f"The rows or settings have changed since the latest run. {RUN_AGAIN}")
    in_use = read_in_use(layout)
    ranking = Ranking(
        best=choice.winner.name,
        root=choice.root.name if choice.root else None,
        ranked=[model.name for model in choice.models],
        unranked=[found for found in standings if isinstance(found, Unranked)],
        quick=run.quick,
        key=choice.key,
        settings=best_settings(run.params),
        untried=_untried(run, choice),
        scores=final_scores(choice.winner.members, rows, choice.winner.oof),
    )
    if not run.quick:
        record_run(layout.history, rows, choice, in_use.predictions if in_use else None)
    _install_or_hold_back(run, choice, ranking, in_use, promote)
    if (joined := choice.joined) and joined.stack:
        write_oof(layout.blend_oof, rows, joined.oof)
        ranking.blend = Joined(
            title=joined.name, parts=joined.stack.members, score=joined.score, weights=joined.stack.weights
        )
    else:
        layout.blend_oof.unlink(missing_ok=True)
    write_json(layout.ranking, ranking)
    found = f"{choice.winner.name}, with a CV score of {choice.winner.score:.3f}"
    note(f"Held back: {found}." if ranking.held_back else f"{layout.best} is {found}.", style="bold")


def _untried(run: Run, choice: Choice) -> str | None:
    uses = {model.sources[0].entry.ENCODER_USE for model in choice.models}
    lacking = next((use for use in ("frozen", "fine-tuned") if use not in uses), None)
    ranked = {model.name for model in choice.models}
    unranked = [name for name in [*run.listed, *run.entries] if name not in ranked]
    return next((name for name in unranked if lacking == run.entries[name].ENCODER_USE), None)


def _install_or_hold_back(run: Run, choice: Choice, ranking: Ranking, old: InUse | None, promote: bool) -> None:
    rows, test = run.rows, read_record(ScoredRows, run.layout.test) or ScoredRows(rows_in_file=len(run.rows))
    is_in_use = old is not None and old.release.key == choice.key
    predictions = Predictions.of(choice.winner, rows, old.release.about.date if old and is_in_use else date.today())
    release = Release(
        about=predictions.about, key=choice.key, rows_in_file=test.rows_in_file, scores=ranking.scores or {}
    )
    rival = (
        old
        if old
        and not (is_in_use or promote or run.quick)
        and is_comparable(old.release, rows.manifest.dataset, release.columns)
        else None
    )

    def trial(folder: Path) -> Trial | None:
        return Trial(folder, test, rows, run.runtime.device, STATE_FOLDER) if test.texts else None

    if old:
        keep(old)  # it may have come from a clone, or from an earlier release
    with new_folder(run.layout.best) as draft:
        write_choice(choice, run, draft)
        now, new_trial = InUse(run.layout.best, release, predictions), trial(draft)
        ranking.test = new_trial.scorecard() if new_trial else None
        release.test_score = ranking.test["score"] if ranking.test else None
        old_trial = (
            trial(rival.folder) if rival and (rival.release.declined or best_settings(run.params).guard) else None
        )
        if rival and (declined := _declined(run, choice, release, rival, new_trial, old_trial)):
            shutil.rmtree(draft)
            now, rival.release.declined, ranking.held_back = rival, declined, declined.reason
        replace(now, folder=draft if draft.exists() else now.folder).save()
    keep(now)
    tested = old_trial.scorecard() if old_trial and now is rival else ranking.test
    ranking.in_use = now.release.scores | {
        "name": now.release.about.name,
        "title": now.release.about.title.model_dump(),
        "date": str(now.release.about.date),
        "test": tested,
    }


def _declined(
    run: Run, choice: Choice, candidate: Release, old: InUse, new_trial: Trial | None, old_trial: Trial | None
) -> Declined | None:
    before = old.release.declined
    evidence = Evidence(
        best_settings(run.params).guard,
        Refusal(key=before.key, reasons=[ROLLED_BACK if before.by_rollback else before.reason]) if before else None,
        compare_on_test_rows(new_trial, old_trial),
        compare_on_shared_rows(choice.winner.oof.predicted, old, old_trial, run.rows),
    )
    decision = decide(candidate, old.release, evidence)
    if decision.action == "install":
        return None
    return Declined(key=choice.key, reason=decision.reasons[0], by_rollback=ROLLED_BACK in decision.reasons)
