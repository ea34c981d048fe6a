"""The one way in which hand work is saved, while other programs may be changing it too."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from dubclf.dataset.hand_work.tables import back_up_tables, hand_work_digest
from dubclf.dataset.hand_work.work import HandWork
from dubclf.dataset.settings import DataSettings
from dubclf.support.errors import UserError, explain
from dubclf.support.language import tr
from dubclf.support.lock import hand_work_lock

BACKUP_SECONDS = 20 * 60


class HandWorkStore:
    """It is for one thread at a time."""

    def __init__(self, settings: DataSettings) -> None:
        self._settings = settings
        # About the last save, which has succeeded all the same.
        self.warnings: list[str] = []
        self._backed_up_at: float | None = None
        self._work: HandWork | None = None
        # Of the files that `_work` was read from or saved as. None if it may differ from them.
        self._digest: str | None = None

    def current(self) -> HandWork:
        """With whatever other programs have recorded."""
        with hand_work_lock():
            return self._read_if_changed()

    @contextmanager
    def changing(self) -> Iterator[HandWork]:
        """Save the hand work if the block succeeds. If either fails, the files are read again at the next use."""
        with hand_work_lock():
            work = self._read_if_changed()
            self._digest = None
            yield work
            if self._backed_up_at is None or time.monotonic() - self._backed_up_at > BACKUP_SECONDS:
                back_up_tables()
                self._backed_up_at = time.monotonic()
            work.save()
            self._digest = hand_work_digest()
            self.warnings = _enter_in_inventory(work)

    def close(self) -> None:
        """Back up the tables as they were left."""
        if self._backed_up_at is not None:
            with hand_work_lock():
                back_up_tables()

    def _read_if_changed(self) -> HandWork:
        digest = hand_work_digest()
        if self._work is None or digest != self._digest:
            self._work = HandWork(self._settings)
            self._digest = digest
        return self._work


def _enter_in_inventory(work: HandWork) -> list[str]:
    """The verdicts are on disk by now, so a failure here is only a warning."""
    try:
        work.enter_in_inventory()
    except (UserError, OSError) as error:
        return [tr("The verdicts are saved, but the inventory does not list them yet. {}", explain(error))]
    return []
