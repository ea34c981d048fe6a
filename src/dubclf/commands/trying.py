"""`dubclf try`: what other settings would score beside today's, on the same rows and folds.

Only folds are fitted, and they go into the store, where the next run finds them. Nothing else is written.
"""

import tempfile
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from dubclf.analysis.intervals import Estimate, Resampling
from dubclf.analysis.recall import can_promise
from dubclf.analysis.score import class_metrics
from dubclf.classifiers.kinds import check_names, model_entries
from dubclf.commands.alternatives import Changes, changed, combinations, in_words, lines_to_paste
from dubclf.dataset.prepare import prepare_latest
from dubclf.fits.job import Job, Plan
from dubclf.fits.run import Run
from dubclf.fits.training import pool_fits
from dubclf.pipeline.restart import restarting_without_graphs
from dubclf.pipeline.stages import checked_params
from dubclf.release.choice import Choice, Contender, choose
from dubclf.release.model import read_model
from dubclf.support.console import json_line, note, printable
from dubclf.support.errors import UserError, count, listing
from dubclf.support.language import tr
from dubclf.support.layout import DEFAULT_LAYOUT, Layout
from dubclf.support.lock import project_lock
from dubclf.support.params import Params


class Difference(NamedTuple):
    value: float
    margin: float

    @classmethod
    def of(cls, paired: Estimate, rows: int, tried: int) -> "Difference":
        """The best of many is ahead by luck alone, so the margin grows with their number. It has Yates's term too."""
        return cls(paired.value, paired.margin_among(tried) + 1 / rows)

    @property
    def verdict(self) -> Literal["better", "worse", "unclear"]:
        if abs(self.value) <= self.margin:
            return "unclear"
        return "better" if self.value > 0 else "worse"

    def __str__(self) -> str:
        word = {"better": tr("better"), "worse": tr("worse"), "unclear": tr("unclear")}[self.verdict]
        return f"{self.value:+z.3f} ± {self.margin:.3f}, {word}"


@dataclass(frozen=True)
class Attempt:
    """One combination of settings, and the model that a run with them would choose."""

    changes: Changes
    run: Run
    choice: Choice
    score: float
    difference: Difference
    # Each model that is new or has other settings: its score, and its difference from today's of that name.
    members: dict[str, tuple[float, Difference | None]]


def try_settings(arguments: list[str], models: list[str], as_json: bool) -> None:
    """`models` take the place of `run`, for today's settings and the others alike."""
    saved = checked_params()
    check_names(models, model_entries(saved))
    params = saved | {"run": list(dict.fromkeys(models)) or saved["run"]}
    all_changes = combinations(arguments)
    all_params = [changed(params, changes) for changes in all_changes]
    rows = prepare_latest(params).rows
    if not rows.can_be_scored:
        raise UserError(tr("The classes have too few rows for cross-validation, so no settings can be compared."))
    today, *runs = (Run(one, given_rows=rows) for one in [params, *all_params])
    for run in [today, *runs]:
        run.aim.promised(rows.schema)
        run.check_checkpoints()

    in_use = read_model(DEFAULT_LAYOUT.best)
    members = in_use.release.about.members if in_use else []
    if not models and (others := [name for name in members if name in today.entries and name not in today.listed]):
        template = "models/best also has {}, which `run` lacks. To compare with that, add `--models {}`."
        note(tr(template, listing(others), ",".join([*today.listed, *others])))

    command = ["try", *arguments, *(word for name in models for word in ("--models", name))]
    restarting_without_graphs(partial(_fit_folds, [today, *runs]), command)
    with project_lock():
        standard = _choice_of(today)
        attempts = [_attempt(*pair, standard, len(runs)) for pair in zip(all_changes, runs, strict=True)]
    if as_json:
        print(json_line(list(map(_as_record, attempts))))
    else:
        _print_attempts(attempts, standard, saved, params)


def _fold_jobs(plan: Plan) -> list[Job]:
    return [Job(plan, fold) for fold in range(plan.rows.manifest.folds)]


def _fit_folds(runs: list[Run]) -> None:
    fitter = runs[0].fitter
    with project_lock():
        plans = {plan.source.key: plan for run in runs for plan in map(run.plan, run.listed)}
        missing = [jobs for plan in plans.values() if (jobs := fitter.missing(_fold_jobs(plan)))]
        total = sum(map(len, missing))
        template = "{} to try. Fits to make: {:,}. Each is kept as it ends, so you may stop at any time."
        note(tr(template, count(len(runs) - 1, "combination"), total))
        done = 0
        for jobs in missing:
            fitter(jobs)
            done += len(jobs)
            note(tr("Fits made: {:,} of {:,}.", done, total), style="bold")


