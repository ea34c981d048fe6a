"""From the rows that a person has filled in to changes in their hand work. Nothing here writes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from dubclf.dataset.hand_work.applying import started_classes
from dubclf.dataset.hand_work.collected import Collected
from dubclf.dataset.hand_work.excel_damage import as_excel_saves
from dubclf.dataset.hand_work.sheet_rows import SheetRow
from dubclf.dataset.hand_work.verdicts import Correction, Verdict
from dubclf.dataset.hand_work.work import HandWork
from dubclf.dataset.identity import loose_key, sheet_key
from dubclf.dataset.twins import twins_among
from dubclf.portable.text import Text, class_key, clean
from dubclf.support.errors import UserError, count, listing
from dubclf.support.language import Phrase, fill, tr, translated

FAULTS_SHOWN = 20
# Warnings about rows that are recorded all the same. They are filled with the labels file and the rows' places.
UNMATCHED = Phrase("No row of {0} has the text of {1}. Such verdicts wait for one.")
UNMATCHED_TEST_ROW = Phrase(
    "No row of {0} has the text of {1}. If a spreadsheet has changed such a test row, its original may go on training."
)
REPLACED_FIX = Phrase("Later verdicts on the same text and column replace these fixes: {1}.")
LIFTED_DROP = Phrase("These rows had been dropped, and are back with the labels that you have now judged: {1}.")
CHANGED_TEST_ROW = Phrase("These are test rows, so the verdict has changed the test row: {1}.")
NOTHING_TO_UNDO = Phrase("No verdict is recorded on the text and column of {1}, so none was undone.")
TEST_ROW_STAYS = Phrase("These are test rows too, and stay so: {1}. To take one out, use `dubclf review --recorded`.")
TWIN_OF_TEST_ROW = Phrase("These are twins of test rows, and so do not train whatever their label: {1}.")


def new_added_group() -> str:
    """The group of the examples that are added from now on. One person's are alike, so they stay in one fold."""
    return f"added:{datetime.now():%Y%m%d-%H%M%S-%f}"


