"""DVC's cache, which keeps the models of every snapshot until they are taken out."""

import json
from pathlib import Path

from dubclf.fits.store import folder_size
from dubclf.support.console import note
from dubclf.support.language import tr
from dubclf.support.lock import project_lock

OBJECTS = Path(".dvc/cache/files/md5")
GIB = 1024**3
LARGE_BYTES = 10 * GIB


def notice_large_cache() -> None:
    size = folder_size(OBJECTS)
    if size > LARGE_BYTES:
        template = (
            "DVC's cache has grown to {:.1f} GB. `dubclf clean` frees most of it. That gives up the models of earlier "
            "commits and experiments, but never a snapshot of the labels or a model that `dubclf history` lists."
        )
        note(tr(template, size / GIB), style="bold yellow")


def clean() -> None:
    """`dubclf clean`: take the models that the workspace does not use out of the cache, and nothing else.

    `dvc gc` would also take every snapshot of a labels file in DVC's care that no commit names.
    """
    freed = 0
    if OBJECTS.is_dir():
        from dvc.repo import Repo

        with project_lock(), Repo() as repo, repo.lock:
            in_use = {found.value for objects in repo.used_objs().values() for found in objects}
            for path in _objects_of_models(but=in_use):
                freed += path.stat().st_size
                # DVC makes them read-only, and Windows removes no such file.
                path.chmod(0o600)
                path.unlink()
    note(tr("Freed {:.2f} GB. DVC's cache now has {:.2f} GB.", freed / GIB, folder_size(OBJECTS) / GIB))


def _objects_of_models(but: set[str]) -> list[Path]:
    """The listings of model folders and their files, but for those that are named or that another folder has too."""
    of_models: set[str] = set()
    spared = set(but)
    for listing in OBJECTS.glob("*/*.dir"):
        files = {file["relpath"]: file["md5"] for file in json.loads(listing.read_bytes())}
        name = listing.parent.name + listing.name
        is_old_model = "dub_config.json" in files and name not in but
        (of_models if is_old_model else spared).update([name, *files.values()])
    paths = (OBJECTS / name[:2] / name[2:] for name in sorted(of_models - spared))
    return [path for path in paths if path.is_file()]
