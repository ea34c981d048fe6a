"""`dubclf correct`: record what a person has decided about labels, for the next run to obey.

The labels file belongs to the collector, the program that writes it, and is never edited here: its next copy would
erase the edit. Decisions are kept in data/checked instead. This command trains nothing.

A *verdict* (a `Correction`) is one decision. It names its rows by their text, apart from case, punctuation and
spacing, and never by their line, so it still holds when the file has changed. There are three:

    fix     give the text this label in this column
    keep    the label is right, so stop listing it as a suspect
    drop    empty the label in this column or, with no column, leave the whole row out

A `keep` or a `drop` that names a label applies only while the row still has that label.

The command takes exactly one of:

    FILE                a table with the columns text, column, verdict and label, usually a sheet from `dubclf review`.
                        A row whose `purpose` is `test` is no verdict but a *test row*: a text that the person has
                        labelled, on which models are scored and never trained.
    --drop-batch N      `drop` the rows of this batch, but for exact repeats of others
    --keep-batch N      `keep` them, which also takes back an earlier --drop-batch
    --drop-lines A-B    the same for the labelled rows on these lines of the labels file
    --keep-lines A-B

It works in two steps, under the project's lock. First it checks all that was given and works out the `Changes`, writing
nothing: one bad row refuses the whole table, and lines are refused unless the file is still the one that the last
report read. Then it writes, in this order, and each only if it changes:

    1. data/checked/corrections.csv, the verdicts
    2. data/checked/test.csv, the test rows
    3. dvc.yaml, if an earlier release wrote it

Saving a table leaves copies of its old and new content in data/checked/backups.
"""

import json
from collections.abc import Container
from dataclasses import dataclass, replace
from pathlib import Path

from dubclf.checking.selection import Selection, labels_of, select_batch, select_lines
from dubclf.dataset.cells import list_items
from dubclf.dataset.checked import CORRECTIONS, find_test_file, read_whole, save_table
from dubclf.dataset.corrections import (
    Correction,
    check_verdict,
    merge_corrections,
    read_corrections,
    read_verdicts,
    save_corrections,
)
from dubclf.dataset.labels import ClassReader
from dubclf.dataset.labels_file import read_snapshot
from dubclf.dataset.matching import rows_meant, verdict_key
from dubclf.dataset.settings import DataSettings, data_settings
from dubclf.dataset.snapshot import Entry
from dubclf.pipeline.dvc_file import update_pipeline
from dubclf.pipeline.stages import checked_params
from dubclf.reading.files import read_content
from dubclf.reading.table import LIST_SEPARATOR, name_key
from dubclf.support.console import note, warn
from dubclf.support.errors import UserError, count, listing
from dubclf.support.language import speaking, tr
from dubclf.support.layout import CHECKED
from dubclf.support.lock import project_lock

# `dubclf review --sample` marks each row of its sheet with this value in this column.
PURPOSE_COLUMN = "purpose"
TEST_PURPOSE = "test"
TEST_FILE = CHECKED / "test.csv"
FAULTS_SHOWN = 20

# Rows in the form of the labels file, each as its cells by column name.
TestTable = list[dict[str, str]]
# For each label column by name, what knows its classes and how the labels file spells them.
Readers = dict[str, ClassReader]


@dataclass(frozen=True)
class Changes:
    """Each table in full as it should become, or None if it already has all that was given."""

    corrections: list[Correction] | None = None
    test_table: TestTable | None = None

    @property
    def is_empty(self) -> bool:
        return not (self.corrections or self.test_table)


def correct(
    file: Path | None,
    drop_lines: str | None,
    keep_lines: str | None,
    drop_batch: int | None = None,
    keep_batch: int | None = None,
) -> None:
    """Check and record the verdicts in `file`, or those on a batch or on a range of lines such as "3743-4116"."""
    if sum(argument is not None for argument in (file, drop_lines, keep_lines, drop_batch, keep_batch)) != 1:
        raise UserError(
            "Give one of: a table of verdicts, --drop-batch N, --keep-batch N, --drop-lines A-B, or --keep-lines A-B."
        )
    settings = data_settings(checked_params())
    with project_lock():
        if file:
            changes = changes_from_table(file, settings)
        elif drop_batch is not None:
            changes = _changes_from_dropping(select_batch(drop_batch, settings), settings)
        elif keep_batch is not None:
            changes = _changes_from_keeping(select_batch(keep_batch, settings), settings)
        elif drop_lines is not None:
            changes = _changes_from_dropping(select_lines(drop_lines, settings), settings)
        else:
            changes = _changes_from_keeping(select_lines(keep_lines or "", settings), settings)
        _write(changes, settings)
    note("There was no new verdict to record." if changes.is_empty else "The next run will obey them.")


