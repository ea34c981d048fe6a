"""The prepare_data stage."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from dubclf.dataset.account import draw_up, tell
from dubclf.dataset.account_record import Account
from dubclf.dataset.cv_settings import CvSettings, cv_settings
from dubclf.dataset.fold_record import Deal, Terms, deal_folds, save_deal
from dubclf.dataset.rows import TEXT_FIELDS, Manifest, Rows, write_rows, write_table
from dubclf.dataset.schema import LabelColumn, Schema
from dubclf.dataset.settings import DataSettings, data_settings
from dubclf.dataset.snapshot import Entry, Snapshot, take_snapshot
from dubclf.dataset.twins import twin_marks
from dubclf.reading.files import read_content
from dubclf.support.console import note, warn
from dubclf.support.errors import UserError, listing
from dubclf.support.files import digest, write_json
from dubclf.support.layout import USUAL, Layout
from dubclf.support.params import Params

READ_ATTEMPTS = 5


@dataclass(frozen=True)
class Prepared:
    rows: Rows
    deal: Deal
    account: Account
    # Each row's line in the file. It is kept apart, so that moving a row retrains nothing.
    lines: list[int]


def run_prepare(params: Params) -> Prepared:
    prepared = prepare_latest(data_settings(params), cv_settings(params))
    if prepared.deal.notice:
        note(prepared.deal.notice, style="bold")
    save_deal(prepared.deal)
    publish(prepared, USUAL)
    return prepared


def prepare_latest(settings: DataSettings, cv: CvSettings) -> Prepared:
    """DVC hashes the file after the stage, so rows appended meanwhile would pass for prepared ones."""
    path = Path(settings.path)
    content = read_content(path)
    for _ in range(READ_ATTEMPTS):
        prepared = prepare(content, settings, cv)
        previous, content = content, read_content(path)
        if content == previous:
            return prepared
        note(f"{path} changed while it was being read. Reading it again.")
    warn(f"{path} keeps changing, so its newest rows wait for the next run.")
    return prepared


def prepare(content: bytes, settings: DataSettings, cv: CvSettings) -> Prepared:
    snapshot = take_snapshot(content, settings)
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
    table = pa.table({"id": ids, **texts, "group": groups, "fold": folds, **labels, "twin_folds": twin_folds})
    schema = Schema(text_columns=settings.text, columns=columns)
    content_hash = hashlib.sha256("".join(ids).encode("ascii") + folds.tobytes() + twin_folds.tobytes()).hexdigest()
    manifest = Manifest(
        dataset=deal.record.dataset, digest=digest(content_hash, schema.model_dump()), folds=cv.folds, labels=schema
    )
    rows = Rows(manifest, table)
    return Prepared(rows, deal, draw_up(snapshot, rows, deal, settings), [entry.line for entry in entries])


def publish(prepared: Prepared, layout: Layout) -> None:
    write_rows(layout.processed, prepared.rows)
    write_table(layout.lines, pa.table({"id": prepared.rows.table["id"], "line": prepared.lines}))
    write_json(layout.account, prepared.account)
    tell(prepared.account, layout)


def _label_columns(
    snapshot: Snapshot, entries: list[Entry], settings: DataSettings
) -> tuple[list[LabelColumn], dict[str, pa.Array]]:
    columns, arrays = [], {}
    for index, reader in enumerate(snapshot.classes):
        cells = [entry.cells[index] for entry in entries]
        names = {key: reader.name(key) for key in set().union(*cells)}
        if len(names) < 2:
            found = f"only {listing(map(repr, names.values()))}" if names else "none"
            raise UserError(
                f"The label column {reader.column!r} of {settings.path} needs at least two classes, and has {found}. "
                "Add rows of another class, or take the column out of `data.labels`."
            )
        columns.append(LabelColumn(name=reader.column, classes=sorted(names.values()), separator=reader.separator))
        if reader.separator:
            arrays[f"label.{reader.column}"] = pa.array(
                [sorted(map(names.__getitem__, cell)) or None for cell in cells]
            )
        else:
            arrays[f"label.{reader.column}"] = pa.array([names[cell[0]] if cell else None for cell in cells])
    return columns, arrays
