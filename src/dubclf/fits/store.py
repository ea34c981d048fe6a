"""Finished fits, each in a folder named by its key."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from dubclf.support.checksums import CHECKSUMS, first_damaged, seal
from dubclf.support.console import warn
from dubclf.support.files import discard_folder, files_in, remove_folder
from dubclf.support.language import tr


@dataclass(frozen=True)
class Store:
    root: Path
    limit_bytes: float

    def has(self, key: str) -> bool:
        """Whether the fit is there and whole. Asking counts as using it."""
        folder = self.root / key
        if not (folder / CHECKSUMS).is_file():
            return False
        if first_damaged(folder):
            warn(tr("The stored fit {} is damaged, so it is fitted again.", folder))
            return False
        os.utime(folder / CHECKSUMS)
        return True

    def rename(self, old_key: str, key: str) -> None:
        """Take over a fit that an earlier release stored. If there is none, or it cannot be moved, it is made again."""
        with suppress(OSError):
            (self.root / old_key).rename(self.root / key)

    @contextmanager
    def new_entry(self, key: str) -> Iterator[Path]:
        """Yield an empty folder for a fit.

        The checksums come last and make it count. Nothing is renamed, so Windows can refuse no finished fit.
        """
        folder = self.root / key
        remove_folder(folder)
        folder.mkdir(parents=True)
        yield folder
        seal(folder)

    def prune(self, keep: set[str]) -> None:
        """Remove what dead runs left, and then fits until the store is within its limit."""
        sizes = {}
        for folder in self.root.glob("*"):
            if (folder / CHECKSUMS).is_file():
                sizes[folder] = folder_size(folder)
            else:
                discard_folder(folder)

        def waste(folder: Path) -> float:
            # A final model takes a thousand times the room of a fold, and no longer to fit again.
            idle_seconds = time.time() - (folder / CHECKSUMS).stat().st_mtime
            return sizes[folder] * idle_seconds

        total = sum(sizes.values())
        for folder in sorted(sizes, key=waste, reverse=True):
            if total > self.limit_bytes and folder.name not in keep:
                discard_folder(folder)
                total -= sizes[folder]


def folder_size(folder: Path) -> int:
    return sum(path.stat().st_size for path in files_in(folder).values())