def _write(changes: Changes, settings: DataSettings) -> None:
    if changes.corrections:
        save_corrections(changes.corrections, settings)
        note(f"{CORRECTIONS} now has {count(len(changes.corrections), 'correction')}.")
    if changes.test_table:
        # Test rows that were in another format, such as test.xlsx, are now in test.csv, and that file is removed.
        save_table(TEST_FILE, settings.text, changes.test_table, replaces=find_test_file())
        note(f"{TEST_FILE} now has {count(len(changes.test_table), 'test row')}.")
    # An older project's stages do not watch data/checked, so DVC would not rerun them for these changes.
    if Path("dvc.yaml").exists() and update_pipeline(Path()):
        note("dvc.yaml is now up to date with this release of dubclf.")


# Verdicts from a table


def changes_from_table(file: Path, settings: DataSettings) -> Changes:
    """What recording this table would change. Nothing is written.

    Rows with neither a verdict nor a label are skipped. If any other row is faulty, the table is refused, and the
    error lists the faulty rows so that they can be mended in one go. A text that the labels file lacks is no fault:
    its verdict is recorded with a warning, and applies if the text appears later.
    """
    filled_rows, warnings = read_verdicts(file, settings)
    for warning in warnings:
        warn(str(warning))
    if not filled_rows:
        return Changes()
    # The labels file as the collector wrote it, with no correction applied. Naming the table's texts brings in their
    # rows even if they have no label yet.
    snapshot = read_snapshot(read_content(Path(settings.path)), settings, corrected={row.key for row in filled_rows})
    readers = {reader.column: reader for reader in snapshot.readers}
    entry_by_text = {verdict_key(entry.text): entry for entry in snapshot.entries}
    by_key = snapshot.entries_by_text()

    verdicts = []
    test_rows = []
    faults = []
    for row in filled_rows:
        try:
            if row.cells.get(PURPOSE_COLUMN, "").casefold() == TEST_PURPOSE:
                test_row = _as_test_row(row, readers, entry_by_text.get(verdict_key(row.text)))
                # In a sample, `drop` only means that the text is not to become a test row.
                if test_row.verdict != "drop":
                    test_rows.append(test_row)
            else:
                verdicts.append(_as_verdict(row, readers))
        except UserError as fault:
            faults.append(str(fault))
    if faults:
        heading = f"Nothing was recorded, for {count(len(faults), 'row')} to mend:"
        raise UserError("\n  ".join([heading, *faults[:FAULTS_SHOWN]]))

    unmatched = [verdict.place for verdict in verdicts if not rows_meant(verdict.text, by_key[verdict.key])]
    if unmatched:
        warn(f"No row of {settings.path} has the text of {listing(unmatched, 3)}. Such verdicts wait for one.")
    return Changes(_corrections_with(verdicts, settings), _test_table_with(test_rows, settings))


def _as_verdict(row: Correction, readers: Readers) -> Correction:
    """The row as it is to be recorded, without the sheet's other columns.

    A `keep` or a `drop` is about the label that the sheet showed under `given`, and is recorded with that label. One
    that names another label is refused, since the person probably meant `fix`.
    """
    row = _validated(row, readers, needs_column=False)
    given_label = _given_label(row)
    if row.verdict != "fix" and given_label and row.label not in ("", given_label):
        raise row.refusal(f"`{row.verdict}` is about the given label, {given_label!r}. For {row.label!r}, say `fix`.")
    return replace(row, label=row.label or given_label, cells={})


def _given_label(row: Correction) -> str:
    """The label that the sheet, English or Russian, showed in this row. Empty if it showed none."""
    if not row.column:
        return ""
    with speaking("ru"):
        russian_name = tr("given")
    return row.cells.get("given", row.cells.get(russian_name, ""))


def _as_test_row(row: Correction, readers: Readers, collectors_row: Entry | None) -> Correction:
    """The row with the label that the test table is to hold: the person's, or failing that the collector's.

    A label with no verdict is enough here, and counts as a `fix`. So only a `keep` can take the collector's label.
    """
    row = replace(row, verdict=row.verdict or "fix")
    row = _validated(row, readers, needs_column=True)
    if collectors_row and not row.label:
        return replace(row, label=labels_of(collectors_row, list(readers.values()))[row.column])
    return row


