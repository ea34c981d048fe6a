"""What to do first: each possible action, by the points of score that it could gain."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from dubclf.analysis.gains import SMALL_CLASS_ROWS, best_merge, by_correcting, small_and_weak
from dubclf.analysis.score import score
from dubclf.portable.schema import Bools, take
from dubclf.report.document import Block, Bullets, Line, paragraph, say
from dubclf.report.results import Results
from dubclf.report.sections.batches import BadBatch
from dubclf.report.sections.growth import doubling_gain
from dubclf.support.errors import listing
from dubclf.support.language import plural
from dubclf.support.params import as_yaml

SHOWN = 3
LEAST_GAIN = 0.0005
REVIEWED, SURE = 100, 0.7
# The share of the errors that one more model tends to remove: the first pretrained one, and any further.
FIRST_ENCODER, FURTHER_ENCODER = 0.12, 0.05


class Action(NamedTuple):
    gain: float
    line: Line


def fix_first(results: Results, doubted: pd.DataFrame, bad: list[BadBatch]) -> list[Block]:
    found = [*_by_column(results), *_review(results, doubted), *_drop(results, bad), *_models(results)]
    if gain := doubling_gain(results):
        found.append(Action(gain, say("**Label twice as many rows.** `dubclf suggest POOL` picks the most useful.")))
    ranked = sorted((action for action in found if action.gain >= LEAST_GAIN), key=lambda action: -action.gain)
    if not ranked:
        return [paragraph("**Fix first:** nothing stands out.")]
    lines = [say("About {:+.1f}: ", 100 * action.gain) + action.line for action in ranked[:SHOWN]]
    return [
        paragraph("**Fix first**, by the points of score (out of 100) that each could gain:"),
        Bullets(lines, numbered=True),
    ]


def _without(results: Results, rows: Bools) -> float:
    truth, predicted = results.rows.targets, results.best.oof.predicted
    return score(take(truth, ~rows), take(predicted, ~rows)) - results.best.measures.score.value


def _by_column(results: Results) -> Iterator[Action]:
    share = 1 / len(results.rows.targets)
    for column, account in zip(results.rows.schema.columns, results.account.columns, strict=True):
        truth, predicted = results.rows.targets[column.name], results.best.oof.predicted[column.name]
        is_junk = np.isin(column.classes, list(account.junk))
        if account.junk:
            template = "**Mend the collector's slips in {}.** Add `aliases: {}` under `data`."
            line = say(template, column.name, as_yaml({column.name: dict(list(account.junk.items())[:5])}))
            yield Action(_without(results, np.asarray(truth.matrix[:, is_junk].any(axis=1))), line)
        if (merge := best_merge(truth, predicted)) and not is_junk[merge[1]]:
            smaller, larger = (column.classes[index] for index in merge[1:])
            template = "**Merge «{}» into «{}»**, if they mean the same: add `aliases: {}` under `data`."
            yield Action(share * merge[0], say(template, smaller, larger, as_yaml({column.name: {smaller: larger}})))
        gain, weak = small_and_weak(truth, predicted, is_junk)
        template = (
            "**Label more of these in {}**, up to {} rows each: {}. `dubclf suggest POOL` helps to find them. "
            "Merge any that is a slip with `data.aliases`."
        )
        yield Action(
            share * gain, say(template, column.name, SMALL_CLASS_ROWS, listing((column.classes[at] for at in weak), 6))
        )


def _review(results: Results, doubted: pd.DataFrame) -> Iterator[Action]:
    top, predicted = doubted.head(REVIEWED), results.judge.oof.predicted
    gains = [
        by_correcting(truth, predicted[name], top.index[(top.column == name) & (top.confidence >= SURE)].to_numpy())
        for name, truth in results.rows.targets.items()
    ]
    labels = plural(len(top), "the {} likeliest wrong label", "the {} likeliest wrong labels")
    yield Action(float(np.mean(gains)), say("**Review {}:** `dubclf review`.", labels))


def _drop(results: Results, bad: list[BadBatch]) -> Iterator[Action]:
    for first, last in (batch.lines for batch in bad if batch.in_one_piece):
        gain = _without(results, (np.array(results.lines) >= first) & (np.array(results.lines) <= last))
        yield Action(gain, say("**Drop the bad batch:** `dubclf correct --drop-lines {}-{}`.", first, last))


def _models(results: Results) -> Iterator[Action]:
    ranking, now = results.ranking, results.best.measures.score.value
    if not ranking.settings.stack:
        gain = max(result.measures.score.value for result in results.all) - now
        yield Action(gain, say("**Let the models answer together:** set `stack: true` under `best`."))
    if ranking.untried:
        only_baselines = all(model.source.is_baseline for model in results.models)
        line = say("**Add a model:** `dubclf train --models {0}`, and put {0} in `run` if it helps.", ranking.untried)
        yield Action((1 - now) * (FIRST_ENCODER if only_baselines else FURTHER_ENCODER), line)
