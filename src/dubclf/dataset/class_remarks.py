"""What follows from a change of classes: what to tell the user, and how the test rows are to be scored."""

from collections.abc import Iterator

from dubclf.dataset.class_changes import LEAST_MOVED, ClassTracker
from dubclf.dataset.hand_work.notes import Notes
from dubclf.dataset.hand_work.verdicts import Correction
from dubclf.dataset.identity import text_hash
from dubclf.dataset.inventory import ClassSplit
from dubclf.dataset.labels import names_in
from dubclf.dataset.settings import DataSettings
from dubclf.dataset.test_rows import ScoredRows, UnsureRows
from dubclf.portable.text import class_key
from dubclf.support.errors import as_argument
from dubclf.support.messages import Message, message
from dubclf.support.params import as_yaml

# If a collector that knew a class would give it this many rows, it gives none only once in twenty times.
EXPECTED_ROWS = 3


def urgent_warnings(
    trackers: list[ClassTracker], corrections: list[Correction], test: ScoredRows, settings: DataSettings
) -> Iterator[Message]:
    """Of renames that have no alias yet, of fixes whose class is gone, and of splits that the collector ignores."""
    aliases = dict(settings.aliases)
    renamed = []
    for tracker in trackers:
        column = tracker.reader.column
        new_names = _renames_to_tell(tracker, corrections, test)
        if new_names:
            # An older alias that leads to the old name must now lead to the new one.
            earlier = {old: new_names.get(new, new) for old, new in aliases.get(column, {}).items()}
            aliases[column] = earlier | new_names
            renamed += [f"«{old}» → «{new}»" for old, new in new_names.items()]
        stranded = sorted(tracker.reader.stranded_names - new_names.keys())
        if stranded:
            yield message("fixed_class_gone", column=column, classes=stranded)
        yield from _ignored_splits(tracker)
    if renamed:
        yield message("classes_renamed", renames=renamed, aliases=as_yaml(aliases))


def unused_aliases(tracker: ClassTracker, corrections: list[Correction], test: ScoredRows) -> Iterator[Message]:
    """A warning, if an alias is for a name that nothing has or ever had, and so is likely mistyped."""
    reader = tracker.reader
    if not reader.aliases:
        return
    names = [*reader.written_names, *tracker.history.names, *_names_in_hand_work(tracker, corrections, test)]
    used = set(map(class_key, names))
    unused = sorted(old for old, new in reader.aliases.items() if new and old not in used)
    if unused:
        yield message("unused_aliases", column=reader.column, classes=unused)


def fit_test_rows(trackers: list[ClassTracker], test: ScoredRows, notes: Notes) -> list[Message]:
    """Change the test rows so that no change of classes counts as a model's error, and return what to tell of it."""
    remarks = [remark for tracker in trackers for remark in _leave_out_gone_classes(tracker, test)]
    test.drop_unlabelled()
    return remarks + [remark for tracker in trackers for remark in _mark_unsure_rows(tracker, test, notes)]


def _names_in_hand_work(tracker: ClassTracker, corrections: list[Correction], test: ScoredRows) -> set[str]:
    """As they are written there, before any alias."""
    reader = tracker.reader
    labels = {correction.label_in(reader.column) for correction in corrections}
    names = {name for label in labels for name in reader.read(label, line=0).values()}
    return names | test.written_names.get(reader.column, set())


def _renames_to_tell(tracker: ClassTracker, corrections: list[Correction], test: ScoredRows) -> dict[str, str]:
    """The new name for each old one that this snapshot has given up, or that the hand work still has."""
    if not tracker.history.renames:
        return {}
    in_hand_work = set(map(tracker.key, _names_in_hand_work(tracker, corrections, test)))
    new_names = {}
    for rename in tracker.history.renames:
        is_news = rename.file_digest == tracker.snapshot.file_digest and rename.rows >= LEAST_MOVED
        if is_news or tracker.key(rename.old) in in_hand_work:
            new_names[rename.old] = tracker.todays_name(rename.new)
    return new_names


def _ignored_splits(tracker: ClassTracker) -> Iterator[Message]:
    for split in tracker.history.splits:
        new_rows = tracker.unchecked_rows(split.parent) - split.unchecked_rows
        is_child_used = tracker.collected[tracker.key(split.child)] > split.collected_rows
        if new_rows * split.share >= EXPECTED_ROWS and not is_child_used:
            parent = tracker.todays_name(split.parent)
            yield message(
                "split_ignored",
                column=tracker.reader.column,
                parent=parent,
                child=tracker.todays_name(split.child),
                rows=new_rows,
                argument=as_argument(parent),
            )


def _leave_out_gone_classes(tracker: ClassTracker, test: ScoredRows) -> Iterator[Message]:
    """A class that the project never had is not gone, and its test rows count as errors."""
    gone = tracker.gone
    labels = test.labels.get(tracker.reader.column, [])
    rows = [row for row, label in enumerate(labels) if gone & tracker.keys(label)]
    names = {name for row in rows for name in names_in(labels[row]) if tracker.key(name) in gone}
    for row in rows:
        labels[row] = None
    if rows:
        yield message("test_class_gone", column=tracker.reader.column, classes=sorted(names), rows=len(rows))


def _mark_unsure_rows(tracker: ClassTracker, test: ScoredRows, notes: Notes) -> Iterator[Message]:
    column = tracker.reader.column
    for split in tracker.history.splits:
        rows = _stale_rows(split, tracker, test, notes)
        if rows:
            parent = tracker.todays_name(split.parent)
            child = tracker.todays_name(split.child)
            test.unsure.append(UnsureRows(column=column, parent=parent, child=child, rows=rows))
            argument = as_argument(parent if tracker.key(parent) in tracker.corrected else child)
            yield message(
                "test_class_split", column=column, parent=parent, child=child, rows=len(rows), argument=argument
            )


def _stale_rows(split: ClassSplit, tracker: ClassTracker, test: ScoredRows, notes: Notes) -> list[int]:
    """The test rows of the class that were last labelled when its other half could not be chosen."""
    rows = tracker.test_rows_of(split.parent, test)
    if tracker.key(split.parent) not in tracker.corrected:
        return rows
    stale = set(split.test_rows)
    for labelling in notes.labellings:
        if labelling.column == tracker.reader.column and tracker.key(split.child) in tracker.keys(labelling.classes):
            stale.difference_update(labelling.test_rows)
    return [row for row in rows if text_hash(test.texts[row]) in stale]
