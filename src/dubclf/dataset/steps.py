"""From the labels file to the rows that train, step by step. No step changes what it is given, and none writes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from dubclf.dataset.account import Checked, Conflict
from dubclf.dataset.class_changes import follow_classes, former_keys
from dubclf.dataset.class_remarks import fit_test_rows, unused_aliases, urgent_warnings
from dubclf.dataset.conflicts import conflicts_warning, settle_conflicts
from dubclf.dataset.families import Families, Written, find_families
from dubclf.dataset.hand_work.applying import Corrected, apply_corrections, bulk_drops
from dubclf.dataset.hand_work.faults import hand_work_warnings, left_out_additions
from dubclf.dataset.hand_work.tables import hand_work_digest
from dubclf.dataset.hand_work.verdicts import Correction, Verdict
from dubclf.dataset.hand_work.work import HandWork
from dubclf.dataset.identity import TextHash, TextKey, hash_of_key, text_hash, text_key
from dubclf.dataset.inventory import Inventory, read_inventory
from dubclf.dataset.labels import NONE, NONE_KEY
from dubclf.dataset.labels_file import LabelsFile, read_labels
from dubclf.dataset.leaks import leak_warnings
from dubclf.dataset.origins import BulkDrops
from dubclf.dataset.settings import DataSettings
from dubclf.dataset.snapshot import Entry, Snapshot
from dubclf.dataset.test_rows import ScoredRows
from dubclf.dataset.withholding import TEST_ROW, agreement_with_collector, rewordings_of_test_rows, twins_of_test_rows
from dubclf.reading.table import NOT_WANTED, name_key
from dubclf.support.errors import UserError, count
from dubclf.support.language import tr
from dubclf.support.lock import hand_work_lock
from dubclf.support.messages import Message, message

# A column that the user labels from nothing trains once it has this many.
FIRST_LABELS = 20

# For each label column, the classes that were taken out as too rare, with their sizes.
RareClasses = dict[str, dict[str, int]]


class NoLabelsError(UserError):
    """Too few rows of the labels file have a label yet."""


@dataclass(frozen=True)
class TrainAndTest:
    """The rows that train, the person's test rows, and all that was found on the way."""

    file: LabelsFile
    snapshot: Snapshot
    test: ScoredRows
    # The texts that a verdict drops, the test rows, and their twins.
    withdrawn: set[TextKey]
    families: Families
    bulk_drops: BulkDrops
    conflicts: list[Conflict]
    rare_classes: RareClasses
    checked: Checked
    warnings: list[Message]
    # Those that a run ends with and the summary opens with.
    urgent: list[Message]
    # What the next snapshot is to be compared with.
    inventory: Inventory


def take_snapshot(content: bytes, settings: DataSettings) -> TrainAndTest:
    """Bring these bytes of the labels file into line with the hand work and the settings."""
    with hand_work_lock():
        work = HandWork(settings)
        test = work.test.scored()
        work_digest = hand_work_digest()
        inventory = read_inventory()
    corrections = work.corrections
    missing = work.missing(inventory)

    file = read_labels(content, settings, corrected={correction.key for correction in corrections})
    additions, added_elsewhere = work.additions_to(file)
    corrected = apply_corrections(file.snapshot, corrections, additions, former_keys(file.snapshot, inventory))
    classes = follow_classes(file, corrected.snapshot, test, inventory)
    families = find_families(_in_written_order(corrected.snapshot, test), file.known_texts.families)
    twins = twins_of_test_rows(
        corrected.snapshot, test.texts, missing.test_rows, inventory.test_twins, settings.twin_similarity
    )
    if settings.rewordings:
        twins += rewordings_of_test_rows(corrected.snapshot, test.texts, missing.test_rows, families, but=twins)
    trainable = corrected.snapshot.without([entry.line for entry in twins], TEST_ROW)
    settled, conflicts = settle_conflicts(trainable, keep=settings.on_conflict)
    snapshot, rare_classes = without_rare_classes(settled, settings.min_class_rows)
    _check_that_rows_are_left(snapshot, file, settings)

    fitted_test, test_remarks = fit_test_rows(classes, test, work.notes)
    next_inventory = Inventory(
        hand_work=work.counts() + missing,
        test_twins=sorted({hash_of_key(entry.key) for entry in twins}),
        classes=inventory.classes | {column.name: column.history for column in classes},
        columns=inventory.columns_after(file.header, file.digest),
    )
    checked = _what_came_of_hand_work(corrected, snapshot, test)
    checked.digest = work_digest
    checked.remarks = test_remarks
    checked.agreement = agreement_with_collector(file.snapshot.entries, snapshot.readers, fitted_test)
    return TrainAndTest(
        file=file,
        snapshot=snapshot,
        test=_with_facts_for_the_guard(fitted_test, twins, file, corrections),
        withdrawn=_withdrawn_texts(corrections, test, twins),
        families=families,
        bulk_drops=bulk_drops(corrected, corrections),
        conflicts=conflicts,
        rare_classes=rare_classes,
        checked=checked,
        warnings=[
            *file.warnings,
            *_new_columns(file, next_inventory, settings),
            *hand_work_warnings(work, test, file, inventory),
            *left_out_additions(added_elsewhere),
            *unused_aliases(classes, corrections, test),
            *conflicts_warning(conflicts, file.rows_read, content, settings),
        ],
        urgent=[
            *missing.warnings(),
            *urgent_warnings(classes, corrected, corrections, test, settings),
            *leak_warnings(file.snapshot, settings),
        ],
        inventory=next_inventory,
    )


