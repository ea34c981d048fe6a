"""data/inventory.json: what the project has had, by which a later run notices what is gone or has changed.

Git tracks it, so it reaches a clone that data/checked does not. It holds hashes and names, and no texts.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Self

from pydantic import BaseModel

from dubclf.dataset.identity import TextHash, sketch_of, text_hash
from dubclf.dataset.labels import names_in
from dubclf.dataset.origins import Origins
from dubclf.portable.text import Text
from dubclf.reading.table import name_key
from dubclf.support.files import write_text
from dubclf.support.language import tr
from dubclf.support.layout import INVENTORY_FILE
from dubclf.support.messages import Message, message
from dubclf.support.records import Record, read_record

Counts = dict[TextHash, int]


class HandWorkCounts(BaseModel):
    """Hand work, as the number of corrections and of test rows on each text."""

    corrections: Counts = {}
    test_rows: Counts = {}

    @classmethod
    def of(cls, corrected_texts: Iterable[Text], test_texts: Iterable[Text]) -> Self:
        return cls(corrections=Counter(map(text_hash, corrected_texts)), test_rows=Counter(map(text_hash, test_texts)))

    def warnings(self) -> list[Message]:
        """That all this is missing, if there is any."""
        if not self:
            return []
        corrections = sum(self.corrections.values())
        return [message("hand_work_missing", corrections=corrections, test_rows=sum(self.test_rows.values()))]

    def __bool__(self) -> bool:
        return bool(self.corrections or self.test_rows)

    def __add__(self, other: "HandWorkCounts") -> "HandWorkCounts":
        # Sorted, so that git's diffs are short.
        return self.combined(other, lambda own, others: dict(sorted((Counter(own) + Counter(others)).items())))

    def __sub__(self, other: "HandWorkCounts") -> "HandWorkCounts":
        return self.combined(other, lambda own, others: Counter(own) - Counter(others))

    def combined(self, other: "HandWorkCounts", combine: Callable[[Counts, Counts], Counts]) -> "HandWorkCounts":
        corrections = combine(self.corrections, other.corrections)
        return HandWorkCounts(corrections=corrections, test_rows=combine(self.test_rows, other.test_rows))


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
    # Those that had the parent then.
    test_rows: list[TextHash]
    # The fewest rows that the parent has had since on the collector's word alone.
    unchecked_rows: int
    # The rows that the collector gave the child then.
    collected_rows: int


class ClassSample(BaseModel):
    """How many texts the collector gives a class, and a sketch of them."""

    size: int
    # `TextHash`es with spaces between them, so that a class is one line in git.
    sketch: str

    @classmethod
    def of(cls, hashes: set[TextHash]) -> Self:
        return cls(size=len(hashes), sketch=" ".join(sketch_of(hashes)))

    @property
    def hashes(self) -> list[TextHash]:
        return list(map(TextHash, self.sketch.split()))


class ClassHistory(BaseModel):
    # Of every class that the column has had.
    names: list[str] = []
    # The last snapshot's classes, by name.
    samples: dict[str, ClassSample] = {}
    renames: list[Rename] = []
    splits: list[ClassSplit] = []


class Inventory(Record):
    format_version: int = 2
    # That which is in data/checked, and that which is missing from it.
    hand_work: HandWorkCounts = HandWorkCounts()
    # The rows that are set aside as test rows or their twins.
    test_twins: list[TextHash] = []
    # By label column.
    classes: dict[str, ClassHistory] = {}
    # Each column of the labels file. One that was added to the others has the digest of the snapshot that brought it.
    columns: dict[str, str] = {}

    def columns_after(self, header: list[str], file_digest: str) -> dict[str, str]:
        """`columns`, once a snapshot with this header has come."""
        known = {name_key(name): brought_by for name, brought_by in self.columns.items()}
        # A header that lacks some of the known columns is another file's.
        has_grown = bool(known) and known.keys() <= set(map(name_key, header))
        return {name: known.get(name_key(name), file_digest if has_grown else "") for name in header}


def read_inventory() -> Inventory:
    remedy = tr("Restore it from git. If you delete it instead, hand work that is missing now will not be noticed.")
    inventory = read_record(Inventory, INVENTORY_FILE, if_damaged=remedy) or Inventory(format_version=1)
    return _from_format_1(inventory) if inventory.format_version == 1 else inventory


def _from_format_1(inventory: Inventory) -> Inventory:
    """dubclf 0.3 kept no samples of classes, and 0.2 no inventory. Both went by the last prepared rows."""
    inventory = inventory.model_copy(update={"format_version": 2})
    last = Origins.last_prepared()
    if last is None:
        return inventory
    classes = dict(inventory.classes)
    for name, column in last.columns.items():
        members = defaultdict(set)
        for hashed, label in zip(last.rows.text_hashes, last.collected_labels(name), strict=True):
            for class_name in names_in(label):
                members[class_name].add(hashed)
        history = classes.get(name, ClassHistory())
        samples = {class_name: ClassSample.of(hashes) for class_name, hashes in members.items()}
        names = sorted({*history.names, *members, *column.classes})
        classes[name] = history.model_copy(update={"names": names, "samples": samples})
    return inventory.model_copy(update={"classes": classes})


def save_inventory(inventory: Inventory) -> None:
    # The review page waits for this at every key, and pydantic writes it far faster than `json` does.
    write_text(INVENTORY_FILE, inventory.model_dump_json(indent=2) + "\n")
