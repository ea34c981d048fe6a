"""The prepare_data stage: from the labels file to rows in folds, and the account of what became of each line."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from dubclf.dataset.account import Account, account_in_words, all_warnings
from dubclf.dataset.accounting import draw_up_account
from dubclf.dataset.families import family_bits
from dubclf.dataset.fold_record import Deal, Terms, deal_folds, save_deal
from dubclf.dataset.hand_work.tables import hand_work_digest
from dubclf.dataset.identity import RowId, TextHash, TextKey, hash_of_key
from dubclf.dataset.inventory import Inventory, read_inventory, save_inventory
from dubclf.dataset.labels import NONE, NONE_KEY, Cell, ClassReader
from dubclf.dataset.rows import TEXT_FIELDS, Manifest, Rows, write_rows
from dubclf.dataset.settings import CvSettings, DataSettings, cv_settings, data_settings
from dubclf.dataset.snapshot import Entry
from dubclf.dataset.steps import TrainAndTest, check_first_labels, take_snapshot
from dubclf.dataset.test_rows import ScoredRows
from dubclf.dataset.twins import twin_bits
from dubclf.portable.schema import Ints, LabelColumn, Schema
from dubclf.reading.files import read_content
from dubclf.support.checksums import file_digest
from dubclf.support.console import note, warn
from dubclf.support.errors import UserError, listing
from dubclf.support.files import digest, write_json
from dubclf.support.language import tr
from dubclf.support.layout import Layout
from dubclf.support.lock import hand_work_lock
from dubclf.support.params import Params
from dubclf.support.records import read_record
from dubclf.support.tables import write_table

READ_ATTEMPTS = 5
# An empty file beside the account, there only while there are rows or verdicts that the account lacks.
OUTGROWN = "outgrown"


@dataclass(frozen=True)
class Prepared:
    """All that the stage will write."""

    rows: Rows
    deal: Deal
    account: Account
    # The table of `Origins`.
    lines: pa.Table
    test: ScoredRows
    inventory: Inventory


def prepare_latest(params: Params) -> Prepared:
    """The labels file, prepared. If a collector appends to it meanwhile, the work is done again."""
    settings = data_settings(params)
    path = Path(settings.path)
    content = read_content(path)
    for _ in range(READ_ATTEMPTS):
        prepared = prepare(content, settings, cv_settings(params))
        latest_content = read_content(path)
        if latest_content == content:
            break
        note(tr("{} changed while it was being read. Reading it again.", settings.path))
        content = latest_content
    return prepared


def prepare(content: bytes, settings: DataSettings, cv: CvSettings) -> Prepared:
    """The rows, folds and account for these bytes of the labels file. Nothing is written."""
    taken = take_snapshot(content, settings)
    snapshot = taken.snapshot
    check_first_labels(snapshot, taken.file, least_rows=cv.folds)
    # In the order of their ids, the rows do not depend on the order of the file.
    by_id = {entry.id: entry for entry in snapshot.entries}
    ids = sorted(by_id)
    entries = [by_id[row_id] for row_id in ids]
    columns = [
        _label_column(reader, _cells_in(entries, index), settings) for index, reader in enumerate(snapshot.readers)
    ]
    schema = Schema(text_columns=settings.text, columns=columns)

    keys = [entry.key for entry in entries]
    hashes = list(map(hash_of_key, keys))
    own_groups = [entry.group for entry in entries]
    # A row's stratum is its first class in the first label column.
    strata = [cell[0] if cell else "" for cell in _cells_in(entries, 0)]
    terms = Terms(folds=cv.folds, stratify=cv.stratify, group=settings.group)
    deal = deal_folds(hashes, own_groups, strata, terms, taken.families, joins=settings.rewordings)
    groups = [deal.joined.get(group, group) for group in own_groups]
    folds = np.array([deal.groups[group] for group in groups], dtype=np.int64)
    families = [taken.families[hashed] for hashed in hashes]
    twin_folds = _folds_that_leave_it_out(keys, families, folds, settings)

    arrays: dict[str, object] = {"id": ids, "key": hashes}
    for half in range(len(settings.text)):
        arrays[TEXT_FIELDS[half]] = [entry.text[half] for entry in entries]
    arrays["group"] = groups
    arrays["fold"] = folds
    for index, reader in enumerate(snapshot.readers):
        arrays[f"label.{reader.column}"] = _label_array(reader, _cells_in(entries, index))
    arrays["twin_folds"] = twin_folds
    if deal.joined:
        arrays["own_group"] = own_groups
    if taken.checked.added_rows:
        arrays["added"] = [entry.is_added for entry in entries]
    manifest = Manifest(
        dataset=deal.remembered.record.dataset,
        digest=_rows_digest(ids, folds, twin_folds, schema, deal.joined),
        folds=cv.folds,
        labels=schema,
        twin_similarity=settings.twin_similarity,
        rewordings=settings.rewordings,
    )
    rows = Rows(manifest, pa.table(arrays))

    account = draw_up_account(taken, rows, deal, settings)
    return Prepared(rows, deal, account, _origins_table(ids, entries, families, taken), taken.test, taken.inventory)


def _folds_that_leave_it_out(
    keys: list[TextKey], families: list[TextHash], folds: Ints, settings: DataSettings
) -> Ints:
    """For each row, a bit for each other fold that holds a twin or a rewording of it."""
    own_fold_bit = 1 << folds
    bits = twin_bits(keys, own_fold_bit, settings.twin_similarity)
    if settings.rewordings:
        bits |= family_bits(families, own_fold_bit)
    return bits & ~own_fold_bit


def _cells_in(entries: list[Entry], column: int) -> list[Cell]:
    return [entry.cells[column] for entry in entries]


def _class_names(reader: ClassReader, cells: list[Cell]) -> dict[str, str]:
    """The name of each class key in these cells."""
    return {key: reader.name(key) for key in set().union(*cells) if key != NONE_KEY}


def _label_column(reader: ClassReader, cells: list[Cell], settings: DataSettings) -> LabelColumn:
    classes = sorted(_class_names(reader, cells).values())
    if len(classes) < 2:
        classes_in_words = tr("only {}", listing(map(repr, classes))) if classes else tr("none")
        raise UserError(
            tr(
                "The label column {!r} of {} needs at least two classes, and has {}. Add rows of another "
                "class, or take the column out of `data.labels`.",
                reader.column,
                settings.path,
                classes_in_words,
            )
        )
    return LabelColumn(name=reader.column, classes=classes, separator=reader.separator, allows_none=NONE in cells)


def _label_array(reader: ClassReader, cells: list[Cell]) -> pa.Array:
    """Each row's class name, or in a multi-label column its sorted names. Null where the row has no label."""
    names = _class_names(reader, cells)
    if reader.separator:
        return pa.array([sorted(names[key] for key in cell if key != NONE_KEY) if cell else None for cell in cells])
    return pa.array([names[cell[0]] if cell else None for cell in cells])


