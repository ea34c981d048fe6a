"""What to do first.

The order is fixed: faults, and then what tends to gain most on unseen groups (bench/advice.py). An action has a number
only if that can be foretold. Dropping rows and merging classes change what is scored, so they are no gains.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from dubclf.analysis.gains import SMALL_CLASS_ROWS, best_merge, small_and_weak
from dubclf.dataset.account import ColumnAccount
from dubclf.portable.schema import Bools, LabelColumn
from dubclf.report.document import Block, Bullets, Line, paragraph, say
from dubclf.report.results import Results
from dubclf.report.sections.growth import WORTH_LABELLING, doubling_gain
from dubclf.support.errors import as_argument, listing
from dubclf.support.language import plural
from dubclf.support.params import as_yaml

ACTIONS_SHOWN = 3
LEAST_STACK_LEAD = 0.002
ALIASES_SHOWN = 5
CLASSES_SHOWN = 6
SUSPECTS_REVIEWED = 100


def fix_first(results: Results, suspects: pd.DataFrame) -> list[Block]:
    """The numbered list of the first few actions. `suspects` is the table of disputed labels."""
    lines = list(islice(_actions(results, suspects), ACTIONS_SHOWN))
    if not lines:
        return [paragraph("**Fix first:** nothing stands out.")]
    return [paragraph("**Fix first:**"), Bullets(lines, numbered=True)]


def _actions(results: Results, suspects: pd.DataFrame) -> Iterator[Line]:
    if results.account.urgent:
        # Other advice could undo what is only missing or misnamed for now.
        yield say("**Deal with the warning at the top of this page**, and run again.")
        return
    if results.alarms:
        yield say("**Settle the bad batch:** `dubclf review --batch {}`.", results.alarms[0].number)
    columns = list(zip(results.rows.schema.columns, results.account.columns, strict=True))
    for column, account in columns:
        yield from _mend_classes(results, column, account)
    yield from _use_more_models(results)
    for column, account in columns:
        yield from _label_small_classes(results, column, account)
    gain = doubling_gain(results)
    if gain and gain >= WORTH_LABELLING:
        template = "**Label twice as many rows**, for at least {:+.2f}. `dubclf suggest POOL` picks the most useful."
        yield say(template, gain)
    if len(suspects):
        count = min(len(suspects), SUSPECTS_REVIEWED)
        labels = plural(count, "the {} likeliest wrong label", "the {} likeliest wrong labels")
        yield say("**Review {}:** `dubclf review --web`.", labels)


def _mend_classes(results: Results, column: LabelColumn, account: ColumnAccount) -> Iterator[Line]:
    """For one label column: give slips their aliases, and merge two classes."""
    if account.junk:
        aliases = dict(list(account.junk.items())[:ALIASES_SHOWN])
        template = "**Mend the collector's slips in {}.** Add `aliases: {}` under `data`."
        yield say(template, column.name, as_yaml({column.name: aliases}))
    merge = best_merge(results.rows.targets[column.name], results.best.oof.predicted[column.name])
    if merge is None or _is_junk(column, account)[merge.smaller]:
        return
    smaller = column.classes[merge.smaller]
    larger = column.classes[merge.larger]
    # Whoever has split a class knows that its halves do not mean the same.
    if {smaller, larger} not in map(set, account.splits):
        template = "**Merge «{}» into «{}»**, if they mean the same: add `aliases: {}` under `data`."
        yield say(template, smaller, larger, as_yaml({column.name: {smaller: larger}}))


def _use_more_models(results: Results) -> Iterator[Line]:
    ranking = results.ranking
    lead = max(result.measures.score.value for result in results.all) - results.best.measures.score.value
    if not ranking.settings.stack and lead >= LEAST_STACK_LEAD:
        yield say("**Let the models answer together:** set `stack: true` under `best`.")
    if ranking.untried:
        yield say("**Add a model:** `dubclf train --models {0}`, and put {0} in `run` if it helps.", ranking.untried)


def _label_small_classes(results: Results, column: LabelColumn, account: ColumnAccount) -> Iterator[Line]:
    truth = results.rows.targets[column.name]
    weak = small_and_weak(truth, results.best.oof.predicted[column.name], skipped=_is_junk(column, account))
    if weak:
        template = (
            "**Label more of these in {}**, up to {} rows each: {}. `dubclf suggest POOL --class {}` finds rows of the "
            "first. Merge any misspelt one with `data.aliases`."
        )
        names = listing([column.classes[index] for index in weak], CLASSES_SHOWN)
        yield say(template, column.name, SMALL_CLASS_ROWS, names, as_argument(column.classes[weak[0]]))


def _is_junk(column: LabelColumn, account: ColumnAccount) -> Bools:
    return np.isin(column.classes, list(account.junk))
