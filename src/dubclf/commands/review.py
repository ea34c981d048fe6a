"""`dubclf review`: a sheet for a person to fill in, and then give to `dubclf correct`."""

from pathlib import Path

from dubclf.checking.focus import Focus
from dubclf.checking.menu import queue_asked_for
from dubclf.checking.queues import FirstLabels, open_queues
from dubclf.checking.sheet import labels_sheet, recorded_sheet, sample_sheet, write_sheet
from dubclf.checking.sheet_log import unrecorded
from dubclf.dataset.hand_work.collected import Collected
from dubclf.dataset.hand_work.current_rows import CurrentRows
from dubclf.dataset.hand_work.recording import Recorder
from dubclf.dataset.hand_work.sheet_rows import read_sheet
from dubclf.dataset.hand_work.work import HandWork
from dubclf.dataset.settings import DataSettings, data_settings
from dubclf.pipeline.stages import checked_params
from dubclf.support.console import note
from dubclf.support.errors import UserError
from dubclf.support.language import plural, speaking, tr
from dubclf.support.params import report_language
from dubclf.support.protected import check_sheet

SUSPECTS = 100


def review(suspect_count: int | None, sample_size: int | None, output: Path, batch: int | None = None) -> None:
    """Write a sheet of suspects, or of a sample or a batch. `review_sheet` takes all the options."""
    review_sheet(Focus(sample=sample_size or None, batch=batch, count=suspect_count), output)


def review_sheet(focus: Focus, output: Path) -> None:
    """Write a sheet of the labels that are asked for, in the language of the report."""
    params = checked_params()
    settings = data_settings(params)
    with speaking(report_language(params)):
        if output.suffix.lower() not in (".csv", ".xlsx"):
            raise UserError(tr("Name the output .xlsx or .csv."))
        check_sheet(output, focus.source)
        collected = Collected(settings)
        queues = open_queues(CurrentRows(collected, HandWork(settings)), focus.column)
        if output.exists():
            _refuse_to_lose_verdicts(output, collected, settings)
        if focus.sample:
            sheet = sample_sheet(queue_asked_for(focus, queues).items)
            task = tr("Put the right class under label.")
        elif focus.recorded:
            sheet = recorded_sheet(queues.current.work, [column.name for column in queues.columns])
            task = tr("To change a row, give it a new verdict. To take it back, choose undo.")
        else:
            queue = queue_asked_for(focus, queues)
            limit = SUSPECTS if queue.kind == "suspects" and focus.count is None else None
            sheet = labels_sheet(queue.items[:limit], queues)
            template = (
                "Under verdict, choose keep, drop or fix. A fix takes the suggestion, or what you put under label."
            )
            if isinstance(queues, FirstLabels):
                template = "Put the right class under label."
            if focus.source:
                template = (
                    "Put the right class under label, or choose keep for the given one, or for the suggestion if none "
                    "is given. Those texts become training rows."
                )
            task = tr(template)
        if not sheet:
            note(
                tr("There is no such label to check, so no sheet was written. Only --class lists labels that you gave.")
            )
            return
        write_sheet(output, sheet, queues.schema, task)
        labels = plural(len(sheet), "{:,} label to check", "{:,} labels to check")
        note(tr("{0} has {1}. {2} Then run `dubclf correct {0}`.", output, labels, task))
        if focus.class_name:
            note(tr("To split the class, type a new name under label, and give `correct` that name as --new-class."))


def _refuse_to_lose_verdicts(old_sheet: Path, collected: Collected, settings: DataSettings) -> None:
    work = HandWork(settings)
    try:
        rows = unrecorded(old_sheet, read_sheet(old_sheet, settings).rows, work)
        if rows:
            Recorder(work, collected).record_all(rows)
    except UserError as error:
        raise UserError(
            tr(
                "{} is left as it is. Record it with `dubclf correct`, delete it, or choose another --output. {}",
                old_sheet,
                error,
            )
        ) from error
    if work.is_changed:
        raise UserError(
            tr("{} has verdicts that are not yet recorded. Run `dubclf correct {}` first.", old_sheet, old_sheet)
        )