class Recorder:
    """Checks each row and enters it in `work`."""

    def __init__(
        self, work: HandWork, collected: Collected, new_classes: Sequence[str] = (), added_group: str | None = None
    ) -> None:
        """A label may name the collector's classes, those that verdicts have started, and the `new_classes`."""
        self.work = work
        self.collected = collected
        # For each label column, the name of each key of a class that is the person's own.
        self._own_classes = {
            column: {reader.key(name): name for name in map(clean, new_classes)}
            | started_classes(work.corrections, reader)
            for column, reader in collected.readers.items()
        }
        # For each of the warnings above, the places of the rows that it is about.
        self._remarks: dict[Phrase, list[str]] = defaultdict(list)
        # The rows that give a label to train on.
        self._labelled: list[Correction] = []
        self._added_group = added_group or new_added_group()

    def record_all(self, rows: list[SheetRow]) -> None:
        """If any row is faulty, the error lists all such, so that they can be mended in one go. Save nothing then."""
        faults = self._faults_in_recording(rows)
        if faults:
            heading = tr("Nothing was recorded, for {} to mend:", count(len(faults), "row"))
            raise UserError("\n  ".join([heading, *map(str, faults[:FAULTS_SHOWN])]))

    def record_one(self, row: SheetRow) -> None:
        for fault in self._faults_in_recording([row]):
            raise fault

    def _faults_in_recording(self, rows: list[SheetRow]) -> list[UserError]:
        faults = []
        for row in rows:
            try:
                self._record(row)
            except UserError as fault:
                faults.append(fault)
        for twin in twins_among(self._labelled, self.work.test.texts, self.work.settings.twin_similarity):
            if twin.verdict is Verdict.ADD:
                faults.append(twin.refusal(tr("it is a test row or the twin of one, and those never train.")))
            else:
                self._remarks[TWIN_OF_TEST_ROW].append(twin.where)
        return faults

    def warnings(self) -> list[str]:
        path = self.work.settings.path
        return [fill(translated(remark.template), path, listing(places, 5)) for remark, places in self._remarks.items()]

    def _record(self, row: SheetRow) -> None:
        row = replace(row, text=self._text_meant(row))
        if row.word == Verdict.FIX and not row.label:
            row = replace(row, label=row.suggested)
        if row.is_for_test:
            self._record_test_label(row)
        elif row.word == Verdict.ADD:
            self._record_addition(row)
        elif row.word == Verdict.UNDO:
            self._undo(row)
        else:
            self._record_verdict(row)

    def _text_meant(self, row: SheetRow) -> Text:
        """The text that the row's key names, since a spreadsheet may have changed the one in its cell."""
        key, _, _stamp = row.stamped_key.casefold().partition("-")
        # An example of the person's own may have been typed over a copy of another row.
        if not key or key == sheet_key(row.text) or row.word == Verdict.ADD:
            return row.text
        keyed = self.collected.by_sheet_key.get(key) or self._own_texts.get(key)
        if keyed is None:
            return row.text
        is_same = as_excel_saves(row.text) == as_excel_saves(keyed) or loose_key(row.text) == loose_key(keyed)
        if not is_same and self._is_known(row.text):
            raise row.refusal(tr("its `key` is another row's. If the text is the one that you mean, empty the key."))
        return keyed

    @cached_property
    def _own_texts(self) -> dict[str, Text]:
        return {sheet_key(text): text for text in self.work.texts}

    def _is_known(self, text: Text) -> bool:
        is_added = any(verdict.verdict is Verdict.ADD for verdict in self.work.verdicts_on(text))
        return is_added or text in self.work.test or bool(self.collected.rows_with(text))

    def _record_verdict(self, row: SheetRow) -> None:
        """A `keep` or a `drop` is about the label that the sheet showed, and is recorded with that label."""
        row = self._validated(row, needs_column=False)
        if row.word != Verdict.FIX and row.given and row.label not in ("", row.given):
            raise row.refusal(
                tr("`{}` is about the given label, {!r}. For {!r}, say `fix`.", row.word, row.given, row.label)
            )
        if not self._is_known(row.text):
            self._remarks[UNMATCHED].append(row.where)
        # A `drop` of the label that a sheet showed is about the collector's, and leaves a test row's alone.
        if row.text in self.work.test and (row.word == Verdict.FIX or (row.word == Verdict.DROP and not row.given)):
            self._change_test_row(row)
            if row.word == Verdict.FIX:
                return
        elif row.text in self.work.test and row.word == Verdict.DROP:
            self._remarks[TEST_ROW_STAYS].append(row.where)
        self._enter(replace(row, label=row.label or row.given, group=""))

    def _record_addition(self, row: SheetRow) -> None:
        row = self._validated(row, needs_column=True)
        self.work.notes.enter_added(row.text, self.collected.hashes)
        self._enter(replace(row, group=row.group or self._added_group))

    def _undo(self, row: SheetRow) -> None:
        """Take back the verdicts on this text and column. If the sheet showed a label, only those that name it."""

        def is_meant(verdict: Correction) -> bool:
            return verdict.column == row.column and class_key(row.given) in ("", class_key(verdict.label))

        if not self.work.withdraw(row.text, is_meant):
            self._remarks[NOTHING_TO_UNDO].append(row.where)

    def _enter(self, row: SheetRow) -> None:
        verdict = row.checked_verdict()
        starts_class = row.starts_class and verdict.gives_label
        correction = Correction(row.text, row.column, verdict, row.label, starts_class, row.group, source=row.source)
        if verdict is not Verdict.DROP and row.column:
            self._lift_drops(row)
        if verdict.gives_label:
            self._labelled.append(correction)
        for earlier in self.work.add(correction):
            # A person who was shown the earlier fix knows that it goes.
            if earlier.verdict is Verdict.FIX and earlier.label != row.given:
                self._remarks[REPLACED_FIX].append(earlier.where)

    def _change_test_row(self, row: SheetRow) -> None:
        if row.word == Verdict.FIX:
            self._label_test_row(row)
        else:
            for column in [row.column] if row.column else self.collected.readers:
                self.work.test.put(row.text, column, "")
        self._remarks[CHANGED_TEST_ROW].append(row.where)

    def _lift_drops(self, row: SheetRow) -> None:
        """If every row with this text is dropped, bring them back. Their labels that nobody has judged stay out."""
        verdicts = self.work.verdicts_on(row.text)
        drops = [verdict for verdict in verdicts if verdict.drops_whole_row]
        readers = list(self.collected.readers.values())
        entries = self.collected.rows_with(row.text)
        if not drops or not all(
            any(drop.matching_columns(entry.cells, readers) for drop in drops) for entry in entries
        ):
            return
        self.work.withdraw(row.text, drops.__contains__)
        judged = {row.column, *(verdict.column for verdict in verdicts)}
        for column in self.collected.readers:
            if column not in judged:
                self.work.add(Correction(row.text, column, Verdict.DROP, ""))
        self._remarks[LIFTED_DROP].append(row.where)

    def _record_test_label(self, row: SheetRow) -> None:
        """A label with no verdict is enough here. A `keep` leaves the test row's label, or takes the collector's."""
        row = self._validated(replace(row, word=row.word or Verdict.FIX), needs_column=True)
        test = self.work.test
        if row.word in (Verdict.DROP, Verdict.UNDO):
            test.put(row.text, row.column, "")
            return
        label = row.label or test.label(row.text, row.column) or self.collected.label_of(row.text, row.column)
        if not label:
            raise row.refusal(tr("there is no label to keep. Put the right class under `label`."))
        if not self._is_known(row.text):
            self._remarks[UNMATCHED_TEST_ROW].append(row.where)
        self._label_test_row(replace(row, label=label))

    def _label_test_row(self, row: SheetRow) -> None:
        self.work.test.put(row.text, row.column, row.label, row.group)
        self.work.notes.enter_labelled(row.text, row.column, self._classes(row.column))

    def _classes(self, column: str) -> list[str]:
        """All that a label may name."""
        return sorted({*self.collected.readers[column].names, *self._own_classes[column].values()})

    def _validated(self, row: SheetRow, needs_column: bool) -> SheetRow:
        """The row with its label spelt as the labels file spells it. A `UserError` names the row and its fault."""
        readers = self.collected.readers
        row.checked_verdict()
        if (row.column or needs_column) and row.column not in readers:
            raise row.refusal(tr("the column should be one of {}; found {!r}.", listing(readers), row.column))
        if not (row.column and row.label):
            return row
        reader = readers[row.column]
        own = self._own_classes[row.column]
        classes = reader.read(row.label, line=0)
        unknown = [name for key, name in classes.items() if not (reader.has(key) or key in own)]
        if unknown:
            raise row.refusal_of_classes(unknown, self._classes(row.column), reader)
        names = [reader.name(key) if reader.has(key) else own[key] for key in sorted(classes)]
        label = (reader.separator or "").join(names)
        return replace(row, label=label, starts_class=not all(map(reader.has, classes)))
