"""Drawing up the account of the data."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dubclf.dataset.account import ROWS_TO_SCORE, Account, ColumnAccount, SetAside
from dubclf.dataset.families import Families, joined_groups
from dubclf.dataset.fold_record import Deal
from dubclf.dataset.folds import has_drifted
from dubclf.dataset.labels import ClassReader
from dubclf.dataset.rows import Rows
from dubclf.dataset.settings import DataSettings
from dubclf.dataset.slips import junk_classes
from dubclf.dataset.snapshot import TEXT_GROUP_PREFIX
from dubclf.dataset.steps import TrainAndTest
from dubclf.portable.schema import Bools, LabelColumn
from dubclf.support.errors import UserError, shorten
from dubclf.support.language import tr
from dubclf.support.layout import FOLDS_FILE
from dubclf.support.messages import Message, message
from dubclf.support.params import as_yaml

# The user is warned if twins take more than this share of a fold's training, or if one group has more than that.
HEAVY_TWIN_SHARE = 0.1
HEAVY_GROUP_SHARE = 1 / 3
# And if over this share of the rows lie in another fold than the text that they reword.
SPLIT_FAMILIES_SHARE = 0.15
MOST_JUNK_NAMED = 30


def draw_up_account(taken: TrainAndTest, rows: Rows, deal: Deal, settings: DataSettings) -> Account:
    """The account of these rows. A label column that some fold has no rows to learn from is refused."""
    fold_count = rows.manifest.folds
    training_masks = [rows.trains(fold) for fold in range(fold_count)]
    fold_rows = np.bincount(rows.folds, minlength=fold_count).tolist()
    twins_left_out = [len(rows) - fold_rows[fold] - int(mask.sum()) for fold, mask in enumerate(training_masks)]
    group_rows = Counter(rows.groups)
    columns = [
        _column_account(column, reader, taken, rows, training_masks)
        for column, reader in zip(rows.schema.columns, taken.snapshot.readers, strict=True)
    ]
    firsts = [taken.families[hashed] for hashed in rows.text_hashes if taken.families[hashed] != hashed]
    cautions = [
        *taken.warnings,
        *_junk_warning(columns, settings),
        *_family_warnings(rows, taken.families, settings),
        *_fold_warnings(rows, deal, fold_rows, twins_left_out),
    ]
    # The account is of the file's lines, and a row that a person has added has none.
    lines_aside = {
        cause: sorted(line for line in lines if line > 0) for cause, lines in taken.snapshot.set_aside.items()
    }
    in_order = sorted(lines_aside, key=lambda cause: cause.english)
    set_aside = [SetAside(cause=cause, lines=lines_aside[cause]) for cause in in_order if lines_aside[cause]]
    return Account(
        path=settings.path,
        file_digest=taken.file.digest,
        rows_read=taken.file.rows_read,
        rows_used=len(rows),
        set_aside=set_aside,
        columns=columns,
        groups=len(group_rows),
        smallest_group=min(group_rows.values()),
        median_group=median(group_rows.values()),
        largest_group=max(group_rows.values()),
        rows_without_group=sum(group.startswith(TEXT_GROUP_PREFIX) for group in rows.own_groups),
        fold_rows=fold_rows,
        stratified=deal.remembered.record.terms.stratify,
        on_conflict=settings.on_conflict,
        conflicts=taken.conflicts,
        families=len(set(firsts)),
        rewordings=len(firsts),
        twin_rows=int(np.count_nonzero(rows.table["twin_folds"].to_numpy())),
        twins_left_out=twins_left_out,
        cautions=cautions,
        urgent=taken.urgent,
        checked=taken.checked,
    )


def _family_warnings(rows: Rows, families: Families, settings: DataSettings) -> Iterator[Message]:
    """With `data.rewordings`, only the rows that a new deal would put right count."""
    fold_of_text = dict(zip(rows.text_hashes, rows.folds.tolist(), strict=True))
    # A text whose family's first one is gone is counted as its own.
    firsts_folds = [fold_of_text.get(families[hashed], fold_of_text[hashed]) for hashed in rows.text_hashes]
    is_split = np.array(firsts_folds) != [fold_of_text[hashed] for hashed in rows.text_hashes]
    if is_split.mean() <= SPLIT_FAMILIES_SHARE:
        return
    if not settings.rewordings:
        yield message("rewordings_off", rows=int(is_split.sum()), path=FOLDS_FILE.as_posix())
        return
    would_join = joined_groups(rows.text_hashes, rows.own_groups, families, dealt=())
    is_split &= [group in would_join for group in rows.groups]
    if is_split.mean() > SPLIT_FAMILIES_SHARE:
        yield message("families_split", rows=int(is_split.sum()), path=FOLDS_FILE.as_posix())


def _fold_warnings(rows: Rows, deal: Deal, fold_rows: list[int], twins_left_out: list[int]) -> Iterator[Message]:
    twin_share = max(left_out / (len(rows) - size) for left_out, size in zip(twins_left_out, fold_rows, strict=True))
    if twin_share > HEAVY_TWIN_SHARE:
        yield message("many_twins", share=twin_share)
    largest_group, size = Counter(rows.groups).most_common(1)[0]
    if size > HEAVY_GROUP_SHARE * len(rows):
        name = shorten(rows.group_in_words(largest_group))
        if largest_group.startswith(TEXT_GROUP_PREFIX):
            yield message("heavy_family", group=name, share=size / len(rows))
        else:
            yield message("heavy_group", group=name, share=size / len(rows))
    if has_drifted(deal.groups, rows.groups, rows.manifest.folds):
        yield message("folds_drifted", fewest=min(fold_rows), most=max(fold_rows), path=FOLDS_FILE.as_posix())


def _junk_warning(columns: list[ColumnAccount], settings: DataSettings) -> Iterator[Message]:
    """One warning for all the classes that look like slips, with the `data.aliases` that would mend them."""
    classes: list[str] = []
    aliases = dict(settings.aliases)
    for column in columns:
        if column.junk:
            junk = dict(islice(column.junk.items(), MOST_JUNK_NAMED))
            classes += junk
            aliases[column.name] = aliases.get(column.name, {}) | junk
    if classes:
        yield message("junk_classes", classes=classes, aliases=as_yaml(aliases))


def _column_account(
    column: LabelColumn, reader: ClassReader, taken: TrainAndTest, rows: Rows, training_masks: list[Bools]
) -> ColumnAccount:
    cells = rows.table[f"label.{column.name}"]
    untrainable: set[str] = set()
    for fold, trains in enumerate(training_masks):
        learned = _class_sizes(cells.filter(trains), column)
        if not learned:
            raise UserError(
                tr(
                    "Fold {} has no rows to learn {!r} from: all its labelled rows are in that fold or are twins "
                    "of rows there. Label more groups and more varied texts, or take the column out.",
                    fold + 1,
                    column.name,
                )
            )
        scored = _class_sizes(cells.filter(rows.folds == fold), column)
        untrainable |= scored.keys() - learned.keys()
    sizes = _class_sizes(cells, column)
    # A name that the user has given through an alias is no slip, however it looks.
    junk = {name: meant for name, meant in junk_classes(sizes).items() if name not in reader.aliases.values()}
    return ColumnAccount(
        name=column.name,
        empty_cells=cells.null_count,
        class_rows=sizes,
        merged=reader.other_spellings(key for key in reader.spellings if reader.name(key) in sizes),
        set_aside=taken.rare_classes[column.name],
        untrainable=sorted(untrainable),
        too_rare_to_score=sorted(name for name, size in sizes.items() if size < ROWS_TO_SCORE and name not in junk),
        junk=junk,
        splits=[(split.parent, split.child) for split in taken.inventory.classes[column.name].splits],
    )


def _class_sizes(cells: pa.ChunkedArray, column: LabelColumn) -> dict[str, int]:
    """The number of rows in each class, the commonest first."""
    # Counted from the names: a matrix of rows by classes can be gigabytes.
    names = pc.list_flatten(cells) if column.multi_label else cells.drop_null()
    sizes = {item["values"]: item["counts"] for item in pc.value_counts(names).to_pylist()}
    return {name: sizes[name] for name in sorted(sizes, key=lambda name: (-sizes[name], name))}
