"""A batch on the review page: whether its alarm stands under the verdicts so far, and verdicts on all of it."""

from typing import Literal

from dubclf.checking.selection import select_batch
from dubclf.checking.web.shapes import AlarmNews
from dubclf.dataset.hand_work.bulk import drop_rows, keep_rows
from dubclf.dataset.hand_work.current_rows import CurrentRows
from dubclf.dataset.origins import Origins
from dubclf.dataset.prepare import prepare_latest
from dubclf.release.alarms import standing_alarms
from dubclf.release.history import History
from dubclf.report.document import plain
from dubclf.report.sections.batches import what_happened
from dubclf.support.language import tr
from dubclf.support.params import read_params


def news_of_the_alarm(number: int, history: History) -> AlarmNews:
    """The rows are prepared as the next run would prepare them, so the two cannot disagree."""
    prepared = prepare_latest(read_params())
    for alarm in standing_alarms(history, Origins(prepared.rows, prepared.lines)):
        if alarm.number == number:
            return AlarmNews(stands=True, words=plain(what_happened(alarm.found)))
    return AlarmNews(stands=False, words=tr("No alarm stands on this batch now. The next run will find it settled."))


def judge_batch(number: int, verdict: Literal["drop", "keep"], current: CurrentRows) -> str:
    """As `correct --drop-batch` and `--keep-batch` do. Returns what to say of it."""
    selection = select_batch(number, current.collected.file, current.work.settings)
    if verdict == "keep":
        keep_rows(selection.inside, current)
        return tr("The batch's labels are accepted ({:,} rows).", len(selection.inside))
    dropped = drop_rows(selection.inside, selection.outside, current)["dropped"]
    template = "Rows dropped: {:,}. Your fixes stay. `dubclf correct --restore-batch {}` takes the rows back."
    return tr(template, dropped, number)
