"""Finding a checkpoint's files, without torch: in a local folder, in the hub's cache, or by download."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatch
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import Field

from dubclf.support.checksums import file_digest
from dubclf.support.console import note
from dubclf.support.errors import UserError, shorten
from dubclf.support.files import digest, read_json
from dubclf.support.language import tr
from dubclf.support.params import Settings

# In order of preference, with the pieces of a model that is split over several files.
WEIGHTS = ("model*.safetensors*", "pytorch_model*.bin*")
SHARD = re.compile(r"-\d+-of-\d+")
PLAIN_VOCABULARIES = ("tokenizer.json", "vocab.txt", "vocab.json")
# The last is SentencePiece's, which needs a library of its own.
VOCABULARIES = (*PLAIN_VOCABULARIES, "*.model")
SMALL_FILES = ("config.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "merges.txt")
# These architectures number their positions from after the padding token's id, so they read fewer tokens.
OFFSET_POSITIONS = re.compile("roberta|camembert|mpnet|longformer|data2vec|xmod")


class UnavailableError(UserError):
    """The checkpoint is not on this machine and could not be downloaded."""


class CheckpointSettings(Settings):
    # A local folder, or a name on the model hub.
    checkpoint: str = Field(min_length=1)
    revision: str | None = None
    # Keep only this many of the first layers.
    layers: int | None = Field(default=None, ge=1)
    max_len: int = Field(default=128, ge=8)
    prefix: str = ""
    # With None, the tokenizer's own choice stands.
    lowercase: bool | None = None
    strip_accents: bool | None = None


@dataclass(frozen=True)
class Checkpoint:
    """A pretrained encoder's files on this machine."""

    folder: Path
    # Changes whenever the files do: the hub's commit, or a digest of a local folder.
    identity: str

    @property
    def files(self) -> dict[str, Path]:
        """By name, those of the folder's files that loading it needs."""
        return _files(self.folder)

    @property
    def size(self) -> int:
        """Of its files, in bytes."""
        return sum(path.stat().st_size for path in self.files.values())


def find_checkpoint(settings: CheckpointSettings, download: bool = True) -> Checkpoint:
    """The checkpoint that the settings name, once it is known to be whole and to suit them."""
    folder = Path(settings.checkpoint).expanduser()
    if folder.is_dir():
        lacking = _lacking(folder)
        if lacking:
            raise UserError(tr("The checkpoint folder {} lacks {}.", folder, lacking))
        identity = digest([(name, file_digest(path)) for name, path in _files(folder).items()])
    else:
        folder = _from_hub(settings.checkpoint, settings.revision, download)
        identity = folder.name  # the hub's cache names a folder by its commit
    config = _read_config(folder)
    _check_tokenizer_is_readable(settings, folder)
    _check_layers(settings, config)
    _check_max_len(settings, config)
    return Checkpoint(folder, identity)


def _from_hub(name: str, revision: str | None, download: bool) -> Path:
    """The checkpoint's folder in the hub's cache.

    What is there comes first, so that a rerun needs no network and the weights do not change under the user.
    """
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_SYMLINKS_WARNING", "1")
    from huggingface_hub import try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(name, "config.json", revision=revision)
    except ValueError as error:
        raise UnavailableError(tr("{} is neither a folder nor a name on the model hub.", name)) from error
    if isinstance(cached, str) and not _lacking(Path(cached).parent):
        return Path(cached).parent
    if not download:
        raise UnavailableError(tr("{} is not on this machine.", name))
    return _download(name, revision)


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import constants, snapshot_download

    if os.environ.get("HF_ENDPOINT"):
        # With Xet the weights would come from the hub's own storage, and not from the mirror.
        constants.HF_HUB_DISABLE_XET = True
    note(tr("Downloading {}.", name))
    # The weights come last, so a folder that has them all is whole. Only the hub's first format is fetched.
    for patterns in ([*SMALL_FILES, *VOCABULARIES], *WEIGHTS):
        try:
            folder = Path(snapshot_download(name, revision=revision, allow_patterns=patterns, ignore_patterns="*/*"))
        except Exception as error:  # the hub's client raises many unrelated types, and its HTTP library's too
            cause = shorten(str(error.__cause__ or error).partition("\n")[0], 160)
            raise UnavailableError(
                tr("{} is not a local folder and could not be downloaded ({})", name, cause)
            ) from error
        lacking = _lacking(folder)
        if not lacking:
            return folder
    raise UnavailableError(tr("{} lacks {}.", name, lacking))


