"""The matrix products of the linear layers on a CPU, which are most of its work, by the fastest way that it has."""

from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn import functional

from dubclf.classifiers.encoder.device import cpu_capabilities

# On fewer rows, and in a backward pass, the copying that oneDNN needs costs more than it saves.
LEAST_ONEDNN_ROWS = 128


def linear(inputs: Tensor, *layers: nn.Linear) -> Tensor:
    """The layers' outputs side by side, from one product in the precision of `inputs`. The layers stay in fp32."""
    weights: list[Tensor] = [layer.weight for layer in layers]
    biases: list[Tensor] = [layer.bias for layer in layers]
    if inputs.dtype == torch.bfloat16:
        if layers[0] not in _buffers:
            _buffers[layers[0]] = _Buffers(weights)
        return _Bf16Linear.apply(inputs, torch.cat(biases), _buffers[layers[0]])
    weight, bias = (torch.cat(parts) if len(parts) > 1 else parts[0] for parts in (weights, biases))
    if len(inputs) >= LEAST_ONEDNN_ROWS and not torch.is_grad_enabled() and onednn_is_faster():
        return functional.linear(inputs.to_mkldnn(), weight, bias).to_dense()
    return functional.linear(inputs, weight, bias)


@cache
def onednn_is_faster() -> bool:
    """Than MKL, torch's usual library for fp32, which leaves AVX-512 unused on AMD's CPUs."""
    capabilities = cpu_capabilities()
    return bool(capabilities.get("avx512_f")) and "AMD" in str(capabilities.get("cpu_name"))


class _Buffers:
    """For the weights of one product: their joint copy in bf16, and their gradients.

    They last from step to step, since touching fresh memory of that size costs more than the copying.
    """

    def __init__(self, weights: list[Tensor]) -> None:
        self.weights = weights
        self.sizes = list(map(len, weights))
        self.rounded = torch.empty(sum(self.sizes), weights[0].shape[1], dtype=torch.bfloat16)
        self.gradients = list(map(torch.empty_like, weights))


# By the product's first layer.
_buffers: WeakKeyDictionary[nn.Linear, _Buffers] = WeakKeyDictionary()


def free_buffers() -> None:
    _buffers.clear()


class _Bf16Linear(torch.autograd.Function):
    """It gives the weights their gradients itself, as autograd would copy one that is kept elsewhere too."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, bias: Tensor, buffers: _Buffers) -> Tensor:
        for place, weight in zip(buffers.rounded.split(buffers.sizes), buffers.weights, strict=True):
            place.copy_(weight)
        ctx.buffers = buffers
        ctx.save_for_backward(inputs)
        return functional.linear(inputs, buffers.rounded, bias.bfloat16())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        [inputs] = ctx.saved_tensors
        buffers = ctx.buffers
        parts = (gradient.t() @ inputs).split(buffers.sizes)
        for weight, place, part in zip(buffers.weights, buffers.gradients, parts, strict=True):
            weight.grad = place.copy_(part) if weight.grad is None else weight.grad.add_(part)
        return gradient @ buffers.rounded, gradient.sum(dim=0).float(), None
