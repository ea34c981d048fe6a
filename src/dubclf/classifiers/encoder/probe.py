"""Starting each head from a logistic regression on the frozen encoder's features.

A random head spends the first epochs pulling the encoder about. One that is already right lets a short
fit do the encoder good from its first step.
"""

import numpy as np
import torch
from torch import Tensor

from dubclf.classifiers.encoder.network import Network
from dubclf.classifiers.encoder.objective import Objective
from dubclf.portable.tokens import Tokens

# scikit-learn's C, for features that are centred and scaled to a mean variance of one.
INVERSE_PENALTY = 0.02
ITERATIONS = 60


def start_heads_from_probe(network: Network, tokens: Tokens, objective: Objective) -> None:
    features = torch.from_numpy(network.frozen_features(tokens))
    centre = features.mean(dim=0)
    scale = (features - centre).square().mean().sqrt().clamp(min=1e-6)
    features = (features - centre) / scale
    rows = np.arange(len(tokens))
    weights = [torch.zeros(head.target.shape[1], len(centre), requires_grad=True) for head in objective.heads]
    biases = [torch.zeros(len(weight), requires_grad=True) for weight in weights]
    # A multi-label loss is a mean over its classes, so its penalty is too.
    penalties = [
        1
        / (2 * INVERSE_PENALTY * len(weights) * max(int(np.count_nonzero(head.row_weights)), 1))
        / (1 if head.positive_weights is None else head.target.shape[1])
        for head in objective.heads
    ]
    solver = torch.optim.LBFGS([*weights, *biases], max_iter=ITERATIONS, history_size=10, line_search_fn="strong_wolfe")

    def penalised_loss() -> Tensor:
        solver.zero_grad()
        loss = objective.loss(
            [features @ weight.T + bias for weight, bias in zip(weights, biases, strict=True)], rows, rows
        )
        for weight, bias, penalty in zip(weights, biases, penalties, strict=True):
            # The slight penalty on the bias keeps that of a class with no rows finite.
            loss = loss + penalty * (weight.square().sum() + 1e-3 * bias.square().sum())
        loss.backward()
        return loss.detach()

    solver.step(penalised_loss)
    for head, weight, bias in zip(network.heads, weights, biases, strict=True):
        head.load_state_dict({"weight": weight / scale, "bias": bias - weight @ centre / scale})
