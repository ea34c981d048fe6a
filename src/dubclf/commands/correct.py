"""`dubclf correct`. Everything is checked before anything is recorded."""

import json
import re
from collections.abc import Container, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from dubclf.dataset.cells import list_items
from dubclf.dataset.checked import CORRECTIONS, find_test_file, save_table, whole_rows
from dubclf.dataset.corrections import (
    Correction,
    check_verdict,
    merged,
    read_corrections,
    read_verdicts,
    save_corrections,
)
from dubclf.dataset.labels import Cell, ClassReader
from dubclf.dataset.settings import DataSettings, data_settings
from dubclf.dataset.snapshot import Entry, Snapshot, read_snapshot
from dubclf.pipeline.dvc_file import update_pipeline
from dubclf.pipeline.stages import checked_params
from dubclf.portable.text import text_key
from dubclf.reading.files import read_content
from dubclf.reading.table import LIST_SEPARATOR, name_key
from dubclf.support.checksums import file_digest
from dubclf.support.console import note, warn
from dubclf.support.errors import RUN_AGAIN, UserError, count, listing
from dubclf.support.files import read_json
from dubclf.support.language import speaking, tr
from dubclf.support.layout import CHECKED, DEFAULT_LAYOUT
from dubclf.support.lock import project_lock

# The column that marks the rows of a sample.
PURPOSE, TEST = "purpose", "test"
FAULTS_SHOWN = 20
TestTable = list[dict[str, str]]


class Changes(NamedTuple):
    """Each table as it should become, or None if it already has all that was given."""

    corrections: list[Correction] | None
    test: TestTable | None = None


def correct(file: Path | None, drop_lines: str | None, keep_lines: str | None) -> None:
    if sum(given is not None for given in (file, drop_lines, keep_lines)) != 1:
        raise UserError("Give one of: a table of verdicts, --drop-lines A-B, or --keep-lines A-B.")
    settings = data_settings(checked_params())
    with project_lock():
        if file:
            changes = changes_in(file, settings)
        else:
            changes = _on_lines(drop_lines or keep_lines or "", bool(drop_lines), settings)
        if changes.corrections:
            save_corrections(changes.corrections, settings)
            note(f"{CORRECTIONS} now has {count(len(changes.corrections), 'correction')}.")
        if changes.test:
            save_table(CHECKED / "test.csv", settings.text, changes.test, find_test_file())
            note(f"{CHECKED / 'test.csv'} now has {count(len(changes.test), 'test row')}.")
        # An older project's stages do not watch data/checked.
        if Path("dvc.yaml").exists() and update_pipeline(Path()):
            note("dvc.yaml is now up to date with this release of dubclf.")
    note("The next run will obey them." if any(changes) else "There was no new verdict to record.")


def changes_in(file: Path, settings: DataSettings) -> Changes:
    if not (found := read_verdicts(file, settings)):
        return Changes(None)
    snapshot = _collectors_rows(settings, found)
    readers, entries = (
        {reader.column: reader for reader in snapshot.classes},
        {entry.key: entry for entry in snapshot.entries},
    )
    verdicts, tested, faults = [], [], []
    for row in found:
        try:
            if row.cells.get(PURPOSE) != TEST:
                verdicts.append(_about_given(_checked(row, readers)))
            elif (row := _test_row(row, readers, entries.get(row.key))).verdict != "drop":
                tested.append(row)
        except UserError as fault:
            faults.append(str(fault))
    if faults:
        heading = f"Nothing was recorded, for {count(len(faults), 'row')} to mend:"
        raise UserError("\n  ".join([heading, *faults[:FAULTS_SHOWN]]))
    if strangers := [row.place for row in verdicts if row.key not in entries]:
        warn(f"No row of {settings.path} has the text of {listing(strangers, 3)}. Such verdicts wait for one.")
    return Changes(_merged(verdicts, settings), _test_table(tested, settings))


def _checked(row: Correction, readers: dict[str, ClassReader], needs_column: bool = False) -> Correction:
    """With its label spelt as the labels file has it."""
    check_verdict(row)
    if (row.column or needs_column) and row.column not in readers:
        raise row.refused(f"the column should be one of {listing(readers)}; found {row.column!r}.")
    if row.column and row.label:
        return replace(row, label=_spelled(readers[row.column], row.label_in(readers[row.column])))
    return row


def _about_given(row: Correction) -> Correction:
    """A `keep` or `drop` from a sheet is tied to the label that the sheet showed."""
    with speaking("ru"):
        given = row.cells.get("given", row.cells.get(tr("given"), "")) if row.column else ""
    if row.verdict != "fix" and given and row.label not in ("", given):
        raise row.refused(f"`{row.verdict}` is about the given label, {given!r}. For {row.label!r}, say `fix`.")
    return replace(row, label=row.label or given, cells={})


