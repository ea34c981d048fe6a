"""A trained encoder, and its files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig

from dubclf.classifiers.encoder.device import NO_CARD, card_memory, pick_device
from dubclf.classifiers.encoder.network import Network
from dubclf.classifiers.encoder.pretrained import build_encoder
from dubclf.portable.saved import Saved
from dubclf.portable.schema import Schema, Scores
from dubclf.portable.text import Text
from dubclf.portable.tokens import TextTokenizer
from dubclf.support.language import tr


@dataclass(frozen=True)
class EncoderModel:
    network: Network
    tokenizer: TextTokenizer
    schema: Schema
    # transformers' wrapper of the tokenizer. Only saving needs it.
    stock_tokenizer: Any = None

    def scores(self, texts: Sequence[Text]) -> Scores:
        logits = self.network.score(self.tokenizer(texts))
        return {column.name: matrix for column, matrix in zip(self.schema.columns, logits, strict=True)}

    def count_truncated(self, texts: Sequence[Text]) -> int:
        return sum(self.tokenizer.truncated(texts))

    def save(self, folder: Path) -> dict[str, Any]:
        # Python opens the file, so that any path works on Windows and a full disk is an OSError.
        with (folder / "model.pt").open("wb") as file:
            torch.save({name: weight.cpu() for name, weight in self.network.state_dict().items()}, file)
        self.network.encoder.config.save_pretrained(folder)
        self.stock_tokenizer.save_pretrained(folder)
        return {
            "pooling": self.network.pooling,
            "max_len": self.tokenizer.max_len,
            "prefix": self.tokenizer.prefix,
            "token_types": self.tokenizer.token_types,
        }


def load_encoder(saved: Saved, device: str) -> EncoderModel:
    """The model that `EncoderModel.save` wrote, on this device."""
    folder = saved.folder
    config = saved.config
    schema = saved.schema
    with (folder / "model.pt").open("rb") as file:
        weights = torch.load(file, map_location="cpu", weights_only=True)

    def weights_under(prefix: str) -> dict[str, torch.Tensor]:
        return {name.removeprefix(prefix): weight for name, weight in weights.items() if name.startswith(prefix)}

    encoder_config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    encoder = build_encoder(encoder_config, weights=weights_under("encoder."))
    network = Network(encoder, [len(column.classes) for column in schema.columns], config["pooling"])
    network.heads.load_state_dict(weights_under("heads."))
    with card_memory(tr("while loading the model in {}", folder), NO_CARD):
        network.to(pick_device(device))
    return EncoderModel(network.eval(), TextTokenizer.load(folder, config), schema)
