"""`dubclf review`: a sheet for a person to fill in, and then give to `dubclf correct`.

It lists the labels that are most likely wrong, those of one batch, or a random sample of rows to become test rows.
"""

import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from dubclf.analysis.similar import SimilarTexts
from dubclf.checking.collected import Collected
from dubclf.checking.hand_work import HandWork
from dubclf.checking.recording import Recorder
from dubclf.dataset.corrections import PURPOSE_COLUMN, TEST_PURPOSE, VERDICTS, read_corrections, read_verdicts
from dubclf.dataset.matching import sheet_key, verdict_key
from dubclf.dataset.rows import TEXT_FIELDS, Rows, read_rows
from dubclf.dataset.settings import DataSettings, data_settings
from dubclf.dataset.snapshot import TEXT_GROUP_PREFIX
from dubclf.pipeline.stages import checked_params
from dubclf.portable.schema import LabelColumn, Schema
from dubclf.report.results import Results
from dubclf.report.sections.labels import labels_of_batch, suspects
from dubclf.serving.predict import check_output
from dubclf.support.console import note
from dubclf.support.errors import UserError, shorten
from dubclf.support.files import write_bytes
from dubclf.support.language import language, plural, speaking, tr
from dubclf.support.layout import DEFAULT_LAYOUT
from dubclf.support.params import report_language
from dubclf.support.spreadsheet import DropDown, csv_bytes, workbook_bytes

SUSPECTS = 100
# Each suspect is shown with this many similar rows that have a label, out of that many of its nearest.
SIMILAR_ROWS = 2
NEAREST_SEARCHED = 20
# A sample is of whole groups, so it may be this many times as large as was asked.
SAMPLE_OVERSHOOT = 1.25

# One row for each label to check, as its cells by column name. All rows have the same columns.
Sheet = list[dict[str, object]]


def review(suspect_count: int | None, sample_size: int | None, output: Path, batch: int | None = None) -> None:
    """Write a sheet of suspects, or of the sample or the batch that is asked for, in the language of the report."""
    if sample_size and batch is not None:
        raise UserError("Give either --sample or --batch.")
    params = checked_params()
    settings = data_settings(params)
    with speaking(report_language(params)):
        if output.suffix.lower() not in (".csv", ".xlsx"):
            raise UserError("Name the output .xlsx or .csv.")
        check_output(output, None)
        rows = read_rows(DEFAULT_LAYOUT.processed)
        if output.exists():
            _refuse_to_lose_verdicts(output, settings)
        if sample_size:
            sheet = _sample_sheet(rows, sample_size)
            task = tr("Put the right class under `label`.")
        else:
            results = Results(rows, DEFAULT_LAYOUT)
            if batch is None:
                sheet = _labels_sheet(suspects(results), results, settings, suspect_count or SUSPECTS)
            else:
                sheet = _labels_sheet(labels_of_batch(batch, results), results, settings, suspect_count)
            task = tr("Under `verdict`, choose fix and put the right class under `label`, or keep, or drop.")
        if not sheet:
            note(tr("No label is in doubt, so no sheet was written."))
            return
        _write_sheet(output, sheet, rows.schema, task)
        labels = plural(len(sheet), "{:,} label to check", "{:,} labels to check")
        note(tr("{0} has {1}. {2} Then run `dubclf correct {0}`.", output, labels, task))


def _refuse_to_lose_verdicts(old_sheet: Path, settings: DataSettings) -> None:
    work = HandWork(settings)
    try:
        Recorder(work, Collected(settings)).record_all(read_verdicts(old_sheet, settings).rows)
    except UserError as error:
        raise UserError(
            f"{old_sheet} is left as it is. Mend or delete it, or choose another --output. {error}"
        ) from error
    if work.is_changed:
        raise UserError(f"{old_sheet} has verdicts that are not yet recorded. Run `dubclf correct {old_sheet}` first.")


def _write_sheet(output: Path, sheet: Sheet, schema: Schema, task: str) -> None:
    table: list[Sequence[object]] = [list(sheet[0]), *(list(row.values()) for row in sheet)]
    if output.suffix.lower() == ".xlsx":
        write_bytes(output, workbook_bytes(table, _drop_downs(sheet, schema, task)))
    else:
        write_bytes(output, csv_bytes(table))


