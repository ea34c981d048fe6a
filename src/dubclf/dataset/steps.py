"""From the labels file to the rows that train: bringing a snapshot into line with data/checked and the settings."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dubclf.dataset.class_changes import track_classes
from dubclf.dataset.class_remarks import fit_test_rows, unused_aliases, urgent_warnings
from dubclf.dataset.guess import column_that_ends_conflicts
from dubclf.dataset.hand_work.corrections_table import read_corrections
from dubclf.dataset.hand_work.excel_damage import originals_of_damaged
from dubclf.dataset.hand_work.notes import Notes, added_hash, read_notes
from dubclf.dataset.hand_work.reach import rows_meant
from dubclf.dataset.hand_work.tables import CORRECTIONS, find_test_file, hand_work_digest
from dubclf.dataset.hand_work.verdicts import PAIR_SEPARATOR, Correction, Verdict
from dubclf.dataset.identity import TextKey, hash_of_key, text_key
from dubclf.dataset.inventory import HandWorkCounts, read_inventory
from dubclf.dataset.labels import NONE_KEY, ClassReader
from dubclf.dataset.labels_file import read_snapshot
from dubclf.dataset.origins import Origins
from dubclf.dataset.settings import DataSettings
from dubclf.dataset.snapshot import Entry, Snapshot
from dubclf.dataset.test_rows import ScoredRows, read_scored_rows
from dubclf.dataset.twins import twins_among
from dubclf.portable.text import Text
from dubclf.reading.files import parse_table
from dubclf.reading.table import name_key
from dubclf.support.errors import UserError, count, shorten
from dubclf.support.language import tr
from dubclf.support.lock import hand_work_lock
from dubclf.support.messages import Message, message
from dubclf.support.params import as_yaml

TEST_ROW = message("test_row")
# For each row of the file.
MANY_CONFLICTS = 0.05


class TrainAndTest(NamedTuple):
    snapshot: Snapshot
    test: ScoredRows


def take_snapshot(content: bytes, settings: DataSettings) -> TrainAndTest:
    """The rows that train, and the person's test rows.

    The collector's rows are corrected first. Then the twins of test rows are set aside, conflicts are settled, and
    rare classes are taken out. It is an error if no row is left.
    """
    with hand_work_lock():
        verdicts = read_corrections(settings)
        test_file = find_test_file()
        test = read_scored_rows(test_file, settings) if test_file else ScoredRows()
        notes = read_notes()
        inventory = read_inventory()
        checked_digest = hand_work_digest()
    corrections = verdicts.corrections
    snapshot = read_snapshot(content, settings, corrected={correction.key for correction in corrections})
    snapshot.warnings += [*verdicts.warnings, *test.warnings]
    snapshot.inventory = inventory
    snapshot.checked.digest = checked_digest
    missing = _take_stock(snapshot, corrections, test, notes)
    snapshot.warnings += [*_new_columns(snapshot, settings), *_unknown_columns(snapshot, corrections, settings)]
    test.rows_in_file = len(snapshot.entries)
    worn_test_rows = originals_of_damaged(test.texts, snapshot.entries)
    worn_verdicts = originals_of_damaged((correction.text for correction in corrections), snapshot.entries)
    snapshot.warnings += [*_worn_warnings(test_file, worn_test_rows), *_worn_warnings(CORRECTIONS, worn_verdicts)]
    collected = snapshot.entries_by_text() if test.texts else {}
    trackers = track_classes(snapshot, Origins.last_prepared())
    if corrections:
        dropped = {correction.key for correction in corrections if correction.drops_whole_row}
        test.dropped_and_gone = len(dropped - {entry.key for entry in snapshot.entries})
        snapshot.add_rows(_additions_to(snapshot, corrections, notes))
        snapshot.apply_corrections(corrections)
        snapshot.withdrawn |= {correction.key for correction in corrections if correction.verdict is Verdict.DROP}
    for tracker in trackers:
        tracker.update(test)
        snapshot.warnings += unused_aliases(tracker, corrections, test)
    snapshot.urgent += urgent_warnings(trackers, corrections, test, settings)
    originals = [entry.text for entries in worn_test_rows.values() for entry in entries]
    twins = _twins_of_test_rows(snapshot, [*test.texts, *originals], missing, settings.twin_similarity)
    _set_twins_aside(snapshot, test, twins)
    snapshot.checked.remarks = fit_test_rows(trackers, test, notes)
    snapshot.checked.agreement = _agreement_with_collector(collected, snapshot.readers, test)
    snapshot.settle_conflicts(keep=settings.on_conflict)
    snapshot.warnings += _second_text(snapshot, content, settings)
    snapshot.drop_rare_classes(settings.min_class_rows)
    snapshot.checked.added_rows = sum(entry.is_added for entry in snapshot.entries)
    if len(snapshot.entries) == snapshot.checked.added_rows:
        reasons = "; ".join(f"{count(len(lines), 'row')}: {reason}" for reason, lines in snapshot.set_aside.items())
        ending = f" ({reasons})." if reasons else tr(", only a header.")
        raise UserError(tr("{} has no rows with a text and a label{}", settings.path, ending))
    return TrainAndTest(snapshot, test)


def _take_stock(snapshot: Snapshot, corrections: list[Correction], test: ScoredRows, notes: Notes) -> HandWorkCounts:
    """Enter today's hand work in the snapshot's inventory. Return what is missing, and warn of it."""
    present = HandWorkCounts.of((correction.text for correction in corrections), [*test.texts, *test.unlabelled])
    missing = snapshot.inventory.hand_work - present - notes.given_up
    snapshot.inventory.hand_work = present | missing
    if missing:
        snapshot.urgent.append(missing.warning())
    return missing


def _new_columns(snapshot: Snapshot, settings: DataSettings) -> Iterator[Message]:
    in_use = set(map(name_key, settings.columns))
    added = snapshot.inventory.enter_header(snapshot.header, snapshot.file_digest)
    unused = [repr(name) for name in added if name_key(name) not in in_use]
    if unused:
        yield message("new_columns", path=settings.path, columns=unused)


def _second_text(snapshot: Snapshot, content: bytes, settings: DataSettings) -> Iterator[Message]:
    """A warning, if many texts have several labels and another column says what each is about."""
    conflicts = [conflict for conflict in snapshot.conflicts if conflict.column not in settings.flags]
    if len(settings.text) > 1 or len(conflicts) < max(2, MANY_CONFLICTS * snapshot.rows_read):
        return
    table = parse_table(Path(settings.path), content, settings.columns)
    unused = {name for name in table.header if name_key(name) not in map(name_key, settings.columns)}
    column = column_that_ends_conflicts(table, settings.text[0], conflicts[0].column, unused)
    if column:
        yield message("second_text", conflicts=len(conflicts), column=column, text=as_yaml([*settings.text, column]))


def _unknown_columns(snapshot: Snapshot, corrections: list[Correction], settings: DataSettings) -> Iterator[Message]:
    """Verdicts on a column that is merely out of use wait for it, and raise no warning."""
    known = set(map(name_key, ["", *settings.labels, *snapshot.header, *snapshot.inventory.classes]))
    unknown = {correction.column for correction in corrections if name_key(correction.column) not in known}
    if unknown:
        yield message("verdicts_on_unknown_columns", path=CORRECTIONS.as_posix(), columns=sorted(map(repr, unknown)))


def _twins_of_test_rows(
    snapshot: Snapshot, texts: list[Text], missing: HandWorkCounts, similarity: float
) -> list[Entry]:
    """The rows that may not train. A missing test row counts too, so that it is still a test when it is back."""
    if not missing.test_rows:
        return twins_among(snapshot.entries, texts, similarity)
    hashes = {entry.line: hash_of_key(entry.key) for entry in snapshot.entries}
    missing_texts = [entry.text for entry in snapshot.entries if hashes[entry.line] in missing.test_rows]
    # A test row that the labels file lacks has no text to compare with, so its twins are known only by their hashes.
    hashes_of_twins = set(snapshot.inventory.test_twins)
    hashes_of_twins.update(
        hashes[twin.line] for twin in twins_among(snapshot.entries, [*texts, *missing_texts], similarity)
    )
    return [entry for entry in snapshot.entries if hashes[entry.line] in hashes_of_twins]


def _set_twins_aside(snapshot: Snapshot, test: ScoredRows, twins: list[Entry]) -> None:
    test.twins = sorted({entry.text for entry in twins})
    snapshot.set_lines_aside({entry.line for entry in twins}, TEST_ROW)
    snapshot.withdrawn |= set(map(text_key, [*test.texts, *test.twins]))
    snapshot.inventory.test_twins = sorted({hash_of_key(entry.key) for entry in twins})
    test_groups = set(test.groups) - {""}
    snapshot.checked.test_rows = len(test.texts)
    snapshot.checked.test_groups = len(test_groups)
    snapshot.checked.test_groups_that_train = len(test_groups.intersection(entry.group for entry in snapshot.entries))


def _additions_to(snapshot: Snapshot, corrections: list[Correction], notes: Notes) -> list[Correction]:
    elsewhere = notes.added_elsewhere(entry.key for entry in snapshot.entries)
    return [
        verdict
        for verdict in corrections
        if verdict.verdict is Verdict.ADD and added_hash(verdict.text) not in elsewhere
    ]


def _agreement_with_collector(
    by_text: dict[TextKey, list[Entry]], readers: list[ClassReader], test: ScoredRows
) -> dict[str, tuple[int, int]]:
    """For each label column, of the test rows that the collector has labelled too: those it agrees on, and all."""
    agreement = {}
    for column, reader in enumerate(readers):
        if reader.column not in test.labels:
            continue
        agrees = []
        for text, label in zip(test.texts, test.labels[reader.column], strict=True):
            entries = rows_meant(text, by_text[text_key(text)])
            collectors_cells = [entry.collected[column] for entry in entries if entry.collected[column]]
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
