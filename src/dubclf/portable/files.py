"""Finding a folder that is being replaced, and checking that its files are whole. `support` does the writing."""

import hashlib
import json
from pathlib import Path
from typing import Any

CHECKSUMS = "checksums.json"
# Smaller files are cheap to read again, and can be rewritten within one tick of the file system's clock.
REMEMBERED_BYTES = 16 * 1024**2
# Large files' digests, by their stamps.
remembered_digests: dict[str, str] = {}


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def whole_folder(path: Path) -> Path:
    """The folder itself, or its old version if a replacement has moved that aside and not yet put the new one in."""
    if path.exists():
        return path
    old = beside(path, "old")
    return old if old.is_dir() else path


def beside(path: Path, role: str) -> Path:
    """The hidden name under which the `draft` or the `old` version of a path waits while it is replaced."""
    return path.with_name(f".{path.name}.{role}")


def stamp(path: Path) -> tuple[int, ...]:
    """A value that changes when the file does, and is had without reading it."""
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def file_digest(path: Path) -> str:
    """The file's SHA-256. A large file is read again only if it has changed."""
    state = str(stamp(path))
    if state in remembered_digests:
        return remembered_digests[state]
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if path.stat().st_size >= REMEMBERED_BYTES:
        remembered_digests[state] = digest
    return digest


def first_damaged(folder: Path) -> str | None:
    """The name of a file that is not as it was sealed, or None if the folder is whole."""
    try:
        sealed = read_json(folder / CHECKSUMS).items()
    except (FileNotFoundError, ValueError, AttributeError):
        return CHECKSUMS
    for name, digest in sealed:
        if not (folder / name).is_file() or file_digest(folder / name) != digest:
            return name
    return None
