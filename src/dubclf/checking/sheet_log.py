"""Which rows of review sheets have been recorded, so that an old sheet never undoes a later change.

Each key in a sheet ends in a stamp of its own, so its row is known again wherever the sheet is moved or saved.
"""

from pathlib import Path

from dubclf.dataset.hand_work.excel_damage import as_excel_saves
from dubclf.dataset.hand_work.sheet_rows import SheetRow
from dubclf.dataset.hand_work.work import HandWork
from dubclf.dataset.identity import text_hash
from dubclf.dataset.inventory import read_inventory
from dubclf.support.files import digest, write_json
from dubclf.support.layout import STATE_FOLDER
from dubclf.support.records import Record, read_record

SHEET_LOG = STATE_FOLDER / "sheets.json"


class SheetLog(Record):
    # For a digest of each row of a sheet, a digest of what it was filled with when it was last recorded.
    answers: dict[str, str] = {}


def unrecorded(sheet: Path, rows: list[SheetRow], work: HandWork) -> list[SheetRow]:
    """The rows that are new or changed since they were last recorded, and those whose record has been lost."""
    answers = _read_log().answers
    missing = work.missing(read_inventory())
    lost = missing.corrections.keys() | missing.test_rows.keys()
    return [row for row in rows if answers.get(_name(row, sheet)) != _answer(row) or text_hash(row.text) in lost]


def log_sheet(sheet: Path, rows: list[SheetRow]) -> None:
    """Note that these rows are recorded. A typed row, with no key and no label shown, is not, and is always obeyed."""
    log = _read_log()
    log.answers |= {_name(row, sheet): _answer(row) for row in rows if row.stamped_key or (row.column and row.given)}
    write_json(SHEET_LOG, log)


def forget_sheets() -> None:
    SHEET_LOG.unlink(missing_ok=True)


def _read_log() -> SheetLog:
    return read_record(SheetLog, SHEET_LOG) or SheetLog()


def _name(row: SheetRow, sheet: Path) -> str:
    # The sheets of dubclf 0.2 have no keys.
    return digest(row.stamped_key or sheet.name, as_excel_saves(row.text), row.column, row.given if row.column else "")


def _answer(row: SheetRow) -> str:
    return digest(row.word, row.label)
