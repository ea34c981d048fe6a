"""Is something off? Each check is named, and comes with its remedy. They are listed from the gravest."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from dubclf.report.document import Block, Bullets, Heading, Line, paragraph, say
from dubclf.report.results import Results
from dubclf.support.errors import listing

ONE_CLASS_SHARE = 0.98
WIDE_FOLD_RANGE = 0.1
MUCH_TRUNCATED = 0.1
MINOR_SHARE = 0.01
# What was found, its remedy, and whether it concerns too few rows to be the first thing to fix.
Findings = Iterator[tuple[Line, str, bool]]


class Alarm(NamedTuple):
    name: str
    finding: Line
    remedy: str
    minor: bool

    @property
    def line(self) -> Line:
        return say("**{}.** ", self.name) + self.finding + say(" " + self.remedy)


def alarms(results: Results) -> list[Alarm]:
    return [Alarm(name, *found) for name, check in CHECKS.items() for found in check(results)]


def is_something_off(found: list[Alarm]) -> list[Block]:
    body = Bullets([alarm.line for alarm in found]) if found else paragraph("None of the checks found anything.")
    return [Heading("Is something off?"), body]


def _one_class(results: Results) -> Findings:
    for model, column in product(results.models, results.rows.schema.columns):
        truth = results.rows.targets[column.name]
        predicted = model.oof.predicted[column.name][truth.given]
        top = int(predicted.sum(axis=0).argmax())
        share = (predicted[:, top] & (predicted.sum(axis=1) == 1)).mean()
        if share >= ONE_CLASS_SHARE > truth.matrix[truth.given, top].mean():
            finding = say("{} answers «{}» for {:.0%} of {}.", model.name, column.classes[top], share, column.name)
            yield finding, model.source.entry.advise("one class"), False


def _no_better_than_majority(results: Results) -> Findings:
    best, majority = results.best.measures, results.majority
    for name in best.accuracy:
        gains = best.accuracy[name] - majority.accuracy[name], best.macro_f1[name] - majority.macro_f1[name]
        if all(gain.low <= 0 for gain in gains):
            finding = say("On {}, {} is not clearly ahead of the commonest class.", name, results.best.name)
            yield finding, "Check that the text alone decides this label, and label more groups.", False


def _no_better_than_every_class(results: Results) -> Findings:
    # In a multi-label column this is the guess to beat: its macro-F1 is far above the majority class's.
    for name in (column.name for column in results.rows.schema.columns if column.multi_label):
        truth = results.rows.targets[name]
        guess = results.resampling.measure({name: truth}, {name: np.ones_like(truth.matrix)}).score
        if (results.best.measures.macro_f1[name] - guess).low <= 0:
            finding = say("On {}, giving every row every class does as well, at {:.3f}.", name, guess.value)
            yield finding, "Check the labels, and try a larger encoder.", False


def _still_improving(results: Results) -> Findings:
    for model in results.models:
        fits = model.parts[0].cv.fits
        at_the_end = sum(bool(fit.stop_rows) and fit.best_epoch == len(fit.epochs) for fit in fits)
        if at_the_end > len(fits) / 2:
            finding = say("The last epoch of {} was its best in {} of {} folds.", model.name, at_the_end, len(fits))
            yield finding, "Raise its `epochs` or its `lr`.", False


def _no_better_than_baseline(results: Results) -> Findings:
    baseline, others = results.baseline, [model for model in results.models if not model.source.is_baseline]
    if baseline and others and all((model.measures.score - baseline.measures.score).low <= 0 for model in others):
        finding = say("No encoder ({}) is clearly ahead of {}.", listing(model.name for model in others), baseline.name)
        yield finding, "Set `best.blend: true` to use both, try a larger encoder, or label more rows.", False


def _folds_disagree(results: Results) -> Findings:
    scores, name = results.best.parts[0].cv.fold_scores, results.best.source.name
    if max(scores) - min(scores) > WIDE_FOLD_RANGE:
        finding = say("The folds of {} score from {:.3f} to {:.3f}.", name, min(scores), max(scores))
        yield finding, "Label more groups, read the worst ones above, or set `cv.stratify: true`.", False


def _truncated(results: Results) -> Findings:
    if (share := results.best.truncated_rows / len(results.rows)) > MUCH_TRUNCATED:
        finding = say("{} sees only the start of {:.0%} of the rows.", results.best.name, share)
        yield finding, results.best.source.entry.advise("truncated"), False


def _one_group(results: Results) -> Findings:
    groups = np.array(results.rows.groups, dtype=object)
    for column in results.rows.schema.columns:
        truth = results.rows.targets[column.name].matrix
        if lone := [name for name, rows in zip(column.classes, truth.T, strict=True) if len(set(groups[rows])) == 1]:
            finding = say("In {}, these can never be predicted out of fold: {}.", column.name, listing(lone))
            remedy = "Label such a class in other groups, merge it with `data.aliases`, or set `data.min_class_rows`."
            yield finding, remedy, truth[:, np.isin(column.classes, lone)].any(axis=1).mean() < MINOR_SHARE


CHECKS = {
    "Predicts one class": _one_class,
    "No better than the majority class": _no_better_than_majority,
    "No better than guessing": _no_better_than_every_class,
    "Still improving at the last epoch": _still_improving,
    "No better than the baseline": _no_better_than_baseline,
    "Folds disagree widely": _folds_disagree,
    "Many rows are truncated": _truncated,
    "A class lives in one group": _one_group,
}
