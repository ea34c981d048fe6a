"""Is something off? Each check is named, and comes with its remedy. They are listed from the gravest."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dubclf.dataset.schema import labelled
from dubclf.report.document import Block, Bullets, Heading, Line, paragraph, say
from dubclf.report.results import Results
from dubclf.support.errors import count, listing

ONE_CLASS_SHARE = 0.98
WIDE_FOLD_RANGE = 0.1
MUCH_TRUNCATED = 0.1
MINOR_SHARE = 0.01


class Alarm(NamedTuple):
    name: str
    finding: Line
    remedy: str
    # It concerns too few rows to be the first thing to fix.
    minor: bool = False

    @property
    def line(self) -> Line:
        return say("**{}.** ", self.name) + self.finding + say(" " + self.remedy)


def alarms(results: Results) -> list[Alarm]:
    checks = (
        _one_class,
        _no_better_than_majority,
        _no_better_than_every_class,
        _still_improving,
        _no_better_than_baseline,
        _folds_disagree,
        _truncated,
        _one_group,
    )
    return [alarm for check in checks for alarm in check(results)]


def is_something_off(found: list[Alarm]) -> list[Block]:
    body = Bullets([alarm.line for alarm in found]) if found else paragraph("None of the checks found anything.")
    return [Heading("Is something off?"), body]


def _one_class(results: Results) -> Iterator[Alarm]:
    for model in results.models:
        for column in results.rows.schema.columns:
            truth = results.rows.targets[column.name]
            predicted = model.oof.predicted[column.name][labelled(truth)]
            top = int(predicted.sum(axis=0).argmax())
            share = (predicted[:, top] & (predicted.sum(axis=1) == 1)).mean()
            if share >= ONE_CLASS_SHARE > truth[labelled(truth), top].mean():
                finding = say(
                    "{} answers «{}» for {:.0%} of the rows in {}.", model.name, column.classes[top], share, column.name
                )
                yield Alarm("Predicts one class", finding, "Train for more `epochs`, or set `class_weights: sqrt`.")


def _no_better_than_majority(results: Results) -> Iterator[Alarm]:
    for name, accuracy in results.best.measures.accuracy.items():
        gains = (
            accuracy - results.majority.accuracy[name],
            results.best.measures.macro_f1[name] - results.majority.macro_f1[name],
        )
        if all(gain.low <= 0 for gain in gains):
            finding = say(
                "On {}, {} is not clearly ahead of always answering the commonest class.", name, results.best.name
            )
            yield Alarm(
                "No better than the majority class",
                finding,
                "Check that the text alone decides this label, and label more groups.",
            )


def _no_better_than_every_class(results: Results) -> Iterator[Alarm]:
    # In a multi-label column this is the guess to beat: its macro-F1 is far above the majority class's.
    for name in (column.name for column in results.rows.schema.columns if column.multi_label):
        truth = results.rows.targets[name]
        guess = results.resampling.measure({name: truth}, {name: np.ones_like(truth)}).score
        if (results.best.measures.macro_f1[name] - guess).low <= 0:
            finding = say(
                "On {}, giving every row every class has a macro-F1 of {:.3f}, and {} is not clearly ahead.",
                name,
                guess.value,
                results.best.name,
            )
            yield Alarm("No better than guessing", finding, "Check the labels, and try a larger encoder.")


def _still_improving(results: Results) -> Iterator[Alarm]:
    for model in results.models:
        fits = model.parts[0].cv.fits
        at_the_end = sum(bool(fit.stop_rows) and fit.best_epoch == len(fit.epochs) for fit in fits)
        if at_the_end > len(fits) / 2:
            finding = say("The last epoch of {} was its best in {} of {} folds.", model.name, at_the_end, len(fits))
            yield Alarm("Still improving at the last epoch", finding, "Raise its `epochs` or its `lr`.")


def _no_better_than_baseline(results: Results) -> Iterator[Alarm]:
    baseline, encoders = results.baseline, [model for model in results.models if model.is_encoder]
    if baseline and encoders and all((model.measures.score - baseline.measures.score).low <= 0 for model in encoders):
        finding = say(
            "No encoder ({}) is clearly ahead of {}.", listing(model.name for model in encoders), baseline.name
        )
        remedy = "Set `best.blend: true` to use both, try a larger encoder, or label more rows."
        yield Alarm("No better than the baseline", finding, remedy)


def _folds_disagree(results: Results) -> Iterator[Alarm]:
    scores = results.best.parts[0].cv.fold_scores
    if max(scores) - min(scores) > WIDE_FOLD_RANGE:
        finding = say(
            "The folds of {} score from {:.3f} to {:.3f}.",
            results.best.parts[0].cv.source.name,
            min(scores),
            max(scores),
        )
        yield Alarm(
            "Folds disagree widely",
            finding,
            "Label more groups, read the worst ones above, or set `cv.stratify: true`.",
        )


def _truncated(results: Results) -> Iterator[Alarm]:
    if (share := results.best.truncated_rows / len(results.rows)) > MUCH_TRUNCATED:
        finding = say("{} sees only the start of {:.0%} of the rows.", results.best.name, share)
        yield Alarm("Many rows are truncated", finding, "Raise `max_len`.")


def _one_group(results: Results) -> Iterator[Alarm]:
    groups = np.array(results.rows.groups, dtype=object)
    for column in results.rows.schema.columns:
        truth = results.rows.targets[column.name]
        if lone := [name for name, rows in zip(column.classes, truth.T, strict=True) if len(set(groups[rows])) == 1]:
            finding = say(
                "In {}, {} can never be predicted out of fold: {}.",
                column.name,
                count(len(lone), "class", "classes"),
                listing(lone),
            )
            remedy = "Label such a class in other groups, merge it with `data.aliases`, or set `data.min_class_rows`."
            share = truth[:, np.isin(column.classes, lone)].any(axis=1).mean()
            yield Alarm("A class lives in one group", finding, remedy, minor=share < MINOR_SHARE)
