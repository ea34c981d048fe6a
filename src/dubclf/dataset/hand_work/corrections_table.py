"""data/checked/corrections.csv, the recorded verdicts."""

from typing import NamedTuple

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
    header = [*TEXT_FIELDS[: len(settings.text)], "column", "verdict", "label"]
    rows = []
    for correction in table.corrections:
        values = [*correction.text, correction.column, str(correction.verdict), correction.label]
        rows.append(dict(zip(header, values, strict=True)) | _further_cells(correction))
    save_table(CORRECTIONS, header, [*rows, *table.blank_rows])


def _as_correction(row: SheetRow) -> Correction:
    verdict = row.checked_verdict()
    if verdict is Verdict.UNDO:
        raise row.refusal(tr("`undo` belongs in a sheet. Put its verdict back, and use `dubclf review --recorded`."))
    return Correction(
        row.text,
        row.column,
        verdict,
        row.label,
        starts_class=row.starts_class,
        group=row.group,
        own_cells=row.own_cells,
        source=row.source,
    )


def _further_cells(correction: Correction) -> dict[str, str]:
    """The table has such a column only if some verdict fills it."""
    cells = {"group": correction.group, "new_class": "yes" if correction.starts_class else ""}
    return {name: cell for name, cell in cells.items() if cell} | correction.own_cells
