"""The files of the last few models that were in use, under their keys. What is known of each is in the ledger."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from pydantic import AliasChoices, AliasPath, Field

from dubclf.release.model import RELEASE, ReleasedModel
from dubclf.release.records import Release
from dubclf.support.checksums import copy_files, file_digest
from dubclf.support.files import digest, files_in, new_file, write_json
from dubclf.support.language import tr
from dubclf.support.records import Record, read_record

MODELS_KEPT = 3


class FileList(Record):
    format_version: int = 3
    # dubclf 0.2 had the key inside a description of the model.
    key: str = Field(validation_alias=AliasChoices("key", AliasPath("release", "key")))
    # Each file's checksum, by its path in the model's folder.
    files: dict[str, str]


@dataclass(frozen=True)
class KeptModels:
    """The folder has a list for each model, and in `files/` each file once, under its checksum."""

    folder: Path

    def by_key(self) -> dict[str, dict[str, Path]]:
        """For each model, where its files are stored, by their paths in its folder."""
        return {
            listed.key: {name: self._stored(checksum) for name, checksum in listed.files.items()}
            for listed in self._lists().values()
        }

    def releases(self) -> list[Release]:
        """The models' own descriptions, the oldest first, for a project that has lost its ledger."""
        stored = [files[RELEASE] for files in self.by_key().values() if RELEASE in files]
        releases = filter(None, (read_record(Release, path) for path in stored))
        return sorted(releases, key=lambda release: (release.about.date, release.about.rows))

    def add(self, model: ReleasedModel) -> None:
        checksums = {}
        for name, path in files_in(model.folder).items():
            checksums[name] = file_digest(path)
            if not self._stored(checksums[name]).exists():
                with new_file(self._stored(checksums[name])) as draft:
                    shutil.copyfile(path, draft)
        key = model.release.key
        list_path = self.folder / f"model-{digest(key)}.json"
        write_json(list_path, FileList(key=key, files=checksums))
        for path, listed in self._lists().items():
            if listed.key == key and path != list_path:
                path.unlink()

    def prune(self, keys_by_last_use: list[str]) -> None:
        """Give up all models but the last few of these, and then the files that no model has."""
        lists = self._lists()
        present = {listed.key for listed in lists.values()}
        staying = [key for key in keys_by_last_use if key in present][-MODELS_KEPT:]
        needed: set[str] = set()
        for path, listed in lists.items():
            if listed.key in staying:
                needed.update(listed.files.values())
            else:
                path.unlink()
        for path in self.folder.glob("files/*"):
            if path.name not in needed:
                path.unlink()

    def first_damaged(self, key: str) -> str | None:
        """The name of a file of this model that is missing, or is not as it was stored."""
        for name, stored in self.by_key()[key].items():
            if not stored.exists() or file_digest(stored) != stored.name:
                return name
        return None

    def last_whole(self, keys: list[str]) -> str | None:
        """The last of these models that is kept and undamaged."""
        kept = self.by_key()
        return next((key for key in reversed(keys) if key in kept and not self.first_damaged(key)), None)

    def copy_out(self, key: str, draft: Path, replaced: Path) -> None:
        copy_files(self.by_key()[key], draft, replaced)

    def _lists(self) -> dict[Path, FileList]:
        lists = {}
        for path in sorted(self.folder.glob("*.json")):
            if listed := read_record(FileList, path, tr("Delete it to do without that model.")):
                lists[path] = listed
        return lists

    def _stored(self, checksum: str) -> Path:
        return self.folder / "files" / checksum
