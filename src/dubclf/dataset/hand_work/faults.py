"""What a run warns of in the hand work's two tables."""

from collections.abc import Iterator
from pathlib import Path

from dubclf.dataset.hand_work.excel_damage import originals_of_damaged
from dubclf.dataset.hand_work.tables import CORRECTIONS
from dubclf.dataset.hand_work.verdicts import Correction, quoted
from dubclf.dataset.hand_work.work import HandWork
from dubclf.dataset.inventory import Inventory
from dubclf.dataset.labels_file import LabelsFile
from dubclf.dataset.test_rows import ScoredRows
from dubclf.portable.text import Text
from dubclf.reading.table import name_key
from dubclf.support.messages import Message, message


def hand_work_warnings(work: HandWork, test: ScoredRows, file: LabelsFile, inventory: Inventory) -> Iterator[Message]:
    yield from work.warnings
    yield from test.warnings
    yield from _unknown_columns(work, file, inventory)
    if work.test.path:
        yield from _damaged_texts(work.test.path, test.texts, file)
    yield from _damaged_texts(CORRECTIONS, [correction.text for correction in work.corrections], file)


def left_out_additions(added_elsewhere: list[Correction]) -> Iterator[Message]:
    if added_elsewhere:
        yield message("added_elsewhere", texts=len({addition.text for addition in added_elsewhere}))


def _unknown_columns(work: HandWork, file: LabelsFile, inventory: Inventory) -> Iterator[Message]:
    """Verdicts on a column that is merely out of use wait for it, and raise no warning."""
    known = set(map(name_key, ["", *work.settings.labels, *file.header, *inventory.classes]))
    unknown = {correction.column for correction in work.corrections if name_key(correction.column) not in known}
    if unknown:
        yield message("verdicts_on_unknown_columns", path=CORRECTIONS.as_posix(), columns=sorted(map(repr, unknown)))


def _damaged_texts(table: Path, texts: list[Text], file: LabelsFile) -> Iterator[Message]:
    originals = originals_of_damaged(texts, file.snapshot.entries)
    if originals:
        damaged = sorted(originals)
        lines = [originals[text][0].line for text in damaged]
        yield message("worn_texts", path=table.as_posix(), texts=list(map(quoted, damaged)), lines=lines)
