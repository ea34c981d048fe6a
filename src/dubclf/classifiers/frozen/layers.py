"""A text's features: its mean state after each quarter of the encoder's layers. They are in fp32 on any device."""

import copy
import math
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dubclf.classifiers.checkpoints import Checkpoint, CheckpointSettings
from dubclf.classifiers.encoder.device import NO_CARD, cap_to_free_memory, card_memory, pick_device, upload
from dubclf.classifiers.encoder.packed import can_pack, packed_means
from dubclf.classifiers.frozen.bare import bare_bert
from dubclf.portable.schema import Floats
from dubclf.portable.tokens import TextTokenizer, Tokens


class LayerMeans(nn.Module):
    def __init__(
        self, checkpoint: Checkpoint, settings: CheckpointSettings, device: str, in_model: bool, stock: bool = False
    ) -> None:
        """Weights `in_model` are copied: were they mapped from their file, Windows could not replace the folder."""
        super().__init__()
        self.device, tokenizer = pick_device(device), _own_tokenizer(checkpoint, settings)
        is_bare = tokenizer and self.device.type == "cpu" and not stock
        self.encoder: Any = bare_bert(checkpoint.folder, settings.layers, in_model) if is_bare else None
        if tokenizer is None or self.encoder is None:
            from dubclf.classifiers.encoder.pretrained import open_pretrained

            # Not through the cache of checkpoints, as this encoder goes to the card.
            pretrained = open_pretrained.__wrapped__(checkpoint, settings)
            self.encoder = copy.deepcopy(pretrained.encoder) if in_model else pretrained.encoder
            tokenizer = tokenizer or pretrained.tokenizer
        self.tokenizer, self.pad_id = tokenizer, getattr(self.encoder.config, "pad_token_id", 0) or 0
        with card_memory(f"while loading {settings.checkpoint}", NO_CARD):
            if self.device.type == "cuda" and not in_model:
                cap_to_free_memory(self.device)
            self.to(self.device).eval()

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """The stock forward pass, which serves any encoder on any device."""
        states = self.encoder(input_ids=input_ids, attention_mask=attention_mask, output_hidden_states=True)
        weights = attention_mask.unsqueeze(-1).float()
        means = [(state * weights).sum(dim=1) / weights.sum(dim=1) for state in _quarters(states.hidden_states[1:])]
        return torch.cat(means, dim=1)

    @torch.no_grad()
    def of(self, texts: list[str]) -> Floats:
        def compute(tokens: Tokens) -> list[Floats]:
            if self.device.type == "cpu" and can_pack(self.encoder):
                return [torch.cat(_quarters(packed_means(self.encoder, tokens)), dim=1).numpy()]
            return [self(*upload(np.stack(tokens.padded(self.pad_id)[:2]), self.device)).cpu().numpy()]

        with card_memory("while computing features", NO_CARD):
            return self.tokenizer([(text,) for text in texts]).in_batches(compute)[0]

    def describe_device(self) -> str:
        return f"{torch.cuda.get_device_name(self.device) if self.device.type == 'cuda' else 'CPU'}, fp32"


def _own_tokenizer(checkpoint: Checkpoint, settings: CheckpointSettings) -> TextTokenizer | None:
    """The checkpoint's tokenizer.json as it stands, if it has one and the entry does not change its casing."""
    if (settings.lowercase, settings.strip_accents) == (None, None):
        with suppress(OSError, ValueError):
            return TextTokenizer.load(checkpoint.folder, settings.model_dump() | {"token_types": False})
    return None


def _quarters(by_layer: list[Tensor]) -> list[Tensor]:
    return [by_layer[at - 1] for at in sorted({math.ceil(len(by_layer) * part / 4) for part in (1, 2, 3, 4)})]
