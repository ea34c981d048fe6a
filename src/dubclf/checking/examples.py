"""Rows that show what each class means, and where two classes part. No test row or twin of one is among them."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dubclf.analysis.picking import pick
from dubclf.dataset.hand_work.verdicts import PAIR_SEPARATOR
from dubclf.dataset.identity import hash_of_key
from dubclf.dataset.labels import NONE_KEY, Cell, descriptions_of
from dubclf.dataset.labels_file import read_labels
from dubclf.dataset.rows import read_rows
from dubclf.dataset.settings import DataSettings
from dubclf.dataset.slips import junk_classes
from dubclf.dataset.snapshot import Entry, Snapshot
from dubclf.dataset.steps import NoLabelsError, take_snapshot
from dubclf.portable.text import class_key
from dubclf.reading.files import read_content
from dubclf.report.answered import AnsweredRows
from dubclf.support.errors import UserError
from dubclf.support.layout import DEFAULT_LAYOUT

TYPICAL_ROWS = 4
# A text of this many letters is worth half as much as an example as a very short one.
LONG_TEXT = 400


class HardPair(NamedTuple):
    """Texts of one class that were taken for another."""

    right: str
    wrong: str
    texts: list[str]


@dataclass(frozen=True)
class ColumnExamples:
    name: str
    separator: str | None
    # For each class, the commonest first, a few typical texts.
    typical: dict[str, list[str]]
    # Those that people have corrected most, and then those that the model confuses most.
    hard_pairs: list[HardPair]
    descriptions: dict[str, str] = field(default_factory=dict)


class Opinion(NamedTuple):
    """What the model, which had not seen a row, thinks of it. Classes are known by their keys."""

    answer: Cell
    # For each class that the row has.
    probabilities: dict[str, float]


def column_examples(settings: DataSettings) -> list[ColumnExamples]:
    """From the file and the hand work as they are now. Before any run, the model has no say in the choice."""
    content = read_content(Path(settings.path))
    try:
        snapshot = take_snapshot(content, settings).snapshot
    except NoLabelsError:
        if not any(settings.descriptions.values()):
            raise
        snapshot = Snapshot(read_labels(content, settings).snapshot.readers, entries=[])
    answered = None
    with suppress(UserError):
        answered = AnsweredRows.read(read_rows(DEFAULT_LAYOUT.processed), DEFAULT_LAYOUT)
    columns = []
    for column, reader in enumerate(snapshot.readers):
        opinions = _opinions(snapshot, column, answered) if answered else {}
        typical = _typical_texts(snapshot, column, opinions)
        pairs = [pair for pair in _hard_pairs(snapshot, column, opinions) if {pair.right, pair.wrong} <= typical.keys()]
        descriptions = descriptions_of(reader, list(typical), settings)
        typical |= {name: [] for name in descriptions if name not in typical}
        columns.append(ColumnExamples(reader.column, reader.separator, typical, pairs, descriptions))
    return columns


def _opinions(snapshot: Snapshot, column: int, answered: AnsweredRows) -> dict[int, Opinion]:
    """By line, for the rows that the model has answered."""
    name = snapshot.readers[column].column
    if name not in answered.origins.columns:
        return {}
    keys = list(map(class_key, answered.origins.columns[name].classes))
    position_by_key = {key: position for position, key in enumerate(keys)}
    row_by_hash = {key: row for row, key in enumerate(answered.rows.text_hashes)}
    opinions = {}
    for entry in snapshot.entries:
        row = row_by_hash.get(hash_of_key(entry.key))
        if row is None or np.isnan(answered.oof.confidences[name][row]):
            continue
        shares = answered.oof.probabilities[name][row]
        answer = tuple(keys[position] for position in np.flatnonzero(answered.oof.predicted[name][row]))
        probabilities = {key: shares[position_by_key[key]] for key in entry.cells[column] if key in position_by_key}
        opinions[entry.line] = Opinion(answer, probabilities)
    return opinions


def _typical_texts(snapshot: Snapshot, column: int, opinions: dict[int, Opinion]) -> dict[str, list[str]]:
    """Checked rows come first. Among those and among the rest, the surest and most varied do."""
    reader = snapshot.readers[column]
    members = defaultdict(list)
    for entry in snapshot.entries:
        for key in entry.cells[column]:
            members[key].append(entry)
    # A collector that is shown its own slips would take them for classes.
    slips = junk_classes({reader.name(key): len(entries) for key, entries in members.items() if key != NONE_KEY})
    typical = {}
    for key in sorted(members, key=lambda key: (-len(members[key]), key)):
        name = reader.name(key)
        if name in slips and name not in reader.aliases.values():
            continue
        checked = [entry for entry in members[key] if column in entry.checked]
        unchecked = [entry for entry in members[key] if column not in entry.checked]
        texts = [*_surest(checked, key, column, opinions), *_surest(unchecked, key, column, opinions)]
        typical[name] = list(dict.fromkeys(texts))[:TYPICAL_ROWS]
    return typical


def _surest(entries: list[Entry], key: str, column: int, opinions: dict[int, Opinion]) -> list[str]:
    """A few texts of the class that the model is sure of, that are short, and that have few other classes."""
    texts = list(map(_text, entries))
    worth = []
    for entry, text in zip(entries, texts, strict=True):
        probability = opinions[entry.line].probabilities.get(key, 0.5) if entry.line in opinions else 0.5
        worth.append(probability / len(entry.cells[column]) / (1 + len(text) / LONG_TEXT))
    return [texts[index] for index in pick(texts, np.array(worth), TYPICAL_ROWS)] if texts else []


def _hard_pairs(snapshot: Snapshot, column: int, opinions: dict[int, Opinion]) -> list[HardPair]:
    corrected = defaultdict(list)
    confused = defaultdict(list)
    for entry in snapshot.entries:
        cell = entry.cells[column]
        if column in entry.checked:
            for pair in _swapped(cell, entry.collected[column]):
                corrected[pair].append(entry)
        if entry.line in opinions:
            for pair in _swapped(cell, opinions[entry.line].answer):
                confused[pair].append(entry)
    # Where the model disputes a label the label may be wrong, so those that it nearly agrees with are the examples.
    for (right, _), entries in confused.items():
        entries.sort(key=lambda entry: (column not in entry.checked, -opinions[entry.line].probabilities.get(right, 0)))
    reader = snapshot.readers[column]
    pairs: dict[tuple[str, str], HardPair] = {}
    for rows_by_pair in (corrected, confused):
        for (right, wrong), entries in sorted(rows_by_pair.items(), key=lambda item: (-len(item[1]), item[0])):
            if reader.has(wrong):
                texts = list(dict.fromkeys(map(_text, entries)))
                pairs.setdefault((right, wrong), HardPair(reader.name(right), reader.name(wrong), texts))
    return list(pairs.values())


def _swapped(right: Cell, wrong: Cell) -> list[tuple[str, str]]:
    """The class that is only in the right label with the one that is only in the wrong, if there is one of each."""
    lacking = set(right) - set(wrong)
    extra = set(wrong) - set(right)
    return [(lacking.pop(), extra.pop())] if len(lacking) == len(extra) == 1 else []


def _text(entry: Entry) -> str:
    return PAIR_SEPARATOR.join(entry.text)
