"""The account of the data: what became of every row of the labels file."""

from pydantic import BaseModel

NO_LABEL = "no label"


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


class Account(BaseModel):
    format_version: int = 1
    path: str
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