def _matching(names: Iterable[str], *patterns: str) -> list[str]:
    return [name for name in names if any(fnmatch(name, pattern) for pattern in patterns)]


def _files(folder: Path) -> dict[str, Path]:
    names = sorted(path.name for path in folder.glob("*"))
    return {name: folder / name for name in _matching(names, *SMALL_FILES, *VOCABULARIES, *WEIGHTS)}


def _lacking(folder: Path) -> str:
    """What the folder lacks to be a checkpoint, in words. For a whole checkpoint it is empty."""
    names = _files(folder)
    needs = {
        "config.json": ("config.json",),
        tr("weights (model.safetensors or pytorch_model.bin)"): WEIGHTS,
        tr("a tokenizer (tokenizer.json or vocab.txt)"): VOCABULARIES,
    }
    lacking = [what for what, patterns in needs.items() if not _matching(names, *patterns)]
    return tr(" and ").join([*lacking, *_missing_shards(folder)])


def weight_files(folder: Path) -> list[Path]:
    """Those of the first format that the folder has, with their index if the model is split over several."""
    files = _files(folder)
    by_format = ([files[name] for name in _matching(files, pattern)] for pattern in WEIGHTS)
    return next(filter(None, by_format), [])


def _missing_shards(folder: Path) -> list[str]:
    """A download may have stopped after the index, or after some of the files that it names."""
    files = weight_files(folder)
    indexes = [path for path in files if path.suffix == ".json"]
    if not indexes:
        return [SHARD.sub("", path.name) + ".index.json" for path in files[:1] if SHARD.search(path.name)]
    try:
        named = set(read_json(indexes[0])["weight_map"].values())
    except (ValueError, KeyError):
        return [indexes[0].name]
    return sorted(named - {path.name for path in files})


def _read_config(folder: Path) -> dict[str, Any]:
    try:
        return read_json(folder / "config.json")
    except ValueError as error:
        raise UserError(tr("{} is not JSON. Fetch the checkpoint's files again.", folder / "config.json")) from error


def _check_tokenizer_is_readable(settings: CheckpointSettings, folder: Path) -> None:
    if not _matching(_files(folder), *PLAIN_VOCABULARIES) and not find_spec("sentencepiece"):
        raise UserError(
            tr(
                "{} has only a SentencePiece tokenizer. To read it, run:\n"
                "  python -m pip install sentencepiece protobuf",
                settings.checkpoint,
            )
        )


def _check_layers(settings: CheckpointSettings, config: dict[str, Any]) -> None:
    layers = _first_present(config, "num_hidden_layers", "n_layers", "num_layers")
    if settings.layers and layers and settings.layers > layers:
        raise UserError(
            tr("params.yaml: `layers` is {}, but {} has only {}.", settings.layers, settings.checkpoint, layers)
        )


def _check_max_len(settings: CheckpointSettings, config: dict[str, Any]) -> None:
    positions = _first_present(config, "max_position_embeddings", "n_positions")
    if not positions:
        return
    if OFFSET_POSITIONS.search(config.get("model_type", "")):
        pad_id = config.get("pad_token_id")
        if pad_id is None:
            pad_id = 1  # these architectures' default
        positions -= pad_id + 1
    if settings.max_len > positions:
        raise UserError(
            tr(
                "params.yaml: `max_len` is {}, but {} reads at most {} tokens.",
                settings.max_len,
                settings.checkpoint,
                positions,
            )
        )


def _first_present(config: dict[str, Any], *names: str) -> int | None:
    """The value of a setting that architectures call by different names."""
    return next((config[name] for name in names if name in config), None)
