"""BERT's forward pass for the CPU: the same maths as the stock one, on the stock modules' weights.

Real tokens are packed end to end, so no linear layer sees padding. Under CLS pooling the last layer is computed
for the CLS token alone.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dubclf.classifiers.encoder.attention import AttentionPlan, attend
from dubclf.classifiers.encoder.dropout import Masks
from dubclf.portable.tokens import Tokens


def can_pack(encoder: Any) -> bool:
    config = encoder.config
    absolute_positions = getattr(config, "position_embedding_type", "absolute") == "absolute"
    return config.model_type == "bert" and absolute_positions and not config.is_decoder


def packed_features(encoder: Any, tokens: Tokens, pooling: str) -> Tensor:
    config, layers = encoder.config, encoder.encoder.layer
    masks = Masks(config.hidden_dropout_prob, config.attention_probs_dropout_prob) if encoder.training else Masks(0, 0)
    plan = AttentionPlan(tokens, config.num_attention_heads)
    hidden = _embed(encoder.embeddings, tokens, masks)
    for layer in layers[:-1] if pooling == "cls" else layers:
        hidden = _layer(layer, hidden, plan, masks)
    return _last_layer_for_cls(layers[-1], hidden, tokens, plan, masks) if pooling == "cls" else _mean(hidden, tokens)


def packed_means(encoder: Any, tokens: Tokens) -> list[Tensor]:
    """Each text's mean state after each layer, with no dropout."""
    plan, masks, means = AttentionPlan(tokens, encoder.config.num_attention_heads), Masks(0, 0), []
    hidden = _embed(encoder.embeddings, tokens, masks)
    for layer in encoder.encoder.layer:
        hidden = _layer(layer, hidden, plan, masks)
        means.append(_mean(hidden, tokens))
    return means


def _layer(layer: Any, hidden: Tensor, plan: AttentionPlan, masks: Masks) -> Tensor:
    own = layer.attention.self
    return _finish_layer(layer, hidden, attend(linear(hidden, own.query, own.key, own.value), plan, masks), masks)


def _mean(hidden: Tensor, tokens: Tokens) -> Tensor:
    row_of_token = torch.from_numpy(np.repeat(np.arange(len(tokens)), tokens.lengths))
    sums = hidden.new_zeros(len(tokens), hidden.shape[1]).index_add(0, row_of_token, hidden)
    return sums / torch.from_numpy(tokens.lengths).unsqueeze(1)


def linear(inputs: Tensor, *layers: nn.Linear) -> Tensor:
    """The layers' outputs side by side, from one product."""
    if len(layers) == 1:
        return layers[0](inputs)
    weights, biases = zip(*((layer.weight, layer.bias) for layer in layers), strict=True)
    return functional.linear(inputs, torch.cat(weights), torch.cat(biases))


def _embed(embeddings: Any, tokens: Tokens, masks: Masks) -> Tensor:
    hidden = embeddings.word_embeddings(torch.from_numpy(tokens.ids))
    types = embeddings.token_type_embeddings
    hidden += types(torch.from_numpy(tokens.type_ids)) if tokens.type_ids.any() else types.weight[0]
    hidden += embeddings.position_embeddings(torch.from_numpy(tokens.positions))
    hidden = embeddings.LayerNorm(hidden)
    mask = masks.hidden(hidden.shape)
    return hidden if mask is None else hidden * mask


def _finish_layer(layer: Any, hidden: Tensor, context: Tensor, masks: Masks) -> Tensor:
    hidden = _add_and_norm(layer.attention.output, context, hidden, masks)
    expanded = layer.intermediate.intermediate_act_fn(linear(hidden, layer.intermediate.dense))
    return _add_and_norm(layer.output, expanded, hidden, masks)


def _add_and_norm(output: Any, inputs: Tensor, residual: Tensor, masks: Masks) -> Tensor:
    update, mask = linear(inputs, output.dense), masks.hidden(residual.shape)
    return output.LayerNorm(update.add_(residual) if mask is None else torch.addcmul(residual, update, mask))


def _last_layer_for_cls(layer: Any, hidden: Tensor, tokens: Tokens, plan: AttentionPlan, masks: Masks) -> Tensor:
    """With one query a row, keys and values need not be computed for any token.

    The key projection is applied to the query instead, and the value projection to the attended mix of tokens.
    """
    own, heads = layer.attention.self, plan.heads
    first = hidden.index_select(0, torch.from_numpy(tokens.starts))
    rows, width = first.shape
    size = width // heads
    query = linear(first, own.query).view(rows, heads, size).transpose(0, 1) * size**-0.5
    probes = torch.bmm(query, own.key.weight.view(heads, size, width)).transpose(0, 1)
    # The key's bias shifts all of a query's scores alike, which softmax ignores.
    mixes, totals = [], []
    padded = hidden.index_select(0, plan.token_of_slot).split([group.rows * group.length for group in plan.groups])
    ordered = probes.index_select(0, plan.order).split([group.rows for group in plan.groups])
    for group, states, probe in zip(plan.groups, padded, ordered, strict=True):
        states = states.view(group.rows, group.length, width)
        weights = functional.softmax(torch.baddbmm(group.key_bias[::heads], probe, states.transpose(1, 2)), dim=-1)
        mask = masks.attention(weights.shape)
        weights = weights if mask is None else weights * mask
        mixes.append(torch.bmm(weights, states))
        totals.append(weights.sum(dim=-1, keepdim=True))
    restore = torch.argsort(plan.order)
    mixed, total = torch.cat(mixes).index_select(0, restore), torch.cat(totals).index_select(0, restore)
    values = torch.bmm(mixed.transpose(0, 1), own.value.weight.view(heads, size, width).transpose(1, 2))
    context = values.transpose(0, 1) + total * own.value.bias.view(heads, size)
    return _finish_layer(layer, first, context.reshape(rows, width), masks)
