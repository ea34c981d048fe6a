"""The labels file as the collector wrote it, ready for looking up the texts that verdicts name."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path

from dubclf.dataset.hand_work.reach import rows_meant
from dubclf.dataset.identity import TextHash, TextKey, hash_of_key, sheet_key, text_key
from dubclf.dataset.labels_file import read_labels
from dubclf.dataset.settings import DataSettings
from dubclf.dataset.snapshot import Entry, by_text_key
from dubclf.portable.text import Text
from dubclf.reading.files import read_content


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

    @cached_property
    def hashes(self) -> set[TextHash]:
        """A digest of the `text_key` of each labelled row."""
        return {hash_of_key(entry.key) for entry in self.file.snapshot.entries}

    def rows_with(self, text: Text) -> list[Entry]:
        """The rows that a verdict on this text is about, with or without a label."""
        return rows_meant(text, self._by_key.get(text_key(text), []))

    def label_of(self, text: Text, column: str) -> str:
        """The text's last label in this column, as the file spells it. Empty if it has none."""
        position = list(self.readers).index(column)
        cells = [entry.cells[position] for entry in self.rows_with(text) if entry.cells[position]]
        return self.readers[column].spell(cells[-1]) if cells else ""