def _drop_downs(sheet: Sheet, schema: Schema, hint: str) -> list[DropDown]:
    """The verdicts to choose from in every row, and the classes of the row's own label column."""
    header = list(sheet[0])
    numbered = dict(enumerate(sheet, start=1))
    verdicts = list(VERDICTS.values() if language.get() == "ru" else VERDICTS)
    drop_downs = [DropDown(verdicts, header.index("verdict"), rows=list(numbered), hint=hint)]
    for column in schema.columns:
        numbers = [number for number, row in numbered.items() if row["column"] == column.name]
        if numbers:
            choices = [*column.classes, "[]"] if column.allows_none else column.classes
            # A new class, or several at once, must be typed.
            drop_downs.append(DropDown(choices, header.index("label"), rows=numbers, strict=False, hint=hint))
    return drop_downs


def _text_cells(rows: Rows, row: int) -> dict[str, object]:
    return dict(zip(TEXT_FIELDS, rows.texts[row], strict=False))


def _labels_sheet(labels: pd.DataFrame, results: Results, settings: DataSettings, limit: int | None) -> Sheet:
    """The first of these labels that have no verdict yet. A text that stands in several rows is listed once."""
    rows = results.rows
    similar_texts = SimilarTexts([" ".join(text) for text in rows.texts])
    columns = {column.name: column for column in rows.schema.columns}
    # Verdicts that were recorded since the last run are not in its results.
    corrections = read_corrections(settings).rows
    settled_cells = {old.subject for old in corrections if not old.label or old.verdict == "fix"}
    seen_labels = {(*old.subject, old.label) for old in corrections}
    sheet: Sheet = []
    for row, suspect in labels.iterrows():
        key = verdict_key(rows.texts[row])
        name = suspect["column"]
        if (key, name) in settled_cells or (key, "") in settled_cells or (key, name, suspect["given"]) in seen_labels:
            continue
        seen_labels.add((key, name, suspect["given"]))
        cells = _text_cells(rows, row)
        cells["column"] = name
        cells[tr("given")] = suspect["given"]
        cells[tr("suggested")] = suspect["suggested"]
        cells["verdict"] = ""
        cells["label"] = ""
        for number, similar in enumerate(_similar_rows(row, columns[name], similar_texts, results), start=1):
            cells[tr("similar_{}", number)] = similar
        cells[tr("confidence")] = suspect["confidence"]
        cells[tr("line")] = suspect["line"]
        cells["key"] = sheet_key(rows.texts[row])
        sheet.append(cells)
        if len(sheet) == limit:
            break
    return sheet


def _similar_rows(row: int, column: LabelColumn, similar_texts: SimilarTexts, results: Results) -> list[str]:
    """`SIMILAR_ROWS` cells, each as "label: text (line)", or empty where there are too few such rows."""
    truth = results.rows.targets[column.name]
    nearest = similar_texts.nearest(" ".join(results.rows.texts[row]), NEAREST_SEARCHED)
    others = [other for other, _ in nearest if other != row and truth.given[other]][:SIMILAR_ROWS]
    cells = [
        f"{column.as_cell(label)}: {shorten(results.text(other), 150)} ({results.lines[other]})"
        for other, label in zip(others, column.decode(truth.matrix[others]), strict=True)
    ]
    return cells + [""] * (SIMILAR_ROWS - len(cells))


def _sample_sheet(rows: Rows, sample_size: int) -> Sheet:
    """No label is shown, so that none sways the person."""
    sheet = []
    for row in _sample_groups(rows, sample_size):
        group = "" if rows.groups[row].startswith(TEXT_GROUP_PREFIX) else rows.groups[row]
        for column in rows.schema.columns:
            blanks = {"column": column.name, "label": "", "verdict": "", PURPOSE_COLUMN: TEST_PURPOSE, "group": group}
            sheet.append(_text_cells(rows, row) | blanks | {"key": sheet_key(rows.texts[row])})
    return sheet


def _sample_groups(rows: Rows, sample_size: int) -> list[int]:
    """The positions of the rows of random whole groups, so that no row of a test row's group trains."""
    rows_by_group = defaultdict(list)
    for row, group in enumerate(rows.groups):
        if not rows.added[row]:
            rows_by_group[group].append(row)
    shuffled_groups = random.Random(rows.manifest.digest).sample(sorted(rows_by_group), len(rows_by_group))
    chosen: list[int] = []
    for group in shuffled_groups:
        if len(chosen) >= sample_size:
            break
        if len(chosen) + len(rows_by_group[group]) <= SAMPLE_OVERSHOOT * sample_size:
            chosen += rows_by_group[group]
    if not chosen:
        chosen = min(rows_by_group.values(), key=len)
    if len(chosen) > len(rows) / 2:
        raise UserError(
            f"That would take {len(chosen):,} of the {len(rows):,} rows out of training. Ask for at most half."
        )
    return chosen
