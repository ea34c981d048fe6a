"""Is each batch of new rows labelled as the others are?"""

from collections import Counter

import numpy as np

from dubclf.analysis.batches import has_other_mix
from dubclf.dataset.account import rows_in_words
from dubclf.release.alarms import StandingAlarm
from dubclf.release.events import Batch
from dubclf.release.grading import NONE_OF_THESE, Found
from dubclf.release.kept import KeptModels
from dubclf.report.document import Block, Bullets, Line, say
from dubclf.report.results import Results
from dubclf.report.sections.change import LEAST_REWORDINGS
from dubclf.support.errors import class_listing, shorten
from dubclf.support.language import plural, tr

MOST_NEWS = 3
# Fewer rows with new labels do not show that a batch was gone through.
LEAST_MENDED = 5
# Of the rows that show a fault, some are disputed in any batch.
LEARNED_SHARE = 0.2
EXAMPLES = 3
TEXT_LENGTH = 100
COLUMNS_NAMED = 3


def lines_of(alarm: StandingAlarm, results: Results) -> tuple[int, int]:
    """Its first line in the labels file, and its last. Other rows may lie between them."""
    lines = np.array(results.lines)[alarm.rows]
    return int(lines.min()), int(lines.max())


def bad_batch(alarm: StandingAlarm, results: Results) -> Line:
    """What has happened, and the commands that deal with it."""
    line = say("**Bad batch: lines {}-{}.** ", *lines_of(alarm, results)) + what_happened(alarm.found)
    batches = results.history.ledger.of(results.rows.manifest.dataset, Batch)
    if any(batch.relabelled and batch.number == alarm.number for batch in batches):
        line += say(" These are old rows whose labels have changed. If that is a mistake, put the earlier file back.")
    line += _if_learned(alarm, results)
    template = (
        " Read the batch ({1}) with `dubclf review --batch {0}`, and `--web` for the browser. Mend it, drop it with "
        "`dubclf correct --drop-batch {0}`, or accept it with `dubclf correct --keep-batch {0}`. Then run again."
    )
    return line + say(template, alarm.number, rows_in_words(int(alarm.rows.sum())))


def examples(alarm: StandingAlarm, results: Results) -> list[Block]:
    """A list of a few of the rows that show what is wrong, unless the recorded answers are lost."""
    found = alarm.found[0]
    column = results.origins.columns[found.flaw.column]
    rows = found.rows[:EXAMPLES]
    labels = column.decode(results.rows.targets[column.name].matrix[rows])
    lines = []
    for row, label, answer in zip(rows.tolist(), labels, found.answers, strict=False):
        template = "Line {}, «{}», is labelled {}. The model answered {}."
        text = shorten(results.text(row), TEXT_LENGTH)
        lines.append(say(template, results.lines[row], text, _in_words(column.as_cell(label)), _in_words(answer)))
    return [Bullets(lines)] if lines else []


def _in_words(cell: str) -> str:
    return tr("with no class") if cell == NONE_OF_THESE else f"«{cell}»"


def what_happened(found: list[Found]) -> Line:
    flaw = found[0].flaw
    if flaw.pair:
        line = say("In {}, {:,} rows that look like «{}» are labelled «{}»", flaw.column, flaw.rows, *flaw.pair)
        for other in found:
            if (other.flaw.column, other.flaw.pair) == (flaw.column, flaw.pair[::-1]):
                return line + say(", and {:,} the other way round.", other.flaw.rows)
        return line + say(", where about {:,.0f} would be usual.", flaw.expected)
    if flaw.label == NONE_OF_THESE:
        template = (
            "In {}, {:,} of {:,} rows have no class although the model sees one, where about {:,.0f} would be usual."
        )
    elif flaw.label:
        template = (
            "In {}, {:,} of {:,} rows are labelled «{}» although they look like other classes, where about {:,.0f} "
            "would be usual. The collector may give that label whenever it fails."
        )
        return say(template, flaw.column, flaw.rows, flaw.judged, flaw.label, flaw.expected)
    elif flaw.kind == "chance":
        template = (
            "In {}, {:,} of {:,} labels are not what the model answered, where about {:,.0f} would be usual. That is "
            "no better than chance: the labels may have slipped against their texts."
        )
    elif flaw.kind == "many_wrong":
        template = "In {}, {:,} of {:,} labels are not what the model answered, where about {:,.0f} would be usual."
    else:
        template = (
            "In {}, {:,} of {:,} labels are exactly what the model answered, where about {:,.0f} would be usual. Its "
            "own answers, added as labels, teach it nothing and flatter its score."
        )
    return say(template, flaw.column, flaw.rows, flaw.judged, flaw.expected)


