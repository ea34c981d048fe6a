"""Whether a new model goes into models/best. Nothing here reads or writes."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from dubclf.release.records import Release
from dubclf.support.messages import Message, message

MOST_ROWS_LOST = 0.2
LEAST_TEST_ROWS = 100
LEAST_SHARED_ROWS = 30
# A loss must be clear of its interval, and larger than this.
LEAST_LOSS = 0.01

ROLLED_BACK = message("rolled_back")


class Refusal(BaseModel):
    """The model with this key was kept out of models/best, by the guard or by a rollback."""

    key: str
    reasons: list[Message]


@dataclass(frozen=True)
class Comparison:
    """How far the candidate scores below an earlier model, on rows that neither had seen when it answered them."""

    rows: int
    loss: float
    # Half the width of the loss's 95% interval.
    margin: float
    # The part of the loss that is expected, because the user has taken rows out of training.
    excused: float = 0.0

    @property
    def is_clear_loss(self) -> bool:
        return self.loss > LEAST_LOSS and self.loss - self.margin > self.excused

    @property
    def is_clear_gain(self) -> bool:
        return self.loss + self.margin < 0


@dataclass(frozen=True)
class Evidence:
    """All that a decision rests on, besides the two models' own descriptions."""

    guard_is_on: bool
    # A refusal that stands in favour of the model in use.
    refusal: Refusal | None = None
    # The numbers of the batches on which an alarm stands, the latest first. The candidate has learned from them.
    alarms: tuple[int, ...] = ()
    # How the candidate would fail a program that calls the model in use.
    breaking_changes: tuple[Message, ...] = ()
    on_test_rows: Comparison | None = None
    # On the out-of-fold answers for the rows that both models have.
    on_shared_rows: Comparison | None = None
    # From the `Mark`: the same against the best model so far, if that is not the model in use, and its largest file.
    against_mark: Comparison | None = None
    largest_file: int = 0


@dataclass(frozen=True)
class Decision:
    action: Literal["install", "hold"]
    # Why the candidate is held, the weightiest reason first.
    reasons: tuple[Message, ...] = ()


INSTALL = Decision("install")


def decide(candidate: Release, in_use: Release | None, evidence: Evidence) -> Decision:
    """Install the candidate, unless the user has rolled back from it or the guard has a reason to hold it."""
    if in_use is None or candidate.is_quick or candidate.key == in_use.key:
        return INSTALL

    # A rollback stands until the rows or settings give another candidate. The guard's reasons are worked out afresh.
    refusal = evidence.refusal
    if refusal and refusal.key == candidate.key and ROLLED_BACK in refusal.reasons:
        return Decision("hold", (ROLLED_BACK,))

    if not evidence.guard_is_on:
        return INSTALL
    checks: list[Message | None] = [message("alarm_stands", number=number) for number in evidence.alarms]
    if not in_use.is_quick:
        checks += evidence.breaking_changes
    if is_comparable(in_use, candidate.about.dataset, candidate.columns):
        shrank = shrinkage(in_use, candidate.rows_in_file, candidate.dropped_and_gone)
        checks.append(shrank or _shrinkage_by_steps(candidate, evidence.largest_file))
        checks.append(_clear_loss(evidence))
    reasons = tuple(reason for reason in checks if reason)
    return Decision("hold", reasons) if reasons else INSTALL


def is_comparable(in_use: Release, dataset: str, columns: set[str]) -> bool:
    """Whether the model in use is a yardstick for a new one: a full run's, on this data set and these label columns."""
    return not in_use.is_quick and in_use.about.dataset == dataset and in_use.columns == columns


def shrinkage(in_use: Release, rows_in_file: int, dropped_and_gone: int = 0) -> Message | None:
    """The reason to hold, if the labels file has lost too many rows since the model in use was trained."""
    if rows_in_file >= (1 - MOST_ROWS_LOST) * (in_use.file_size - dropped_and_gone):
        return None
    return message("file_shrank", rows=rows_in_file, rows_before=in_use.rows_in_file)


def _shrinkage_by_steps(candidate: Release, largest_file: int) -> Message | None:
    rows_before = largest_file - candidate.dropped_and_gone
    if candidate.rows_in_file >= (1 - MOST_ROWS_LOST) * rows_before:
        return None
    return message("file_shrank_by_steps", rows=candidate.rows_in_file, rows_before=rows_before)


def _clear_loss(evidence: Evidence) -> Message | None:
    """The reason to hold, if the candidate is clearly worse. A clear gain on the test rows outweighs all else."""
    tested = evidence.on_test_rows
    if tested and tested.rows >= LEAST_TEST_ROWS:
        if tested.is_clear_gain:
            return None
        if tested.is_clear_loss:
            return message("worse_on_test_rows", rows=tested.rows, loss=tested.loss, margin=tested.margin)
    shared = evidence.on_shared_rows
    if shared and shared.rows >= LEAST_SHARED_ROWS and shared.is_clear_loss:
        return message("worse_on_shared_rows", rows=shared.rows, loss=shared.loss, margin=shared.margin)
    mark = evidence.against_mark
    if mark and mark.rows >= LEAST_SHARED_ROWS and mark.is_clear_loss:
        return message("worse_than_the_mark", rows=mark.rows, loss=mark.loss, margin=mark.margin)
    return None
