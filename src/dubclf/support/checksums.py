"""Folders that can tell whether they are whole."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dubclf.portable.files import CHECKSUMS as CHECKSUMS
from dubclf.portable.files import REMEMBERED_BYTES, remembered_digests
from dubclf.portable.files import file_digest as file_digest
from dubclf.portable.files import first_damaged as first_damaged
from dubclf.portable.files import stamp as stamp
from dubclf.support.files import files_in, json_bytes, read_json, write_json

MOST_REMEMBERED = 100


@contextmanager
def remembering_in(path: Path) -> Iterator[None]:
    """Spare the next stage the reading of large files that have not changed."""
    with suppress(OSError, ValueError, TypeError):
        remembered_digests.update(read_json(path))
    yield
    write_json(path, dict(list(remembered_digests.items())[-MOST_REMEMBERED:]))


def seal(folder: Path) -> None:
    """List the digest of each file in the folder's checksums.json, for `first_damaged` to check."""
    listed = {name: file_digest(path) for name, path in files_in(folder).items() if name != CHECKSUMS}
    (folder / CHECKSUMS).write_bytes(json_bytes(listed))


def copy_files(files: dict[str, Path], target: Path, replaced: Path | None = None) -> None:
    """Copy each file into `target`, under its name in `files`.

    A large file that is already in the folder about to be `replaced` is linked from there, and not written again.
    """
    for name, source in files.items():
        copy = target / name
        old_copy = (replaced or target) / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        size = source.stat().st_size
        with suppress(OSError):  # there is no such file, or this file system has no links
            is_large_and_there = size >= REMEMBERED_BYTES and old_copy.stat().st_size == size
            if is_large_and_there and file_digest(old_copy) == file_digest(source):
                copy.hardlink_to(old_copy)
                continue
        # Without its mode: a read-only copy could not be replaced on Windows.
        shutil.copyfile(source, copy)
