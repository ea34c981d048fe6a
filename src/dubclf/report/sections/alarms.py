"""Is something off? Each cause is told once, by the gravest check that finds it, and with a remedy that applies."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dubclf.analysis.score import score
from dubclf.portable.schema import Bools, LabelColumn, take
from dubclf.report.document import Block, Bullets, Heading, Line, paragraph, say, with_settings
from dubclf.report.results import Result, Results
from dubclf.report.sections.data import warning_line
from dubclf.support.errors import class_listing, listing
from dubclf.support.language import tr

# A model has collapsed in a fold if it gives this share of the rows one answer, and the labels are not like that.
ONE_ANSWER_SHARE = 0.98
VARIED_LABELS_MARGIN = 0.05
LEAST_FOLD_ROWS = 10
# The folds disagree if their scores lie further apart than this, and than this many standard errors of a fold.
WIDE_FOLD_RANGE = 0.1
FOLD_STANDARD_ERRORS = 4
MUCH_TRUNCATED = 0.1


class Symptom(NamedTuple):
    name: str
    finding: Line
    remedy: str

    @property
    def line(self) -> Line:
        return say("**{}.** ", self.name) + self.finding + with_settings(" " + self.remedy)


def alarms(results: Results) -> list[Symptom]:
    """What the checks find, the gravest first. A check is skipped where a graver alarm would explain its finding."""
    columns = results.rows.schema.columns
    unlearnt = [column for column in columns if not any(learns(results, model, column) for model in results.all)]
    # Where even the baseline learns nothing, one answer for all is the labels' doing and not a model's.
    learnable = [column for column in columns if column not in unlearnt or not results.baseline]

    collapses = {}
    for model in results.models:
        collapse = _collapse(results, model, learnable)
        if collapse:
            collapses[model.name] = collapse
    sound_models = [model for model in results.models if model.name not in collapses]

    raised = list(collapses.values())
    if unlearnt and sound_models:
        raised.append(_no_better_than_a_guess(unlearnt, has_other_columns=len(unlearnt) < len(columns)))
    raised += _still_improving(sound_models)
    raised += _truncated(results)
    raised += _classes_in_one_group(results)
    if not unlearnt:
        raised += _no_better_than_baseline(results, sound_models)
        if results.best.name not in collapses:
            raised += _folds_disagree(results)
    return raised


def is_something_off(raised: list[Symptom], results: Results) -> list[Block]:
    """The section that lists the alarms, and the warnings about the data."""
    heading = Heading(tr("Is something off?"))
    lines = [*(alarm.line for alarm in raised), *map(warning_line, results.account.cautions)]
    if lines:
        return [heading, Bullets(lines)]
    if results.alarms or results.held_back or results.account.urgent:
        return [heading, paragraph("Nothing besides what this page opens with.")]
    return [heading, paragraph("None of the checks found anything.")]


def learns(results: Results, model: Result, column: LabelColumn) -> bool:
    """Whether, in this column, the model is clearly ahead of a guess that ignores the text."""
    name = column.name
    truth = results.rows.targets[name]
    macro_f1 = model.measures.macro_f1[name]
    if column.multi_label:
        # There the guess to beat is every class for every row, whose macro-F1 is far above the majority class's.
        every_class = results.resampling.measure({name: truth}, {name: np.ones_like(truth.matrix)})
        return (macro_f1 - every_class.macro_f1[name]).low > 0
    if (model.measures.accuracy[name] - results.majority.accuracy[name]).low > 0:
        return True
    # Answers at random, each class as often as it is given, have a macro-F1 of one over the number of classes.
    return macro_f1.low > 1 / truth.matrix.any(axis=0).sum()


def _collapse(results: Results, model: Result, columns: list[LabelColumn]) -> Symptom | None:
    """The alarm for a model that gives nearly all rows one answer in any of these columns."""
    collapsed_columns = []
    fold_numbers = set()
    for column in columns:
        for fold in _collapsed_folds(results, model, column):
            fold_numbers.add(fold + 1)
            if column not in collapsed_columns:
                collapsed_columns.append(column)
    if not collapsed_columns:
        return None
    names = listing(column.name for column in collapsed_columns)
    finding = say(
        "{} gives nearly all rows one answer in {} (fold {}).", model.name, names, listing(sorted(fold_numbers))
    )
    baseline = results.baseline
    if baseline and baseline is not model and all(learns(results, baseline, column) for column in collapsed_columns):
        finding += say(" {} shows that these labels can be learnt.", baseline.name)
    return Symptom(tr("Predicts one class"), finding, model.source.entry.advise("collapsed"))


def _collapsed_folds(results: Results, model: Result, column: LabelColumn) -> Iterator[int]:
    """Each fold is judged alone, since each may settle on another class."""
    truth = results.rows.targets[column.name]
    for fold in range(results.rows.manifest.folds):
        rows = truth.given & (results.rows.folds == fold)
        if rows.sum() < LEAST_FOLD_ROWS:
            continue
        answers_are_alike = _share_of_commonest(model.oof.predicted[column.name][rows]) >= ONE_ANSWER_SHARE
        labels_vary = _share_of_commonest(truth.matrix[rows]) + VARIED_LABELS_MARGIN < ONE_ANSWER_SHARE
        if answers_are_alike and labels_vary:
            yield fold


def _share_of_commonest(answers: Bools) -> float:
    """The share of the rows that have the commonest set of classes. `answers` is rows by classes."""
    # Rows that are packed into bytes sort faster.
    _, counts = np.unique(np.packbits(answers, axis=1), axis=0, return_counts=True)
    return counts.max() / len(answers)


def _no_better_than_a_guess(columns: list[LabelColumn], has_other_columns: bool) -> Symptom:
    multi_label = all(column.multi_label for column in columns)
    names = listing(column.name for column in columns)
    remedy = tr("Label more rows, from other sources.")
    if has_other_columns:
        remedy += tr(" If the text alone does not decide that column, take it out of `data.labels`.")
    return Symptom(
        tr("No better than guessing" if multi_label else "No better than the majority class"),
        say("For {}, no model is clearly ahead of a guess that ignores the text.", names),
        remedy,
    )


def _still_improving(models: list[Result]) -> Iterator[Symptom]:
    for model in models:
        fits = model.parts[0].cv.fits
        best_at_end = [fit for fit in fits if fit.stop_rows and fit.best_epoch == len(fit.epochs)]
        if len(best_at_end) > len(fits) / 2:
            template = "The last epoch of {} was its best in {} of {} folds."
            finding = say(template, model.name, len(best_at_end), len(fits))
            yield Symptom(
                tr("Still improving at the last epoch"), finding, model.source.entry.advise("still improving")
            )


def _no_better_than_baseline(results: Results, sound_models: list[Result]) -> Iterator[Symptom]:
    baseline = results.baseline
    encoders = [model for model in sound_models if not model.source.is_baseline]
    if not baseline or not encoders:
        return
    one_is_ahead = any((model.measures.score - baseline.measures.score).low > 0 for model in encoders)
    one_helps_the_stack = len(results.best.parts) > 1
    one_has_its_own_alarm = any(_still_improving(encoders))
    if not (one_is_ahead or one_helps_the_stack or one_has_its_own_alarm):
        names = listing(model.name for model in encoders)
        finding = say("No encoder ({}) is clearly ahead of {}.", names, baseline.name)
        yield Symptom(tr("No better than the baseline"), finding, tr("Try a larger encoder, or label more rows."))


def _folds_disagree(results: Results) -> Iterator[Symptom]:
    rows = results.rows
    best = results.best
    scores = []
    for fold in range(rows.manifest.folds):
        in_fold = rows.folds == fold
        scores.append(score(take(rows.targets, in_fold), take(best.oof.predicted, in_fold), results.aim))
    # As if a fold's score were a share of its rows.
    overall = best.measures.score.value
    standard_error = np.sqrt(overall * (1 - overall) * rows.manifest.folds / len(rows))
    if max(scores) - min(scores) > max(WIDE_FOLD_RANGE, FOLD_STANDARD_ERRORS * standard_error):
        finding = say("The folds of {} score from {:.3f} to {:.3f}.", best.title, min(scores), max(scores))
        remedy = tr("Label more rows, from other sources.")
        if not results.account.stratified:
            remedy += tr(" `cv.stratify: true` evens out the classes.")
        yield Symptom(tr("Folds disagree widely"), finding, remedy)


def _truncated(results: Results) -> Iterator[Symptom]:
    """Only the best model counts, or of a stack the member that truncates most."""
    member_names = [part.cv.source.name for part in results.best.parts]
    members = [model for model in results.models if model.name in member_names]
    worst = max(members, key=lambda model: model.truncated_rows)
    share = worst.truncated_rows / len(results.rows)
    if share > MUCH_TRUNCATED:
        finding = say("{} sees only the start of {:.0%} of the rows.", worst.name, share)
        yield Symptom(tr("Many rows are truncated"), finding, worst.source.entry.advise("truncated"))


def _classes_in_one_group(results: Results) -> Iterator[Symptom]:
    for column in results.account.columns:
        if column.unlearnable:
            yield Symptom(
                tr("A class lives in one fold"),
                say(
                    "In {}, these can never be predicted out of fold: {}.",
                    column.name,
                    class_listing(column.unlearnable),
                ),
                tr("Label more rows of such a class, from other sources."),
            )
