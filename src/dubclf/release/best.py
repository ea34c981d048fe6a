"""The best stage: rank the trained models, and put the winner in models/best unless it must be held back.

The winner, one model or a stack of several, is the candidate. The model that models/best holds now is the model in
use. A key is a digest of all that a model is made from, so equal keys mean the same model. The model in use examines
any new batch. Then `decide` chooses between the two: it holds the candidate if the user has rolled back from it, if an
alarm stands, if it would break the application, or if the guard finds it worse. The history records what came of that.
The report reads the ranking and the history later; nothing here writes the summary.

A quick run is never held back. It has a layout of its own wherever it could replace a full run's model of its data.
"""

from dataclasses import replace

from dubclf.analysis.oof import write_oof
from dubclf.analysis.scorecard import is_scored
from dubclf.dataset.settings import data_settings
from dubclf.fits.records import ModelRecord
from dubclf.fits.run import Run
from dubclf.release.alarms import standing_alarms
from dubclf.release.candidate import Candidate, try_earlier_model, write_candidate
from dubclf.release.choice import Choice, choose
from dubclf.release.current import Joined, Ranking, Unranked, best_settings, shelve_others, standing
from dubclf.release.decision import ROLLED_BACK, Decision, Evidence, Refusal, decide
from dubclf.release.events import Mark, ScoredModel, Scoring
from dubclf.release.evidence import compare_on_shared_rows, compare_on_test_rows
from dubclf.release.exams import examine_batches
from dubclf.release.history import History
from dubclf.release.install import checked_history, hold, install
from dubclf.release.interface import breaking_changes
from dubclf.release.next_model import next_model
from dubclf.release.testing import Trial
from dubclf.support.console import note
from dubclf.support.errors import UserError
from dubclf.support.files import draft_folder, write_json
from dubclf.support.language import tr


def run_best(run: Run) -> None:
    # The records of models that have left the comparison are moved out of the folder that DVC watches.
    shelve_others(run.compared, run.layout)
    # Only results that are current, made from today's rows and settings, are ranked. The others say why they are not.
    standings = [standing(name, run) for name in run.compared]
    current = [record.cv for record in standings if isinstance(record, ModelRecord)]
    unranked = [entry for entry in standings if isinstance(entry, Unranked)]
    if not current:
        raise UserError(tr("No model has results for the current rows, settings and checkpoints. Run `dubclf train`."))
    choice = choose(current, run)

    history = checked_history(run.layout)
    in_use = history.in_use
    # The candidate is written out beside models/best, since it must answer the test rows before it can be judged.
    with draft_folder(run.layout.best) as draft:
        candidate = write_candidate(choice, run, history, draft)
        if not run.quick:
            examine_batches(run, history, candidate.predictions)
        evidence, in_use_trial = _gather_evidence(candidate, choice, history, run)
        decision = decide(candidate.release, in_use.release if in_use else None, evidence)
        # These two say what the run found, which is true whether the candidate is installed or not.
        _write_ranking(choice, candidate, unranked, run)
        if not run.quick:
            history.record_scoring(run.origins, _scores_by_model(choice), candidate.predictions)
        _act_on(decision, candidate, history, in_use_trial, _next_mark(candidate, evidence, history))


def _gather_evidence(candidate: Candidate, choice: Choice, history: History, run: Run) -> tuple[Evidence, Trial | None]:
    """The evidence for `decide`, and the answers of the model in use for the test rows if it was asked for them."""
    guard_is_on = best_settings(run.params).guard
    in_use = history.in_use
    refusal = _standing_rollback(choice, history)
    # Measuring loads the model in use, which takes seconds. It is skipped where nothing could hold the candidate.
    could_be_held = not run.quick and (guard_is_on or refusal is not None)
    if in_use is None or in_use.release.key == candidate.release.key or not could_be_held:
        return Evidence(guard_is_on, refusal), None
    in_use_trial = try_earlier_model(in_use, run)
    answers = choice.winner.oof.predicted
    evidence = Evidence(
        guard_is_on,
        refusal,
        alarms=tuple(alarm.number for alarm in standing_alarms(history, run.origins)),
        breaking_changes=breaking_changes(in_use, run.rows, data_settings(run.params)),
    )
    if run.aim.promises_anew(in_use.release.about.aim):
        # The model in use owes its score to not keeping today's promise.
        return evidence, in_use_trial
    evidence = replace(
        evidence,
        on_test_rows=compare_on_test_rows(candidate.trial, in_use_trial, run.origins, run.aim),
        on_shared_rows=compare_on_shared_rows(answers, in_use.predictions, run.origins, run.aim),
    )
    # Where even the model in use cannot be compared with, as under new groups, the mark starts afresh.
    if history.mark and evidence.on_shared_rows:
        best_answers = history.tables.get(history.mark.answers or "")
        against_mark = compare_on_shared_rows(answers, best_answers, run.origins, run.aim)
        evidence = replace(evidence, against_mark=against_mark, largest_file=history.mark.largest_file)
    return evidence, in_use_trial


