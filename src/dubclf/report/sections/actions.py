"""What to do first.

The order is fixed: faults, and then what tends to gain most on unseen groups (bench/advice.py). An action has a number
only if that can be foretold. A merge is never advised, since classes that are confused need not mean the same.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from dubclf.analysis.gains import SMALL_CLASS_ROWS, most_confused, small_and_weak
from dubclf.dataset.account import ColumnAccount
from dubclf.portable.schema import Bools, LabelColumn
from dubclf.report.commands import naming_classes
from dubclf.report.document import Block, Bullets, Line, paragraph, say
from dubclf.report.results import Results
from dubclf.report.sections.alarms import learns
from dubclf.report.sections.growth import WORTH_LABELLING, doubling_gain, unlabelled_rows
from dubclf.support.console import duration
from dubclf.support.errors import class_listing
from dubclf.support.language import plural

ACTIONS_SHOWN = 3
LEAST_STACK_LEAD = 0.002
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
        # The other advice rests on scores that the batch has spoilt.
        return
    if results.held_back and results.held_back.id != "rolled_back":
        line = say("**Find out why the model was held back**, from the top of this page, and run again.")
        if results.origins.bulk_drops.still_dropped:
            line += say(" If a batch that you dropped was sound, `dubclf correct --restore-batch N` takes it back.")
        yield line
        return
    if any(caution.id == "junk_classes" for caution in results.account.cautions):
        yield say("**Mend the collector's slips**, with the `aliases` line in the warning below.")
    columns = list(zip(results.rows.schema.columns, results.account.columns, strict=True))
    if unlabelled_rows(results) > len(results.rows):
        yield say(
            "**Label more of the file's rows**, now with the model's suggestions: `dubclf review --web --unlabelled`."
        )
    yield from _use_more_models(results)
    for column, account in columns:
        yield from _label_small_classes(results, column, account)
    if not any(learns(results, results.best, column) for column, _ in columns):
        # Its doubts about the labels and its learning curve say nothing.
        yield say("**Label more rows**, as the model has learned little from these.")
        return
    for column, account in columns:
        yield from _review_a_pair(results, column, account)
    gain = doubling_gain(results)
    if gain and gain >= WORTH_LABELLING:
        template = (
            "**Label twice as many rows**, which would probably add {:.2f} or more. `dubclf suggest POOL` picks the "
            "most useful from POOL, a file of unlabelled texts."
        )
        yield say(template, gain)
    if len(suspects):
        count = min(len(suspects), SUSPECTS_REVIEWED)
        labels = plural(count, "the {} likeliest wrong label", "the {} likeliest wrong labels")
        yield say("**Review {}:** `dubclf review --web`.", labels)


def _review_a_pair(results: Results, column: LabelColumn, account: ColumnAccount) -> Iterator[Line]:
    unchecked = ~results.origins.checked(column.name)
    pair = most_confused(results.rows.targets[column.name], results.best.oof.predicted[column.name], unchecked)
    if pair and not _is_junk(column, account)[list(pair)].any():
        names = [column.classes[index] for index in pair]
        template = "**Check «{}» against «{}»**, which the model often takes it for: `dubclf review --web {}`."
        yield say(template, *names, naming_classes("--pair", names, column, results.rows.schema))


def _use_more_models(results: Results) -> Iterator[Line]:
    ranking = results.ranking
    lead = max(result.measures.score.value for result in results.all) - results.best.measures.score.value
    if not (ranking.settings.stack or results.aim.recall) and lead >= LEAST_STACK_LEAD:
        yield say("**Let the models answer together:** set `stack: true` under `best`.")
    if ranking.untried:
        # Training it would also rank it, and by noise a worse model could take the place of the one in use.
        arguments = f'"run=[{", ".join([*ranking.ranked, ranking.untried])}]" --models {",".join(ranking.ranked)}'
        line = say("**Try adding {}:** `dubclf try {}` tells whether it helps.", ranking.untried, arguments)
        if ranking.untried_seconds:
            line += say(" On a CPU that takes roughly {}.", duration(max(ranking.untried_seconds, 90)))
        yield line


def _label_small_classes(results: Results, column: LabelColumn, account: ColumnAccount) -> Iterator[Line]:
    truth = results.rows.targets[column.name]
    weak = small_and_weak(truth, results.best.oof.predicted[column.name], skipped=_is_junk(column, account))
    if weak:
        template = (
            "**Label more rows in {}**, up to {} a class: {}. `dubclf suggest POOL {}` looks for some in POOL, a file "
            "of unlabelled texts."
        )
        names = [column.classes[index] for index in weak]
        option = naming_classes("--class", names[:1], column, results.rows.schema)
        yield say(template, column.name, SMALL_CLASS_ROWS, class_listing(names, CLASSES_SHOWN), option)


def _is_junk(column: LabelColumn, account: ColumnAccount) -> Bools:
    return np.isin(column.classes, list(account.junk))
