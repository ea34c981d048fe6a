"""What to do first: each possible action, by the points of score that it could gain."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from dubclf.analysis.gains import SMALL_CLASS_ROWS, best_merge, by_correcting, small_and_weak
from dubclf.analysis.score import score
from dubclf.dataset.account import ColumnAccount
from dubclf.portable.schema import Bools, LabelColumn, take
from dubclf.release.alarms import StandingAlarm
from dubclf.report.document import Block, Bullets, Line, paragraph, say
from dubclf.report.results import Results
from dubclf.report.sections.growth import doubling_gain
from dubclf.support.errors import listing
from dubclf.support.language import plural
from dubclf.support.params import as_yaml

ACTIONS_SHOWN = 3
LEAST_GAIN = 0.0005
ALIASES_SHOWN = 5
CLASSES_SHOWN = 6
# A review takes this many suspects, and those that the model disputes with this confidence count towards its gain.
SUSPECTS_REVIEWED = 100
LEAST_CONFIDENCE = 0.7
# The share of the errors that one more model tends to remove: the first pretrained one, and any further.
FIRST_ENCODER_SHARE = 0.12
FURTHER_ENCODER_SHARE = 0.05


class Action(NamedTuple):
    # In the score, which runs from 0 to 1.
    gain: float
    line: Line


def fix_first(results: Results, suspects: pd.DataFrame) -> list[Block]:
    """The numbered list of the few actions that could gain most. `suspects` is the table of disputed labels."""
    actions = [action for action in _all_actions(results, suspects) if action.gain >= LEAST_GAIN]
    if not actions:
        return [paragraph("**Fix first:** nothing stands out.")]
    actions.sort(key=lambda action: -action.gain)
    lines = [say("About {:+.1f}: ", 100 * action.gain) + action.line for action in actions[:ACTIONS_SHOWN]]
    return [
        paragraph("**Fix first**, by the points of score (out of 100) that each could gain:"),
        Bullets(lines, numbered=True),
    ]


def _all_actions(results: Results, suspects: pd.DataFrame) -> Iterator[Action]:
    for column, account in zip(results.rows.schema.columns, results.account.columns, strict=True):
        yield from _mend_classes(results, column, account)
    yield _review(results, suspects)
    for alarm in results.alarms:
        yield _drop_batch(results, alarm)
    yield from _use_more_models(results)
    gain = doubling_gain(results)
    if gain:
        yield Action(gain, say("**Label twice as many rows.** `dubclf suggest POOL` picks the most useful."))


def _mend_classes(results: Results, column: LabelColumn, account: ColumnAccount) -> Iterator[Action]:
    """For one label column: give slips their aliases, merge two classes, and label more of the small ones."""
    truth = results.rows.targets[column.name]
    predicted = results.best.oof.predicted[column.name]
    is_junk = np.isin(column.classes, list(account.junk))
    # The score is a mean over the label columns, so a gain in one column's macro-F1 counts for this much.
    column_weight = 1 / len(results.rows.targets)

    if account.junk:
        aliases = dict(list(account.junk.items())[:ALIASES_SHOWN])
        junk_rows = np.asarray(truth.matrix[:, is_junk].any(axis=1))
        template = "**Mend the collector's slips in {}.** Add `aliases: {}` under `data`."
        yield Action(_gain_without(results, junk_rows), say(template, column.name, as_yaml({column.name: aliases})))

    merge = best_merge(truth, predicted)
    if merge and not is_junk[merge.smaller]:
        smaller = column.classes[merge.smaller]
        larger = column.classes[merge.larger]
        template = "**Merge «{}» into «{}»**, if they mean the same: add `aliases: {}` under `data`."
        line = say(template, smaller, larger, as_yaml({column.name: {smaller: larger}}))
        yield Action(column_weight * merge.gain, line)

    weak = small_and_weak(truth, predicted, skipped=is_junk)
    names = listing([column.classes[index] for index in weak.classes], CLASSES_SHOWN)
    template = (
        "**Label more of these in {}**, up to {} rows each: {}. `dubclf suggest POOL` helps to find them. "
        "Merge any that is a slip with `data.aliases`."
    )
    yield Action(column_weight * weak.gain, say(template, column.name, SMALL_CLASS_ROWS, names))


def _review(results: Results, suspects: pd.DataFrame) -> Action:
    reviewed = suspects.head(SUSPECTS_REVIEWED)
    confident = reviewed[reviewed["confidence"] >= LEAST_CONFIDENCE]
    gains = []
    for name, truth in results.rows.targets.items():
        rows = confident.index[confident["column"] == name].to_numpy()
        gains.append(by_correcting(truth, results.judge.oof.predicted[name], rows))
    labels = plural(len(reviewed), "the {} likeliest wrong label", "the {} likeliest wrong labels")
    return Action(float(np.mean(gains)), say("**Review {}:** `dubclf review`.", labels))


def _drop_batch(results: Results, alarm: StandingAlarm) -> Action:
    line = say("**Settle the bad batch:** `dubclf review --batch {}`.", alarm.number)
    return Action(_gain_without(results, alarm.rows), line)


def _use_more_models(results: Results) -> Iterator[Action]:
    ranking = results.ranking
    best_score = results.best.measures.score.value
    if not ranking.settings.stack:
        gain = max(result.measures.score.value for result in results.all) - best_score
        yield Action(gain, say("**Let the models answer together:** set `stack: true` under `best`."))
    if ranking.untried:
        only_baselines = all(model.source.is_baseline for model in results.models)
        share_of_errors = FIRST_ENCODER_SHARE if only_baselines else FURTHER_ENCODER_SHARE
        line = say("**Add a model:** `dubclf train --models {0}`, and put {0} in `run` if it helps.", ranking.untried)
        yield Action((1 - best_score) * share_of_errors, line)


def _gain_without(results: Results, dropped: Bools) -> float:
    """How much higher the best model's answers score when these rows are left out."""
    truth = take(results.rows.targets, ~dropped)
    predicted = take(results.best.oof.predicted, ~dropped)
    return score(truth, predicted) - results.best.measures.score.value
