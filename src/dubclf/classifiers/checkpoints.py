"""Finding a checkpoint's files, without torch: in a local folder, in the hub's cache, or by download."""

import os
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import lru_cache
from pathlib import Path

from dubclf.classifiers.settings import EncoderSettings
from dubclf.support.console import note
from dubclf.support.errors import UserError, shorten
from dubclf.support.files import digest, file_digest, read_json

# In order of preference, with the pieces of a model that is split over several files.
WEIGHTS = ("model*.safetensors*", "pytorch_model*.bin*")
VOCABULARIES = ("tokenizer.json", "vocab.txt", "vocab.json", "*.model")
SMALL_FILES = ("config.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "merges.txt")
# These number their positions from after the padding token.
OFFSET_POSITIONS = ("roberta", "xlm-roberta", "camembert", "mpnet")


class UnavailableError(UserError):
    """The checkpoint is not on this machine and could not be downloaded."""


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    # Changes whenever the files do: the hub's commit, or a digest of a local folder.
    identity: str


def find_checkpoint(settings: EncoderSettings) -> Checkpoint:
    folder = Path(settings.checkpoint).expanduser()
    if folder.is_dir():
        if lacking := _lacking(folder):
            raise UserError(f"The checkpoint folder {folder} lacks {lacking}.")
        files = tuple(
            (path, path.stat().st_size, path.stat().st_mtime_ns) for path in checkpoint_files(folder.resolve())
        )
        checkpoint = Checkpoint(folder, _content_digest(files))
    else:
        folder = cached_folder(settings) or _download(settings.checkpoint, settings.revision)
        checkpoint = Checkpoint(folder, folder.name)
    _check_shape(settings, folder)
    return checkpoint


def cached_folder(settings: EncoderSettings) -> Path | None:
    """The cache comes first, so that a rerun needs no network and the weights do not change under the user."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_SYMLINKS_WARNING", "1")
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(settings.checkpoint, "config.json", revision=settings.revision)
    except ValueError as error:
        raise UnavailableError(f"{settings.checkpoint} is neither a folder nor a name on the model hub.") from error
    return Path(config).parent if isinstance(config, str) and not _lacking(Path(config).parent) else None


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import hf_hub_download, list_repo_files

    try:
        folder = Path(hf_hub_download(name, "config.json", revision=revision)).parent
        note(f"Downloading {name}.")
        offered = list_repo_files(name, revision=revision)
        weights = next((files for pattern in WEIGHTS if (files := _matching(offered, pattern))), [])
        # The weights come last, so a folder that has them is whole.
        for file in [*_matching(offered, *SMALL_FILES, *VOCABULARIES), *weights]:
            hf_hub_download(name, file, revision=revision)
    except Exception as error:  # the hub's client raises many unrelated types, and its HTTP library's too
        cause = shorten(str(error.__cause__ or error).partition("\n")[0], 160)
        raise UnavailableError(f"{name} is not a local folder and could not be downloaded ({cause})") from error
    if lacking := _lacking(folder):
        raise UnavailableError(f"{name} lacks {lacking}.")
    return folder


def _matching(names: list[str], *patterns: str) -> list[str]:
    return [name for name in names if "/" not in name and any(fnmatch(name, pattern) for pattern in patterns)]


def checkpoint_files(folder: Path) -> list[Path]:
    names = sorted(path.name for path in folder.iterdir())
    return [folder / name for name in _matching(names, *SMALL_FILES, *VOCABULARIES, *WEIGHTS)]


def _lacking(folder: Path) -> str:
    names = [path.name for path in checkpoint_files(folder)]
    needs = {
        "config.json": ("config.json",),
        "weights (model.safetensors or pytorch_model.bin)": WEIGHTS,
        "a tokenizer (tokenizer.json or vocab.txt)": VOCABULARIES,
    }
    return " and ".join(what for what, patterns in needs.items() if not _matching(names, *patterns))


@lru_cache(maxsize=8)
def _content_digest(files: tuple[tuple[Path, int, int], ...]) -> str:
    return digest([(path.name, file_digest(path)) for path, _, _ in files])


def _check_shape(settings: EncoderSettings, folder: Path) -> None:
    try:
        config = read_json(folder / "config.json")
    except ValueError as error:
        raise UserError(f"{folder / 'config.json'} is not JSON. Fetch the checkpoint's files again.") from error
    layers = config.get("num_hidden_layers", config.get("n_layers"))
    if settings.layers and layers and settings.layers > layers:
        raise UserError(f"params.yaml: `layers` is {settings.layers}, but {settings.checkpoint} has only {layers}.")
    if positions := config.get("max_position_embeddings"):
        positions -= 2 if config.get("model_type") in OFFSET_POSITIONS else 0
        if settings.max_len > positions:
            raise UserError(
                f"params.yaml: `max_len` is {settings.max_len}, but {settings.checkpoint} reads at most "
                f"{positions} tokens."
            )
