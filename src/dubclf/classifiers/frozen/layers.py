"""Running the frozen encoder. This is the only module of the kind that imports torch and transformers."""

import copy
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dubclf.classifiers.checkpoints import Checkpoint, CheckpointSettings
from dubclf.classifiers.encoder import pretrained
from dubclf.classifiers.encoder.device import NO_CARD, cap_to_free_memory, card_memory, in_bulk, pick_device, upload
from dubclf.classifiers.encoder.network import as_square, takes_square_mask
from dubclf.classifiers.encoder.packed import can_pack, packed_means
from dubclf.portable.schema import Floats
from dubclf.portable.tokens import TextTokenizer, Tokens
from dubclf.support.language import tr


class LayerMeans(nn.Module):
    """A text's features: the mean of its tokens' states after each quarter of the encoder's layers, side by side.

    With `first_token`, that token's state after the last layer follows them. They are in fp32 on any device.
    `in_model` says that the checkpoint lies in a saved model's folder.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        settings: CheckpointSettings,
        device: str,
        in_model: bool,
        first_token: bool = False,
    ) -> None:
        super().__init__()
        self.first_token = first_token
        self.device = pick_device(device)
        self.encoder = pretrained.open_encoder(checkpoint, settings)
        if in_model:
            # Loaded weights stay mapped from their file, and then Windows could not replace the model's folder.
            self.encoder = copy.deepcopy(self.encoder)
        self.tokenizer = _open_tokenizer(checkpoint, settings, self.encoder.config)
        self.pad_id: int = getattr(self.encoder.config, "pad_token_id", 0) or 0
        pretrained.check_vocabulary(self.tokenizer, self.encoder, settings)
        # Only as a trial run: a mean over the tokens serves an encoder that does not look ahead too.
        pretrained.looks_ahead(self.encoder, settings)
        with card_memory(tr("while loading {}", settings.checkpoint), NO_CARD):
            if self.device.type == "cuda" and not in_model:
                cap_to_free_memory(self.device)
            self.to(self.device).eval()

    @torch.no_grad()
    def encode(self, texts: list[str]) -> Floats:
        """The features of the texts, in their order: (texts, features)."""
        tokens = self.tokenizer([(text,) for text in texts])
        with card_memory(tr("while computing features"), NO_CARD):
            [features] = in_bulk(tokens, lambda batch: [self._batch_features(batch)], self.device)
        return features

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """The features of a padded batch by the stock forward pass, which serves any encoder on any device."""
        is_square = self.device.type == "cuda" and takes_square_mask(self.encoder)
        attended = as_square(attention_mask) if is_square else attention_mask
        output = self.encoder(input_ids=input_ids, attention_mask=attended, output_hidden_states=True)
        layer_states = output.hidden_states[1:]  # the first is the embeddings'
        is_token = attention_mask.unsqueeze(-1).float()
        means = [(states * is_token).sum(dim=1) / is_token.sum(dim=1) for states in _after_each_quarter(layer_states)]
        return self._side_by_side(means, layer_states[-1][:, 0])

    def describe_device(self) -> str:
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else "CPU"
        return f"{name}, fp32"

    def _side_by_side(self, means: list[Tensor], first_states: Tensor) -> Tensor:
        return torch.cat([*means, first_states] if self.first_token else means, dim=1)

    def _batch_features(self, tokens: Tokens) -> Tensor:
        if self.device.type == "cpu" and can_pack(self.encoder):
            means, first_states = packed_means(self.encoder, tokens)
            return self._side_by_side(_after_each_quarter(means), first_states)
        padded = tokens.padded(self.pad_id)
        inputs = upload(np.stack([padded.ids, padded.attention_mask]), self.device)
        return self(*inputs)


def _open_tokenizer(checkpoint: Checkpoint, settings: CheckpointSettings, encoder_config: Any) -> TextTokenizer:
    """The checkpoint's tokenizer.json as it stands, unless it has none or the settings change its casing.

    Reading that file is much quicker than having transformers build the tokenizer.
    """
    if settings.lowercase is None and settings.strip_accents is None:
        with suppress(OSError, ValueError):
            return TextTokenizer.load(checkpoint.folder, settings.model_dump() | {"token_types": False})
    stock_tokenizer = pretrained.open_stock_tokenizer(checkpoint, settings)
    return pretrained.as_text_tokenizer(stock_tokenizer, encoder_config, settings)


def _after_each_quarter(by_layer: Sequence[Tensor]) -> list[Tensor]:
    """Of 12 layers, the items of layers 3, 6, 9 and 12. Of four or fewer, all of them."""
    layer_numbers = {math.ceil(len(by_layer) * quarter / 4) for quarter in (1, 2, 3, 4)}
    return [by_layer[number - 1] for number in sorted(layer_numbers)]
