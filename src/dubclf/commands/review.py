"""`dubclf review`: a sheet for a person to fill in."""

import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from dubclf.analysis.similar import SimilarTexts
from dubclf.commands.correct import PURPOSE_COLUMN, TEST_PURPOSE, changes_from_table
from dubclf.dataset.corrections import VERDICTS, read_corrections
from dubclf.dataset.rows import TEXT_FIELDS, Rows, read_rows
from dubclf.dataset.settings import DataSettings, data_settings
from dubclf.dataset.snapshot import TEXT_GROUP_PREFIX
from dubclf.pipeline.stages import checked_params
from dubclf.report.results import Results
from dubclf.report.sections.labels import suspects
from dubclf.serving.predict import check_output
from dubclf.support.console import note
from dubclf.support.errors import UserError, shorten
from dubclf.support.files import write_bytes
from dubclf.support.language import language, plural, speaking, tr
from dubclf.support.layout import DEFAULT_LAYOUT
from dubclf.support.params import report_language
from dubclf.support.spreadsheet import DropDown, csv_bytes, workbook_bytes

SIMILAR_ROWS = 2
Sheet = list[dict[str, object]]


def review(wanted: int, sample: int | None, output: Path) -> None:
    params = checked_params()
    with speaking(report_language(params)):
        _review(data_settings(params), wanted, sample, output)


def _review(settings: DataSettings, wanted: int, sample: int | None, output: Path) -> None:
    if output.suffix.lower() not in (".csv", ".xlsx"):
        raise UserError("Name the output .xlsx or .csv.")
    check_output(output, None)
    rows = read_rows(DEFAULT_LAYOUT.processed)
    if output.exists():
        try:
            pending = not changes_from_table(output, settings).is_empty
        except UserError as error:
            raise UserError(
                f"{output} is left as it is. Mend or delete it, or choose another --output. {error}"
            ) from error
        if pending:
            raise UserError(f"{output} has verdicts that are not yet recorded. Run `dubclf correct {output}` first.")
    sheet = _sample(rows, sample) if sample else _suspects(rows, settings, wanted)
    if not sheet:
        note(tr("No label is in doubt, so no sheet was written."))
        return
    header = list(sheet[0])
    table: list[Sequence[object]] = [header, *(list(line.values()) for line in sheet)]
    task = tr(
        "Put the right class under `label`."
        if sample
        else "Under `verdict`, choose fix and put the right class under `label`, or keep, or drop."
    )
    verdicts = list(VERDICTS.values() if language.get() == "ru" else VERDICTS)
    drop_downs = [DropDown(verdicts, header.index("verdict"), list(range(1, len(table))), hint=task)]
    for column in rows.schema.columns:
        if own := [at for at, line in enumerate(sheet, start=1) if line["column"] == column.name]:
            choices = column.classes + ["[]"] * column.allows_none
            drop_downs.append(DropDown(choices, header.index("label"), own, not column.multi_label, task))
    write_bytes(output, workbook_bytes(table, drop_downs) if output.suffix.lower() == ".xlsx" else csv_bytes(table))
    labels = plural(len(sheet), "{:,} label to check", "{:,} labels to check")
    note(tr("{0} has {1}. {2} Then run `dubclf correct {0}`.", output, labels, task))


def _suspects(rows: Rows, settings: DataSettings, wanted: int) -> Sheet:
    results, similar = Results(rows, DEFAULT_LAYOUT), SimilarTexts([" ".join(text) for text in rows.texts])
    # Those that were recorded since the last run are not in its results.
    settled = {
        (found.key, found.column) for found in read_corrections(settings) if not found.label or found.verdict == "fix"
    }
    named = {(found.key, found.column, found.label) for found in read_corrections(settings)}
    columns, sheet = {column.name: column for column in rows.schema.columns}, list[dict[str, object]]()
    for row, _, name, given, suggested, confidence, line in suspects(results).itertuples():
        key, column, truth = rows.text_keys[row], columns[name], rows.targets[name]
        if {(key, name), (key, "")} & settled or (key, name, given) in named:
            continue
        named.add((key, name, given))
        others = [at for at, _ in similar.nearest(" ".join(rows.texts[row]), 20) if at != row and truth.given[at]]
        labels = map(column.as_cell, column.decode(truth.matrix[others]))
        shown = [
            f"{label}: {shorten(results.text(at), 150)} ({results.lines[at]})"
            for label, at in zip(labels, others, strict=True)
        ]
        sheet.append(
            dict(zip(TEXT_FIELDS, rows.texts[row], strict=False))
            | {"column": name, tr("given"): given, tr("suggested"): suggested, "verdict": "", "label": ""}
            | {tr("similar_{}", at + 1): "".join(shown[at : at + 1]) for at in range(SIMILAR_ROWS)}
            | {tr("confidence"): confidence, tr("line"): line}
        )
        if len(sheet) == wanted:
            break
    return sheet


def _sample(rows: Rows, wanted: int) -> Sheet:
    """Whole groups, so that none of their rows trains. No label is shown, so that none sways the person."""
    members, chosen = defaultdict(list), list[int]()
    for row, group in enumerate(rows.groups):
        members[group].append(row)
    for group in random.Random(rows.manifest.digest).sample(sorted(members), len(members)):
        if len(chosen) < wanted and len(chosen) + len(members[group]) <= 1.25 * wanted:
            chosen += members[group]
    chosen = chosen or min(members.values(), key=len)
    if len(chosen) > len(rows) / 2:
        raise UserError(
            f"That would take {len(chosen):,} of the {len(rows):,} rows out of training. Ask for at most half."
        )
    return [
        dict(zip(TEXT_FIELDS, rows.texts[row], strict=False))
        | {"column": column.name, "label": "", "verdict": "", PURPOSE_COLUMN: TEST_PURPOSE}
        | {"group": "" if rows.groups[row].startswith(TEXT_GROUP_PREFIX) else rows.groups[row]}
        for row in chosen
        for column in rows.schema.columns
    ]
