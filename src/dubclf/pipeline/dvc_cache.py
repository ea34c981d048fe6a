"""DVC's cache, which keeps the models of every snapshot until they are taken out."""

import json
import re
import stat
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from dubclf.fits.store import folder_size
from dubclf.support.console import note
from dubclf.support.language import tr
from dubclf.support.lock import project_lock

OBJECTS = Path(".dvc/cache/files/md5")
GIB = 1024**3
LARGE_BYTES = 10 * GIB
OBJECT_NAME = re.compile(rb"\b[0-9a-f]{32}\b(?:\.dir)?")
OWN_COMMAND = re.compile(r"python -m (src|dubclf) (stage|prepare)\b")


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
            for path in _objects_of_models(but=_named_in_workspace() | _given_to_dvc_by_the_user()):
                freed += path.stat().st_size
                # DVC makes them read-only, and Windows removes no such file.
                path.chmod(0o600)
                path.unlink()
    note(tr("Freed {:.2f} GB. DVC's cache now has {:.2f} GB.", freed / GIB, folder_size(OBJECTS) / GIB))


def _names_in(content: bytes) -> set[str]:
    """The objects that a file of DVC's names. One with a merge conflict names those of both sides."""
    return {name.decode("ascii") for name in OBJECT_NAME.findall(content)}


def _named_in_workspace() -> set[str]:
    files = [path for pattern in ("dvc.lock", "*.dvc") for path in Path().rglob(pattern) if path.is_file()]
    return {name for path in files for name in _names_in(path.read_bytes())}


def _given_to_dvc_by_the_user() -> set[str]:
    """What `dvc add` or a stage of the user's own has stored, in any commit, branch, stash or experiment."""
    from dulwich.objects import Tree
    from dulwich.repo import Repo

    names = set()
    with Repo.discover() as git:
        trees = (found for found in map(git.get_object, git.object_store) if isinstance(found, Tree))
        files = {(entry.path, entry.sha) for tree in trees for entry in tree.items() if stat.S_ISREG(entry.mode)}
        for path, sha in files:
            if path.endswith(b".dvc"):
                names |= _names_in(git[sha].as_raw_string())
            elif path == b"dvc.lock":
                names |= _outputs_of_other_stages(git[sha].as_raw_string())
    return names


def _outputs_of_other_stages(lock: bytes) -> set[str]:
    try:
        stages = YAML(typ="safe").load(lock)["stages"].values()
        others = [stage for stage in stages if not OWN_COMMAND.match(str(stage["cmd"]))]
        return {output["md5"] for stage in others for output in stage.get("outs", []) if "md5" in output}
    except (YAMLError, KeyError, TypeError, AttributeError):
        return _names_in(lock)


def _objects_of_models(but: set[str]) -> list[Path]:
    """The files of model folders and then their listings, but for those that are named or that another folder has too.

    In that order, a clean that is killed leaves the listings by which the next one finds the rest.
    """
    listings = set()
    files_of_models: set[str] = set()
    spared = set(but)
    for listing in OBJECTS.glob("*/*.dir"):
        files = {file["relpath"]: file["md5"] for file in json.loads(listing.read_bytes())}
        name = listing.parent.name + listing.name
        if "dub_config.json" in files and name not in but:
            listings.add(name)
            files_of_models.update(files.values())
        else:
            spared.update(files.values())
    paths = (OBJECTS / name[:2] / name[2:] for name in [*sorted(files_of_models - spared), *sorted(listings)])
    return [path for path in paths if path.is_file()]
