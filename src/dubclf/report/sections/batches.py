"""Is each batch of new rows labelled as the others are?"""

from dataclasses import dataclass

import numpy as np

from dubclf.analysis.batches import has_other_mix, is_bad_batch
from dubclf.portable.schema import Bools, Ints
from dubclf.release.history import past_table
from dubclf.report.document import Line, say
from dubclf.report.results import Results
from dubclf.support.errors import listing

# Of the rows between a batch's first line and its last, the share that must be its own for those lines to name it.
IN_ONE_PIECE = 0.9
MOST_NEWS = 3


@dataclass(frozen=True)
class BadBatch:
    lines: tuple[int, int]
    in_one_piece: bool
    rows: int
    column: str
    agreement: float
    foretold: float

    @property
    def alarm(self) -> Line:
        first, last = self.lines
        line = say(
            "**Bad batch: lines {}-{}.** In {}, the model agrees with {:.0%} of these labels, where its confidence "
            "foretells {:.0%}.",
            first,
            last,
            self.column,
            self.agreement,
            self.foretold,
        )
        if not self.in_one_piece:
            return line + say(" The batch lies scattered among other rows, so check it with `dubclf review`.")
        return line + say(
            " Read some. Drop them with `dubclf correct --drop-lines {}-{}`, or accept them with `--keep-lines`.",
            first,
            last,
        )


def batch_numbers(results: Results) -> Ints:
    table = None if results.ranking.quick else past_table(results.layout.history, results.rows.manifest.digest)
    return (
        table["batch"].to_numpy() if table and "batch" in table.column_names else np.zeros(len(results.rows), np.int64)
    )


def bad_batches(results: Results, batches: Ints) -> list[BadBatch]:
    """The latest first. Only unchecked labels count, so an alarm lasts until its batch is dropped or accepted."""
    oof, lines, found = results.judge.oof, np.array(results.lines), []
    for number in np.unique(batches)[:0:-1]:
        for name, truth in results.rows.targets.items():
            # The model may not have been able to learn a class that came with the batch.
            is_new = truth.matrix[:, ~truth.matrix[batches < number].any(axis=0)].any(axis=1)
            judged: Bools = truth.given & ~results.checked(name) & ~is_new
            agreed, sure, own = truth.right(oof.predicted[name]), oof.confidences[name], judged & (batches == number)
            if is_bad_batch(agreed, sure, results.rows.groups, own, judged & (batches != number)):
                first, last = int(lines[batches == number].min()), int(lines[batches == number].max())
                whole = (batches[(lines >= first) & (lines <= last)] == number).mean() >= IN_ONE_PIECE
                found.append(BadBatch((first, last), whole, int(own.sum()), name, agreed[own].mean(), sure[own].mean()))
                break
    return found


def news_of_the_latest(results: Results, batches: Ints) -> list[Line]:
    latest, news = batches == batches.max(), []
    for column in results.rows.schema.columns if not latest.all() else ():
        new, old = (results.rows.targets[column.name].matrix[rows] for rows in (latest, ~latest))
        if names := [name for name, fresh in zip(column.classes, ~old.any(axis=0), strict=True) if fresh and old.any()]:
            news.append(say("The latest batch brings a new class to {}: {}.", column.name, listing(names)))
        if has_other_mix(new, old):
            now, before = new.sum(axis=0) / new.sum(), old.sum(axis=0) / old.sum()
            most = int(np.argmax(now - before))
            template = (
                "The latest batch has a very different mix of classes in {}: «{}» is {:.0%} of it, and was {:.0%}."
            )
            news.append(say(template, column.name, column.classes[most], now[most], before[most]))
    return news[:MOST_NEWS]
