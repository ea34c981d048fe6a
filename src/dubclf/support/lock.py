"""One run at a time in a project, and one change at a time to its hand work."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from dubclf.support.checksums import remembering_in
from dubclf.support.errors import UserError
from dubclf.support.language import tr
from dubclf.support.layout import STATE_FOLDER

HAND_WORK_WAIT_SECONDS = 30


@contextmanager
def project_lock() -> Iterator[None]:
    """Held by whatever writes results. A second holder is refused at once, and the system frees a dead one's lock.

    Its holder also takes up, and then saves, the project's remembered digests of large files.
    """
    STATE_FOLDER.mkdir(exist_ok=True)
    try:
        with FileLock(STATE_FOLDER / "run.lock", timeout=0), remembering_in(STATE_FOLDER / "checksums.json"):
            yield
    except Timeout as error:
        raise UserError(tr("Another run is going on in this project. Wait for it to end, or stop it first.")) from error


@contextmanager
def hand_work_lock() -> Iterator[None]:
    """Held for a moment by whatever reads or changes data/checked and the inventory. A second holder waits its turn."""
    STATE_FOLDER.mkdir(exist_ok=True)
    try:
        with FileLock(STATE_FOLDER / "checked.lock", timeout=HAND_WORK_WAIT_SECONDS, poll_interval=0.01):
            yield
    except Timeout as error:
        raise UserError(tr("Another program has been changing data/checked for too long. Try again.")) from error
