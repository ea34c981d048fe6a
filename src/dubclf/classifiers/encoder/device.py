"""Where tensors live: the choice of device, its precision and its memory."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dubclf.portable.schema import Floats
from dubclf.portable.tokens import Tokens
from dubclf.support import nvidia
from dubclf.support.errors import UserError
from dubclf.support.language import Phrase, tr

# Of the memory that is free. The rest is for CUDA's own needs and for the desktop.
USABLE_SHARE = 0.9
# In a batch that a card only scores, padding included.
CARD_BATCH_TOKENS = 8192
# CUDA and cuBLAS take some memory outside torch's allocator, and report its lack in their own words.
CARD_LACKS_MEMORY = re.compile(
    r"CUDA (error: )?out of memory|cudaErrorMemoryAllocation|CUBLAS_STATUS_(ALLOC_FAILED|NOT_INITIALIZED)"
)
SMALLER_MODEL = Phrase("keep fewer `layers`, or set `runtime.device: cpu`. Finished fits are kept")
SHORTER_ROWS = Phrase("lower `max_len`, or set `runtime.device: cpu`. Finished fits are kept")
NO_CARD = Phrase("or hide it with the environment variable CUDA_VISIBLE_DEVICES=-1")


def pick_device(name: str) -> torch.device:
    """The device of this name, where `auto` is the first card if there is one and otherwise the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    return torch.device("cuda:0" if name == "cuda" else name)


def upload(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """The array as a tensor on the device. A blocking copy would wait for all the work that the card has queued."""
    return torch.from_numpy(array).to(device, non_blocking=True)


def uses_bf16(device: torch.device) -> bool:
    """Whether the device has native bf16. Emulated, it is many times slower than fp32."""
    if device.type != "cuda":
        return device.type == "cpu" and bool(cpu_capabilities().get("avx512_bf16"))
    with torch.cuda.device(device):
        return torch.cuda.is_bf16_supported(including_emulation=False)


def cpu_capabilities() -> Mapping[str, Any]:
    """Empty if torch has no oneDNN to use them with, or is too old to tell them."""
    if not (torch.backends.mkldnn.is_available() and hasattr(torch.cpu, "get_capabilities")):
        return {}
    return torch.cpu.get_capabilities()


def autocast(device: torch.device, wanted: bool = True) -> AbstractContextManager[Any]:
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=wanted and uses_bf16(device))


def cap_to_free_memory(device: torch.device) -> None:
    """Keep this process within the memory that the card has free now.

    On Windows a full card spills into system memory and crawls. Under a cap it raises an error instead.
    """
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats(device)
    free, total = torch.cuda.mem_get_info(device)
    # There torch may not count what other programs hold, and the driver does.
    cards = nvidia.query_cards()
    if len(cards) > 1:  # CUDA may number them otherwise
        cards = nvidia.query_cards(f"--id=GPU-{torch.cuda.get_device_properties(device).uuid}")
    free = min([free, *(card.free_bytes for card in cards)])
    reserved = torch.cuda.memory_reserved(device)
    torch.cuda.set_per_process_memory_fraction(min(1.0, (reserved + USABLE_SHARE * free) / total), device)


def spare_bytes(device: torch.device) -> float:
    """The room under the cap that this process has not needed since the cap was set."""
    total = torch.cuda.get_device_properties(device).total_memory
    return torch.cuda.get_per_process_memory_fraction(device) * total - torch.cuda.max_memory_reserved(device)


def in_bulk(tokens: Tokens, compute: Callable[[Tokens], list[Tensor]], device: torch.device) -> list[Floats]:
    """What `compute` would give for all the texts, as matrices of a row a text. It is given batches of them.

    A card gets a few large batches, and is waited for once. If those do not fit, it gets small ones, as a CPU does.
    """
    if device.type == "cuda":
        with suppress(torch.OutOfMemoryError):
            return _in_large_batches(tokens, compute)
    return tokens.in_batches(lambda batch: [tensor.cpu().numpy() for tensor in compute(batch)])


def _in_large_batches(tokens: Tokens, compute: Callable[[Tokens], list[Tensor]]) -> list[Floats]:
    batches = tokens.batches(CARD_BATCH_TOKENS, most_padding=CARD_BATCH_TOKENS // 4)
    results = [compute(tokens.take(batch)) for batch in batches]
    side_by_side = torch.cat([torch.cat(matrices, dim=1) for matrices in results]).cpu().numpy()
    edges = np.cumsum([matrix.shape[1] for matrix in results[0]])[:-1]
    return np.hsplit(side_by_side[np.argsort(np.concatenate(batches))], edges)


class CardMemoryError(UserError):
    """The card has too little memory."""


def is_lack_of_card_memory(error: BaseException) -> bool:
    return isinstance(error, torch.OutOfMemoryError | CardMemoryError) or bool(CARD_LACKS_MEMORY.search(str(error)))


@contextmanager
def card_memory(doing: str | Phrase, remedy: Phrase) -> Iterator[None]:
    """Turn a lack of memory on the card into a `UserError` that says what it was `doing`, and the `remedy`."""
    try:
        yield
    except RuntimeError as error:
        if not is_lack_of_card_memory(error):
            raise
        raise out_of_memory(doing, remedy) from error


def out_of_memory(doing: str | Phrase, remedy: Phrase) -> CardMemoryError:
    return CardMemoryError(tr("The card ran out of memory {}. Close programs that use it, {}.", doing, remedy))


def describe(device: torch.device, precision: str = "auto") -> str:
    """The device's name and precision, such as `CPU, fp32`."""
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
    return f"{name}, {'bf16' if precision == 'auto' and uses_bf16(device) else 'fp32'}"