def _test_row(row: Correction, readers: dict[str, ClassReader], entry: Entry | None) -> Correction:
    row = _checked(replace(row, verdict=row.verdict or "fix"), readers, needs_column=True)
    if entry and not row.label:
        return replace(row, label=_spelled(readers[row.column], entry.cells[list(readers).index(row.column)]))
    return row


def _collectors_rows(settings: DataSettings, corrections: list[Correction]) -> Snapshot:
    return read_snapshot(read_content(Path(settings.path)), settings, {found.key for found in corrections})


def _spelled(reader: ClassReader, cell: Cell) -> str:
    return (reader.separator or "").join(map(reader.name, cell))


def _merged(
    new: list[Correction], settings: DataSettings, undone: Container[Correction] = ()
) -> list[Correction] | None:
    recorded = read_corrections(settings)
    found = merged([old for old in recorded if old not in undone], new)
    standing = set(found)
    if undone_fixes := [old.place for old in (*recorded, *new) if old.verdict == "fix" and old not in standing]:
        warn(f"Later verdicts on the same text and column replace these fixes: {listing(undone_fixes, 5)}.")
    return None if standing == set(recorded) else found


def _on_lines(lines: str, drop: bool, settings: DataSettings) -> Changes:
    if not (span := re.fullmatch(r"(\d+)(?:[-–](\d+))?", lines.strip())) or int(span[1]) > int(span[2] or span[1]):
        raise UserError(f"Give the first line and the last, as in 3743-4116; found {lines!r}.")
    report = DEFAULT_LAYOUT.reports / "final_best.json"
    snapshot = _collectors_rows(settings, [])
    if not report.exists():
        raise UserError(f"There is no report yet whose lines these could be. {RUN_AGAIN}")
    if read_json(report).get("file_digest") != file_digest(Path(settings.path)):
        raise UserError(f"{settings.path} has changed since the report, so its lines may be others now. {RUN_AGAIN}")
    wanted = range(int(span[1]), int(span[2] or span[1]) + 1)
    if not (inside := [entry for entry in snapshot.entries if entry.line in wanted]):
        raise UserError(f"No labelled row of {settings.path} is on lines {lines}.")
    # A verdict cannot tell two rows with the same text and labels apart, and the one outside must stay.
    outside = {(entry.key, entry.cells) for entry in snapshot.entries if drop and entry.line not in wanted}
    chosen = [entry for entry in inside if (entry.key, entry.cells) not in outside]
    note(f"{'Dropping' if drop else 'Accepting'} {count(len(chosen), 'row')}, up to line {inside[-1].line}.")
    # To accept rows takes back an earlier drop of them.
    undone = set() if drop else {found for entry in chosen for found in _verdicts_on(entry, True, snapshot.classes)}
    return Changes(
        _merged([found for entry in chosen for found in _verdicts_on(entry, drop, snapshot.classes)], settings, undone)
    )


def _verdicts_on(entry: Entry, drop: bool, readers: list[ClassReader]) -> Iterator[Correction]:
    labels = {reader.column: _spelled(reader, cell) for reader, cell in zip(readers, entry.cells, strict=True)}
    if not drop:
        yield from (Correction(entry.text, column, "keep", label) for column, label in labels.items() if label)
    elif len(labels) == 1:
        yield Correction(entry.text, "", "drop", labels[readers[0].column])
    else:
        yield Correction(entry.text, "", "drop", json.dumps(labels, ensure_ascii=False))


def _test_table(labelled: list[Correction], settings: DataSettings) -> TestTable | None:
    """The test rows that there are and these, in the form of the labels file."""
    path, names = find_test_file(), {name_key(name): name for name in settings.columns}
    table = [
        {names.get(name_key(name), name): _as_csv_cell(cell) for name, cell in cells.items()}
        for _, cells in (whole_rows(path, settings.text) if path and labelled else ())
    ]
    by_key, changed = {text_key(tuple(row[name] for name in settings.text)): row for row in table}, False
    for found in labelled:
        if found.key not in by_key:
            group = {settings.group: found.cells.get("group", "")} if settings.group else {}
            table.append(by_key.setdefault(found.key, group | dict(zip(settings.text, found.text, strict=True))))
        cells = {found.column: found.label}
        if flags := settings.flags.get(found.column):
            cells = {name: str(int(name in found.label.split(settings.separator(found.column)))) for name in flags}
        changed |= not cells.items() <= by_key[found.key].items()
        by_key[found.key].update(cells)
    return table if changed else None


def _as_csv_cell(cell: str) -> str:
    return json.dumps(list_items(cell), ensure_ascii=False) if LIST_SEPARATOR in cell else cell
