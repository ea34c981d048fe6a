"""A text that holds its own label, as a collector's raw answer does. A model that reads it is useless."""

from collections import Counter
from collections.abc import Iterator, Sequence

from dubclf.dataset.nearest import NOT_WORDS
from dubclf.dataset.settings import DataSettings
from dubclf.dataset.snapshot import Snapshot
from dubclf.support.messages import Message, message

LEAKING_SHARE = 0.9


def gives_away(cells: Sequence[str], labels: Sequence[str]) -> bool:
    """Whether a row's cell nearly always names its label, or is a value that stands for it. Labels count alike."""
    pairs = [(_words(cell), _words(label)) for cell, label in zip(cells, labels, strict=True) if label]
    rows_of_cell = Counter(cell for cell, _ in pairs)
    rows_of_label = Counter(label for _, label in pairs)
    # Where values are many, as the entities of sentences are, most have one label by chance.
    is_a_code = len(rows_of_cell) <= 2 * len(rows_of_label)
    labels_given_away = sum(
        rows / rows_of_label[label]
        for (cell, label), rows in Counter(pairs).items()
        if (label.strip() and label in cell) or (is_a_code and rows > LEAKING_SHARE * rows_of_cell[cell] > 1)
    )
    return len(rows_of_label) > 1 and labels_given_away > LEAKING_SHARE * len(rows_of_label)


def _words(text: str) -> str:
    return f" {NOT_WORDS.sub(' ', text.casefold()).strip()} "


def leak_warnings(snapshot: Snapshot, settings: DataSettings) -> Iterator[Message]:
    """For each half of a pair that gives a label away. A single text has nothing else to be read in its place."""
    if len(settings.text) == 1:
        return
    for column, reader in enumerate(snapshot.readers):
        labels = [reader.spell(entry.cells[column]) if entry.cells[column] else "" for entry in snapshot.entries]
        for half, name in enumerate(settings.text):
            if gives_away([entry.text[half] for entry in snapshot.entries], labels):
                yield message("label_in_text", text=name, column=reader.column)
