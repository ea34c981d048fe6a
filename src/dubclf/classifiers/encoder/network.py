"""One encoder, pooled, under a linear head per label column."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dubclf.classifiers.encoder.device import NO_CARD, autocast, card_memory, in_bulk, upload, uses_bf16
from dubclf.classifiers.encoder.packed import can_pack, packed_features
from dubclf.portable.schema import Floats
from dubclf.portable.tokens import Tokens
from dubclf.support.language import tr


def takes_square_mask(encoder: Any) -> bool:
    """Whether its mask can be built here. Given a flat one, transformers waits for the card to look for padding."""
    return can_pack(encoder) and encoder.config._attn_implementation == "sdpa"


def as_square(mask: Tensor) -> Tensor:
    """From (rows, length) to (rows, 1, length, length)."""
    return mask.bool()[:, None, None].expand(-1, 1, mask.shape[1], -1)


class Network(nn.Module):
    def __init__(
        self, encoder: Any, class_counts: list[int], pooling: str, head_dropout: float = 0.0, precision: str = "auto"
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.pooling = pooling
        self.allows_bf16 = precision == "auto"
        self.dropout = nn.Dropout(head_dropout)
        self.heads = nn.ModuleList(nn.Linear(encoder.config.hidden_size, classes) for classes in class_counts)

    @property
    def device(self) -> torch.device:
        return next(self.heads.parameters()).device

    def forward(self, tokens: Tokens) -> list[Tensor]:
        return self.logits(self.features(tokens))

    def logits(self, features: Tensor) -> list[Tensor]:
        """For each label column, a matrix of rows by classes."""
        features = self.dropout(features)
        return [head(features) for head in self.heads]

    def features(self, tokens: Tokens, for_training: bool = False) -> Tensor:
        """A vector per text, in fp32 whatever the precision of the encoder.

        A CPU uses bf16 only to train, so that a saved model's answers do not depend on which CPU it has.
        """
        on_cpu = self.device.type == "cpu"
        in_bf16 = self.allows_bf16 and (self.training or for_training or not on_cpu)
        if on_cpu and can_pack(self.encoder):
            return packed_features(self.encoder, tokens, self.pooling, in_bf16 and uses_bf16(self.device))
        ids, mask, type_ids = upload(np.stack(tokens.padded(self.encoder.config.pad_token_id or 0)), self.device)
        square_mask = takes_square_mask(self.encoder)
        with autocast(self.device, in_bf16):
            return self.padded_features(ids, mask, type_ids if tokens.type_ids.any() else None, square_mask)

    def padded_features(self, ids: Tensor, mask: Tensor, type_ids: Tensor | None, square_mask: bool = False) -> Tensor:
        """A vector per text by the stock forward pass, which serves any encoder on any device.

        The inputs are (rows, length). With `square_mask` the encoder is given the mask as (rows, 1, length, length).
        """
        type_inputs = {} if type_ids is None else {"token_type_ids": type_ids}
        attended = as_square(mask) if square_mask else mask
        hidden = self.encoder(input_ids=ids, attention_mask=attended, **type_inputs).last_hidden_state.float()
        if self.pooling == "cls":
            return hidden[:, 0]
        weights = mask.unsqueeze(-1).to(hidden.dtype)
        return (hidden * weights).sum(dim=1) / weights.sum(dim=1)

    def lane_features(self, layout: Tensor, row_count: int) -> Tensor:
        """A vector for each of so many rows, from what `LanePlan.lay_out` gives. One that has no tokens gets zeros."""
        ids, type_ids, positions, owners = layout
        # Each row sees only itself. Padding sees padding, so no token is left with nothing to attend to.
        mask = owners[:, None, :, None] == owners[:, None, None, :]
        with autocast(self.device, self.allows_bf16):
            output = self.encoder(input_ids=ids, attention_mask=mask, token_type_ids=type_ids, position_ids=positions)
        is_pooled = owners.view(1, -1) == torch.arange(row_count, device=self.device)[:, None]
        if self.pooling == "cls":
            is_pooled = is_pooled & (positions.view(1, -1) == 0)
        weights = is_pooled.float()
        return weights @ output.last_hidden_state.float().flatten(0, 1) / weights.sum(dim=1, keepdim=True).clamp(min=1)

    def score(self, tokens: Tokens) -> list[Floats]:
        """For each label column, the logits of any number of rows, with no dropout."""
        return self._evaluate(tokens, self.forward)

    def frozen_features(self, tokens: Tokens) -> Floats:
        """A vector per text, for any number of texts, with no dropout and in the precision of training."""
        return self._evaluate(tokens, lambda batch: [self.features(batch, for_training=True)])[0]

    @torch.no_grad()
    def _evaluate(self, tokens: Tokens, compute: Callable[[Tokens], list[Tensor]]) -> list[Floats]:
        self.eval()
        with card_memory(tr("while scoring texts"), NO_CARD):
            return in_bulk(tokens, compute, self.device)
