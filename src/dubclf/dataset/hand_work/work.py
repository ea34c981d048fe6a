"""All of data/checked, opened for changes. Nothing is written until `save`.

Only `HandWorkStore` calls that, and it holds the lock from the reading on.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from dubclf.dataset.hand_work.corrections_table import read_corrections, save_corrections
from dubclf.dataset.hand_work.notes import NOTES, added_hash, read_notes
from dubclf.dataset.hand_work.tables import provide_folder
from dubclf.dataset.hand_work.test_table import TestTable
from dubclf.dataset.hand_work.verdicts import Correction, Verdict
from dubclf.dataset.identity import TextKey, text_hash, text_key
from dubclf.dataset.inventory import ClassHistory, HandWorkCounts, Inventory, read_inventory, save_inventory
from dubclf.dataset.labels import ClassReader
from dubclf.dataset.labels_file import LabelsFile
from dubclf.dataset.settings import DataSettings
from dubclf.dataset.twins import HasText
from dubclf.portable.text import Text
from dubclf.support.files import write_json
from dubclf.support.messages import Message


@dataclass(frozen=True)
class TextState:
    """All that the hand work has on the texts with one `TextKey`."""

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
        self._by_key: dict[TextKey, list[Correction]] = defaultdict(list)
        for correction in self._saved.corrections:
            self._by_key[correction.key].append(correction)
        self._saved_counts = self.counts()

    @property
    def corrections(self) -> list[Correction]:
        return [correction for corrections in self._by_key.values() for correction in corrections]

    @property
    def warnings(self) -> list[Message]:
        """About corrections.csv as a file."""
        return self._saved.warnings

    @property
    def has_new_corrections(self) -> bool:
        return set(self.corrections) != set(self._saved.corrections)

    @property
    def has_new_additions(self) -> bool:
        """A text that is added again on another data set counts as new."""
        return self.notes.additions != self._saved_notes.additions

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

    def verdicts_alike(self, text: Text) -> list[Correction]:
        """Those on texts with its `TextKey`, which are all that could reach it, the earliest first."""
        return list(self._by_key.get(text_key(text), []))

    def named_classes(self, reader: ClassReader) -> list[str]:
        """Those of `data.descriptions` in the reader's column, and those that were started among the test rows."""
        labellings = [labelling for labelling in self.notes.labellings if labelling.column == reader.column]
        in_test_rows = {self.test.label(text, reader.column) for text in self.test.texts} if labellings else set()
        names = {name for label in in_test_rows for name in reader.read(label, line=0).values() if name}
        had = read_inventory().classes.get(reader.column, ClassHistory()).names if names - set(reader.names) else []
        started = sorted(name for name in names if reader.key(name) not in map(reader.key, had))
        return [*started, *self.settings.descriptions.get(reader.column, {})]

    def additions_to(self, file: LabelsFile) -> tuple[list[Correction], list[Correction]]:
        """The `add` verdicts that were given on this file's data set, and those that were given on others."""
        additions = [correction for correction in self.corrections if correction.verdict is Verdict.ADD]
        elsewhere = self.notes.added_elsewhere(file.known_texts) if additions else set()
        here = [addition for addition in additions if added_hash(addition.text) not in elsewhere]
        return here, [addition for addition in additions if added_hash(addition.text) in elsewhere]

    def add(self, verdict: Correction, same_key: Sequence[HasText]) -> list[Correction]:
        """Enter a verdict, and return the earlier ones that it replaces. `same_key` are the rows with its `TextKey`."""
        texts = verdict.texts_reached(same_key)
        reader = ClassReader.for_column(verdict.column, self.settings)
        replaced = []
        for earlier in self.verdicts_alike(verdict.text):
            if verdict.replaces(earlier, reader) and texts & earlier.texts_reached(same_key):
                replaced.append(earlier)
        if len(replaced) == 1 and replaced[0].makes_needless(verdict) and texts <= replaced[0].texts_reached(same_key):
            return []
        for earlier in replaced:
            self.withdraw(earlier, texts, same_key)
        self._by_key[verdict.key].append(verdict)
        return replaced

    def withdraw(self, verdict: Correction, texts: set[Text], same_key: Sequence[HasText]) -> None:
        """Take the verdict off these texts. It stays on any other that it reaches."""
        verdicts = self._by_key[verdict.key]
        position = verdicts.index(verdict)
        if verdict.texts_reached(same_key) <= texts:
            del verdicts[position]
        else:
            verdicts[position] = replace(verdict, reach=verdict.reach.sparing(texts))

    def state_of(self, text: Text) -> TextState:
        labellings = enumerate(self.notes.labellings)
        listing_it = [position for position, labelling in labellings if text_hash(text) in labelling.test_rows]
        return TextState(self.verdicts_alike(text), self.test.rows_of(text), listing_it)

    def restore(self, text: Text, state: TextState) -> None:
        """Go back to an earlier state of this text."""
        self._by_key[text_key(text)] = list(state.verdicts)
        self.test.set_rows(text, state.test_rows)
        for position in set(self.state_of(text).labellings).difference(state.labellings):
            self.notes.labellings[position].test_rows.remove(text_hash(text))

    def missing(self, inventory: Inventory) -> HandWorkCounts:
        """The hand work that the inventory lists and the saved tables lack, and that nobody has given up."""
        return self.notes.expected(inventory.hand_work) - self._saved_counts

    def give_up(self, missing: HandWorkCounts) -> None:
        self.notes.enter_counts(self._saved_counts + missing, self._saved_counts)

    def save(self) -> None:
        """Write each file that has changed, in an order that leaves nothing missing wherever the program dies."""
        counts = self.counts()
        self.notes.enter_counts(self._saved_counts, counts)
        if self.notes != self._saved_notes:
            provide_folder()
            write_json(NOTES, self.notes)
            self._saved_notes = self.notes.model_copy(deep=True)
        # The test rows come first, as theirs is the table that Excel may have open.
        if self.test.is_changed:
            self.test.save()
        if self.has_new_corrections:
            table = self._saved._replace(corrections=self.corrections)
            save_corrections(table, self.settings)
            self._saved = table
        self._saved_counts = counts

    def enter_in_inventory(self) -> None:
        """Once it is saved. Every run does this too."""
        inventory = read_inventory()
        save_inventory(inventory.model_copy(update={"hand_work": self._saved_counts + self.missing(inventory)}))

    def counts(self) -> HandWorkCounts:
        return HandWorkCounts.of((correction.text for correction in self.corrections), filter(any, self.test.texts))
