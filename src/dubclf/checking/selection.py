"""The rows of the labels file that a batch's number or a range of lines names."""

import re
from typing import NamedTuple

from dubclf.dataset.labels_file import LabelsFile
from dubclf.dataset.settings import DataSettings
from dubclf.dataset.snapshot import Entry
from dubclf.release.history import read_history
from dubclf.support.errors import RUN_AGAIN, UserError
from dubclf.support.language import tr
from dubclf.support.layout import DEFAULT_LAYOUT

LINE_RANGE = re.compile(r"(?P<first>\d+)(?:[-–](?P<last>\d+))?")


class Selection(NamedTuple):
    """The labelled rows of the labels file, as the collector wrote them. At least one is inside.

    One that is repeated may be both inside and outside.
    """

    inside: list[Entry]
    outside: list[Entry]


def select_lines(lines: str, file: LabelsFile, settings: DataSettings) -> Selection:
    """The rows inside and outside a range such as "3743-4116"."""
    line_range = parse_range(lines)
    _check_unchanged_since_report(file, settings)
    inside = [entry for entry in file.snapshot.entries if entry.line in line_range]
    outside = [
        entry for entry in file.snapshot.entries if entry.line not in line_range or entry.last_line not in line_range
    ]
    if not inside:
        raise UserError(tr("No labelled row of {} is on lines {}.", settings.path, lines))
    return Selection(inside, outside)


def select_batch(number: int, file: LabelsFile, settings: DataSettings) -> Selection:
    """The rows inside and outside the batch with this number in the summary, wherever they lie in the file."""
    history = read_history(DEFAULT_LAYOUT)
    ledger = history.ledger
    if ledger.latest_scoring is None:
        raise UserError(tr("No full run has recorded a batch yet. {}", RUN_AGAIN))
    dataset = ledger.latest_scoring.dataset
    if (dataset, number) in history.renumbered:
        template = (
            "Since a pull or a checkout, two batches have had the number {}. Run `dubclf train`, and take the number "
            "from its summary."
        )
        raise UserError(tr(template, number))
    members = ledger.members(dataset, ledger.batches_under(dataset, number))
    selection = Selection([], [])
    for entry in file.snapshot.entries:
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


def _check_unchanged_since_report(file: LabelsFile, settings: DataSettings) -> None:
    """The person took the line numbers from the report. In a file that has changed since, they may be other rows'."""
    reported = read_history(DEFAULT_LAYOUT).reported_file
    if reported is None:
        raise UserError(tr("There is no report yet whose lines these could be. {}", RUN_AGAIN))
    if reported != file.digest:
        raise UserError(
            tr("{} has changed since the report, so its lines may be others now. {}", settings.path, RUN_AGAIN)
        )
