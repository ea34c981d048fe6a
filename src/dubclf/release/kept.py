"""The last few models that were in use. A file is stored once, under its checksum, however many of them have it."""

import shutil
from pathlib import Path

from dubclf.release.in_use import RELEASE, InUse
from dubclf.release.records import Release
from dubclf.support.checksums import copy_files, file_digest
from dubclf.support.errors import UserError
from dubclf.support.files import files_in, new_file, new_folder, write_json
from dubclf.support.layout import STATE_FOLDER
from dubclf.support.records import Record, read_record

FOLDER = STATE_FOLDER / "models"
FILES = FOLDER / "files"
MODELS_KEPT = 3


class Kept(Record):
    number: int
    # Rises each time that a model is taken into use, as the numbers do not after a rollback.
    turn: int
    release: Release
    files: dict[str, str]


def kept_models() -> list[Kept]:
    found = (read_record(Kept, path, "Delete it to do without that model.") for path in FOLDER.glob("*.json"))
    return sorted(filter(None, found), key=lambda kept: kept.number)


def keep(model: InUse) -> None:
    if model.release.scores["quick"]:
        return
    models, files = kept_models(), {name: path for name, path in files_in(model.folder).items() if name != RELEASE}
    same = next((kept for kept in models if kept.release.key == model.release.key), None)
    others = sorted((kept for kept in models if kept is not same), key=lambda kept: kept.turn)
    new = Kept(
        number=same.number if same else max((kept.number for kept in models), default=0) + 1,
        turn=others[-1].turn + 1 if others else 1,
        release=model.release.model_copy(update={"declined": None}),
        files={name: file_digest(path) for name, path in files.items()},
    )
    for name, checksum in new.files.items():
        if not (FILES / checksum).exists():
            with new_file(FILES / checksum) as draft:
                shutil.copyfile(files[name], draft)
    write_json(FOLDER / f"{new.number}.json", new)
    for old in others[: 1 - MODELS_KEPT]:
        (FOLDER / f"{old.number}.json").unlink()
    needed = {checksum for kept in kept_models() for checksum in kept.files.values()}
    for path in FILES.iterdir():
        if path.name not in needed:
            path.unlink()


def restore(kept: Kept, folder: Path) -> None:
    for name, checksum in kept.files.items():
        if not (FILES / checksum).exists() or file_digest(FILES / checksum) != checksum:
            raise UserError(f"The kept model {kept.number} is damaged ({name}), so {folder} stays as it is.")
    with new_folder(folder) as draft:
        copy_files({name: FILES / checksum for name, checksum in kept.files.items()}, draft, folder)
        write_json(draft / RELEASE, kept.release)
