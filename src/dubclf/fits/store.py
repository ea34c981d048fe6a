"""Finished fits, each in a folder named by its job's key."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from dubclf.support.console import warn
from dubclf.support.files import file_digest, json_bytes, read_json

CHECKSUMS = "checksums.json"


@dataclass(frozen=True)
class Store:
    root: Path
    limit_bytes: float

    def has(self, key: str) -> bool:
        """Whether the fit is there and whole."""
        folder = self.root / key
        if not (folder / CHECKSUMS).is_file():
            return False
        try:
            whole = read_json(folder / CHECKSUMS) == _checksums(folder)
        except (OSError, ValueError):
            whole = False
        if whole:
            os.utime(folder / CHECKSUMS)
        else:
            warn(f"The stored fit {folder} is damaged, so it is fitted again.")
        return whole

    @contextmanager
    def new_entry(self, key: str) -> Iterator[Path]:
        """The checksums come last and make it count. Nothing is renamed, so Windows can refuse no finished fit."""
        folder = self.root / key
        if folder.exists():
            shutil.rmtree(folder)
        folder.mkdir(parents=True)
        yield folder
        (folder / CHECKSUMS).write_bytes(json_bytes(_checksums(folder)))

    def prune(self, keep: set[str]) -> None:
        """Remove what dead runs left, and then fits until the store is within its limit."""
        entries = []
        for folder in self.root.glob("*"):
            if folder.name.startswith(".") or not (folder / CHECKSUMS).is_file():
                shutil.rmtree(folder, ignore_errors=True)
                continue
            size, idle = folder_size(folder), time.time() - (folder / CHECKSUMS).stat().st_mtime
            # A final model takes a thousand times the room of a fold, and no longer to fit again.
            entries.append((size * idle, size, folder))
        total = sum(size for _, size, _ in entries)
        for _, size, folder in sorted(entries, reverse=True):
            if total > self.limit_bytes and folder.name not in keep:
                shutil.rmtree(folder, ignore_errors=True)
                total -= size


def folder_size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def _checksums(folder: Path) -> dict[str, str]:
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path.name != CHECKSUMS)
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in files}
