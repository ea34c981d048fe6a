"""Training only the embedding rows that the data uses.

AdamW moves a row that never gets a gradient by weight decay alone. So the other rows can wait outside the
optimiser, and be shrunk once at the end: the result is the table that dense training would give.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dubclf.classifiers.encoder.packed import can_pack
from dubclf.portable.schema import Ints
from dubclf.portable.tokens import Tokens


class CompactTable(nn.Module):
    """Stands in for an `nn.Embedding`, and answers to the same ids."""

    slots: Tensor

    def __init__(self, table: nn.Embedding, used: Ints) -> None:
        super().__init__()
        padding = [] if table.padding_idx is None else [table.padding_idx]
        self.used = torch.from_numpy(np.union1d(used, np.array(padding, dtype=np.int64)))
        # A plain tensor, so that it is neither trained nor moved to the device.
        self.full = table.weight.detach()
        self.padding_idx = table.padding_idx
        self.weight = nn.Parameter(self.full[self.used])
        # For each id its row in `weight`, or -1.
        slots = torch.full((len(self.full),), -1)
        slots[self.used] = torch.arange(len(self.used))
        self.register_buffer("slots", slots, persistent=False)
        self.padding_slot = int(slots[padding[0]]) if padding else None

    def forward(self, ids: Tensor) -> Tensor:
        return nn.functional.embedding(self.slots[ids], self.weight, self.padding_slot)

    def expanded(self, decay: float) -> nn.Embedding:
        """The whole table: the trained rows, and the others shrunk by `decay`."""
        weight = self.full * decay
        weight[self.used] = self.weight.detach().cpu()
        return nn.Embedding.from_pretrained(weight, freeze=False, padding_idx=self.padding_idx)


def compact_tables(encoder: Any, used: list[Tokens]) -> None:
    """Swap the encoder's word table, and BERT's position table, for compact ones that serve these tokens."""
    words = encoder.get_input_embeddings()
    # A subclass may do more than look rows up.
    if type(words) is nn.Embedding:
        ids = np.concatenate([tokens.ids for tokens in used] + [[encoder.config.pad_token_id or 0]])
        encoder.set_input_embeddings(CompactTable(words, ids))
    else:
        words.weight = nn.Parameter(words.weight.detach().clone())
    if can_pack(encoder):
        positions = np.arange(max(tokens.lengths.max() for tokens in used))
        encoder.embeddings.position_embeddings = CompactTable(encoder.embeddings.position_embeddings, positions)


def expand_tables(encoder: Any, decay: float) -> None:
    """Give the encoder its whole tables back.

    `decay` is the product of (1 - lr * weight_decay) over the steps that the weights have taken.
    """
    words = encoder.get_input_embeddings()
    if isinstance(words, CompactTable):
        encoder.set_input_embeddings(words.expanded(decay))
    if can_pack(encoder):
        encoder.embeddings.position_embeddings = encoder.embeddings.position_embeddings.expanded(decay)
