"""Fetching a checkpoint from a hub that is faked here, and what is kept of one."""

import shutil

import huggingface_hub
import pytest
from huggingface_hub import constants
from transformers import BertModel

from dubclf.classifiers.checkpoints import CheckpointSettings, UnavailableError, find_checkpoint

SETTINGS = CheckpointSettings(checkpoint="someone/sharded")


@pytest.fixture
def hub(bert, tmp_path, monkeypatch):
    """Yields the folder in the hub's cache, and for each download whether Xet was off."""
    origin, cached, downloads = tmp_path / "origin", tmp_path / "commit", []
    shutil.copytree(bert, origin, ignore=shutil.ignore_patterns("*.safetensors"))
    BertModel.from_pretrained(bert).save_pretrained(origin, max_shard_size="40KB")

    def download(*_, **__):
        downloads.append(constants.HF_HUB_DISABLE_XET)
        return shutil.copytree(origin, cached, dirs_exist_ok=True)

    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", False)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: str(cached / "config.json"))
    return cached, downloads


@pytest.mark.parametrize("lost", ["model-*.safetensors", "model-00002-*", "*.index.json"])
def test_a_checkpoint_that_has_come_in_part_is_fetched_again(hub, lost):
    cached, downloads = hub
    find_checkpoint(SETTINGS)
    find_checkpoint(SETTINGS)
    for path in cached.glob(lost):
        path.unlink()
    with pytest.raises(UnavailableError):
        find_checkpoint(SETTINGS, download=False)
    find_checkpoint(SETTINGS)
    assert len(downloads) == 2


@pytest.mark.parametrize("mirror", ["", "https://mirror.invalid"])
def test_with_a_mirror_the_weights_do_not_go_round_it(hub, monkeypatch, mirror):
    monkeypatch.setenv("HF_ENDPOINT", mirror)
    find_checkpoint(SETTINGS)
    assert hub[1] == [bool(mirror)]
