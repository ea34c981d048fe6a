from contextlib import AbstractContextManager
from typing import Any

import torch

# Of the memory that is free. The rest is for CUDA's own needs and for the desktop.
USABLE_SHARE = 0.9


def pick_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    return torch.device("cuda:0" if name == "cuda" else name)


def uses_bf16(device: torch.device) -> bool:
    """Only where it is native: emulated, it is many times slower than fp32."""
    if device.type != "cuda":
        return False
    with torch.cuda.device(device):
        return torch.cuda.is_bf16_supported(including_emulation=False)


def autocast(device: torch.device) -> AbstractContextManager[Any]:
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=uses_bf16(device))


def cap_to_free_memory(device: torch.device) -> None:
    """On Windows a full card spills into system memory and crawls. Under a cap it raises an error instead."""
    torch.cuda.empty_cache()
    free, total = torch.cuda.mem_get_info(device)
    ours = torch.cuda.memory_reserved(device)
    torch.cuda.set_per_process_memory_fraction(min(1.0, (ours + USABLE_SHARE * free) / total), device)


def describe(device: torch.device) -> str:
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
    return f"{name}, {'bf16' if uses_bf16(device) else 'fp32'}"
