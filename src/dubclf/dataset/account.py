"""The account of the data: what became of every row of the labels file."""

from collections.abc import Collection, Iterator

from pydantic import AliasChoices, BaseModel, Field, computed_field

from dubclf.support.errors import class_listing, listing, shorten
from dubclf.support.language import plural, tr
from dubclf.support.messages import Message, message
from dubclf.support.records import Record

NO_LABEL = message("no_label")
# With fewer rows, one more right answer moves a class's recall by over 20 points.
ROWS_TO_SCORE = 5


class SetAside(BaseModel):
    """Rows left out for one reason, by their lines in the file."""

    # dubclf 0.1 and 0.2 stored only `reason`.
    cause: Message = Field(validation_alias=AliasChoices("cause", "reason"))
    lines: list[int]

    @computed_field
    def reason(self) -> str:
        """`cause` in English, for whoever reads account.json."""
        return self.cause.english


class Conflict(BaseModel):
    """One text that has several labels in one column."""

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
    # Each class that was split, with its new half.
    splits: list[tuple[str, str]] = []

    @property
    def unlearnable(self) -> list[str]:
        """The untrainable classes that are real ones."""
        return [name for name in self.untrainable if name not in self.junk]


class Checked(BaseModel):
    """What came of data/checked."""

    # Of its files as they were read. Verdicts may have been recorded since.
    digest: str | None = None
    corrections: int = 0
    fixed_labels: int = 0
    kept_labels: int = 0
    dropped_labels: int = 0
    dropped_rows: int = 0
    # Those that train, and are no rows of the file.
    added_rows: int = 0
    # Corrections that apply to no row of this snapshot.
    unmatched: int = 0
    test_rows: int = 0
    # For each label column, of the test rows that the labels file has too: those it agrees on, and all of them.
    agreement: dict[str, tuple[int, int]] = {}
    test_groups: int = 0
    # Groups that have both test rows and rows that train.
    test_groups_that_train: int = 0
    # On test rows that are left out, or accept two names, since classes have changed.
    remarks: list[Message] = []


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
    stratified: bool = False
    on_conflict: str
    conflicts: list[Conflict]
    # The families that have several texts, and the rows that reword another's text.
    families: int = 0
    rewordings: int = 0
    # Rows with a twin or a rewording in another fold, and how many rows each fold's training loses to that.
    twin_rows: int
    twins_left_out: list[int]
    # dubclf 0.1 and 0.2 stored only `warnings`.
    cautions: list[Message] = Field(validation_alias=AliasChoices("cautions", "warnings"))
    # Warnings that a run ends with and the summary opens with.
    urgent: list[Message] = []
    checked: Checked = Checked()

    @computed_field
    def warnings(self) -> list[str]:
        """`urgent` and `cautions` in English, for whoever reads account.json."""
        return [warning.english for warning in [*self.urgent, *self.cautions]]


def account_in_words(account: Account) -> list[str]:
    """The account as lines of text in the current language, for the terminal and for the summary."""
    added = account.checked.added_rows
    lines = [tr("{}: {} read, {:,} used.", account.path, rows_in_words(account.rows_read), account.rows_used - added)]
    if added:
        lines[0] += tr(" With those that you have added, {:,}.", account.rows_used)
    for aside in account.set_aside:
        lines.append(tr("{:,} set aside, {}: line {}", len(aside.lines), aside.cause, listing(aside.lines)))
    for column in account.columns:
        lines += _column_lines(column)
    lines += _fold_lines(account)
    lines += _checked_lines(account.checked)
    if account.conflicts:
        conflicts = plural(len(account.conflicts), "{:,} conflict", "{:,} conflicts")
        lines.append(tr("{}, one text with several labels (keeping {})", conflicts, account.on_conflict))
    return lines


