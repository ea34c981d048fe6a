"""BERT's forward pass for the CPU: the same maths as the stock one, on the stock modules' weights.

Real tokens are packed end to end, so no linear layer sees padding. Under CLS pooling the last layer is computed
for the CLS token alone.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dubclf.classifiers.encoder.attention import AttentionPlan, attend
from dubclf.classifiers.encoder.dropout import Masks
from dubclf.classifiers.encoder.products import linear
from dubclf.portable.tokens import Tokens

# oneDNN compiles its bf16 product anew for each number of rows, and remembers only so many.
TOKEN_GRAIN = 16


def can_pack(encoder: Any) -> bool:
    """Whether it is the plain BERT that this module computes."""
    config = encoder.config
    absolute_positions = getattr(config, "position_embedding_type", "absolute") == "absolute"
    return config.model_type == "bert" and absolute_positions and not config.is_decoder


def packed_features(encoder: Any, tokens: Tokens, pooling: str, in_bf16: bool = False) -> Tensor:
    """A vector per text, (rows, width), with dropout if the encoder is training.

    With `in_bf16` the layers' states and products are in bf16. Attention, pooling and the result stay in fp32.
    """
    rows = len(tokens)
    if in_bf16:
        tokens = _rounded_up(tokens)
    config = encoder.config
    layers = encoder.encoder.layer
    masks = Masks(config.hidden_dropout_prob, config.attention_probs_dropout_prob) if encoder.training else Masks(0, 0)
    plan = AttentionPlan(tokens, config.num_attention_heads)
    hidden = _embed(encoder.embeddings, tokens, masks).to(torch.bfloat16 if in_bf16 else torch.float32)
    for layer in layers[:-1]:
        hidden = _layer(layer, hidden, plan, masks)
    if pooling == "cls":
        return _last_layer_for_cls(layers[-1], hidden, tokens, plan, masks)[:rows].float()
    hidden = _layer(layers[-1], hidden, plan, masks)
    return _mean(hidden.float(), tokens)[:rows]


def _rounded_up(tokens: Tokens) -> Tokens:
    """With filler texts after the real ones, up to a multiple of `TOKEN_GRAIN` tokens."""
    missing = -len(tokens.ids) % TOKEN_GRAIN
    longest = int(tokens.lengths.max())
    lengths = np.diff([*range(0, missing, longest), missing])
    ids, type_ids = (np.pad(values, (0, missing), mode="edge") for values in (tokens.ids, tokens.type_ids))
    return Tokens(ids, type_ids, np.concatenate([tokens.lengths, lengths]))


def packed_means(encoder: Any, tokens: Tokens) -> tuple[list[Tensor], Tensor]:
    """Each text's mean state after each layer, and its first token's after the last. All are (rows, width)."""
    plan = AttentionPlan(tokens, encoder.config.num_attention_heads)
    masks = Masks(0, 0)
    means = []
    hidden = _embed(encoder.embeddings, tokens, masks)
    for layer in encoder.encoder.layer:
        hidden = _layer(layer, hidden, plan, masks)
        means.append(_mean(hidden, tokens))
    return means, hidden[tokens.starts]


def _layer(layer: Any, hidden: Tensor, plan: AttentionPlan, masks: Masks) -> Tensor:
    """The packed states, (tokens, width), after one more layer."""
    attention = layer.attention.self
    context = attend(linear(hidden, attention.query, attention.key, attention.value), plan, masks)
    return _finish_layer(layer, hidden, context, masks)


def _mean(hidden: Tensor, tokens: Tokens) -> Tensor:
    row_of_token = torch.from_numpy(np.repeat(np.arange(len(tokens)), tokens.lengths))
    sums = hidden.new_zeros(len(tokens), hidden.shape[1]).index_add(0, row_of_token, hidden)
    return sums / torch.from_numpy(tokens.lengths).unsqueeze(1)


def _embed(embeddings: Any, tokens: Tokens, masks: Masks) -> Tensor:
    hidden = embeddings.word_embeddings(torch.from_numpy(tokens.ids))
    types = embeddings.token_type_embeddings
    hidden += types(torch.from_numpy(tokens.type_ids)) if tokens.type_ids.any() else types.weight[0]
    hidden += embeddings.position_embeddings(torch.from_numpy(tokens.positions))
    hidden = embeddings.LayerNorm(hidden)
    mask = masks.hidden(hidden.shape)
    return hidden if mask is None else hidden * mask


def _finish_layer(layer: Any, hidden: Tensor, context: Tensor, masks: Masks) -> Tensor:
    """What follows attention in a layer: its output projection, and then the feed-forward block."""
    hidden = _add_and_norm(layer.attention.output, context, hidden, masks)
    expanded = layer.intermediate.intermediate_act_fn(linear(hidden, layer.intermediate.dense))
    return _add_and_norm(layer.output, expanded, hidden, masks)


def _add_and_norm(output: Any, inputs: Tensor, residual: Tensor, masks: Masks) -> Tensor:
    update = linear(inputs, output.dense)
    mask = masks.hidden(residual.shape, residual.dtype)
    if mask is None:
        return output.LayerNorm(update.add_(residual))
    return output.LayerNorm(torch.addcmul(residual, update, mask))


def _last_layer_for_cls(layer: Any, hidden: Tensor, tokens: Tokens, plan: AttentionPlan, masks: Masks) -> Tensor:
    """The last layer's state of each row's CLS token, (rows, width).

    With one query a row, keys and values need not be computed for any token. In each head, for token states x:
    the scores q·(Kx) equal (Kᵀq)·x, so the key projection is applied to the query instead; and the context
    Σ w(Vx + b) equals V(Σ wx) + (Σ w)b, so the value projection is applied to the attended mix of states.
    """
    attention = layer.attention.self
    heads = plan.heads
    cls_states = hidden.index_select(0, torch.from_numpy(tokens.starts))
    rows, width = cls_states.shape
    head_size = width // heads
    # (heads, rows, head size)
    query = linear(cls_states, attention.query).float().view(rows, heads, head_size).transpose(0, 1) * head_size**-0.5
    # Kᵀq, as (rows, heads, width). The key's bias shifts all of a query's scores alike, which softmax ignores.
    wide_queries = torch.bmm(query, attention.key.weight.view(heads, head_size, width)).transpose(0, 1)

    slot_counts = [group.rows * group.length for group in plan.groups]
    states_by_group = hidden.float().index_select(0, plan.token_of_slot).split(slot_counts)
    queries_by_group = wide_queries.index_select(0, plan.order).split([group.rows for group in plan.groups])
    mixes = []
    weight_sums = []
    for group, states, queries in zip(plan.groups, states_by_group, queries_by_group, strict=True):
        states = states.view(group.rows, group.length, width)
        # (rows, heads, length)
        weights = functional.softmax(torch.baddbmm(group.key_bias[::heads], queries, states.transpose(1, 2)), dim=-1)
        mask = masks.attention(weights.shape)
        if mask is not None:
            weights = weights * mask
        mixes.append(torch.bmm(weights, states))
        # After dropout this is not 1.
        weight_sums.append(weights.sum(dim=-1, keepdim=True))

    batch_order = torch.argsort(plan.order)
    mix = torch.cat(mixes).index_select(0, batch_order)
    weight_sum = torch.cat(weight_sums).index_select(0, batch_order)
    values = torch.bmm(mix.transpose(0, 1), attention.value.weight.view(heads, head_size, width).transpose(1, 2))
    context = values.transpose(0, 1) + weight_sum * attention.value.bias.view(heads, head_size)
    return _finish_layer(layer, cls_states, context.reshape(rows, width).to(hidden.dtype), masks)