def _standing_rollback(choice: Choice, history: History) -> Refusal | None:
    """If the user has rolled back from this choice. That outlasts an upgrade that fits the stack anew."""
    refused = history.ledger.rolled_back_from()
    names = {event.best for event in history.ledger.events if isinstance(event, Scoring)}
    if refused and not refused.isdisjoint([choice.key, *choice.former_keys(names)]):
        return Refusal(key=choice.key, reasons=[ROLLED_BACK])
    return None


def _next_mark(candidate: Candidate, evidence: Evidence, history: History) -> Mark | None:
    """The mark once the candidate is installed. The best answers so far stay, unless its own are as good."""
    in_use = history.in_use
    release = candidate.release
    if in_use and in_use.release.key == release.key:
        return history.mark
    if not (in_use and in_use.predictions and evidence.on_shared_rows and in_use.release.columns == release.columns):
        return None
    if history.mark and evidence.against_mark:
        best_answers = history.mark.answers if evidence.against_mark.loss > 0 else None
    else:
        best_answers = history.add_table(in_use.predictions) if evidence.on_shared_rows.loss > 0 else None
    largest_file = max(evidence.largest_file, in_use.release.file_size, release.file_size)
    return Mark(answers=best_answers, largest_file=largest_file)


def _act_on(
    decision: Decision, candidate: Candidate, history: History, in_use_trial: Trial | None, next_mark: Mark | None
) -> None:
    release = candidate.release
    named = str(release.about.title)
    if is_scored(release.scores):
        named = tr("{}, with a CV score of {:.3f}", named, release.scores["score"])
    if decision.action == "hold":
        assert history.in_use, "only a model in use can hold another back"
        refusal = Refusal(key=release.key, reasons=list(decision.reasons))
        hold(history.in_use, history, refusal, in_use_trial.scorecard(release.about.aim) if in_use_trial else None)
        note(tr("Held back: {}.", named), style="bold")
    else:
        install(candidate, history, action="install", mark=next_mark)
        note(tr("{} is {}.", history.layout.best, named), style="bold")


def _scores_by_model(choice: Choice) -> dict[str, ScoredModel]:
    return {
        contender.name: ScoredModel(
            score=contender.score,
            measure=choice.aim.measure,
            settings=[source.settings for source in contender.sources],
        )
        for contender in choice.contenders
    }


def _write_ranking(choice: Choice, candidate: Candidate, unranked: list[Unranked], run: Run) -> None:
    """Write ranking.json, and the out-of-fold predictions of the joined models: the stack, or else the blend."""
    joined = choice.joined
    blend = None
    if joined and joined.stack:
        blend = Joined(title=joined.name, parts=joined.stack.members, score=joined.score, weights=joined.stack.weights)
        write_oof(run.layout.blend_oof, run.rows, joined.oof)
    else:
        run.layout.blend_oof.unlink(missing_ok=True)
    untried = next_model(choice, run)
    ranking = Ranking(
        best=choice.winner.name,
        root=choice.root.name if choice.root else None,
        ranked=[model.name for model in choice.models],
        unranked=unranked,
        blend=blend,
        quick=run.quick,
        key=candidate.release.key,
        settings=best_settings(run.params),
        untried=untried.name if untried else None,
        untried_seconds=untried.seconds if untried else None,
        scores=candidate.release.scores,
        test=candidate.test,
        taught=candidate.taught,
    )
    write_json(run.layout.ranking, ranking)
