"""data/checked/notes.json: what is known about the hand work that its two tables do not show. It holds no texts."""

from typing import Any

from pydantic import AliasChoices, BaseModel, Field, model_validator

from dubclf.dataset.fold_record import KnownTexts
from dubclf.dataset.identity import TextHash, loose_key, sketch_of, text_hash
from dubclf.dataset.inventory import Counts, HandWorkCounts
from dubclf.portable.text import Text
from dubclf.support.files import digest
from dubclf.support.language import tr
from dubclf.support.layout import CHECKED
from dubclf.support.records import Record, read_record

NOTES = CHECKED / "notes.json"


def added_hash(text: Text) -> str:
    return digest(loose_key(text))


class Additions(BaseModel):
    """The texts that a person has added to one data set."""

    # Of the labels file's texts then.
    sketch: list[TextHash] = Field(validation_alias=AliasChoices("sketch", "anchors"))
    # By `added_hash`.
    added: list[str] = []


class Labelling(BaseModel):
    """Test rows that a person has labelled in one column, and the classes that there were to choose from."""

    column: str
    classes: list[str]
    test_rows: list[TextHash] = []


class Notes(Record):
    additions: list[Additions] = Field(default=[], validation_alias=AliasChoices("additions", "homes"))
    # For each text on which the person has taken work back or declared it lost, how much they have left. An older
    # inventory may list more, but that is not missing.
    left: HandWorkCounts = HandWorkCounts()
    labellings: list[Labelling] = []

    @model_validator(mode="before")
    @classmethod
    def _from_format_3(cls, stored: Any) -> Any:
        """dubclf 0.3 noted only the texts on which nothing was left."""
        given_up = stored.get("given_up", {})
        return {"left": {table: dict.fromkeys(hashes, 0) for table, hashes in given_up.items()}} | stored

    def expected(self, listed: HandWorkCounts) -> HandWorkCounts:
        """Of the hand work that an inventory lists, that which should still be there."""

        def at_most(counts: Counts, left: Counts) -> Counts:
            return {hashed: min(count, left.get(hashed, count)) for hashed, count in counts.items()}

        return listed.combined(self.left, at_most)

    def enter_counts(self, before: HandWorkCounts, now: HandWorkCounts) -> None:
        """Note that the person has changed their hand work from the one to the other."""
        self.left = HandWorkCounts(
            corrections=_left_after(self.left.corrections, before.corrections, now.corrections),
            test_rows=_left_after(self.left.test_rows, before.test_rows, now.test_rows),
        )

    def enter_labelled(self, text: Text, column: str, classes: list[str]) -> None:
        """Note that a test row was labelled among these classes, by which a later split knows whether it is stale."""
        labelling = next((old for old in self.labellings if (old.column, old.classes) == (column, classes)), None)
        if labelling is None:
            labelling = Labelling(column=column, classes=classes)
            self.labellings.append(labelling)
        if text_hash(text) not in labelling.test_rows:
            labelling.test_rows.append(text_hash(text))

    def enter_added(self, text: Text, dataset: KnownTexts) -> None:
        additions = next((old for old in self.additions if dataset.had(old.sketch)), None)
        if additions is None:
            additions = Additions(sketch=sketch_of(dataset.in_file))
            self.additions.append(additions)
        if added_hash(text) not in additions.added:
            additions.added.append(added_hash(text))

    def added_elsewhere(self, dataset: KnownTexts) -> set[str]:
        """The hashes of the texts that were added to other data sets, and not to this one."""
        here: set[str] = set()
        elsewhere: set[str] = set()
        for additions in self.additions:
            (here if dataset.had(additions.sketch) else elsewhere).update(additions.added)
        return elsewhere - here


def _left_after(left: Counts, before: Counts, now: Counts) -> Counts:
    grown = {hashed: max(count, now.get(hashed, 0)) for hashed, count in left.items()}
    return grown | {hashed: now.get(hashed, 0) for hashed, count in before.items() if now.get(hashed, 0) < count}


def read_notes() -> Notes:
    return read_record(Notes, NOTES, if_damaged=tr("Delete it. No verdict or test row is lost with it.")) or Notes()
