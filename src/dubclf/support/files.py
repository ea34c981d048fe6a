"""Writing so that a run which dies at any moment leaves the old result or the new one, never half of either."""

import hashlib
import json
import os
import shutil
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from dubclf.portable.files import beside
from dubclf.portable.files import read_json as read_json
from dubclf.portable.files import whole_folder as whole_folder

# On Windows, Defender and the indexer hold a fresh file for a moment.
RETRY_SECONDS = 5.0


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode("ascii")).hexdigest()[:16]


def json_bytes(value: object) -> bytes:
    plain = value.model_dump(mode="json") if isinstance(value, BaseModel) else value
    return (json.dumps(plain, ensure_ascii=False, indent=2, allow_nan=False) + "\n").encode("utf-8")


def write_json(path: Path, value: object) -> None:
    write_bytes(path, json_bytes(value))


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode("utf-8"))


def write_bytes(path: Path, content: bytes) -> None:
    # An unchanged file is left alone: it may be open in Excel, and DVC need not hash it again.
    if path.is_file() and path.read_bytes() == content:
        return
    with new_file(path) as draft:
        draft.write_bytes(content)


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yield a path to write, which replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = beside(path, "draft")
    try:
        yield draft
        _flush(draft)
        _patiently(lambda: draft.replace(path), path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder, which replaces `path` if the block succeeds."""
    with draft_folder(path) as draft:
        yield draft
        replace_folder(path, draft)


@contextmanager
def draft_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder beside `path`. It is removed afterwards, unless `replace_folder` has taken it."""
    draft = beside(path, "draft")
    remove_folder(draft)
    draft.mkdir(parents=True)
    try:
        yield draft
    finally:
        discard_folder(draft)


def replace_folder(path: Path, draft: Path) -> None:
    """Folders cannot be swapped in one step. Between the two renames `whole_folder` finds the old one."""
    for file in files_in(draft).values():
        _flush(file)
    old = beside(path, "old")
    if path.exists():
        if old.exists():
            _patiently(lambda: remove_folder(old), path)
        _patiently(lambda: path.rename(old), path)
    try:
        _patiently(lambda: draft.rename(path), path)
    except OSError:
        with suppress(OSError):
            _patiently(lambda: old.rename(path), path)
        raise
    discard_folder(old)


def remove_folder(path: Path) -> None:
    """If it is there. OneDrive marks folders read-only, and Windows removes nothing that is marked so."""

    def clear_the_mark_and_retry(failed: Callable[..., object], name: str, error: Any) -> None:
        if failed not in (os.rmdir, os.unlink):
            raise error[1]
        Path(name).chmod(stat.S_IRWXU)
        failed(name)

    if path.exists():
        shutil.rmtree(path, onerror=clear_the_mark_and_retry)


def discard_folder(path: Path) -> None:
    """Remove it if that can be done now. If not, a later run will."""
    with suppress(OSError):
        remove_folder(path)


def files_in(folder: Path) -> dict[str, Path]:
    return {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}


def _patiently(change: Callable[[], object], known_path: Path) -> None:
    """A refusal that lasts is reported by the path that the user knows, and not by a draft's."""
    deadline = time.monotonic() + RETRY_SECONDS
    while True:
        try:
            change()
            return
        except PermissionError as error:
            if time.monotonic() >= deadline:
                raise PermissionError(error.errno, error.strerror, str(known_path)) from error
            time.sleep(0.1)


def _flush(path: Path) -> None:
    # After a power cut a renamed file could otherwise be empty.
    with path.open("r+b") as file:
        os.fsync(file.fileno())
