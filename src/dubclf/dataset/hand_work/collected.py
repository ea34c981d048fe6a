"""The labels file as the collector wrote it, ready for looking up the texts that verdicts name."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path

from dubclf.dataset.account import Account
from dubclf.dataset.hand_work.reach import Reach
from dubclf.dataset.identity import TextKey, sheet_key, text_key
from dubclf.dataset.labels import NONE_KEY, Cell
from dubclf.dataset.labels_file import read_labels
from dubclf.dataset.settings import DataSettings
from dubclf.dataset.snapshot import Entry, by_text_key
from dubclf.portable.text import Text
from dubclf.reading.files import read_content
from dubclf.support.layout import DEFAULT_LAYOUT
from dubclf.support.records import read_record


class Collected:
    """No correction is applied here."""

    def __init__(self, settings: DataSettings) -> None:
        self.file = read_labels(read_content(Path(settings.path)), settings)
        # For each label column by name, what knows its classes and how the file spells them.
        self.readers = {reader.column: reader for reader in self.file.snapshot.readers}
        no_labels = ((),) * len(self.readers)
        self._by_key: dict[TextKey, list[Entry]] = defaultdict(list, by_text_key(self.file.snapshot.entries))
        for text, line in self.file.unlabelled.items():
            key = text_key(text)
            self._by_key[key].append(Entry(line, line, text, key, "", no_labels, no_labels))

    @cached_property
    def by_sheet_key(self) -> dict[str, Text]:
        return {sheet_key(entry.text): entry.text for entries in self._by_key.values() for entry in entries}

    def rows_alike(self, text: Text) -> list[Entry]:
        """Those that have its `TextKey`, with or without a label."""
        return self._by_key.get(text_key(text), [])

    def lacking_labels(self, columns: list[str]) -> dict[Text, int]:
        """The texts that the collector has not labelled in one of these columns, each with its first line."""
        positions = [list(self.readers).index(column) for column in columns]
        entries = [entry for entry in self.file.snapshot.entries if not all(entry.cells[at] for at in positions)]
        return {entry.text: entry.line for entry in reversed(entries)} | self.file.unlabelled

    def label_of(self, text: Text, column: str) -> str:
        """The text's last label in this column, as the file spells it. Empty if it has none."""
        position = list(self.readers).index(column)
        cells = [entry.cells[position] for entry in Reach().rows(text, self.rows_alike(text)) if entry.cells[position]]
        return self.readers[column].spell(cells[-1]) if cells else ""

    def is_shown_as(self, cell: Cell, label: str, column: str) -> bool:
        """Whether a sheet or the page shows this cell as that label. They leave out the classes that are too rare."""
        shown = self.readers[column].read(label, line=0).keys() - {NONE_KEY}
        return bool(cell) and shown in (set(cell) - {NONE_KEY}, set(cell) - {NONE_KEY} - self._rare_keys[column])

    @cached_property
    def _rare_keys(self) -> dict[str, set[str]]:
        """For each label column, the classes that `data.min_class_rows` took out of the last run."""
        account = read_record(Account, DEFAULT_LAYOUT.account)
        names = {column.name: column.set_aside for column in account.columns} if account else {}
        return {column: set(map(reader.todays_key, names.get(column, []))) for column, reader in self.readers.items()}
