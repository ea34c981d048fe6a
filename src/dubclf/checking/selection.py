"""Verdicts on many rows of the labels file at once, for `dubclf correct`. Nothing here writes."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from dubclf.dataset.hand_work.verdicts import Correction, Verdict
from dubclf.dataset.identity import loose_key
from dubclf.dataset.labels import ClassReader
from dubclf.dataset.labels_file import read_labels
from dubclf.dataset.settings import DataSettings
from dubclf.dataset.snapshot import Entry
from dubclf.reading.files import read_content
from dubclf.release.history import read_history
from dubclf.support.checksums import file_digest
from dubclf.support.errors import RUN_AGAIN, UserError
from dubclf.support.files import read_json
from dubclf.support.language import tr
from dubclf.support.layout import DEFAULT_LAYOUT

LINE_RANGE = re.compile(r"(?P<first>\d+)(?:[-–](?P<last>\d+))?")


@dataclass(frozen=True)
class Selection:
    """The labelled rows of the labels file, as the collector wrote them. At least one is inside."""

    inside: list[Entry]
    outside: list[Entry]
    readers: list[ClassReader]

    def drops(self) -> list[Correction]:
        """A whole-row `drop` for each row, but for those whose text and labels also stand elsewhere."""
        # A verdict cannot tell two rows with the same text and labels apart, and the one outside must stay.
        spared = {(loose_key(entry.text), entry.cells) for entry in self.outside}
        return [self._drop(entry) for entry in self.inside if (loose_key(entry.text), entry.cells) not in spared]

    def keeps(self) -> list[Correction]:
        """A `keep` for each label."""
        keeps = []
        for entry in self.inside:
            for column, label in labels_of(entry, self.readers).items():
                if label:
                    keeps.append(Correction(text=entry.text, column=column, verdict=Verdict.KEEP, label=label))
        return keeps

    def drops_to_take_back(self) -> set[Correction]:
        return set(map(self._drop, self.inside))

    def _drop(self, entry: Entry) -> Correction:
        """It names the row's labels, so it spares the same text with other labels."""
        labels = labels_of(entry, self.readers)
        label = labels[self.readers[0].column] if len(labels) == 1 else json.dumps(labels, ensure_ascii=False)
        return Correction(text=entry.text, column="", verdict=Verdict.DROP, label=label)


def select_lines(lines: str, settings: DataSettings) -> Selection:
    """The rows inside and outside a range such as "3743-4116"."""
    line_range = parse_range(lines)
    snapshot = read_labels(read_content(Path(settings.path)), settings).snapshot
    _check_unchanged_since_report(settings)
    inside = [entry for entry in snapshot.entries if entry.line in line_range]
    outside = [entry for entry in snapshot.entries if entry.line not in line_range]
    if not inside:
        raise UserError(tr("No labelled row of {} is on lines {}.", settings.path, lines))
    return Selection(inside, outside, snapshot.readers)


def select_batch(number: int, settings: DataSettings) -> Selection:
    """The rows inside and outside the batch with this number in the summary, wherever they lie in the file."""
    if number == 0:
        raise UserError(tr("Batch 0 is the whole first snapshot. If you mean all of it, name its lines instead."))
    ledger = read_history(DEFAULT_LAYOUT).ledger
    if ledger.latest_snapshot is None:
        raise UserError(tr("No full run has recorded a batch yet. {}", RUN_AGAIN))
    dataset = ledger.latest_snapshot.dataset
    members = ledger.members(dataset, ledger.batches_under(dataset, number))
    snapshot = read_labels(read_content(Path(settings.path)), settings).snapshot
    selection = Selection([], [], snapshot.readers)
    for entry in snapshot.entries:
        is_member = entry.place in members or entry.collected_id in members
        (selection.inside if is_member else selection.outside).append(entry)
    if not selection.inside:
        raise UserError(tr("No row of {} is in batch {} any more.", settings.path, number))
    return selection


def parse_range(lines: str) -> range:
    """The lines that "A-B" names, with both ends, or the one line "A"."""
    match = LINE_RANGE.fullmatch(lines.strip())
    if match:
        first = int(match["first"])
        last = int(match["last"] or first)
        if first <= last:
            return range(first, last + 1)
    raise UserError(tr("Give the first line and the last, as in 3743-4116; found {!r}.", lines))


def _check_unchanged_since_report(settings: DataSettings) -> None:
    """The person took the line numbers from the report. In a file that has changed since, they may be other rows'."""
    report = DEFAULT_LAYOUT.final_best
    if not report.exists():
        raise UserError(tr("There is no report yet whose lines these could be. {}", RUN_AGAIN))
    if read_json(report).get("file_digest") != file_digest(Path(settings.path)):
        raise UserError(
            tr("{} has changed since the report, so its lines may be others now. {}", settings.path, RUN_AGAIN)
        )


def labels_of(entry: Entry, readers: list[ClassReader]) -> dict[str, str]:
    """The row's label in each column, as the labels file spells it. Empty where it has none."""
    return {reader.column: reader.spell(cell) for reader, cell in zip(readers, entry.cells, strict=True)}
