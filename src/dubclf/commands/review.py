"""`dubclf review`: a sheet for a person to fill in, and then give to `dubclf correct`."""

from dataclasses import dataclass
from pathlib import Path

from dubclf.checking.collected import Collected
from dubclf.checking.hand_work import HandWork
from dubclf.checking.queues import Item, Queues
from dubclf.checking.recording import Recorder
from dubclf.checking.selection import parse_range
from dubclf.checking.sheet import labels_sheet, recorded_sheet, sample_sheet, write_sheet
from dubclf.checking.sheet_log import unrecorded
from dubclf.dataset.corrections import read_verdicts
from dubclf.dataset.settings import DataSettings, data_settings
from dubclf.pipeline.stages import checked_params
from dubclf.serving.predict import check_output
from dubclf.support.console import note
from dubclf.support.errors import UserError
from dubclf.support.language import plural, speaking, tr
from dubclf.support.params import report_language

SUSPECTS = 100


@dataclass(frozen=True)
class Focus:
    """Which labels to list. With none of the first four, they are the suspects, a batch's or a sample's."""

    class_name: str | None = None
    pair: tuple[str, str] | None = None
    # Such as "3743-4116".
    lines: str | None = None
    recorded: bool = False
    # Narrows any list to one label column.
    column: str | None = None


def review(
    suspect_count: int | None,
    sample_size: int | None,
    output: Path,
    batch: int | None = None,
    focus: Focus | None = None,
) -> None:
    """Write a sheet of the labels that are asked for, or else of the suspects, in the language of the report."""
    focus = focus or Focus()
    choices = [sample_size, batch, focus.class_name, focus.pair, focus.lines]
    if sum(choice is not None for choice in choices) + focus.recorded > 1:
        raise UserError("Give only one of --sample, --batch, --class, --pair, --lines and --recorded.")
    params = checked_params()
    settings = data_settings(params)
    with speaking(report_language(params)):
        if output.suffix.lower() not in (".csv", ".xlsx"):
            raise UserError("Name the output .xlsx or .csv.")
        check_output(output, None)
        queues = Queues(HandWork(settings), focus.column)
        if output.exists():
            _refuse_to_lose_verdicts(output, settings)
        if sample_size:
            sheet = sample_sheet(queues.sample(sample_size))
            task = tr("Put the right class under `label`.")
        elif focus.recorded:
            sheet = recorded_sheet(queues.work, [column.name for column in queues.columns])
            task = tr("To change a row, give it a new `verdict`. To take it back, choose undo.")
        else:
            sheet = labels_sheet(_labels(queues, batch, focus, suspect_count), queues)
            task = tr("Under `verdict`, choose fix and put the right class under `label`, or keep, or drop.")
        if not sheet:
            note(tr("There is no such label to check, so no sheet was written."))
            return
        write_sheet(output, sheet, queues.rows.schema, task)
        labels = plural(len(sheet), "{:,} label to check", "{:,} labels to check")
        note(tr("{0} has {1}. {2} Then run `dubclf correct {0}`.", output, labels, task))
        if focus.class_name:
            note(tr("To split the class, type a new name under `label`, and give `correct` that name as --new-class."))


def _labels(queues: Queues, batch: int | None, focus: Focus, count: int | None) -> list[Item]:
    if batch is not None:
        return queues.batch(batch)[:count]
    if focus.class_name is not None:
        return queues.of_class(focus.class_name)[:count]
    if focus.pair is not None:
        return queues.pair(*focus.pair)[:count]
    if focus.lines is not None:
        return queues.lines(parse_range(focus.lines))[:count]
    return queues.suspects()[: count or SUSPECTS]


def _refuse_to_lose_verdicts(old_sheet: Path, settings: DataSettings) -> None:
    work = HandWork(settings)
    try:
        rows = unrecorded(old_sheet, read_verdicts(old_sheet, settings).rows, work)
        if rows:
            Recorder(work, Collected(settings)).record_all(rows)
    except UserError as error:
        raise UserError(
            f"{old_sheet} is left as it is. Mend or delete it, or choose another --output. {error}"
        ) from error
    if work.is_changed:
        raise UserError(f"{old_sheet} has verdicts that are not yet recorded. Run `dubclf correct {old_sheet}` first.")
