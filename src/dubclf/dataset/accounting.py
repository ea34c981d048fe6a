"""Drawing up the account of the data."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from statistics import median

import numpy as np
import pyarrow.compute as pc

from dubclf.dataset.account import ROWS_TO_SCORE, Account, ColumnAccount, SetAside
from dubclf.dataset.fold_record import Deal
from dubclf.dataset.folds import has_drifted
from dubclf.dataset.labels import ClassReader
from dubclf.dataset.rows import Rows
from dubclf.dataset.settings import DataSettings
from dubclf.dataset.slips import junk_classes
from dubclf.dataset.snapshot import TEXT_GROUP_PREFIX, Snapshot
from dubclf.portable.schema import Bools, LabelColumn
from dubclf.support.errors import UserError, shorten
from dubclf.support.layout import FOLDS_FILE
from dubclf.support.messages import Message, message
from dubclf.support.params import as_yaml

HEAVY_TWIN_SHARE = 0.1
HEAVY_GROUP_SHARE = 1 / 3
MOST_JUNK_NAMED = 30


def draw_up(snapshot: Snapshot, rows: Rows, deal: Deal, settings: DataSettings) -> Account:
    folds = range(rows.manifest.folds)
    training = [rows.trains(fold) for fold in folds]
    left_out = [int((rows.folds != fold).sum() - training[fold].sum()) for fold in folds]
    columns = [
        _column_account(column, reader, snapshot, rows, training)
        for column, reader in zip(rows.schema.columns, snapshot.readers, strict=True)
    ]
    warnings = [*snapshot.warnings, *_junk_warning(columns, settings)]
    if (share := max(left_out[fold] / (rows.folds != fold).sum() for fold in folds)) > HEAVY_TWIN_SHARE:
        warnings.append(message("many_twins", share=float(share)))
    [(largest, size)] = Counter(rows.groups).most_common(1)
    if size > HEAVY_GROUP_SHARE * len(rows):
        warnings.append(message("heavy_group", group=shorten(largest), share=size / len(rows)))
    fold_rows = np.bincount(rows.folds, minlength=len(folds)).tolist()
    if has_drifted(deal.groups, rows.groups, len(folds)):
        warnings.append(
            message("folds_drifted", fewest=min(fold_rows), most=max(fold_rows), path=FOLDS_FILE.as_posix())
        )
    group_rows = Counter(rows.groups).values()
    return Account(
        path=settings.path,
        rows_read=snapshot.rows_read,
        rows_used=len(rows),
        set_aside=[
            SetAside(cause=cause, lines=sorted(snapshot.set_aside[cause]))
            for cause in sorted(snapshot.set_aside, key=str)
        ],
        columns=columns,
        groups=len(group_rows),
        smallest_group=min(group_rows),
        median_group=median(group_rows),
        largest_group=max(group_rows),
        rows_without_group=sum(group.startswith(TEXT_GROUP_PREFIX) for group in rows.groups),
        fold_rows=fold_rows,
        stratified=deal.kept.record.terms.stratify,
        on_conflict=settings.on_conflict,
        conflicts=snapshot.conflicts,
        twin_rows=int(np.count_nonzero(rows.table["twin_folds"].to_numpy())),
        twins_left_out=left_out,
        cautions=warnings,
        checked=snapshot.checked,
    )


def _junk_warning(columns: list[ColumnAccount], settings: DataSettings) -> Iterator[Message]:
    junk = {column.name: dict(islice(column.junk.items(), MOST_JUNK_NAMED)) for column in columns if column.junk}
    if junk:
        aliases = settings.aliases | {name: settings.aliases.get(name, {}) | found for name, found in junk.items()}
        classes = [repr(name) for in_column in junk.values() for name in in_column]
        yield (message("junk_classes", classes=classes, aliases=as_yaml(aliases)))


def _column_account(
    column: LabelColumn, reader: ClassReader, snapshot: Snapshot, rows: Rows, training: list[Bools]
) -> ColumnAccount:
    cells = rows.table[f"label.{column.name}"]

    def class_rows(chosen: Bools) -> dict[str, int]:
        # Counted from the names: a matrix of rows by classes can be gigabytes.
        names = pc.list_flatten(cells.filter(chosen)) if column.multi_label else cells.filter(chosen).drop_null()
        return {item["values"]: item["counts"] for item in pc.value_counts(names).to_pylist()}

    untrainable: set[str] = set()
    for fold, trains in enumerate(training):
        learned = class_rows(trains)
        if not learned:
            raise UserError(
                f"Fold {fold + 1} has no rows to learn {column.name!r} from: all its labelled rows are in that fold "
                "or are twins of rows there. Label more groups and more varied texts, or take the column out."
            )
        untrainable |= class_rows(rows.folds == fold).keys() - learned.keys()
    sizes = dict(sorted(class_rows(np.ones(len(rows), dtype=bool)).items(), key=lambda item: (-item[1], item[0])))
    vouched = set(reader.aliases.values())
    junk = {name: meant for name, meant in junk_classes(sizes).items() if name not in vouched}
    return ColumnAccount(
        junk=junk,
        name=column.name,
        empty_cells=cells.null_count,
        class_rows=sizes,
        merged=reader.other_spellings(key for key in reader.spellings if reader.name(key) in sizes),
        set_aside=snapshot.rare_classes[column.name],
        untrainable=sorted(untrainable),
        too_rare_to_score=sorted(name for name, size in sizes.items() if size < ROWS_TO_SCORE and name not in junk),
    )
