"""Bringing a snapshot into line with data/checked."""

from collections import defaultdict

import numpy as np

from dubclf.dataset.account import NO_LABEL
from dubclf.dataset.checked import find_test_file
from dubclf.dataset.corrections import Correction, read_corrections
from dubclf.dataset.settings import DataSettings
from dubclf.dataset.snapshot import Entry, Snapshot, read_snapshot, settle
from dubclf.dataset.test_rows import ScoredRows, read_scored_rows
from dubclf.dataset.twins import twin_marks
from dubclf.portable.text import text_key
from dubclf.support.messages import message

DROPPED = message("dropped")
TEST_ROW = message("test_row")


def take_snapshot(content: bytes, settings: DataSettings) -> tuple[Snapshot, ScoredRows]:
    corrections, test_file = read_corrections(settings), find_test_file()
    test = read_scored_rows(test_file, settings) if test_file else ScoredRows()
    snapshot = read_snapshot(content, settings, {correction.key for correction in corrections})
    test.rows_in_file = snapshot.rows_in_file
    if corrections or test.texts:
        by_key: dict[str, list[Entry]] = defaultdict(list)
        for entry in snapshot.entries:
            by_key[entry.key].append(entry)
        _compare_with_collector(snapshot, by_key, test)
        _correct(snapshot, by_key, corrections)
        _set_test_rows_aside(snapshot, test, settings.twin_similarity)
    settle(snapshot, settings)
    return snapshot, test


def _correct(snapshot: Snapshot, by_key: dict[str, list[Entry]], corrections: list[Correction]) -> None:
    readers, dropped = snapshot.classes, set[int]()
    unlabelled = {entry.line for entry in snapshot.entries if not any(entry.cells)}
    # A dropped row is named by the collector's labels, so those verdicts come before any fix.
    for correction in sorted(corrections, key=lambda found: (found.verdict, found.column) != ("drop", "")):
        matches = [
            (entry, at) for entry in by_key[correction.key] for at in correction.matching_columns(entry.cells, readers)
        ]
        snapshot.checked.corrections += 1
        snapshot.checked.unmatched += not matches
        for entry, column in matches:
            if correction.verdict == "drop":
                if correction.column:
                    entry.relabel(column, ())
                else:
                    dropped.add(entry.line)
                continue
            entry.checked |= {column}
            if correction.verdict == "fix":
                label = correction.known_classes(readers[column])
                snapshot.checked.fixed_labels += label != entry.cells[column]
                entry.relabel(column, label)
    snapshot.set_apart(dropped, DROPPED)
    snapshot.set_apart({entry.line for entry in snapshot.entries if not any(entry.cells)} & unlabelled, NO_LABEL)
    snapshot.tidy(DROPPED)


def _compare_with_collector(snapshot: Snapshot, by_key: dict[str, list[Entry]], test: ScoredRows) -> None:
    for at, reader in enumerate(snapshot.classes):
        agreed = []
        for text, label in zip(test.texts, test.labels.get(reader.column, []), strict=False):
            theirs = [entry.cells[at] for entry in by_key[text_key(text)] if entry.cells[at]]
            if theirs and label is not None:
                ours = set(map(reader.key, [label] if isinstance(label, str) else label))
                agreed.append(ours == set(theirs[-1]) - {""})
        if agreed:
            snapshot.checked.agreement[reader.column] = sum(agreed), len(agreed)


def _set_test_rows_aside(snapshot: Snapshot, test: ScoredRows, similarity: float) -> None:
    if not test.texts:
        return
    keys = [*(entry.key for entry in snapshot.entries), *map(text_key, test.texts)]
    marks = twin_marks(keys, np.repeat([0, 1], [len(snapshot.entries), len(test.texts)]), similarity)
    twins = [entry for entry, mark in zip(snapshot.entries, marks, strict=False) if mark]
    test.twins = sorted({entry.text for entry in twins})
    snapshot.set_apart({entry.line for entry in twins}, TEST_ROW)
    groups, checked = set(test.groups) - {""}, snapshot.checked
    checked.test_rows, checked.test_groups = len(test.texts), len(groups)
    checked.test_groups_that_train = len(groups & {entry.group for entry in snapshot.entries})
