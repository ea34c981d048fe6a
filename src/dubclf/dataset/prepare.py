"""The prepare_data stage."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from dubclf.dataset.account import Account, told, untrainable_warnings
from dubclf.dataset.accounting import draw_up
from dubclf.dataset.apply_corrections import take_snapshot
from dubclf.dataset.checked import BACKUPS
from dubclf.dataset.fold_record import Deal, Terms, deal_folds
from dubclf.dataset.labels import NONE
from dubclf.dataset.rows import TEXT_FIELDS, Manifest, Rows, write_rows
from dubclf.dataset.settings import CvSettings, DataSettings, cv_settings, data_settings
from dubclf.dataset.snapshot import Entry, Snapshot
from dubclf.dataset.test_rows import ScoredRows
from dubclf.dataset.twins import twin_marks
from dubclf.portable.schema import LabelColumn, Schema
from dubclf.reading.files import read_content
from dubclf.support.checksums import file_digest
from dubclf.support.console import note, warn
from dubclf.support.errors import UserError, listing
from dubclf.support.files import digest, write_json
from dubclf.support.language import tr
from dubclf.support.layout import CHECKED, Layout
from dubclf.support.params import Params
from dubclf.support.records import read_record
from dubclf.support.tables import write_table

READ_ATTEMPTS = 5
OUTGROWN = "outgrown"


@dataclass(frozen=True)
class Prepared:
    rows: Rows
    deal: Deal
    account: Account
    # Each row's line in the file, and what a person has checked. It is kept apart, as neither should retrain.
    lines: pa.Table
    test: ScoredRows


def prepare_latest(params: Params) -> Prepared:
    """Of the labels file as it is when the work ends, should a collector append to it meanwhile."""
    settings = data_settings(params)
    content = read_content(Path(settings.path))
    for _ in range(READ_ATTEMPTS):
        prepared = prepare(content, settings, cv_settings(params))
        previous, content = content, read_content(Path(settings.path))
        if content == previous:
            break
        note(f"{settings.path} changed while it was being read. Reading it again.")
    return prepared


def prepare(content: bytes, settings: DataSettings, cv: CvSettings) -> Prepared:
    snapshot, test = take_snapshot(content, settings)
    # In the order of their ids, the rows do not depend on the order of the file.
    by_id = {entry.id: entry for entry in snapshot.entries}
    ids = sorted(by_id)
    entries = [by_id[row_id] for row_id in ids]
    keys, groups = [entry.key for entry in entries], [entry.group for entry in entries]
    columns, labels = _label_columns(snapshot, entries, settings)
    strata = [entry.cells[0][0] if entry.cells[0] else "" for entry in entries]
    deal = deal_folds(keys, groups, strata, Terms(folds=cv.folds, stratify=cv.stratify, group=settings.group))
    folds = np.array([deal.groups[group] for group in groups], dtype=np.int64)
    twin_folds = twin_marks(keys, 1 << folds, settings.twin_similarity) & ~(1 << folds)

    texts = {TEXT_FIELDS[part]: [entry.text[part] for entry in entries] for part in range(len(settings.text))}
    table = pa.table(
        {
            "id": ids,
            "key": list(map(digest, keys)),
            **texts,
            "group": groups,
            "fold": folds,
            **labels,
            "twin_folds": twin_folds,
        }
    )
    schema = Schema(text_columns=settings.text, columns=columns)
    content_hash = hashlib.sha256("".join(ids).encode("ascii") + folds.tobytes() + twin_folds.tobytes()).hexdigest()
    # `allows_none` follows from the ids, and would give a snapshot another digest than dubclf 0.1 did.
    named = schema.model_dump(exclude={"columns": {"__all__": {"allows_none"}}})
    manifest = Manifest(
        dataset=deal.kept.record.dataset,
        digest=digest(content_hash, named),
        folds=cv.folds,
        labels=schema,
        twin_similarity=settings.twin_similarity,
    )
    rows = Rows(manifest, table)
    account = draw_up(snapshot, rows, deal, settings)
    account.file_digest = hashlib.sha256(content).hexdigest()
    checked = {f"checked.{name}": [at in entry.checked for entry in entries] for at, name in enumerate(settings.labels)}
    return Prepared(
        rows, deal, account, pa.table({"id": ids, "line": [entry.line for entry in entries], **checked}), test
    )


def publish(prepared: Prepared, layout: Layout) -> None:
    write_rows(layout.processed, prepared.rows)
    before, now = read_record(Account, layout.account), prepared.account.checked
    for what in ("corrections", "test_rows") if before else ():
        if getattr(before and before.checked, what) and not getattr(now, what):
            warn(
                f"The last run had {what.replace('_', ' ')} and this one has none. Git does not carry {CHECKED} to a "
                f"clone or a queued experiment. If they were deleted, {BACKUPS} may have them."
            )
    write_table(layout.lines, prepared.lines)
    write_json(layout.test, prepared.test)
    write_json(layout.account, prepared.account)
    layout.account.with_name(OUTGROWN).unlink(missing_ok=True)
    note("\n  ".join([*told(prepared.account), f"The full account is in {layout.account}"]))
    for warning in [*map(str, prepared.account.cautions), *untrainable_warnings(prepared.account)]:
        warn(warning)


def notice_late_rows(layout: Layout) -> None:
    """DVC hashes the labels file after the stage, and so can take rows that came just then for prepared ones."""
    account = read_record(Account, layout.account)
    path = Path(account.path if account else "")
    if account and account.file_digest and path.is_file() and file_digest(path) != account.file_digest:
        # A changed output makes DVC run the stage again.
        layout.account.with_name(OUTGROWN).touch()
        template = (
            "{} changed after its {:,} rows were read, and these results lack the newer ones. The next run "
            "takes them up."
        )
        warn(tr(template, path, account.rows_read))


def _label_columns(
    snapshot: Snapshot, entries: list[Entry], settings: DataSettings
) -> tuple[list[LabelColumn], dict[str, pa.Array]]:
    columns, arrays = [], {}
    for index, reader in enumerate(snapshot.readers):
        cells = [entry.cells[index] for entry in entries]
        names = {key: reader.name(key) for key in set().union(*cells) if key}
        if len(names) < 2:
            found = f"only {listing(map(repr, names.values()))}" if names else "none"
            raise UserError(
                f"The label column {reader.column!r} of {settings.path} needs at least two classes, and has {found}. "
                "Add rows of another class, or take the column out of `data.labels`."
            )
        columns.append(
            LabelColumn(
                name=reader.column,
                classes=sorted(names.values()),
                separator=reader.separator,
                allows_none=NONE in cells,
            )
        )
        named = [sorted(names[key] for key in cell if key) if cell else None for cell in cells]
        arrays[f"label.{reader.column}"] = pa.array(named if reader.separator else [cell and cell[0] for cell in named])
    return columns, arrays
