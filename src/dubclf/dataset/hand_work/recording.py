"""From the rows that a person has filled in to changes in their hand work. Nothing here writes.

Each row is checked, and then becomes the label of a test row, takes a verdict back, or is entered as a `Correction`.
A verdict is about what the person was shown: it gets the reach of that very text, and a `keep` or a `drop` names the
label that they saw.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from dubclf.dataset.account import lines_in_words
from dubclf.dataset.hand_work import remarks
from dubclf.dataset.hand_work.applying import started_classes
from dubclf.dataset.hand_work.collected import Collected
from dubclf.dataset.hand_work.current_rows import CurrentRows
from dubclf.dataset.hand_work.excel_damage import as_excel_saves
from dubclf.dataset.hand_work.reach import Reach, reach_among
from dubclf.dataset.hand_work.sheet_rows import SheetRow
from dubclf.dataset.hand_work.verdicts import AboutText, Correction, Verdict, quoted
from dubclf.dataset.hand_work.work import HandWork
from dubclf.dataset.identity import sheet_key
from dubclf.dataset.twins import HasText, twins_among
from dubclf.portable.text import Text, class_key, clean
from dubclf.support.errors import UserError, count, listing
from dubclf.support.language import tr

FAULTS_SHOWN = 20


class Recorder:
    """Checks each row and enters it in `work`."""

    def __init__(self, work: HandWork, collected: Collected, new_classes: Sequence[str] = ()) -> None:
        """A label may name the collector's classes, those of the person's own, and the `new_classes`."""
        self.work = work
        self.collected = collected
        self._rows = CurrentRows(collected, work)
        # For each label column, the name of each key of a class that is the person's own.
        self._own_classes = {
            column: {reader.key(name): name for name in map(clean, [*new_classes, *work.named_classes(reader)])}
            | started_classes(work.corrections, reader)
            for column, reader in collected.readers.items()
        }
        self._remarks = remarks.Remarks()
        # The rows that give a label to train on.
        self._labelled: list[Correction] = []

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
                self._remarks.add(remarks.TWIN_OF_TEST_ROW, twin.where)
        return faults

    def warnings(self) -> list[str]:
        return self._remarks.in_words(self.work.settings.path)

    def _record(self, row: SheetRow) -> None:
        row = replace(row, text=self._text_meant(row))
        if row.label and not (row.word or row.given or row.is_for_test or row.is_from_input):
            # With no label to keep or drop, giving one can mean only that.
            row = replace(row, word=Verdict.FIX) if self._lacks_label(row) else row
        if row.word == Verdict.FIX and not row.label:
            row = replace(row, label=row.suggested)
        if row.word == Verdict.ADD and row.recorded and not row.label:
            row = replace(row, label=row.given)
        if row.is_for_test:
            self._record_test_label(row)
        elif row.is_from_input:
            self._record_input(row)
        elif row.word == Verdict.ADD:
            self._record_addition(row)
        elif row.word == Verdict.UNDO:
            self._undo(row)
        else:
            self._record_verdict(row)

    def _lacks_label(self, row: SheetRow) -> bool:
        return row.column in self.collected.readers and self._rows.lacks_label(row.text, row.column)

    def _text_meant(self, row: SheetRow) -> Text:
        """The text that the row's key names, since a spreadsheet may have changed the one in its cell."""
        key, _, _stamp = row.stamped_key.casefold().partition("-")
        # An example of the person's own may have been typed over a copy of another row.
        if not key or key == sheet_key(row.text) or (row.word == Verdict.ADD and row.recorded is not Verdict.ADD):
            return row.text
        keyed = self.collected.by_sheet_key.get(key) or self._own_texts.get(key)
        if keyed is None and row.is_from_input:
            template = "its text is not the one that was listed. Type that back, or to take this one, empty the key."
            raise row.refusal(tr(template))
        if keyed is None:
            return row.text
        is_damaged = as_excel_saves(row.text) == as_excel_saves(keyed)
        meant = {
            *(judged.entry.text for judged in self._rows.meant_by(row.text)),
            *self._rows.test_rows_meant_by(row.text),
        }
        if meant and keyed not in meant and not is_damaged:
            raise row.refusal(tr("its `key` is another row's. If the text is the one that you mean, empty the key."))
        return keyed

    @cached_property
    def _own_texts(self) -> dict[str, Text]:
        return {sheet_key(text): text for text in self.work.texts}

    def _record_verdict(self, row: SheetRow) -> None:
        """A `fix`, a `keep` or a `drop`."""
        row = self._validated(row, needs_column=False)
        if row.word != Verdict.FIX and row.given and row.label not in ("", row.given):
            raise row.refusal(
                tr("`{}` is about the given label, {!r}. For {!r}, say `fix`.", row.word, row.given, row.label)
            )
        test_rows = self._rows.test_rows_meant_by(row.text)
        if not (test_rows or self._rows.meant_by(row.text)):
            self._remarks.add(remarks.UNMATCHED, row.where)
        if row.word == Verdict.FIX:
            if test_rows:
                self._change_test_rows(test_rows, row)
            else:
                self._enter(row, [row.label])
            return
        if row.word == Verdict.KEEP and not (row.given or row.label) and self._rows.lacks_label(row.text, row.column):
            raise row.refusal(tr("there is no label to keep. To give it one, say `fix`."))
        if test_rows and row.word == Verdict.DROP:
            # A `drop` of the label that a sheet showed is about the collector's, and leaves a test row's alone.
            if row.given:
                self._remarks.add(remarks.TEST_ROW_STAYS, row.where)
            else:
                self._change_test_rows(test_rows, row)
        self._enter(row, self._rows.labels_to_name(row))

    def _record_input(self, row: SheetRow) -> None:
        """Its text need be in no file of the project's, so a `drop` has nothing to do."""
        if row.word == Verdict.UNDO:
            self._undo(replace(row, given=""))
        elif row.word in ("", Verdict.FIX, Verdict.ADD):
            self._record_addition(replace(row, word=Verdict.ADD, label=row.label or row.suggested, given=""))
        elif row.checked_verdict() is Verdict.KEEP:
            label = row.label or row.given or row.suggested
            self._record_addition(replace(row, word=Verdict.ADD, label=label, given=""))

    def _record_addition(self, row: SheetRow) -> None:
        row = self._validated(row, needs_column=True)
        collectors = self.collected.label_of(row.text, row.column)
        if collectors not in ("", row.label):
            self._remarks.add(remarks.RELABELLED, f"{quoted(row.text)} ({collectors})")
        self.work.notes.enter_added(row.text, self.collected.file.known_texts)
        self._enter(row, [row.label])

    def _undo(self, row: SheetRow) -> None:
        """Take back the verdicts on this text and column. In a row of a sheet, only the one that it shows or gave."""
        alike = self._rows.alike(row.text)
        texts = {entry.text for entry in Reach().rows(row.text, alike)} | {row.text}
        verdicts = [verdict for verdict in self.work.verdicts_alike(row.text) if verdict.column == row.column]
        if row.recorded:
            shown = (row.text, row.recorded, class_key(row.given))
            meant = [one for one in verdicts if (one.text, one.verdict, class_key(one.label)) == shown]
        else:
            meant = [one for one in verdicts if one.text == row.text]
            meant = meant or [one for one in verdicts if texts & one.texts_reached(alike)]
            if row.given:
                labels = [row.given, *self._rows.labels_to_name(row)]
                meant = [one for one in meant if one.verdict is Verdict.FIX or one.label in labels][-1:]
        if not meant:
            self._remarks.add(remarks.NOTHING_TO_UNDO, row.where)
        for verdict in meant:
            self.work.withdraw(verdict, verdict.texts_reached(alike) if verdict.text == row.text else texts, alike)

    def _enter(self, row: SheetRow, labels: list[str]) -> None:
        """Enter one verdict for each of these labels, and remark on all that they do besides the obvious."""
        verdict = row.checked_verdict()
        alike: Sequence[HasText] = self._rows.alike(row.text)
        if verdict is Verdict.ADD:
            # It brings its own row, so it is about no other.
            alike = [*alike, AboutText(row.text)]
        # A row of another project's corrections.csv brings its reach along.
        reach = row.reach if row.reach and row.reach != Reach() else reach_among(row.text, alike)
        if verdict is not Verdict.DROP and row.column:
            self._lift_drops(row, alike)
        entered = []
        for label in labels:
            correction = Correction(row.text, row.column, verdict, label, reach, row.is_bulk, source=row.source)
            if verdict.gives_label:
                group = row.group if verdict is Verdict.ADD else ""
                correction = replace(correction, starts_class=row.starts_class, group=group)
                self._labelled.append(correction)
            entered.append(correction)
            for earlier in self.work.add(correction, alike):
                # In a sheet of the recorded verdicts, replacing one is the very point.
                if not row.recorded and not earlier.says_the_same(correction):
                    self._remarks.add(remarks.REPLACED, f"{quoted(earlier.text)} ({earlier.in_words})")
        self._remark_on_reach(row, entered)

    def _remark_on_reach(self, row: SheetRow, entered: list[Correction]) -> None:
        meant = self._rows.meant_by(row.text)
        lines = []
        for judged in meant:
            if any(verdict.says_the_same(correction) for verdict in judged.verdicts for correction in entered):
                lines.append(judged.entry.line)
                if judged.is_dropped and row.word != Verdict.DROP:
                    self._remarks.add(remarks.STILL_DROPPED, lines_in_words([judged.entry.line]))
        if len(lines) > 1:
            self._remarks.add(remarks.SEVERAL_ROWS, f"{quoted(row.text)} ({lines_in_words(lines)})")
        elif meant and not lines:
            self._remarks.add(remarks.OTHER_LABEL, row.where)

    def _change_test_rows(self, texts: list[Text], row: SheetRow) -> None:
        for text in texts:
            if row.word == Verdict.FIX:
                self._label_test_row(replace(row, text=text))
            else:
                for column in [row.column] if row.column else self.collected.readers:
                    self.work.test.put(text, column, "")
            self._remarks.add(remarks.CHANGED_TEST_ROW, row.where)

    def _lift_drops(self, row: SheetRow, alike: Sequence[HasText]) -> None:
        """If all the rows that were shown are dropped, bring them back."""
        texts = {one.text for one in Reach().rows(row.text, alike)}
        with_text = [judged for judged in self._rows.meant_by(row.text) if judged.entry.text in texts]
        shown = row.given or (row.label if row.word == Verdict.KEEP else "")
        meant = [judged for judged in with_text if shown and self._rows.shows(judged, shown, row.column)]
        if not (shown and row.word == Verdict.KEEP):
            meant = meant or with_text
        if not (meant and all(judged.is_dropped for judged in meant)):
            return
        verdicts = dict.fromkeys(verdict for judged in meant for verdict in judged.verdicts)
        drops = [verdict for verdict in verdicts if verdict.drops_whole_row]
        for drop in drops:
            self.work.withdraw(drop, texts, alike)
        self._remarks.add(remarks.LIFTED_DROP, row.where)
        # Their labels that nobody has judged stay out, unless that would cost other rows of the text theirs.
        if all(judged.is_dropped for judged in with_text):
            is_bulk = all(drop.is_bulk for drop in drops)
            judged_columns = {row.column, *(verdict.column for verdict in verdicts)}
            reach = reach_among(row.text, alike)
            for column in self.collected.readers:
                if column not in judged_columns:
                    self.work.add(Correction(row.text, column, Verdict.DROP, "", reach, is_bulk), alike)

    def _record_test_label(self, row: SheetRow) -> None:
        """A label with no verdict is enough here. A `keep` leaves the test row's label, or takes the collector's."""
        row = self._validated(replace(row, word=row.word or Verdict.FIX), needs_column=True)
        test = self.work.test
        test_rows = self._rows.test_rows_meant_by(row.text)
        for text in test_rows or [row.text]:
            if row.word in (Verdict.DROP, Verdict.UNDO):
                test.put(text, row.column, "")
                continue
            label = row.label or test.label(text, row.column) or self.collected.label_of(text, row.column)
            if not label:
                raise row.refusal(tr("there is no label to keep. Put the right class under `label`."))
            is_as_listed = row.stamped_key.casefold().startswith(sheet_key(text))
            if not (test_rows or is_as_listed or self._rows.meant_by(text)):
                self._remarks.add(remarks.UNMATCHED_TEST_ROW, row.where)
            self._label_test_row(replace(row, text=text, label=label))
        if len(test_rows) > 1:
            self._remarks.add(remarks.CHANGED_TEST_ROW, listing(map(quoted, test_rows)))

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
