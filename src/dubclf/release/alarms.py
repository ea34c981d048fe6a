"""Which alarms stand. That follows from today's labels, so mending, dropping or keeping a batch ends one."""

from dataclasses import dataclass

import numpy as np

from dubclf.dataset.origins import Origins
from dubclf.portable.schema import Bools
from dubclf.release.events import Alarm, Flaw
from dubclf.release.grading import NONE_OF_THESE, Found, judge
from dubclf.release.history import History

# An alarm ends only when it is this many standard errors too weak to be raised, so checking a row or two ends none.
LEEWAY = 1.0


@dataclass(frozen=True)
class StandingAlarm:
    number: int
    # A mask of the prepared rows that are in its batches.
    rows: Bools
    # What is still wrong, the best account first.
    found: list[Found]


def standing_alarms(history: History, origins: Origins) -> list[StandingAlarm]:
    """The latest first. Rows that were mended and then spoilt again get only the later alarm."""
    standing: list[StandingAlarm] = []
    for alarm in reversed(history.ledger.unsettled_alarms(origins.rows.manifest.dataset)):
        rows = history.ledger.rows_in(alarm.batches, origins)
        found = _still_found(alarm, rows, history, origins) if rows.any() else []
        if found and not any(_covers(later, found[0]) for later in standing):
            standing.append(StandingAlarm(alarm.number, rows, found))
    return standing


def _covers(alarm: StandingAlarm, found: Found) -> bool:
    return bool(alarm.rows[found.rows].sum() > len(found.rows) / 2)


def _still_found(alarm: Alarm, rows: Bools, history: History, origins: Origins) -> list[Found]:
    exams = history.ledger.exams(alarm.dataset)
    found = judge([exams[number] for number in alarm.batches], history, origins, LEEWAY)
    if found is None:
        # With the answers lost, it stands as it was raised until half of its rows are gone or checked.
        flaws = [flaw for flaw in alarm.flaws if flaw.column in origins.rows.targets]
        flaws = [flaw for flaw in flaws if (rows & ~origins.checked(flaw.column)).sum() > flaw.judged / 2]
        return [Found(flaw, 0.0, np.array([], dtype=np.int64), []) for flaw in flaws]
    return [one for one in found if any(is_the_same_flaw(flaw, one.flaw, origins) for flaw in alarm.flaws)]


def is_the_same_flaw(then: Flaw, now: Flaw, origins: Origins) -> bool:
    """Whether they are of one kind in one column, and any classes that they name are the same but for an alias."""
    if (then.column, then.kind) != (now.column, now.kind):
        return False
    column = origins.columns[now.column]

    def classes(flaw: Flaw) -> Bools:
        names = flaw.pair or ([flaw.label] if flaw.label else [])
        return origins.in_classes_of(column, [[] if name == NONE_OF_THESE else name for name in names]).matrix

    return np.array_equal(classes(then), classes(now))
