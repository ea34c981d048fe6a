"""Which rows of which review sheets have been recorded, so that an old sheet never undoes a later change."""

from pathlib import Path

from dubclf.checking.hand_work import HandWork
from dubclf.dataset.corrections import Correction
from dubclf.dataset.inventory import key_hash
from dubclf.support.files import digest, write_json
from dubclf.support.layout import STATE_FOLDER
from dubclf.support.records import Record, read_record

SHEET_LOG = STATE_FOLDER / "sheets.json"


class SheetLog(Record):
    # For each sheet by a digest of its path, a digest of each filled row that it had when it was last recorded.
    rows: dict[str, list[str]] = {}


def unrecorded(sheet: Path, rows: list[Correction], work: HandWork) -> list[Correction]:
    """The rows that are new or changed since the sheet was last recorded, and those whose record has been lost."""
    recorded = set(_read_log().rows.get(_name(sheet), []))
    if not recorded:
        return rows
    missing = work.missing()
    lost = missing.corrections.keys() | missing.test_rows.keys()
    return [row for row in rows if _digest(row) not in recorded or key_hash(row.text) in lost]


def log_sheet(sheet: Path, rows: list[Correction]) -> None:
    """Note that the sheet now has these rows, all recorded. A table that `review` did not write is always obeyed."""
    log = _read_log()
    log.rows[_name(sheet)] = [_digest(row) for row in rows if row.cells.get("key") or row.given]
    write_json(SHEET_LOG, log)


def forget_sheets() -> None:
    SHEET_LOG.unlink(missing_ok=True)


def _read_log() -> SheetLog:
    return read_record(SheetLog, SHEET_LOG) or SheetLog()


def _name(sheet: Path) -> str:
    return digest(str(sheet.resolve()))


def _digest(row: Correction) -> str:
    return digest(row.text, row.column, row.verdict, row.label, row.given, row.is_for_test)
