"""The labels file's rows under the hand work as it is at this moment, looked up one text at a time."""

from dataclasses import dataclass

from dubclf.dataset.hand_work.applying import JudgedRow, added_rows, judge_rows
from dubclf.dataset.hand_work.collected import Collected
from dubclf.dataset.hand_work.reach import Reach
from dubclf.dataset.hand_work.sheet_rows import SheetRow
from dubclf.dataset.hand_work.verdicts import Verdict, labels_as_cell
from dubclf.dataset.hand_work.work import HandWork
from dubclf.dataset.identity import text_key
from dubclf.dataset.snapshot import Entry
from dubclf.portable.text import Text


@dataclass(frozen=True)
class CurrentRows:
    collected: Collected
    work: HandWork

    def alike(self, text: Text) -> list[Entry]:
        """The file's rows and the added ones that have its `TextKey`, with the collector's labels."""
        in_file = self.collected.rows_alike(text)
        additions = [verdict for verdict in self.work.verdicts_alike(text) if verdict.verdict is Verdict.ADD]
        return [*in_file, *added_rows(additions, {text_key(text): in_file}, len(self.collected.readers))]

    def meant_by(self, text: Text) -> list[JudgedRow]:
        """The rows that a new verdict on this text would reach, as the earlier verdicts have left them."""
        alike = self.alike(text)
        lines = {entry.line for entry in Reach().rows(text, alike)}
        judged = judge_rows(alike, self.work.verdicts_alike(text), list(self.collected.readers.values()))
        return [row for row in judged if row.entry.line in lines]

    def test_rows_meant_by(self, text: Text) -> list[Text]:
        """A text that some row of the file has exactly means no test row that is only nearly it."""
        meant = dict.fromkeys(row.text for row in Reach().rows(text, self.work.test.alike(text)))
        if any(entry.text == text for entry in self.alike(text)):
            return [text] if text in meant else []
        return list(meant)

    def position(self, column: str) -> int:
        """Of this label column among a row's cells."""
        return list(self.collected.readers).index(column)

    def shows(self, row: JudgedRow, label: str, column: str) -> bool:
        return self.collected.is_shown_as(row.entry.cells[self.position(column)], label, column)

    def lacks_label(self, text: Text, column: str) -> bool:
        """Whether the text has rows, and neither the collector nor a fix has labelled any of them in this column."""
        entries = [row.entry for row in self.meant_by(text)]
        if not (entries and column):
            return False
        position = self.position(column)
        return not any(entry.collected[position] or entry.cells[position] for entry in entries)

    def labels_to_name(self, row: SheetRow) -> list[str]:
        """The labels that a `keep` or a `drop` must name, so as to apply to just the rows that the person saw.

        What they saw may lack a rare class. And a whole row goes by the collector's label, not by that of a fix.
        """
        shown = row.given or row.label
        if not (shown and (row.column or row.given)):
            return [shown]
        named = row.column or row.given_in
        labels = []
        for column in [named] if named in self.collected.readers else self.collected.readers:
            for entry, verdicts in self._rows_showing(row.text, shown, column):
                collectors = self.collected.readers[column].spell(entry.collected[self.position(column)])
                fixes = [verdict.label for verdict in verdicts if verdict.gives_label and verdict.column == column]
                if row.column:
                    labels.append(fixes[-1] if fixes else collectors)
                else:
                    labels.append(labels_as_cell({column: collectors}))
        return list(dict.fromkeys(labels)) or [shown]

    def _rows_showing(self, text: Text, label: str, column: str) -> list[JudgedRow]:
        """If none does, a verdict may have come since the person saw them. They then go by the collector's labels."""
        meant = self.meant_by(text)
        showing = [row for row in meant if self.shows(row, label, column)]
        unjudged = [JudgedRow(row.entry._replace(cells=row.entry.collected)) for row in meant]
        return showing or [row for row in unjudged if self.shows(row, label, column)]
