"""From the rows that a person has filled in to changes in their hand work. Nothing here writes."""

from dataclasses import replace
from functools import cached_property

from dubclf.checking.collected import Collected
from dubclf.checking.hand_work import HandWork
from dubclf.dataset.corrections import Correction, check_verdict
from dubclf.dataset.matching import sheet_key, verdict_key, worn
from dubclf.portable.text import Text
from dubclf.support.errors import UserError, count, listing

FAULTS_SHOWN = 20


class Recorder:
    """Checks each row and enters it in `work`."""

    def __init__(self, work: HandWork, collected: Collected) -> None:
        self.work = work
        self.collected = collected
        # The places of the rows that the person should hear about.
        self._unmatched: list[str] = []
        self._unmatched_samples: list[str] = []
        self._replaced_fixes: list[str] = []

    def record_all(self, rows: list[Correction]) -> None:
        """If any row is faulty, the error lists all such, so that they can be mended in one go. Save nothing then."""
        faults = []
        for row in rows:
            try:
                self._record(row)
            except UserError as fault:
                faults.append(str(fault))
        if faults:
            heading = f"Nothing was recorded, for {count(len(faults), 'row')} to mend:"
            raise UserError("\n  ".join([heading, *faults[:FAULTS_SHOWN]]))

    def warnings(self) -> list[str]:
        """About rows that were recorded all the same."""
        warnings = []
        if self._unmatched:
            places = listing(self._unmatched, 3)
            warnings.append(
                f"No row of {self.work.settings.path} has the text of {places}. Such verdicts wait for one."
            )
        if self._unmatched_samples:
            warnings.append(
                f"No row of {self.work.settings.path} has the text of {listing(self._unmatched_samples, 5)}. If a "
                "spreadsheet has changed such a test row, its original may go on training."
            )
        if self._replaced_fixes:
            places = listing(self._replaced_fixes, 5)
            warnings.append(f"Later verdicts on the same text and column replace these fixes: {places}.")
        return warnings

    def _record(self, row: Correction) -> None:
        row = replace(row, text=self._text_meant(row))
        if row.is_for_test:
            self._record_test_label(row)
        else:
            self._record_verdict(row)

    def _text_meant(self, row: Correction) -> Text:
        """The text that the row's key names, since a spreadsheet may have changed the one in its cell."""
        key = row.cells.get("key", "").casefold()
        if not key or key == sheet_key(row.text):
            return row.text
        keyed = self.collected.by_sheet_key.get(key) or self._own_texts.get(key)
        if keyed is None:
            return row.text
        is_same = worn(row.text) == worn(keyed) or verdict_key(row.text) == verdict_key(keyed)
        if not is_same and self._is_known(row.text):
            raise row.refusal("its `key` is another row's. If the text is the one that you mean, empty the key.")
        return keyed

    @cached_property
    def _own_texts(self) -> dict[str, Text]:
        return {sheet_key(text): text for text in self.work.texts}

    def _is_known(self, text: Text) -> bool:
        return bool(self.collected.rows_with(text)) or text in self.work.test

    def _record_verdict(self, row: Correction) -> None:
        """A `keep` or a `drop` is about the label that the sheet showed, and is recorded with that label."""
        row = self._validated(row, needs_column=False)
        if row.verdict != "fix" and row.given and row.label not in ("", row.given):
            raise row.refusal(f"`{row.verdict}` is about the given label, {row.given!r}. For {row.label!r}, say `fix`.")
        replaced = self.work.add(replace(row, label=row.label or row.given, cells={}))
        self._replaced_fixes += [earlier.place for earlier in replaced if earlier.verdict == "fix"]
        if not self.collected.rows_with(row.text):
            self._unmatched.append(row.place)

    def _record_test_label(self, row: Correction) -> None:
        """A label with no verdict is enough here. A `keep` takes the collector's, and a `drop` makes no test row."""
        row = self._validated(replace(row, verdict=row.verdict or "fix"), needs_column=True)
        if row.verdict != "drop":
            if not self._is_known(row.text):
                self._unmatched_samples.append(row.place)
            label = row.label or self.collected.label_of(row.text, row.column)
            self.work.test.put(row.text, row.column, label, row.cells.get("group", ""))

    def _validated(self, row: Correction, needs_column: bool) -> Correction:
        """The row with its label spelt as the labels file spells it. A `UserError` names the row and its fault."""
        readers = self.collected.readers
        check_verdict(row)
        if (row.column or needs_column) and row.column not in readers:
            raise row.refusal(f"the column should be one of {listing(readers)}; found {row.column!r}.")
        if not (row.column and row.label):
            return row
        reader = readers[row.column]
        # Refuses a class that the labels file does not have, so that a typing slip cannot start a new one.
        return replace(row, label=reader.spell(row.known_classes(reader)))