def _rows_digest(ids: list[RowId], folds: Ints, twin_folds: Ints, schema: Schema, joined: dict[str, str]) -> str:
    """A digest of all that a fit can see of the rows. An id stands for a row's text, group and labels."""
    content_hash = hashlib.sha256("".join(ids).encode("ascii") + folds.tobytes() + twin_folds.tobytes()).hexdigest()
    if joined:
        content_hash = digest(content_hash, joined)
    # `allows_none` follows from the ids, and would give a snapshot another digest than dubclf 0.1 did.
    return digest(content_hash, schema.model_dump(exclude={"columns": {"__all__": {"allows_none"}}}))


def _origins_table(ids: list[RowId], entries: list[Entry], families: list[TextHash], taken: TrainAndTest) -> pa.Table:
    snapshot = taken.snapshot
    arrays: dict[str, object] = {"id": ids, "line": [max(entry.line, 0) for entry in entries]}
    arrays["family"] = families
    arrays["collected_id"] = [entry.collected_id for entry in entries]
    for column, reader in enumerate(snapshot.readers):
        collected = [entry.collected[column] for entry in entries]
        arrays[f"collected.{reader.column}"] = _label_array(reader, collected)
        arrays[f"checked.{reader.column}"] = [column in entry.checked for entry in entries]
    metadata = {
        "aliases": {reader.column: reader.aliases for reader in snapshot.readers},
        "withdrawn": sorted(map(hash_of_key, taken.withdrawn)),
        "bulk_drops": taken.bulk_drops.model_dump(),
        "file_digest": taken.file.digest,
    }
    return pa.table(arrays, metadata={name: json.dumps(value, sort_keys=True) for name, value in metadata.items()})


def remember(prepared: Prepared) -> None:
    """Write what git tracks and later snapshots build on: the folds and the inventory."""
    save_deal(prepared.deal)
    with hand_work_lock():
        inventory = prepared.inventory
        if prepared.account.checked.digest != hand_work_digest():
            # Whatever has just recorded verdicts has entered them too.
            inventory = inventory.model_copy(update={"hand_work": read_inventory().hand_work})
        save_inventory(inventory)


def publish(prepared: Prepared, layout: Layout) -> None:
    """Write the rows, their lines, the test rows and the account, and print the account."""
    write_rows(layout.processed, prepared.rows)
    write_table(layout.lines, prepared.lines)
    write_json(layout.test, prepared.test)
    write_json(layout.account, prepared.account)
    layout.account.with_name(OUTGROWN).unlink(missing_ok=True)
    note("\n  ".join([*account_in_words(prepared.account), tr("The full account is in {}", layout.account)]))
    for warning in all_warnings(prepared.account):
        warn(warning)


def notice_late_rows(layout: Layout) -> None:
    """Warn if the labels file or the hand work has changed since it was read, and see that the next run reads it again.

    DVC hashes them after the stage, and so can take rows that came just then for prepared ones.
    """
    account = read_record(Account, layout.account)
    if account is None or not account.file_digest:
        return
    path = Path(account.path)
    if path.is_file() and file_digest(path) != account.file_digest:
        # A changed output makes DVC run the stage again.
        layout.account.with_name(OUTGROWN).touch()
        template = (
            "{} changed after its {:,} rows were read, and these results lack the newer ones. The next run "
            "takes them up."
        )
        warn(tr(template, path, account.rows_read))
    with hand_work_lock():
        has_late_verdicts = account.checked.digest not in (None, hand_work_digest())
    if has_late_verdicts:
        layout.account.with_name(OUTGROWN).touch()
        note(tr("These results lack the latest verdicts. The next run takes them up."))