def _choice_of(run: Run) -> Choice:
    with tempfile.TemporaryDirectory(prefix="dubclf-", ignore_cleanup_errors=True) as scratch:
        layout = Layout(Path(scratch), Path(scratch), Path(scratch))
        records = []
        for plan in map(run.plan, run.listed):
            jobs = _fold_jobs(plan)
            # A store that is over its limit may have let some go.
            if missing := run.fitter.missing(jobs):
                run.fitter(missing)
            records.append(pool_fits(plan, [run.fitter.store.root / job.key for job in jobs], layout))
        return choose(records, replace(run, layout=layout))


def _attempt(changes: Changes, run: Run, standard: Choice, tried: int) -> Attempt:
    """Both sides are measured by the attempt's own aim."""
    note(tr("Scoring {}", in_words(changes)))
    choice = _choice_of(run)
    resampling = Resampling(run.rows.groups, aim=run.aim)

    def difference(new: Contender, old: Contender) -> Difference:
        after, before = (resampling.measure(run.rows.targets, one.oof.predicted).score for one in (new, old))
        return Difference.of(after - before, len(run.rows), tried)

    todays = {model.name: model for model in standard.models}
    members = {}
    for model in choice.models:
        old = todays.get(model.name)
        if old is None or old.sources[0].key != model.sources[0].key:
            members[model.name] = (model.score, difference(model, old) if old else None)
    return Attempt(changes, run, choice, choice.winner.score, difference(choice.winner, standard.winner), members)


def _as_record(attempt: Attempt) -> dict[str, Any]:
    def figures(score: float, difference: Difference | None) -> dict[str, Any]:
        if difference is None:
            return {"score": score}
        return {
            "score": score,
            "difference": difference.value,
            "margin": difference.margin,
            "verdict": difference.verdict,
        }

    return {
        "settings": attempt.changes,
        **figures(attempt.score, attempt.difference),
        "aim": attempt.choice.aim.measure,
        "model": attempt.choice.winner.name,
        "members": {name: figures(*member) for name, member in attempt.members.items()},
    }


def _print_attempts(attempts: list[Attempt], standard: Choice, saved: Params, params: Params) -> None:
    lines = [tr("Today's settings: {}, {} {:.3f}", standard.winner.title, standard.aim.name, standard.winner.score)]
    for attempt in attempts:
        lines += ["", in_words(attempt.changes), *(f"  {line}" for line in _findings(attempt, standard))]
    leader = max(attempts, key=lambda attempt: (attempt.difference.verdict == "better", attempt.difference.value))
    # A promised recall is wanted for its own sake.
    if leader.difference.value <= 0 and leader.choice.aim.recall == standard.aim.recall:
        print(printable("\n".join([*lines, "", tr("Keep today's settings.")])))
        return
    if leader.difference.verdict == "better":
        advice = tr("Use {}.", in_words(leader.changes))
    else:
        advice = tr("None is clearly better than today's settings. The highest is {}.", in_words(leader.changes))
    lines += ["", advice]
    # `--models` has narrowed the comparison, and is no reason to take the others off `run`.
    wanted = saved if leader.run.params == params else changed(saved, leader.changes)
    if pasted := lines_to_paste(saved, wanted):
        lines += [tr("For that, put these in params.yaml, in place of those of the same names:"), "", *pasted]
    print(printable("\n".join(lines)))


def _findings(attempt: Attempt, standard: Choice) -> list[str]:
    choice = attempt.choice
    lines = [f"{choice.winner.title}, {choice.aim.name} {attempt.score:.3f}: {attempt.difference}"]
    if list(attempt.members) != [choice.winner.name]:
        for name, (score, difference) in attempt.members.items():
            lines.append(tr("{} alone: {:.3f}", name, score) + (f": {difference}" if difference else ""))
    rows = attempt.run.rows
    for column in rows.schema.columns:
        for index, share in choice.aim.promised(rows.schema).get(column.name, {}).items():
            truth = rows.targets[column.name]
            new, old = (class_metrics(truth, one.winner.oof.predicted[column.name]) for one in (choice, standard))
            template = "«{}»: recall {:.0%} at a precision of {:.0%}; today {:.0%} at {:.0%}"
            figures = [figure[index] for one in (new, old) for figure in (one.recall, one.precision)]
            lines.append(tr(template, column.classes[index], *figures))
            if not can_promise(share, list(compress(rows.groups, truth.matrix[:, index]))):
                lines.append(tr("The class has too few rows or groups for that to be promised of new texts."))
    if choice.key == standard.key and not attempt.members:
        lines.append(tr("This changes no model: each has that value already, has its own, or has no use for it."))
    return lines
