"""Folders that can tell whether they are whole."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dubclf.support.files import files_in, json_bytes, read_json, write_json

CHECKSUMS = "checksums.json"
# Smaller files are cheap to read again, and can be rewritten within one tick of the file system's clock.
REMEMBERED_BYTES = 16 * 1024**2
MOST_REMEMBERED = 100
_remembered: dict[str, str] = {}


def stamp(path: Path) -> tuple[int, ...]:
    """Changes when the file does."""
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def file_digest(path: Path) -> str:
    state = str(stamp(path))
    if state not in _remembered:
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        if path.stat().st_size < REMEMBERED_BYTES:
            return found
        _remembered[state] = found
    return _remembered[state]


@contextmanager
def remembering_in(path: Path) -> Iterator[None]:
    """Spare the next stage the reading of large files that have not changed."""
    with suppress(OSError, ValueError, TypeError):
        _remembered.update(read_json(path))
    yield
    write_json(path, dict(list(_remembered.items())[-MOST_REMEMBERED:]))


def seal(folder: Path) -> None:
    listed = {name: file_digest(path) for name, path in files_in(folder).items() if name != CHECKSUMS}
    (folder / CHECKSUMS).write_bytes(json_bytes(listed))


def first_damaged(folder: Path) -> str | None:
    """The name of a file that is not as it was sealed."""
    try:
        listed = read_json(folder / CHECKSUMS).items()
    except (FileNotFoundError, ValueError, AttributeError):
        return CHECKSUMS
    damaged = (name for name, sealed in listed if not (folder / name).is_file() or file_digest(folder / name) != sealed)
    return next(damaged, None)


def copy_files(files: dict[str, Path], target: Path, replaced: Path | None = None) -> None:
    """A large file that is already in the folder about to be `replaced` is linked from there, and not written again."""
    for name, source in files.items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        old, size = (replaced or target) / name, source.stat().st_size
        with suppress(OSError):  # there is no such file, or this file system has no links
            if old.stat().st_size == size >= REMEMBERED_BYTES and file_digest(old) == file_digest(source):
                (target / name).hardlink_to(old)
                continue
        # Without its mode: a read-only copy could not be replaced on Windows.
        shutil.copyfile(source, target / name)
