"""What follows from a change of classes: what to tell the user, and how the test rows are to be scored."""

from collections.abc import Iterator

from dubclf.dataset.class_changes import LEAST_MOVED, ColumnClasses
from dubclf.dataset.hand_work.applying import Corrected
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
    columns: list[ColumnClasses],
    corrected: Corrected,
    corrections: list[Correction],
    test: ScoredRows,
    settings: DataSettings,
) -> Iterator[Message]:
    """Of renames that have no alias yet, of fixes whose class is gone, and of splits that the collector ignores."""
    aliases = dict(settings.aliases)
    renamed = []
    for classes, gone_classes in zip(columns, corrected.gone_classes, strict=True):
        column = classes.name
        new_names = _renames_to_tell(classes, corrections, test)
        if new_names:
            # An older alias that leads to the old name must now lead to the new one.
            earlier = {old: new_names.get(new, new) for old, new in aliases.get(column, {}).items()}
            aliases[column] = earlier | new_names
            renamed += [f"«{old}» → «{new}»" for old, new in new_names.items()]
        stranded = sorted(gone_classes - new_names.keys())
        if stranded:
            yield message("fixed_class_gone", column=column, classes=stranded)
        yield from _ignored_splits(classes)
    if renamed:
        yield message("classes_renamed", renames=renamed, aliases=as_yaml(aliases))


def unused_aliases(columns: list[ColumnClasses], corrections: list[Correction], test: ScoredRows) -> Iterator[Message]:
    """A warning, if an alias is for a name that nothing has or ever had, and so is likely mistyped."""
    for classes in columns:
        reader = classes.reader
        if not reader.aliases:
            continue
        names = [*reader.written_names, *classes.history.names, *_names_in_hand_work(classes, corrections, test)]
        used = set(map(class_key, names))
        unused = sorted(old for old, new in reader.aliases.items() if new and old not in used)
        if unused:
            yield message("unused_aliases", column=classes.name, classes=unused)


def fit_test_rows(columns: list[ColumnClasses], test: ScoredRows, notes: Notes) -> tuple[ScoredRows, list[Message]]:
    """The test rows in a form in which no change of classes counts as a model's error, and what to tell of that."""
    remarks = []
    for classes in columns:
        rows, names = _rows_of_gone_classes(classes, test)
        if rows:
            test = test.without_labels(classes.name, rows)
            remarks.append(message("test_class_gone", column=classes.name, classes=names, rows=len(rows)))
    unsure = []
    for classes in columns:
        for rows_of_split in _unsure_rows(classes, test, notes):
            unsure.append(rows_of_split)
            remarks.append(_split_remark(rows_of_split, classes))
    return test.model_copy(update={"unsure": unsure}), remarks


def _names_in_hand_work(classes: ColumnClasses, corrections: list[Correction], test: ScoredRows) -> set[str]:
    """As they are written there, before any alias."""
    reader = classes.reader
    labels = {correction.label_in(reader.column) for correction in corrections}
    names = {name for label in labels for name in reader.read(label, line=0).values()}
    return names | test.written_names.get(reader.column, set())


def _renames_to_tell(classes: ColumnClasses, corrections: list[Correction], test: ScoredRows) -> dict[str, str]:
    """The new name for each old one that this snapshot has given up, or that the hand work still has."""
    if not classes.history.renames:
        return {}
    in_hand_work = set(map(classes.key, _names_in_hand_work(classes, corrections, test)))
    new_names = {}
    for rename in classes.history.renames:
        is_news = rename.file_digest == classes.file_digest and rename.rows >= LEAST_MOVED
        if is_news or classes.key(rename.old) in in_hand_work:
            new_names[rename.old] = classes.todays_name(rename.new)
    return new_names


def _ignored_splits(classes: ColumnClasses) -> Iterator[Message]:
    for split in classes.history.splits:
        new_rows = classes.unchecked[classes.key(split.parent)] - split.unchecked_rows
        is_child_used = classes.collected[classes.key(split.child)] > split.collected_rows
        if new_rows * split.share >= EXPECTED_ROWS and not is_child_used:
            parent = classes.todays_name(split.parent)
            yield message(
                "split_ignored",
                column=classes.name,
                parent=parent,
                child=classes.todays_name(split.child),
                rows=new_rows,
                argument=as_argument(parent),
            )


def _rows_of_gone_classes(classes: ColumnClasses, test: ScoredRows) -> tuple[set[int], list[str]]:
    """And those classes. One that the project never had is not gone, and its test rows count as errors."""
    gone = classes.gone
    labels = test.labels.get(classes.name, [])
    rows = {row for row, label in enumerate(labels) if gone & classes.keys(label)}
    return rows, sorted({name for row in rows for name in names_in(labels[row]) if classes.key(name) in gone})


def _unsure_rows(classes: ColumnClasses, test: ScoredRows, notes: Notes) -> Iterator[UnsureRows]:
    for split in classes.history.splits:
        rows = _stale_rows(split, classes, test, notes)
        if rows:
            parent = classes.todays_name(split.parent)
            yield UnsureRows(column=classes.name, parent=parent, child=classes.todays_name(split.child), rows=rows)


def _split_remark(unsure: UnsureRows, classes: ColumnClasses) -> Message:
    listed_under = unsure.parent if classes.key(unsure.parent) in classes.corrected else unsure.child
    return message(
        "test_class_split",
        column=unsure.column,
        parent=unsure.parent,
        child=unsure.child,
        rows=len(unsure.rows),
        argument=as_argument(listed_under),
    )


def _stale_rows(split: ClassSplit, classes: ColumnClasses, test: ScoredRows, notes: Notes) -> list[int]:
    """The test rows of the class that were last labelled when its other half could not be chosen."""
    rows = classes.test_rows_of(split.parent, test)
    if classes.key(split.parent) not in classes.corrected:
        return rows
    stale = set(split.test_rows)
    for labelling in notes.labellings:
        if labelling.column == classes.name and classes.key(split.child) in classes.keys(labelling.classes):
            stale.difference_update(labelling.test_rows)
    return [row for row in rows if text_hash(test.texts[row]) in stale]
