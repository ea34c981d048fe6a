"""One run at a time in a project."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from dubclf.support.checksums import remembering_in
from dubclf.support.errors import UserError
from dubclf.support.layout import STATE_FOLDER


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
        raise UserError("Another run is going on in this project. Wait for it to end, or stop it first.") from error
