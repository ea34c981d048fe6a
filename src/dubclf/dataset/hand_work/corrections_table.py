"""data/checked/corrections.csv, the recorded verdicts."""

from dataclasses import replace
from typing import NamedTuple

from dubclf.dataset.hand_work.reach import Reach
from dubclf.dataset.hand_work.sheet_rows import SheetRow, read_sheet
from dubclf.dataset.hand_work.tables import CORRECTIONS, save_table
from dubclf.dataset.hand_work.verdicts import Correction, Verdict
from dubclf.dataset.rows import TEXT_FIELDS
from dubclf.dataset.settings import DataSettings
from dubclf.support.language import tr
from dubclf.support.messages import Message


class CorrectionsTable(NamedTuple):
    corrections: list[Correction]
    warnings: list[Message]
    # Rows with no verdict, which may be someone's notes.
    blank_rows: list[dict[str, str]]


def read_corrections(settings: DataSettings) -> CorrectionsTable:
    """A person may have edited the table, so each verdict is checked."""
    if not CORRECTIONS.exists():
        return CorrectionsTable([], [], [])
    sheet = read_sheet(CORRECTIONS, settings)
    return CorrectionsTable(list(map(_as_correction, sheet.rows)), sheet.warnings, sheet.blank_rows)


def save_corrections(table: CorrectionsTable, settings: DataSettings) -> None:
    """The columns and the notes that a person has added are kept."""
    header = [*TEXT_FIELDS[: len(settings.text)], "column", "verdict", "label", "reach"]
    rows = []
    for correction in table.corrections:
        values = [
            *correction.text,
            correction.column,
            str(correction.verdict),
            correction.label,
            correction.reach.as_cell(),
        ]
        rows.append(dict(zip(header, values, strict=True)) | _further_cells(correction))
    save_table(CORRECTIONS, header, [*rows, *table.blank_rows])


def _as_correction(row: SheetRow) -> Correction:
    verdict = row.checked_verdict()
    if verdict is Verdict.UNDO:
        raise row.refusal(tr("`undo` belongs in a sheet. Put its verdict back, and use `dubclf review --recorded`."))
    correction = Correction(
        row.text,
        row.column,
        verdict,
        row.label,
        row.reach or Reach(is_loose=True),
        is_bulk=row.is_bulk,
        starts_class=row.starts_class,
        group=row.group,
        own_cells=row.own_cells,
        source=row.source,
    )
    # dubclf 0.3 and earlier stored no reach. Only their drops of many rows at once named the labels of a whole row.
    if row.reach is None and correction.drops_whole_row and correction.label:
        return replace(correction, is_bulk=True)
    return correction


def _further_cells(correction: Correction) -> dict[str, str]:
    """The table has such a column only if some verdict fills it."""
    cells = {}
    if correction.group:
        cells["group"] = correction.group
    if correction.starts_class:
        cells["new_class"] = "yes"
    if correction.is_bulk:
        cells["bulk"] = "yes"
    return cells | correction.own_cells