def _in_written_order(snapshot: Snapshot, test: ScoredRows) -> dict[TextHash, Written]:
    """The file's texts, and then the person's own."""
    texts: dict[TextHash, Written] = {}
    for entry in snapshot.entries:
        texts.setdefault(hash_of_key(entry.key), Written(entry.text, None if entry.is_added else entry.line))
    for text in test.texts:
        texts.setdefault(text_hash(text), Written(text, None))
    return texts


def without_rare_classes(snapshot: Snapshot, min_rows: int) -> tuple[Snapshot, RareClasses]:
    """Take the classes with fewer rows out of every label."""
    rare_classes = {}
    entries = list(snapshot.entries)
    for column, reader in enumerate(snapshot.readers):
        rare = {key: size for key, size in snapshot.class_sizes(column).items() if size < min_rows}
        rare_classes[reader.column] = {reader.name(key): rare[key] for key in sorted(rare)}
        if not rare:
            continue
        # In a column where "none of these" is an answer, a row that loses all its classes has that answer.
        emptied = NONE if any(NONE_KEY in entry.cells[column] for entry in entries) else ()
        for position, entry in enumerate(entries):
            if rare.keys() & entry.cells[column]:
                remaining = set(entry.cells[column]) - rare.keys()
                entries[position] = entry.relabelled(column, remaining or emptied)
    if not any(rare_classes.values()):
        return snapshot, rare_classes
    thinned = replace(snapshot, entries=entries).without_unlabelled(message("rare_class", rows=min_rows))
    return thinned.without_repeats(), rare_classes


def check_first_labels(snapshot: Snapshot, file: LabelsFile, least_rows: int) -> None:
    """Say how many more labels a column needs, if it cannot train yet and has rows that wait for one."""
    for column, reader in enumerate(snapshot.readers):
        labelled = sum(bool(entry.cells[column]) for entry in snapshot.entries)
        needed = least_rows if file.snapshot.readers[column].names else FIRST_LABELS
        has_two_classes = len(snapshot.class_sizes(column)) >= 2
        if (labelled >= needed and has_two_classes) or not (file.unlabelled or labelled < len(snapshot.entries)):
            continue
        template = (
            "{!r} has too few labels to train on ({:,}). A first model needs {}, in at least two classes. Label at "
            "least {} more with `dubclf review --web`, and run again."
        )
        raise NoLabelsError(tr(template, reader.column, labelled, FIRST_LABELS, max(FIRST_LABELS - labelled, 1)))


def _check_that_rows_are_left(snapshot: Snapshot, file: LabelsFile, settings: DataSettings) -> None:
    if all(entry.is_added for entry in snapshot.entries):
        check_first_labels(snapshot, file, least_rows=1)
        reasons = "; ".join(f"{count(len(lines), 'row')}: {reason}" for reason, lines in snapshot.set_aside.items())
        ending = f" ({reasons})." if reasons else tr(", only a header.")
        raise NoLabelsError(tr("{} has no rows with a text and a label{}", settings.path, ending))


def _what_came_of_hand_work(corrected: Corrected, snapshot: Snapshot, test: ScoredRows) -> Checked:
    test_groups = set(test.groups) - {""}
    checked = corrected.counts.model_copy()
    checked.added_rows = sum(entry.is_added for entry in snapshot.entries)
    checked.test_rows = len(test.texts)
    checked.test_groups = len(test_groups)
    checked.test_groups_that_train = len(test_groups.intersection(entry.group for entry in snapshot.entries))
    return checked


def _with_facts_for_the_guard(
    test: ScoredRows, twins: list[Entry], file: LabelsFile, corrections: list[Correction]
) -> ScoredRows:
    entries = file.snapshot.entries
    dropped = {correction.key for correction in corrections if correction.drops_whole_row}
    facts = {
        "twins": sorted({entry.text for entry in twins}),
        # A new `data.where` is no cut of the file.
        "rows_in_file": len(entries) + len(file.snapshot.set_aside.get(NOT_WANTED, ())),
        "dropped_and_gone": len(dropped.difference(entry.key for entry in entries)),
    }
    return test.model_copy(update=facts)


def _withdrawn_texts(corrections: list[Correction], test: ScoredRows, twins: list[Entry]) -> set[TextKey]:
    dropped = [correction.key for correction in corrections if correction.verdict is Verdict.DROP]
    return {*dropped, *map(text_key, test.texts), *(entry.key for entry in twins)}


def _new_columns(file: LabelsFile, inventory: Inventory, settings: DataSettings) -> Iterator[Message]:
    in_use = set(map(name_key, settings.columns))
    added = [name for name, brought_by in inventory.columns.items() if brought_by == file.digest]
    unused = [repr(name) for name in added if name_key(name) not in in_use]
    if unused:
        yield message("new_columns", path=settings.path, columns=unused)
