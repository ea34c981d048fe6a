"""The JSON that passes between the page and the server."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from dubclf.checking.menu import Kind


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class QueuePosition(Request):
    """A queue by its position in the menu, and an item by its position in that."""

    queue: int
    index: int


class ShownPosition(QueuePosition):
    # The item's `stamp` when the page was given it. Without one, it is taken to be up to date.
    stamp: str | None = None


class JudgeRequest(ShownPosition):
    verdict: Literal["fix", "keep", "drop", "drop_row"]
    # For a `fix`. None at all is the answer "none of these".
    classes: list[str] = []
    new_classes: list[str] = []


class QueueChoice(Request):
    queue: int


class BatchVerdict(QueueChoice):
    verdict: Literal["drop", "keep"]


class Example(Request):
    """A text of the person's own, and its label in one column."""

    text: list[str]
    column: str
    classes: list[str]
    new_classes: list[str] = []


class Undo(Request):
    change: int


class ColumnChoices(BaseModel):
    name: str
    is_multi_label: bool
    classes: list[str]
    # Those of them that the last run did not have, and so the model cannot suggest.
    new_classes: list[str]
    descriptions: dict[str, str]


class ShownItem(BaseModel):
    """One item. That of a blind sample has only its text and column."""

    index: int
    text: list[str]
    column: str
    is_for_test: bool
    line: int | None
    # None where there is no label or answer, and an empty list for "none of these".
    given: list[str] | None
    suggested: list[str] | None
    # The classes that digits pick, with their probabilities.
    likely: list[tuple[str, float]]
    # Changes with what the hand work says of it.
    stamp: str


class MenuEntry(BaseModel):
    kind: Kind
    title: str
    left: int


class PageView(BaseModel):
    """All that the page shows."""

    menu: list[MenuEntry]
    columns: list[ColumnChoices]
    queue: int
    done: int
    # None once no item is left after the last one shown.
    card: ShownItem | None
    # For each of the last few suspects, whether its label was really wrong.
    were_wrong: list[bool]
    # How many verdicts this page has recorded and not undone.
    recorded: int
    has_only_test_rows: bool
    # If a verdict has just been saved: its number, by which to undo it, and what to say of it.
    change: int | None = None
    warnings: list[str] = []
    # If the item has changed elsewhere since the page showed it: what to say of that. Nothing was saved then.
    stale: str | None = None


class Start(BaseModel):
    language: str
    words: dict[str, str]
    text_columns: list[str]
    label_column_count: int
    next_command: str
    view: PageView


class Similar(BaseModel):
    # Each is a label, a text and a line.
    rows: list[tuple[str, str, int]]


class AlarmNews(BaseModel):
    stands: bool
    words: str


class Staleness(BaseModel):
    stale: str | None
