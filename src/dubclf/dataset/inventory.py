"""data/inventory.json: what the project has had, by which a later run notices what is gone or has changed.

Git tracks it, so it reaches a clone that data/checked does not. It holds hashes and names, and no texts.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Self

from pydantic import BaseModel

from dubclf.dataset.identity import text_hash
from dubclf.portable.text import Text
from dubclf.reading.table import name_key
from dubclf.support.files import write_text
from dubclf.support.language import tr
from dubclf.support.layout import INVENTORY_FILE
from dubclf.support.messages import Message, message
from dubclf.support.records import Record, read_record


class HandWorkCounts(BaseModel):
    """Hand work, as the number of corrections and of test rows that have each `text_hash`."""

    corrections: dict[str, int] = {}
    test_rows: dict[str, int] = {}

    @classmethod
    def of(cls, corrected_texts: Iterable[Text], test_texts: Iterable[Text]) -> Self:
        return cls(corrections=Counter(map(text_hash, corrected_texts)), test_rows=Counter(map(text_hash, test_texts)))

    def warning(self) -> Message:
        """That all this is missing."""
        corrections = sum(self.corrections.values())
        return message("hand_work_missing", corrections=corrections, test_rows=sum(self.test_rows.values()))

    def __bool__(self) -> bool:
        return bool(self.corrections or self.test_rows)

    def __or__(self, other: "HandWorkCounts") -> "HandWorkCounts":
        # Sorted, so that git's diffs are short.
        corrections = sorted((self.corrections | other.corrections).items())
        test_rows = sorted((self.test_rows | other.test_rows).items())
        return HandWorkCounts(corrections=dict(corrections), test_rows=dict(test_rows))

    def __sub__(self, other: "HandWorkCounts") -> "HandWorkCounts":
        return HandWorkCounts(
            corrections={key: size for key, size in self.corrections.items() if key not in other.corrections},
            test_rows={key: size for key, size in self.test_rows.items() if key not in other.test_rows},
        )


class Rename(BaseModel):
    """Nearly all rows of a class have come back under another name, and no alias says so yet."""

    old: str
    new: str
    rows: int
    # Of the snapshot that brought it.
    file_digest: str


class ClassSplit(BaseModel):
    """A share of a class's rows have moved to a new class."""

    parent: str
    child: str
    share: float
    # The `text_hash` of each test row that had the parent then.
    test_rows: list[str]
    # The fewest rows that the parent has had since on the collector's word alone.
    unchecked_rows: int
    # The rows that the collector gave the child then.
    collected_rows: int


class ClassHistory(BaseModel):
    # Of every class that the column has had.
    names: list[str] = []
    renames: list[Rename] = []
    splits: list[ClassSplit] = []


class Inventory(Record):
    # That which is in data/checked, and that which is missing from it.
    hand_work: HandWorkCounts = HandWorkCounts()
    # The `text_hash` of each row that is set aside as a test row or the twin of one.
    test_twins: list[str] = []
    # By label column.
    classes: dict[str, ClassHistory] = {}
    # Each column of the labels file. One that was added to the others has the digest of the snapshot that brought it.
    columns: dict[str, str] = {}

    def enter_header(self, header: list[str], file_digest: str) -> list[str]:
        """Return the columns that this snapshot has added."""
        known = {name_key(name): brought_by for name, brought_by in self.columns.items()}
        # A header that lacks some of the known columns is another file's.
        has_grown = bool(known) and known.keys() <= set(map(name_key, header))
        self.columns = {name: known.get(name_key(name), file_digest if has_grown else "") for name in header}
        return [name for name, brought_by in self.columns.items() if brought_by == file_digest]


def read_inventory() -> Inventory:
    remedy = tr("Restore it from git. If you delete it instead, hand work that is missing now will not be noticed.")
    return read_record(Inventory, INVENTORY_FILE, if_damaged=remedy) or Inventory()


def save_inventory(inventory: Inventory) -> None:
    # The review page waits for this at every key, and pydantic writes it far faster than `json` does.
    write_text(INVENTORY_FILE, inventory.model_dump_json(indent=2) + "\n")
