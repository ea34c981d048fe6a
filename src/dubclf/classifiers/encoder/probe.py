"""Starting each head from a logistic regression on the frozen encoder's features.

A random head spends the first epochs pulling the encoder about. One that is already right lets a short
fit do the encoder good from its first step.
"""

import numpy as np
import torch
from torch import Tensor

from dubclf.classifiers.encoder.network import Network
from dubclf.classifiers.encoder.objective import Head, Objective
from dubclf.portable.tokens import Tokens

# scikit-learn's C, for features that are centred and scaled to a mean variance of one.
INVERSE_PENALTY = 0.02
ITERATIONS = 60


def start_heads_from_probe(network: Network, tokens: Tokens, objective: Objective) -> None:
    """Set the network's heads to a linear probe: L2-penalised logistic regression, fitted by L-BFGS."""
    features = torch.from_numpy(network.frozen_features(tokens))
    centre = features.mean(dim=0)
    scale = (features - centre).square().mean().sqrt().clamp(min=1e-6)
    features = (features - centre) / scale
    rows = np.arange(len(tokens))
    weights = [torch.zeros(head.target.shape[1], len(centre), requires_grad=True) for head in objective.heads]
    biases = [torch.zeros(len(weight), requires_grad=True) for weight in weights]
    penalties = [_l2_penalty(head, len(objective.heads)) for head in objective.heads]
    solver = torch.optim.LBFGS([*weights, *biases], max_iter=ITERATIONS, history_size=10, line_search_fn="strong_wolfe")

    def penalised_loss() -> Tensor:
        solver.zero_grad()
        logits = [features @ weight.T + bias for weight, bias in zip(weights, biases, strict=True)]
        loss = objective.loss(logits, rows, rows)
        for weight, bias, penalty in zip(weights, biases, penalties, strict=True):
            # The slight penalty on the bias keeps that of a class with no rows finite.
            loss = loss + penalty * (weight.square().sum() + 1e-3 * bias.square().sum())
        loss.backward()
        return loss.detach()

    solver.step(penalised_loss)
    # The heads get raw features, so the centring and scaling go into their weights.
    for head, weight, bias in zip(network.heads, weights, biases, strict=True):
        head.load_state_dict({"weight": weight / scale, "bias": bias - weight @ centre / scale})


def _l2_penalty(head: Head, column_count: int) -> float:
    """The factor of a head's squared weights. The loss is a mean over columns and rows, so this is divided by both."""
    labelled_rows = max(int(np.count_nonzero(head.row_weights)), 1)
    penalty = 1 / (2 * INVERSE_PENALTY * column_count * labelled_rows)
    if head.positive_weights is None:
        return penalty
    # A multi-label loss is a mean over its classes too.
    return penalty / head.target.shape[1]
