"""`dubclf correct`: record what a person has decided about labels, for the next run to obey.

The labels file belongs to the collector, the program that writes it, and is never edited here: its next copy would
erase the edit. Decisions are kept in data/checked instead. This command trains nothing.

It checks all that it was given before it writes anything: one bad row refuses the whole table, and lines are refused
unless the file is still the one that the last report read.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from dubclf.checking.selection import Selection, select_batch, select_lines
from dubclf.checking.sheet_log import forget_sheets, log_sheet, unrecorded
from dubclf.dataset.hand_work.bulk import drop_rows, keep_rows, restore_rows
from dubclf.dataset.hand_work.collected import Collected
from dubclf.dataset.hand_work.current_rows import CurrentRows
from dubclf.dataset.hand_work.recording import Recorder
from dubclf.dataset.hand_work.sheet_rows import read_sheet
from dubclf.dataset.hand_work.store import HandWorkStore
from dubclf.dataset.hand_work.tables import CORRECTIONS
from dubclf.dataset.hand_work.test_table import TEST_FILE
from dubclf.dataset.hand_work.work import HandWork
from dubclf.dataset.inventory import read_inventory
from dubclf.dataset.settings import DataSettings, data_settings
from dubclf.pipeline.dvc_file import update_pipeline
from dubclf.pipeline.stages import checked_params
from dubclf.support.console import note, warn
from dubclf.support.errors import UserError, count
from dubclf.support.language import tr


def correct(
    file: Path | None,
    drop_lines: str | None,
    keep_lines: str | None,
    drop_batch: int | None = None,
    keep_batch: int | None = None,
    new_classes: Sequence[str] = (),
    forget_missing: bool = False,
    restore_batch: int | None = None,
) -> None:
    """Check and record the verdicts in `file`, or those on a batch or on a range of lines such as "3743-4116"."""
    ways = [argument is not None for argument in (file, drop_lines, keep_lines, drop_batch, keep_batch, restore_batch)]
    if sum(ways) + forget_missing != 1:
        raise UserError(
            tr(
                "Give one of: a table of verdicts, --drop-batch N, --keep-batch N, --restore-batch N, "
                "--drop-lines A-B, --keep-lines A-B, or --forget-missing."
            )
        )
    if 0 in (drop_batch, keep_batch):
        raise UserError(tr("Batch 0 is the whole first snapshot. If you mean all of it, name its lines instead."))
    settings = data_settings(checked_params())
    if forget_missing:
        _forget_missing(settings)
        return
    collected = Collected(settings)
    if file:
        _record_table(file, collected, settings, new_classes)
    elif drop_batch is not None:
        _drop(select_batch(drop_batch, collected.file, settings), collected, settings)
    elif keep_batch is not None:
        _keep(select_batch(keep_batch, collected.file, settings), collected, settings)
    elif restore_batch is not None:
        _restore(select_batch(restore_batch, collected.file, settings), collected, settings)
    elif drop_lines is not None:
        _drop(select_lines(drop_lines, collected.file, settings), collected, settings)
    else:
        _keep(select_lines(keep_lines or "", collected.file, settings), collected, settings)


def _forget_missing(settings: DataSettings) -> None:
    with HandWorkStore(settings).changing() as work:
        missing = work.missing(read_inventory())
        work.give_up(missing)
    if not missing:
        note(tr("No hand work is missing."))
        return
    # An old sheet may turn up, and must then be recorded afresh.
    forget_sheets()
    corrections = count(sum(missing.corrections.values()), "correction")
    test_rows = count(sum(missing.test_rows.values()), "test row")
    note(tr("Gave up {} and {}.", corrections, test_rows))


def _record_table(file: Path, collected: Collected, settings: DataSettings, new_classes: Sequence[str]) -> None:
    verdicts = read_sheet(file, settings)
    for reading_warning in verdicts.warnings:
        warn(str(reading_warning))
    with _changing_hand_work(settings) as work:
        recorder = Recorder(work, collected, new_classes)
        rows = unrecorded(file, verdicts.rows, work)
        recorder.record_all(rows)
        for warning in recorder.warnings():
            warn(warning)
        if len(rows) < len(verdicts.rows):
            note(tr("Passed over {} of this sheet, recorded before.", count(len(verdicts.rows) - len(rows), "row")))
    log_sheet(file, verdicts.rows)


def _drop(selection: Selection, collected: Collected, settings: DataSettings) -> None:
    with _changing_hand_work(settings) as work:
        fates = drop_rows(selection.inside, selection.outside, CurrentRows(collected, work))
        note(tr("Dropping {}, up to line {}.", count(fates["dropped"], "row"), selection.inside[-1].line))
        if fates["fixed"]:
            note(tr("Rows that you have fixed stay, with only the labels that you have judged: {:,}.", fates["fixed"]))
        if fates["stands elsewhere"]:
            note(tr("Rows whose text and labels stand on other lines too stay: {:,}.", fates["stands elsewhere"]))


def _keep(selection: Selection, collected: Collected, settings: DataSettings) -> None:
    note(tr("Accepting {}, up to line {}.", count(len(selection.inside), "row"), selection.inside[-1].line))
    with _changing_hand_work(settings) as work:
        keep_rows(selection.inside, CurrentRows(collected, work))


def _restore(selection: Selection, collected: Collected, settings: DataSettings) -> None:
    with _changing_hand_work(settings) as work:
        restored = restore_rows(selection.inside, CurrentRows(collected, work))
        note(tr("Dropped rows that are taken back: {:,}.", restored))


@contextmanager
def _changing_hand_work(settings: DataSettings) -> Iterator[HandWork]:
    """If the block succeeds, save what it has changed, between two backups, and say what that was."""
    with closing(HandWorkStore(settings)) as store, store.changing() as work:
        inventory = read_inventory()
        yield work
        news = []
        if work.has_new_corrections or work.has_new_additions:
            news.append(tr("{} now has {}.", CORRECTIONS, count(len(work.corrections), "correction")))
        if work.has_new_test_labels:
            news.append(tr("{} now has {}.", TEST_FILE, count(len(work.test.rows), "test row")))
    for warning in [*store.warnings, *work.missing(inventory).warnings()]:
        warn(str(warning))
    ending = tr("The next run will obey them.") if news else tr("There was no new verdict to record.")
    # An older project's stages do not watch data/checked, so DVC would not rerun them for these changes.
    if Path("dvc.yaml").exists() and update_pipeline(Path()):
        news.append(tr("dvc.yaml is now up to date with this release of dubclf."))
    note("\n".join([*news, ending]))
