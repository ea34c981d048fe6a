"""The account of the data: what became of every row of the labels file."""

from collections.abc import Collection

from pydantic import BaseModel

from dubclf.support.errors import count, listing, shorten
from dubclf.support.records import Record

NO_LABEL = "no label"
# With fewer rows, one more right answer moves a class's recall by over 20 points.
ROWS_TO_SCORE = 5


class SetAside(BaseModel):
    """Rows left out for one reason, by their lines in the file."""

    reason: str
    lines: list[int]


class Conflict(BaseModel):
    text: str
    column: str
    lines_by_label: dict[str, list[int]]


class ColumnAccount(BaseModel):
    name: str
    empty_cells: int
    class_rows: dict[str, int]
    # Each class that has other spellings or aliases in the file, and those.
    merged: dict[str, list[str]]
    # Classes under `data.min_class_rows`, which were taken out.
    set_aside: dict[str, int]
    # Classes that some fold is scored on but cannot train on.
    untrainable: list[str]
    too_rare_to_score: list[str]
    # Classes that look like a collector's slips, each with the class that was meant or an empty string.
    junk: dict[str, str] = {}


class Checked(BaseModel):
    """What came of data/checked."""

    corrections: int = 0
    fixed_labels: int = 0
    unmatched: int = 0
    test_rows: int = 0
    # For each label column, of the test rows that the labels file has too: those it agrees on, and all of them.
    agreement: dict[str, tuple[int, int]] = {}
    test_groups: int = 0
    test_groups_that_train: int = 0


class Account(Record):
    path: str
    # Of the bytes that were read, which the file may have outgrown since.
    file_digest: str | None = None
    rows_read: int
    rows_used: int
    set_aside: list[SetAside]
    columns: list[ColumnAccount]
    groups: int
    smallest_group: int
    median_group: float
    largest_group: int
    rows_without_group: int
    fold_rows: list[int]
    on_conflict: str
    conflicts: list[Conflict]
    # Rows with a twin in another fold, and how many rows each fold's training loses to that.
    twin_rows: int
    twins_left_out: list[int]
    warnings: list[str]
    checked: Checked = Checked()


def told(account: Account) -> list[str]:
    """For the terminal and for the summary."""
    lines = [f"{account.path}: {count(account.rows_read, 'row')} read, {account.rows_used:,} used."]
    lines += [f"{len(out.lines):,} set aside, {out.reason}: line {listing(out.lines)}" for out in account.set_aside]
    for column in account.columns:
        sizes, empty = column.class_rows.values(), count(column.empty_cells, "empty cell")
        lines.append(f"{column.name}: {len(sizes):,} classes of {min(sizes):,} to {max(sizes):,} rows, and {empty}")
        remarks: dict[str, Collection[str]] = {
            "merged": [f"{shorten(' / '.join(others), 40)} -> {name}" for name, others in column.merged.items()],
            "set aside as rare": column.set_aside,
            f"too rare to score well (under {ROWS_TO_SCORE} rows)": column.too_rare_to_score,
        }
        lines += [f"{column.name}, {remark}: {listing(names)}" for remark, names in remarks.items() if names]
    groups = f"{count(account.groups, 'group')} of {account.smallest_group:,} to {account.largest_group:,} rows"
    lines.append(f"{groups}, in folds of {listing(account.fold_rows, 10)} rows")
    if 0 < account.rows_without_group < account.rows_used:
        lines.append(f"{count(account.rows_without_group, 'row')} with no group, grouped by text")
    lost = f"; a fold's training leaves out up to {max(account.twins_left_out):,}" if account.twin_rows else ""
    lines.append(f"{count(account.twin_rows, 'row')} with a twin in another fold{lost}")
    if (checked := account.checked).corrections:
        counts = f"{count(checked.fixed_labels, 'label')} fixed; {checked.unmatched:,} no longer match a row"
        lines.append(f"{count(checked.corrections, 'correction')}: {counts}")
    if checked.test_rows:
        lines.append(f"{count(checked.test_rows, 'test row')}, which train nothing")
    if conflicts := account.conflicts:
        lines.append(
            f"{count(len(conflicts), 'conflict')}, one text with several labels (keeping {account.on_conflict})"
        )
    return lines