def _validated(row: Correction, readers: Readers, needs_column: bool) -> Correction:
    """The row with its label spelt as the labels file spells it. A `UserError` names the row and its fault."""
    # Refuses a missing or unknown verdict, an empty text, and a `fix` that lacks its label or its column.
    check_verdict(row)
    if (row.column or needs_column) and row.column not in readers:
        raise row.refusal(f"the column should be one of {listing(readers)}; found {row.column!r}.")
    if not (row.column and row.label):
        return row
    reader = readers[row.column]
    # Refuses a class that the labels file does not have, so that a typing slip cannot start a new one.
    class_keys = row.known_classes(reader)
    return replace(row, label=reader.spell(class_keys))


# Verdicts on many rows at once


def _changes_from_dropping(selection: Selection, settings: DataSettings) -> Changes:
    drops = selection.drops()
    note(f"Dropping {count(len(drops), 'row')}, up to line {selection.inside[-1].line}.")
    return Changes(_corrections_with(drops, settings))


def _changes_from_keeping(selection: Selection, settings: DataSettings) -> Changes:
    note(f"Accepting {count(len(selection.inside), 'row')}, up to line {selection.inside[-1].line}.")
    # A label that the person has already fixed or dropped, one by one, stays as they left it.
    judged = {old.subject for old in read_corrections(settings).rows if old.verdict != "keep"}
    keeps = [keep for keep in selection.keeps() if keep.subject not in judged]
    return Changes(_corrections_with(keeps, settings, withdrawn=selection.drops_to_take_back()))


# The tables as they should become


def _corrections_with(
    verdicts: list[Correction], settings: DataSettings, withdrawn: Container[Correction] = ()
) -> list[Correction] | None:
    """The recorded corrections, less the `withdrawn`, with these verdicts added. None if that changes nothing.

    A new verdict replaces an earlier one that it contradicts on the same text and column. A `fix` that is lost in
    this way held a label that someone typed, so a warning names it.
    """
    # Two corrections are equal if their text, column, verdict and label are, wherever they were read from.
    recorded = read_corrections(settings).rows
    remaining = [correction for correction in recorded if correction not in withdrawn]
    merged = merge_corrections(remaining, verdicts)
    standing = set(merged)
    fixes = [correction for correction in [*recorded, *verdicts] if correction.verdict == "fix"]
    lost_fixes = [fix.place for fix in fixes if fix not in standing]
    if lost_fixes:
        warn(f"Later verdicts on the same text and column replace these fixes: {listing(lost_fixes, 5)}.")
    return None if standing == set(recorded) else merged


def _test_table_with(test_rows: list[Correction], settings: DataSettings) -> TestTable | None:
    """The recorded test rows with these labels put in. None if that changes nothing.

    Each of `test_rows` holds one column's label, while the table has one row for a text with all its labels. So a
    text that is already there has that label overwritten, and a new text gets a new row.
    """
    path = find_test_file()  # refuses if data/checked has several
    if not test_rows:
        return None
    table = _read_test_table(path, settings) if path else []
    row_by_text = {verdict_key(tuple(row[name] for name in settings.text)): row for row in table}
    changed = False
    for test_row in test_rows:
        key = verdict_key(test_row.text)
        if key not in row_by_text:
            row_by_text[key] = _text_and_group_cells(test_row, settings)
            table.append(row_by_text[key])
        row = row_by_text[key]
        for column, cell in _label_cells(test_row, settings).items():
            if row.get(column) != cell:
                row[column] = cell
                changed = True
    return table if changed else None


def _read_test_table(path: Path, settings: DataSettings) -> TestTable:
    """The recorded test rows, from any format, as CSV cells under the column names that params.yaml uses."""
    names = {name_key(name): name for name in settings.columns}
    return [
        {names.get(name_key(name), name): _as_csv_cell(cell) for name, cell in row.cells.items()}
        for row in read_whole(path, settings.text).rows
    ]


def _as_csv_cell(cell: str) -> str:
    """A cell that JSON or Parquet held as a list becomes a JSON array. Any other stays as it is."""
    if LIST_SEPARATOR in cell:
        return json.dumps(list_items(cell), ensure_ascii=False)
    return cell


def _text_and_group_cells(test_row: Correction, settings: DataSettings) -> dict[str, str]:
    cells = {}
    if settings.group:
        cells[settings.group] = test_row.cells.get("group", "")
    cells.update(zip(settings.text, test_row.text, strict=True))
    return cells


def _label_cells(test_row: Correction, settings: DataSettings) -> dict[str, str]:
    """The row's label as the labels file holds it: in one cell, or under `data.flags` as a 0 or 1 for each class."""
    flag_columns = settings.flags.get(test_row.column)
    if not flag_columns:
        return {test_row.column: test_row.label}
    classes = test_row.label.split(settings.separator(test_row.column))
    return {name: "1" if name in classes else "0" for name in flag_columns}
