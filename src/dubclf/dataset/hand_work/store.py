"""Recording verdicts one at a time, each on disk at once, while other programs may change the hand work too."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from dubclf.dataset.hand_work.collected import Collected
from dubclf.dataset.hand_work.recording import Recorder, new_added_group
from dubclf.dataset.hand_work.sheet_rows import SheetRow
from dubclf.dataset.hand_work.tables import back_up_tables, hand_work_digest
from dubclf.dataset.hand_work.work import HandWork, TextState
from dubclf.dataset.settings import DataSettings
from dubclf.portable.text import Text
from dubclf.support.errors import UserError
from dubclf.support.language import tr
from dubclf.support.lock import hand_work_lock

BACKUP_SECONDS = 20 * 60


@dataclass(frozen=True)
class Change:
    """What one verdict has done."""

    text: Text
    before: TextState
    after: TextState
    warnings: list[str]


class HandWorkStore:
    """It is for one thread at a time."""

    def __init__(self, settings: DataSettings, collected: Collected) -> None:
        self.settings = settings
        self.collected = collected
        self._added_group = new_added_group()
        self._backed_up_at: float | None = None
        # Of the files that `work` was read from or saved as. None if it may differ from them.
        self._digest: str | None = None
        self.work: HandWork
        self.refresh()

    def refresh(self) -> None:
        """Take up whatever other programs have recorded."""
        with hand_work_lock():
            self._read_if_changed()

    def record(self, verdict: SheetRow, new_classes: Sequence[str] = ()) -> Change:
        """When this returns, the verdict is on disk."""
        with self._changing() as work:
            before = work.state_of(verdict.text)
            recorder = Recorder(work, self.collected, new_classes, self._added_group)
            recorder.record_one(verdict)
            return Change(verdict.text, before, work.state_of(verdict.text), recorder.warnings())

    def undo(self, change: Change) -> None:
        """Put back all that the text had before, such as a fix that the verdict replaced."""
        with self._changing() as work:
            if work.state_of(change.text) != change.after:
                raise UserError(tr("This text has been given another verdict since, so yours was not undone."))
            work.restore(change.text, change.before)

    def close(self) -> None:
        if self._backed_up_at is not None:
            with hand_work_lock():
                back_up_tables()

    def _read_if_changed(self) -> None:
        digest = hand_work_digest()
        if digest != self._digest:
            self.work = HandWork(self.settings)
            self._digest = digest

    @contextmanager
    def _changing(self) -> Iterator[HandWork]:
        """Save the hand work if the block succeeds. If either fails, the files are read again at the next use."""
        with hand_work_lock():
            self._read_if_changed()
            self._digest = None
            yield self.work
            if self._backed_up_at is None or time.monotonic() - self._backed_up_at > BACKUP_SECONDS:
                back_up_tables()
                self._backed_up_at = time.monotonic()
            self.work.save()
            self._digest = hand_work_digest()