def _column_lines(column: ColumnAccount) -> Iterator[str]:
    sizes = column.class_rows.values()
    classes = plural(len(sizes), "{:,} class", "{:,} classes")
    line = tr("{}: {} of {:,} to {:,} rows", column.name, classes, min(sizes), max(sizes))
    if column.empty_cells:
        line += tr(", and {}", plural(column.empty_cells, "{:,} empty cell", "{:,} empty cells"))
    yield line
    classes_by_remark: dict[str, Collection[str]] = {
        tr("merged"): [f"{shorten(' / '.join(others), 40)} -> {name}" for name, others in column.merged.items()],
        tr("set aside as rare"): [f"«{name}»" for name in column.set_aside],
        tr("too rare to score well (under {} rows)", ROWS_TO_SCORE): [f"«{name}»" for name in column.too_rare_to_score],
    }
    for remark, names in classes_by_remark.items():
        if names:
            yield f"{column.name}, {remark}: {listing(names)}"


def _fold_lines(account: Account) -> Iterator[str]:
    groups = plural(account.groups, "{:,} group", "{:,} groups")
    folds = listing(account.fold_rows, 10)
    yield tr(
        "{} of {:,} to {:,} rows, in folds of {} rows", groups, account.smallest_group, account.largest_group, folds
    )
    if 0 < account.rows_without_group < account.rows_used:
        yield tr("{} with no group, grouped by text", rows_in_words(account.rows_without_group))
    if account.families:
        families = plural(account.families, "{:,} family", "{:,} families")
        yield tr("{} of a text and its rewordings; rows that are rewordings: {:,}", families, account.rewordings)
    if account.twin_rows:
        twins = tr("{} with a twin or a rewording in another fold", rows_in_words(account.twin_rows))
        yield twins + tr("; a fold's training leaves out up to {:,}", max(account.twins_left_out))


def _checked_lines(checked: Checked) -> Iterator[str]:
    if checked.corrections:
        effects = [
            (checked.fixed_labels, plural(checked.fixed_labels, "{:,} label fixed", "{:,} labels fixed")),
            (checked.kept_labels, plural(checked.kept_labels, "{:,} label kept", "{:,} labels kept")),
            (checked.dropped_labels, plural(checked.dropped_labels, "{:,} label dropped", "{:,} labels dropped")),
            (checked.dropped_rows, plural(checked.dropped_rows, "{:,} row dropped", "{:,} rows dropped")),
            (checked.added_rows, plural(checked.added_rows, "{:,} row added", "{:,} rows added")),
            (checked.unmatched, tr("matching no row now: {:,}", checked.unmatched)),
        ]
        corrections = plural(checked.corrections, "{:,} correction", "{:,} corrections")
        yield "; ".join([corrections, *(words for amount, words in effects if amount)])
    if checked.test_rows:
        yield plural(checked.test_rows, "{:,} test row, which trains nothing", "{:,} test rows, which train nothing")
    yield from map(str, checked.remarks)


def rows_in_words(rows: int) -> str:
    """Such as "1 row" or "1,200 rows", in the current language."""
    return plural(rows, "{:,} row", "{:,} rows")


def lines_in_words(lines: Collection[int], limit: int = 5) -> str:
    """Where rows are in the labels file. One that a person has added has no line there."""
    in_file = [line for line in lines if line > 0]
    places = [tr("line {}", listing(in_file, limit))] if in_file else []
    if len(in_file) < len(lines):
        places.append(tr("added by you"))
    return "; ".join(places)


def all_warnings(account: Account) -> list[str]:
    """The account's warnings, and one for each column with classes that some fold cannot learn.

    The account does not store the latter, since the summary has a check of its own for them.
    """
    warnings = [str(warning) for warning in [*account.urgent, *account.cautions]]
    for column in account.columns:
        if column.unlearnable:
            warnings.append(
                tr(
                    "In {!r}, some fold has no training rows for: {}. Those rows are still scored, as errors. "
                    "Label more rows of such classes, from other sources.",
                    column.name,
                    class_listing(column.unlearnable),
                )
            )
    return warnings
