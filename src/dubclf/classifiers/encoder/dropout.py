"""Dropout masks from 16 random bits each. torch's own generator costs several times the multiplication."""

import math

import numpy as np
import torch
from torch import Tensor

LEVELS = 2**16


class Masks:
    """Each mask holds 0 for a dropped value and 1 / (1 - rate) for a kept one. None stands for no dropout."""

    def __init__(self, hidden_rate: float, attention_rate: float) -> None:
        self.hidden_rate = hidden_rate
        self.attention_rate = attention_rate
        # Seeded from torch's generator, so that one seed decides a fit.
        seed = int(torch.randint(2**62, ())) if hidden_rate or attention_rate else 0
        self.bits = np.random.SFC64(seed)

    def hidden(self, shape: torch.Size, dtype: torch.dtype = torch.float32) -> Tensor | None:
        return self._draw(shape, self.hidden_rate, dtype)

    def attention(self, shape: torch.Size) -> Tensor | None:
        return self._draw(shape, self.attention_rate, torch.float32)

    def _draw(self, shape: torch.Size, rate: float, dtype: torch.dtype) -> Tensor | None:
        if not rate:
            return None
        size = math.prod(shape)
        dropped_levels = round(rate * LEVELS)
        # Each 64-bit word gives four values their levels.
        kept = self.bits.random_raw(size // 4 + 1).view(np.uint16)[:size] >= dropped_levels
        return torch.from_numpy(kept.view(np.uint8)).to(dtype).mul_(LEVELS / (LEVELS - dropped_levels)).view(shape)
