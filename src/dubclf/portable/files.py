"""Finding a folder that is being replaced, and checking that its files are whole. `support` does the writing."""

import hashlib
import json
from pathlib import Path
from typing import Any

CHECKSUMS = "checksums.json"
# Smaller files are cheap to read again, and can be rewritten within one tick of the file system's clock.
REMEMBERED_BYTES = 16 * 1024**2
remembered_digests: dict[str, str] = {}


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def whole_folder(path: Path) -> Path:
    if path.exists():
        return path
    old = beside(path, "old")
    return old if old.is_dir() else path


def beside(path: Path, role: str) -> Path:
    return path.with_name(f".{path.name}.{role}")


def stamp(path: Path) -> tuple[int, ...]:
    """Changes when the file does."""
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def file_digest(path: Path) -> str:
    state = str(stamp(path))
    if state not in remembered_digests:
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        if path.stat().st_size < REMEMBERED_BYTES:
            return found
        remembered_digests[state] = found
    return remembered_digests[state]


def first_damaged(folder: Path) -> str | None:
    """The name of a file that is not as it was sealed."""
    try:
        listed = read_json(folder / CHECKSUMS).items()
    except (FileNotFoundError, ValueError, AttributeError):
        return CHECKSUMS
    damaged = (name for name, sealed in listed if not (folder / name).is_file() or file_digest(folder / name) != sealed)
    return next(damaged, None)
