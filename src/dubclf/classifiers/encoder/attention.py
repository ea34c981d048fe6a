"""Self-attention over packed tokens. Rows are padded here alone, in a few groups of like length."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dubclf.classifiers.encoder.dropout import Masks
from dubclf.portable.schema import Ints
from dubclf.portable.tokens import Tokens

# A padded row of length L costs about L * (L + COPY_COST), and a further group GROUP_COST, in the same units.
COPY_COST = 40
GROUP_COST = 3000
# On rows too short to fill a vector register, torch's softmax is three times as slow as its parts.
SHORTEST_FOR_SOFTMAX = 16


@dataclass(frozen=True)
class Group:
    """Rows of like length, padded to the longest of them."""

    rows: int
    length: int
    # (rows * heads, 1, length): zero for a real key and minus infinity for padding.
    key_bias: Tensor


class AttentionPlan:
    """Where each token stands in the padded groups. It is made once a batch and serves every layer.

    Rows `a b c` and `d e` are packed as `a b c d e`, and as one group are padded to `a b c / d e d`: padding repeats
    the row's first token, and is then masked. A slot is a place in a group, and a cell is one head of one token.
    Each tensor here is an index for `index_select`, which takes one layout to the other.
    """

    def __init__(self, tokens: Tokens, heads: int) -> None:
        self.heads = heads
        self.groups: list[Group] = []
        longest_first = np.argsort(-tokens.lengths, kind="stable")
        slots = []
        cells = []
        real_cells = []
        for rows in np.split(longest_first, _group_starts(tokens.lengths[longest_first])):
            lengths = tokens.lengths[rows]
            # Both are rows by slots.
            real = np.arange(lengths[0]) < lengths[:, None]
            token_of_slot = tokens.starts[rows][:, None] + np.arange(lengths[0]) * real
            key_bias = np.where(real, 0, -np.inf).astype(np.float32).repeat(heads, axis=0)[:, None]
            self.groups.append(Group(len(rows), int(lengths[0]), torch.from_numpy(key_bias)))
            slots.append(token_of_slot.ravel())
            # Packed cells run by token and then head; padded ones by row, head and slot.
            cells.append((token_of_slot[:, None] * heads + np.arange(heads)[:, None]).ravel())
            real_cells.append(real.repeat(heads, axis=0).ravel())
        to_padded = np.concatenate(cells)
        is_real = np.concatenate(real_cells)
        to_packed = np.empty(len(tokens.ids) * heads, dtype=np.int64)
        to_packed[to_padded[is_real]] = np.flatnonzero(is_real)

        # The batch's rows in the order in which the groups hold them.
        self.order = torch.from_numpy(longest_first)
        self.token_of_slot = torch.from_numpy(np.concatenate(slots))
        # For each padded cell its packed one, and the other way round.
        self.to_padded = torch.from_numpy(to_padded)
        self.to_packed = torch.from_numpy(to_packed)
        self.padding_cells = torch.from_numpy(np.flatnonzero(~is_real))
        # The same for queries, keys and values, which lie side by side when packed and one after another when padded.
        part = np.arange(3)[:, None]
        token, head = divmod(to_padded, heads)
        self.qkv_to_padded = torch.from_numpy(((token * 3 + part) * heads + head).ravel())
        self.qkv_to_packed = torch.from_numpy((to_packed.reshape(-1, 1, heads) + part * len(to_padded)).ravel())

    def by_group(self, cells: Tensor) -> list[Tensor]:
        """Each group's view of the padded cells: from (…, cells, head size) to (…, rows * heads, length, head size)."""
        sizes = [group.rows * self.heads * group.length for group in self.groups]
        parts = zip(self.groups, cells.split(sizes, dim=-2), strict=True)
        return [part.unflatten(-2, (group.rows * self.heads, group.length)) for group, part in parts]


def attend(projected: Tensor, plan: AttentionPlan, masks: Masks) -> Tensor:
    """Each token's context, (tokens, width), by scaled dot-product attention within its row.

    `projected` is (tokens, 3 * width): each token's query, key and value side by side.
    """
    return _Attention.apply(projected.float(), plan, masks).to(projected.dtype)


class _Attention(torch.autograd.Function):
    """The backward pass is written out: autograd would undo each gather with a scatter that is many times slower.

    `weights` are the softmax's, `kept` is what dropout leaves of them, and `d_x` is the loss's gradient in `x`.
    """

    @staticmethod
    def forward(ctx: Any, projected: Tensor, plan: AttentionPlan, masks: Masks) -> Tensor:
        head_size = projected.shape[1] // (3 * plan.heads)
        padded = projected.view(-1, head_size).index_select(0, plan.qkv_to_padded).view(3, -1, head_size)
        context = torch.empty_like(padded[0])
        saved = []
        groups = zip(plan.groups, plan.by_group(padded), plan.by_group(context), strict=True)
        for group, (query, key, value), out in groups:
            weights = _softmax(torch.baddbmm(group.key_bias, query, key.transpose(1, 2), alpha=head_size**-0.5))
            mask = masks.attention(weights.shape)
            kept = weights if mask is None else mask.mul_(weights)
            torch.bmm(kept, value, out=out)
            saved += [weights, kept]
        ctx.plan = plan
        ctx.save_for_backward(padded, *saved)
        return context.index_select(0, plan.to_packed).view(len(projected), -1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        plan = ctx.plan
        padded, *saved = ctx.saved_tensors
        head_size = padded.shape[-1]
        d_context = (
            gradient.reshape(-1, head_size).index_select(0, plan.to_padded).index_fill_(0, plan.padding_cells, 0)
        )
        d_padded = torch.empty_like(padded)
        weights_by_group = saved[::2]
        kept_by_group = saved[1::2]
        groups = zip(
            plan.by_group(padded),
            plan.by_group(d_padded),
            plan.by_group(d_context),
            weights_by_group,
            kept_by_group,
            strict=True,
        )
        for (query, key, value), (d_query, d_key, d_value), d_out, weights, kept in groups:
            torch.bmm(kept.transpose(1, 2), d_out, out=d_value)
            # Softmax's gradient through dropout: with g = d_kept * kept, it is g - weights * sum(g).
            d_scores = torch.bmm(d_out, value.transpose(1, 2)).mul_(kept)
            d_scores.addcmul_(weights, d_scores.sum(dim=-1, keepdim=True), value=-1)
            d_query.baddbmm_(d_scores, key, beta=0, alpha=head_size**-0.5)
            d_key.baddbmm_(d_scores.transpose(1, 2), query, beta=0, alpha=head_size**-0.5)
        return d_padded.view(-1, head_size).index_select(0, plan.qkv_to_packed).view(len(gradient), -1), None, None


def _softmax(scores: Tensor) -> Tensor:
    """Over the last dimension. It may overwrite `scores`."""
    if scores.shape[-1] >= SHORTEST_FOR_SOFTMAX:
        return scores.softmax(dim=-1)
    weights = scores.sub_(scores.amax(dim=-1, keepdim=True)).exp_()
    return weights.div_(weights.sum(dim=-1, keepdim=True))


def _group_starts(lengths: Ints) -> list[int]:
    """Where to cut lengths that descend: wherever the padding saved outweighs the cost of another group."""
    cost = lengths * (lengths + COPY_COST)
    # For a cut at each row: it and all after it are then padded to its length, and not to the first row's.
    savings = (cost[0] - cost) * np.arange(len(lengths), 0, -1)
    cut = int(savings.argmax())
    if savings[cut] <= GROUP_COST:
        return []
    return [*_group_starts(lengths[:cut]), cut, *(cut + start for start in _group_starts(lengths[cut:]))]
