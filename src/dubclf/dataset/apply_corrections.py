"""From the labels file to the rows that train: bringing a snapshot into line with data/checked and the settings."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dubclf.dataset.checked import CORRECTIONS, find_test_file
from dubclf.dataset.corrections import PAIR_SEPARATOR, Correction, read_corrections
from dubclf.dataset.labels import NONE_KEY
from dubclf.dataset.labels_file import read_snapshot
from dubclf.dataset.matching import rows_meant, twins_among, worn_originals
from dubclf.dataset.notes import read_notes, text_hash
from dubclf.dataset.settings import DataSettings
from dubclf.dataset.snapshot import Entry, Snapshot
from dubclf.dataset.test_rows import ScoredRows, read_scored_rows
from dubclf.portable.text import Text, text_key
from dubclf.support.errors import UserError, count, shorten
from dubclf.support.messages import Message, message

TEST_ROW = message("test_row")


class TrainAndTest(NamedTuple):
    snapshot: Snapshot
    test: ScoredRows


def take_snapshot(content: bytes, settings: DataSettings) -> TrainAndTest:
    """The rows that train, and the person's test rows.

    The collector's rows are corrected first. Then the twins of test rows are set aside, conflicts are settled, and
    rare classes are taken out. It is an error if no row is left.
    """
    corrections, table_warnings = read_corrections(settings)
    test_file = find_test_file()
    test = read_scored_rows(test_file, settings) if test_file else ScoredRows()
    snapshot = read_snapshot(content, settings, corrected={correction.key for correction in corrections})
    snapshot.warnings += [*table_warnings, *test.warnings]
    test.rows_in_file = len(snapshot.entries)
    worn_test_rows = worn_originals(test.texts, snapshot.entries)
    worn_verdicts = worn_originals((correction.text for correction in corrections), snapshot.entries)
    snapshot.warnings += [*_worn_warnings(test_file, worn_test_rows), *_worn_warnings(CORRECTIONS, worn_verdicts)]
    if test.texts:
        snapshot.checked.agreement = _agreement_with_collector(snapshot, test)
    if corrections:
        dropped = {correction.key for correction in corrections if correction.drops_whole_row}
        test.dropped_and_gone = len(dropped - {entry.key for entry in snapshot.entries})
        snapshot.add_rows(_additions_to(snapshot, corrections))
        snapshot.apply_corrections(corrections)
        snapshot.withdrawn |= {correction.key for correction in corrections if correction.verdict == "drop"}
    if test.texts:
        originals = [entry.text for entries in worn_test_rows.values() for entry in entries]
        twins = twins_among(snapshot.entries, [*test.texts, *originals], settings.twin_similarity)
        test.twins = sorted({entry.text for entry in twins})
        snapshot.set_lines_aside({entry.line for entry in twins}, TEST_ROW)
        snapshot.withdrawn |= set(map(text_key, [*test.texts, *test.twins]))
        test_groups = set(test.groups) - {""}
        snapshot.checked.test_rows = len(test.texts)
        snapshot.checked.test_groups = len(test_groups)
        snapshot.checked.test_groups_that_train = len(test_groups & {entry.group for entry in snapshot.entries})
    snapshot.settle_conflicts(keep=settings.on_conflict)
    snapshot.drop_rare_classes(settings.min_class_rows)
    snapshot.checked.added_rows = sum(entry.is_added for entry in snapshot.entries)
    if len(snapshot.entries) == snapshot.checked.added_rows:
        reasons = "; ".join(f"{count(len(lines), 'row')}: {reason}" for reason, lines in snapshot.set_aside.items())
        ending = f" ({reasons})." if reasons else ", only a header."
        raise UserError(f"{settings.path} has no rows with a text and a label{ending}")
    return TrainAndTest(snapshot, test)


def _additions_to(snapshot: Snapshot, corrections: list[Correction]) -> list[Correction]:
    elsewhere = read_notes().added_elsewhere(entry.key for entry in snapshot.entries)
    return [verdict for verdict in corrections if verdict.verdict == "add" and text_hash(verdict.text) not in elsewhere]


def _agreement_with_collector(snapshot: Snapshot, test: ScoredRows) -> dict[str, tuple[int, int]]:
    """For each label column, of the test rows that the collector has labelled too: those it agrees on, and all."""
    by_text = snapshot.entries_by_text()
    agreement = {}
    for column, reader in enumerate(snapshot.readers):
        if reader.column not in test.labels:
            continue
        agrees = []
        for text, label in zip(test.texts, test.labels[reader.column], strict=True):
            entries = rows_meant(text, by_text[text_key(text)])
            collectors_cells = [entry.cells[column] for entry in entries if entry.cells[column]]
            if collectors_cells and label is not None:
                names = [label] if isinstance(label, str) else label
                collectors_keys = set(collectors_cells[-1]) - {NONE_KEY}
                agrees.append(set(map(reader.key, names)) == collectors_keys)
        if agrees:
            agreement[reader.column] = (sum(agrees), len(agrees))
    return agreement


def _worn_warnings(table: Path | None, originals: dict[Text, list[Entry]]) -> Iterator[Message]:
    if table and originals:
        texts = sorted(originals)
        yield message(
            "worn_texts",
            path=table.as_posix(),
            texts=[repr(shorten(PAIR_SEPARATOR.join(text), 40)) for text in texts],
            lines=[originals[text][0].line for text in texts],
        )
