"""All of data/checked, opened for changes. Nothing is written until `save`.

Only `HandWorkStore` calls that, which holds the lock from the reading on.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from dubclf.dataset.hand_work.corrections_table import read_corrections, save_corrections
from dubclf.dataset.hand_work.notes import NOTES, read_notes
from dubclf.dataset.hand_work.tables import provide_folder
from dubclf.dataset.hand_work.test_table import TestTable
from dubclf.dataset.hand_work.verdicts import Correction
from dubclf.dataset.identity import loose_key, text_hash
from dubclf.dataset.inventory import HandWorkCounts, read_inventory, save_inventory
from dubclf.dataset.labels import ClassReader
from dubclf.dataset.settings import DataSettings
from dubclf.portable.text import Text
from dubclf.support.files import write_json


@dataclass(frozen=True)
class TextState:
    """All that the hand work has on one text."""

    verdicts: list[Correction]
    test_rows: list[dict[str, str]]
    # The positions of the notes' labellings that list it.
    labellings: list[int]


class HandWork:
    def __init__(self, settings: DataSettings) -> None:
        self.settings = settings
        self.test = TestTable(settings)
        self.notes = read_notes()
        self._saved_notes = self.notes.model_copy(deep=True)
        self._saved = read_corrections(settings)
        self._by_text: dict[str, list[Correction]] = defaultdict(list)
        for correction in self._saved.corrections:
            self._by_text[loose_key(correction.text)].append(correction)
        self._saved_stock = self._stock()

    @property
    def corrections(self) -> list[Correction]:
        return [correction for corrections in self._by_text.values() for correction in corrections]

    @property
    def has_new_corrections(self) -> bool:
        # Two corrections are equal if their text, column, verdict and label are, wherever they were read from.
        return set(self.corrections) != set(self._saved.corrections)

    @property
    def has_new_test_labels(self) -> bool:
        """A label that is given again among other classes counts as new."""
        return self.test.is_changed or self.notes.labellings != self._saved_notes.labellings

    @property
    def is_changed(self) -> bool:
        return self.has_new_corrections or self.test.is_changed

    @property
    def texts(self) -> list[Text]:
        return [*(correction.text for correction in self.corrections), *self.test.texts]

    def verdicts_on(self, text: Text) -> list[Correction]:
        return self._by_text.get(loose_key(text), [])

    def started_classes(self, reader: ClassReader) -> dict[str, str]:
        """The name of each key of a class that verdicts have started in this column."""
        starters = [verdict for verdict in self.corrections if verdict.starts_class and verdict.column == reader.column]
        return {key: name for verdict in starters for key, name in verdict.classes(reader).items()}

    def add(self, verdict: Correction) -> list[Correction]:
        """Enter a verdict, and return the earlier ones that it has replaced."""
        if verdict in self.verdicts_on(verdict.text):
            return []
        replaced = self.withdraw(verdict.text, verdict.replaces)
        self._by_text[loose_key(verdict.text)].append(verdict)
        return replaced

    def withdraw(self, text: Text, is_chosen: Callable[[Correction], bool]) -> list[Correction]:
        """Take out some of the verdicts on this text, and return them."""
        verdicts = self.verdicts_on(text)
        self._by_text[loose_key(text)] = [verdict for verdict in verdicts if not is_chosen(verdict)]
        return list(filter(is_chosen, verdicts))

    def state_of(self, text: Text) -> TextState:
        labellings = enumerate(self.notes.labellings)
        listing_it = [position for position, labelling in labellings if text_hash(text) in labelling.test_rows]
        return TextState(list(self.verdicts_on(text)), self.test.rows_of(text), listing_it)

    def restore(self, text: Text, state: TextState) -> None:
        """Go back to an earlier state of this text."""
        self._by_text[loose_key(text)] = list(state.verdicts)
        self.test.set_rows(text, state.test_rows)
        for position in set(self.state_of(text).labellings).difference(state.labellings):
            self.notes.labellings[position].test_rows.remove(text_hash(text))

    def missing(self) -> HandWorkCounts:
        """The hand work that the inventory lists and the saved tables lack, and that nobody has given up."""
        return read_inventory().hand_work - self._saved_stock - self.notes.given_up

    def save(self) -> None:
        """Write each file that has changed, in an order that leaves nothing missing wherever the program dies."""
        stock = self._stock()
        self.notes.given_up = (self.notes.given_up | self._saved_stock) - stock
        if self.notes != self._saved_notes:
            provide_folder()
            write_json(NOTES, self.notes)
            self._saved_notes = self.notes.model_copy(deep=True)
        if self.has_new_corrections:
            table = self._saved._replace(corrections=self.corrections)
            save_corrections(table, self.settings)
            self._saved = table
        if self.test.is_changed:
            self.test.save()
        inventory = read_inventory()
        inventory.hand_work = (inventory.hand_work - self.notes.given_up) | stock
        save_inventory(inventory)
        self._saved_stock = stock

    def _stock(self) -> HandWorkCounts:
        return HandWorkCounts.of((correction.text for correction in self.corrections), filter(any, self.test.texts))
