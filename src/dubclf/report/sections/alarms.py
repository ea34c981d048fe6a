"""Is something off? Each cause is told once, by the gravest check that finds it, and with a remedy that applies."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dubclf.analysis.score import score
from dubclf.portable.schema import take
from dubclf.report.document import Block, Bullets, Heading, Line, paragraph, say, with_settings
from dubclf.report.results import Result, Results
from dubclf.support.errors import listing
from dubclf.support.language import tr

ONE_ANSWER_SHARE = 0.98
LEAST_FOLD_ROWS = 10
WIDE_FOLD_RANGE = 0.1
MUCH_TRUNCATED = 0.1


class Alarm(NamedTuple):
    name: str
    finding: Line
    remedy: str

    @property
    def line(self) -> Line:
        return say("**{}.** ", self.name) + self.finding + with_settings(" " + self.remedy)


def alarms(results: Results) -> list[Alarm]:
    unlearnt = [name for name in results.rows.targets if not any(_learns(results, of, name) for of in results.all)]
    # Where even the baseline learns nothing, one answer for all is the labels' doing and not a model's.
    learnable = [name for name in results.rows.targets if name not in unlearnt or not results.baseline]
    collapses = {model.name: alarm for model in results.models if (alarm := _collapse(results, model, learnable))}
    sound = [model for model in results.models if model.name not in collapses]
    found = list(collapses.values())
    if unlearnt and sound:
        found.append(_unlearnt(results, unlearnt))
    found += [*_still_improving(sound), *_truncated(results), *_untrainable(results)]
    if not unlearnt:
        found += _no_better_than_baseline(results, sound)
    if results.best.name not in collapses and not unlearnt:
        found += _folds_disagree(results)
    return found


def is_something_off(found: list[Alarm]) -> list[Block]:
    body = Bullets([alarm.line for alarm in found]) if found else paragraph("None of the checks found anything.")
    return [Heading(tr("Is something off?")), body]


def _learns(results: Results, model: Result, column: str) -> bool:
    truth, own, majority = results.rows.targets[column], model.measures, results.majority
    if next(of.multi_label for of in results.rows.schema.columns if of.name == column):
        # There the guess to beat is every class for every row, whose macro-F1 is far above the majority class's.
        guess = results.resampling.measure({column: truth}, {column: np.ones_like(truth.matrix)}).score
        return (own.macro_f1[column] - guess).low > 0
    if (own.accuracy[column] - majority.accuracy[column]).low > 0:
        return True
    # Answers at random, each class as often as it is given, have a macro-F1 of one over the number of classes.
    return own.macro_f1[column].low > 1 / truth.matrix.any(axis=0).sum()


def _collapse(results: Results, model: Result, columns: list[str]) -> Alarm | None:
    """Fold by fold, since each may settle on another class."""

    def sameness(answers: np.ndarray) -> float:
        return np.unique(np.packbits(answers, axis=1), axis=0, return_counts=True)[1].max() / len(answers)

    found = []
    for name, fold in ((name, fold) for name in columns for fold in range(results.rows.manifest.folds)):
        truth = results.rows.targets[name]
        rows = truth.given & (results.rows.folds == fold)
        if (
            rows.sum() >= LEAST_FOLD_ROWS
            and sameness(model.oof.predicted[name][rows]) >= ONE_ANSWER_SHARE > sameness(truth.matrix[rows]) + 0.05
        ):
            found.append((name, fold + 1))
    if not found:
        return None
    names, folds = map(dict.fromkeys, zip(*found, strict=True))
    finding = say(
        "{} gives nearly all rows one answer in {} (fold {}).", model.name, listing(names), listing(sorted(folds))
    )
    if (
        (baseline := results.baseline)
        and baseline is not model
        and all(_learns(results, baseline, name) for name in names)
    ):
        finding += say(" {} shows that these labels can be learnt.", baseline.name)
    return Alarm(tr("Predicts one class"), finding, model.source.entry.advise("collapsed"))


def _unlearnt(results: Results, columns: list[str]) -> Alarm:
    finding = say("On {}, no model is clearly ahead of a guess that ignores the text.", listing(columns))
    multi_label = all(column.multi_label for column in results.rows.schema.columns if column.name in columns)
    name = tr("No better than guessing" if multi_label else "No better than the majority class")
    return Alarm(
        name,
        finding,
        tr("If the text alone does not decide it, take it out of `data.labels`. Otherwise label more groups."),
    )


def _still_improving(models: list[Result]) -> Iterator[Alarm]:
    for model in models:
        fits = model.parts[0].cv.fits
        at_the_end = sum(bool(fit.stop_rows) and fit.best_epoch == len(fit.epochs) for fit in fits)
        if at_the_end > len(fits) / 2:
            finding = say("The last epoch of {} was its best in {} of {} folds.", model.name, at_the_end, len(fits))
            yield Alarm(tr("Still improving at the last epoch"), finding, model.source.entry.advise("still improving"))


def _no_better_than_baseline(results: Results, sound: list[Result]) -> Iterator[Alarm]:
    """A model that the stack uses, or that has an alarm of its own, is not meant."""
    baseline, members = results.baseline, [part.cv.source.name for part in results.best.parts]
    others = [model for model in sound if not model.source.is_baseline]
    if not baseline or not others or any((model.measures.score - baseline.measures.score).low > 0 for model in others):
        return
    if len(members) == 1 and not any(_still_improving(others)):
        finding = say("No encoder ({}) is clearly ahead of {}.", listing(model.name for model in others), baseline.name)
        yield Alarm(tr("No better than the baseline"), finding, tr("Try a larger encoder, or label more rows."))


def _folds_disagree(results: Results) -> Iterator[Alarm]:
    rows, name, mean = results.rows, results.best.title, results.best.measures.score.value
    folds = (rows.folds == fold for fold in range(rows.manifest.folds))
    scores = [score(take(rows.targets, own), take(results.best.oof.predicted, own)) for own in folds]
    by_chance = 4 * np.sqrt(mean * (1 - mean) * rows.manifest.folds / len(rows))
    if max(scores) - min(scores) > max(WIDE_FOLD_RANGE, by_chance):
        finding = say("The folds of {} score from {:.3f} to {:.3f}.", name, min(scores), max(scores))
        remedy = tr("Label more groups, and read the worst ones above.")
        remedy += "" if results.account.stratified else tr(" `cv.stratify: true` evens out the classes.")
        yield Alarm(tr("Folds disagree widely"), finding, remedy)


def _truncated(results: Results) -> Iterator[Alarm]:
    members = [part.cv.source.name for part in results.best.parts]
    model = max((model for model in results.models if model.name in members), key=lambda model: model.truncated_rows)
    if (share := model.truncated_rows / len(results.rows)) > MUCH_TRUNCATED:
        finding = say("{} sees only the start of {:.0%} of the rows.", model.name, share)
        yield Alarm(tr("Many rows are truncated"), finding, model.source.entry.advise("truncated"))


def _untrainable(results: Results) -> Iterator[Alarm]:
    for column in (column for column in results.account.columns if column.unlearnable):
        finding = say("In {}, these can never be predicted out of fold: {}.", column.name, listing(column.unlearnable))
        remedy = tr("Label such a class in other groups, merge it with `data.aliases`, or raise `data.min_class_rows`.")
        yield Alarm(tr("A class lives in one group"), finding, remedy)