def _if_learned(alarm: StandingAlarm, results: Results) -> Line:
    """If the model in use has learned from the batch: that, and the rollback to the one from before it."""
    history = results.history
    if not (history.in_use and history.in_use.predictions):
        return []
    # An id covers the labels. The model may have learned the batch's sound rows, or these with other labels.
    showing = alarm.found[0].rows if len(alarm.found[0].rows) else np.flatnonzero(alarm.rows)
    learned = set(history.in_use.predictions.table["id"].to_pylist())
    if np.mean([results.rows.ids[row] in learned for row in showing]) < LEARNED_SHARE:
        return []
    line = say(" The model in use has already learned from this batch.")
    dataset = results.rows.manifest.dataset
    first_exam = history.ledger.exams(dataset)[history.ledger.batches_under(dataset, alarm.number)[0]]
    answers = history.tables.get(first_exam.answers or "") if first_exam.rows else None
    kept = KeptModels(results.layout.kept).by_key()
    for key, release in reversed(history.ledger.releases().items()):
        if answers and release.about.digest == answers.about.digest and key in kept:
            return line + say(" `dubclf rollback {}` goes back to one that has not.", history.ledger.numbers()[key])
    return line


def mended_batches(results: Results) -> list[Line]:
    """A warning for each dropped batch that the collector has relabelled since, as its right rows are still out."""
    drops = results.origins.bulk_drops
    if results.ranking.quick or not drops.back:
        return []
    numbers = results.history.ledger.numbers_shown(results.rows.manifest.dataset)
    back = Counter(numbers[place] for place in drops.back if place in numbers)
    still_dropped = Counter(numbers[place] for place in drops.still_dropped if place in numbers)
    template = (
        "**Batch {0} is still dropped in part.** Its rows that have new labels in the file train again ({1:,}), and "
        "those that have not changed stay out ({2:,}). If it is mended, take them back with "
        "`dubclf correct --restore-batch {0}`."
    )
    mended = [number for number in sorted(still_dropped) if back[number] >= LEAST_MENDED]
    return [say(template, number, back[number], still_dropped[number]) for number in mended]


def exam_of_the_latest(results: Results) -> list[Line]:
    """How many of the latest batch's rows the model in use got right before it had seen them, by today's labels."""
    number = int(results.batches.max())
    # The very latest batch may have been dropped, and an earlier one is no news.
    if results.ranking.quick or number < max(
        results.history.ledger.known_rows(results.rows.manifest.dataset).values(), default=0
    ):
        return []
    if number == 0:
        return [say("No earlier model could examine the first snapshot, so its labels are taken on trust.")]
    exam = results.exam
    in_batch = results.batches == number
    rewordings = int(results.origins.rewords(results.batches < number)[in_batch].sum())
    if rewordings >= LEAST_REWORDINGS and rewordings > in_batch.sum() / 2:
        template = (
            "**Batch {} mostly repeats old rows**: {:,} of its {:,} rows reword one. Such rows teach the model little."
        )
        return [say(template, number, rewordings, int(in_batch.sum()))]
    if exam is None or not exam.rows:
        return [say("No earlier model could examine batch {}, so its labels are taken on trust.", number)]
    shares = list(exam.accuracy.values())
    rows = plural(exam.rows, "Of {:,} examined row", "Of {:,} examined rows")
    template = "{} in batch {}, the model then in use got **{:.0%} right before it had seen them** ({})."
    if len(shares) == 1:
        detail = tr("{:,.0f} right", shares[0] * exam.rows)
    elif len(shares) <= COLUMNS_NAMED:
        detail = ", ".join(f"{name}: {share:.0%}" for name, share in exam.accuracy.items())
    else:
        detail = tr("from {:.0%} to {:.0%}, by column", min(shares), max(shares))
    line = say(template, rows, exam.number, np.mean(shares), detail)
    if not exam.can_be_judged and not results.alarms:
        line += say(" With so few rows or groups, only a gross fault would raise an alarm.")
    return [line]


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
            template = "The latest batch brings a new class to {}: {}. No older row that trains has it."
            news.append(say(template, column.name, class_listing(new_classes)))
        if has_other_mix(new, old):
            new_shares = new.sum(axis=0) / new.sum()
            old_shares = old.sum(axis=0) / old.sum()
            grown = int(np.argmax(new_shares - old_shares))
            template = (
                "The latest batch has a very different mix of classes in {}: «{}» is {:.0%} of it, and was {:.0%}."
            )
            news.append(say(template, column.name, column.classes[grown], new_shares[grown], old_shares[grown]))
    return news[:MOST_NEWS]
