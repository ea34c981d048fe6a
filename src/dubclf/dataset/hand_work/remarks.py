"""What a person is told of verdicts that are recorded all the same."""

from collections import defaultdict

from dubclf.support.errors import listing
from dubclf.support.language import Phrase, fill, translated

# Each is filled with the labels file, and with a list of what it is about.
UNMATCHED = Phrase("No row of {0} has the text of {1}. Such verdicts wait for one.")
UNMATCHED_TEST_ROW = Phrase(
    "No row of {0} has the text of {1}. If a spreadsheet has changed such a test row, its original may go on training."
)
OTHER_LABEL = Phrase("The rows with the text of {1} have another label in {0}. Such verdicts wait for one that has it.")
SEVERAL_ROWS = Phrase("Each of these applies to several rows: {1}.")
REPLACED = Phrase("These earlier verdicts on the same text are replaced: {1}.")
LIFTED_DROP = Phrase("These rows had been dropped, and train again: {1}. To take one out again, drop it anew.")
STILL_DROPPED = Phrase("These rows of the same text stay dropped: {1}. `dubclf review --recorded` can undo that.")
CHANGED_TEST_ROW = Phrase("These are test rows, so the verdict has changed the test row: {1}.")
RELABELLED = Phrase("{0} has these texts under another label, which yours now replaces: {1}.")
NOTHING_TO_UNDO = Phrase("No verdict is recorded on the text and column of {1}, so none was undone.")
TEST_ROW_STAYS = Phrase("These are test rows too, and stay so: {1}. To take one out, use `dubclf review --recorded`.")
TWIN_OF_TEST_ROW = Phrase("These are twins of test rows, and so do not train whatever their label: {1}.")


class Remarks:
    """One warning for each kind of remark, however many rows it is about."""

    def __init__(self) -> None:
        self._subjects: dict[Phrase, list[str]] = defaultdict(list)

    def add(self, remark: Phrase, subject: str) -> None:
        self._subjects[remark].append(subject)

    def in_words(self, labels_path: str) -> list[str]:
        warnings = []
        for remark, subjects in self._subjects.items():
            warnings.append(fill(translated(remark.template), labels_path, listing(subjects, 5)))
        return warnings
