"""Keeping test rows, their twins and their rewordings out of training, and what the collector has made of them."""

from collections.abc import Collection

from dubclf.dataset.families import Families
from dubclf.dataset.hand_work.excel_damage import originals_of_damaged
from dubclf.dataset.hand_work.reach import Reach
from dubclf.dataset.identity import TextHash, hash_of_key, text_hash, text_key
from dubclf.dataset.labels import NONE_KEY, ClassReader, names_in
from dubclf.dataset.snapshot import Entry, Snapshot, by_text_key
from dubclf.dataset.test_rows import ScoredRows
from dubclf.dataset.twins import twins_among
from dubclf.portable.text import Text
from dubclf.support.messages import message

TEST_ROW = message("test_row")


def twins_of_test_rows(
    snapshot: Snapshot, texts: list[Text], missing: Collection[TextHash], known_twins: list[TextHash], similarity: float
) -> list[Entry]:
    """The rows that may not train. A `missing` test row counts too, so that it is still a test when it is back."""
    damaged = originals_of_damaged(texts, snapshot.entries)
    texts = [*texts, *(entry.text for entries in damaged.values() for entry in entries)]
    if not missing:
        return twins_among(snapshot.entries, texts, similarity)
    hashes = {entry.line: hash_of_key(entry.key) for entry in snapshot.entries}
    texts += [entry.text for entry in snapshot.entries if hashes[entry.line] in missing]
    # A test row that the labels file lacks has no text to compare with, so its twins are known only from earlier runs.
    hashes_of_twins = {*known_twins, *(hashes[twin.line] for twin in twins_among(snapshot.entries, texts, similarity))}
    return [entry for entry in snapshot.entries if hashes[entry.line] in hashes_of_twins]


def rewordings_of_test_rows(
    snapshot: Snapshot, texts: list[Text], missing: Collection[TextHash], families: Families, but: list[Entry]
) -> list[Entry]:
    """The rows in their families, but for those that are set aside already."""
    of_test_rows = {families.get(hashed, hashed) for hashed in [*map(text_hash, texts), *missing]}
    if not of_test_rows:
        return []
    lines = {entry.line for entry in but}
    others = [entry for entry in snapshot.entries if entry.line not in lines]
    return [entry for entry in others if families[hash_of_key(entry.key)] in of_test_rows]


def agreement_with_collector(
    entries: list[Entry], readers: list[ClassReader], test: ScoredRows
) -> dict[str, tuple[int, int]]:
    """For each label column, of the test rows that the collector has labelled too: those it agrees on, and all."""
    by_key = by_text_key(entries) if test.texts else {}
    agreement = {}
    for column, reader in enumerate(readers):
        if reader.column not in test.labels:
            continue
        agrees = []
        for text, label in zip(test.texts, test.labels[reader.column], strict=True):
            meant = Reach().rows(text, by_key.get(text_key(text), []))
            collectors_cells = [entry.collected[column] for entry in meant if entry.collected[column]]
            if collectors_cells and label is not None:
                collectors_keys = set(collectors_cells[-1]) - {NONE_KEY}
                agrees.append(set(map(reader.key, names_in(label))) == collectors_keys)
        if agrees:
            agreement[reader.column] = (sum(agrees), len(agrees))
    return agreement
