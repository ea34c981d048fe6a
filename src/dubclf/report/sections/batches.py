"""Is each batch of new rows labelled as the others are?"""

from dataclasses import dataclass

import numpy as np

from dubclf.analysis.batches import has_other_mix
from dubclf.release.batches import BatchAlarm, batch_alarms
from dubclf.report.document import Line, say
from dubclf.report.results import Results
from dubclf.support.errors import listing

# Of the rows between a batch's first line and its last, the share that must be its own for those lines to name it.
IN_ONE_PIECE = 0.9
MOST_NEWS = 3


@dataclass(frozen=True)
class BadBatch:
    """An alarm, and where its batch lies in the labels file."""

    alarm: BatchAlarm
    # The first and the last.
    lines: tuple[int, int]
    in_one_piece: bool

    @property
    def warning(self) -> Line:
        first, last = self.lines
        line = say(
            "**Bad batch: lines {}-{}.** In {}, the model agrees with {:.0%} of these labels, where its confidence "
            "foretells {:.0%}.",
            first,
            last,
            self.alarm.column,
            self.alarm.agreement,
            self.alarm.foretold,
        )
        if not self.in_one_piece:
            return line + say(" The batch lies scattered among other rows, so check it with `dubclf review`.")
        return line + say(
            " Read some. Drop them with `dubclf correct --drop-lines {}-{}`, or accept them with `--keep-lines`.",
            first,
            last,
        )


def bad_batches(results: Results) -> list[BadBatch]:
    """The latest first."""
    lines = np.array(results.lines)
    checked = {column: results.origins.checked(column) for column in results.rows.targets}
    located = []
    for alarm in batch_alarms(results.rows, results.batches, results.judge.oof, checked):
        in_batch = results.batches == alarm.number
        first = int(lines[in_batch].min())
        last = int(lines[in_batch].max())
        between = (lines >= first) & (lines <= last)
        located.append(BadBatch(alarm, (first, last), in_batch[between].mean() >= IN_ONE_PIECE))
    return located


def lost_history(results: Results) -> list[Line]:
    """A warning, if the project's earlier batches can no longer be told apart."""
    if results.ranking.quick or not results.history.ledger.has_recent_gap():
        return []
    return [
        say(
            "**The history of this project is lost**: neither `.dubclf/ledger` nor `reports/history` had its batches. "
            "An alarm about an earlier batch cannot be raised again, so if one stood, check its rows with "
            "`dubclf review`."
        )
    ]


def news_of_the_latest(results: Results) -> list[Line]:
    """The new classes that the latest batch brings, and whether its mix of classes is unusual."""
    in_latest = results.batches == results.batches.max()
    if in_latest.all():
        return []
    news = []
    for column in results.rows.schema.columns:
        labels = results.rows.targets[column.name].matrix
        new = labels[in_latest]
        old = labels[~in_latest]
        new_classes = [name for name, seen in zip(column.classes, old.any(axis=0), strict=True) if not seen]
        if new_classes and old.any():
            news.append(say("The latest batch brings a new class to {}: {}.", column.name, listing(new_classes)))
        if has_other_mix(new, old):
            new_shares = new.sum(axis=0) / new.sum()
            old_shares = old.sum(axis=0) / old.sum()
            grown = int(np.argmax(new_shares - old_shares))
            template = (
                "The latest batch has a very different mix of classes in {}: «{}» is {:.0%} of it, and was {:.0%}."
            )
            news.append(say(template, column.name, column.classes[grown], new_shares[grown], old_shares[grown]))
    return news[:MOST_NEWS]
