"""A CUDA card made of CPU memory: `with SimulatedCard() as card:`.

The card is a set of storages. A tensor in one of them says that it is on cuda:0, cannot be mixed with the others, and
takes up the card's memory until it is freed. The card counts its operations and the times that the host would wait for
it. Its kernels, their speed and their precision are the CPU's.
"""

import weakref
from collections import Counter
from contextlib import ExitStack
from types import SimpleNamespace
from unittest import mock

import torch
from torch.autograd.graph import _engine_run_backward
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import _allowed_determinism_checks_to_fns

DEVICE = torch.device("cuda:0")
TOTAL_BYTES = 16 * 1024**3
WHERE_IT_IS = {"device": DEVICE, "is_cuda": True, "is_cpu": False}
TO_PYTHON = {"item", "tolist", "equal", "nonzero", "__bool__", "__float__", "__index__", "__int__"}
ACROSS_DEVICES = {"__set__", "_has_compatible_shallow_copy_type", "expand_as", "type_as", "view_as"}


def tensors_in(*values):
    return [value for value in tree_leaves(values) if isinstance(value, torch.Tensor)]


class SimulatedCard(ExitStack):
    def __init__(self, free_bytes=12 * 1024**3):
        super().__init__()
        self.free_bytes, self.cap_bytes, self.used_bytes = free_bytes, TOTAL_BYTES, 0
        self.operations, self.waits = 0, Counter()

    def holds(self, tensor):
        return getattr(tensor.untyped_storage(), "card", None) is self

    def take(self, result, apart_from=()):
        for tensor in tensors_in(result):
            if not self.holds(tensor) and not any(tensor is other for other in apart_from):
                storage = tensor.untyped_storage()
                if self.used_bytes + storage.nbytes() > min(self.free_bytes, self.cap_bytes):
                    self.overfull = True
                storage.card = self
                self.used_bytes += storage.nbytes()
                weakref.finalize(storage, self._release, storage.nbytes())
        return result

    def _release(self, size):
        self.used_bytes -= size

    def __enter__(self):
        def constant(value):
            return lambda *_, **__: value

        properties = SimpleNamespace(name="Simulated card", major=12, minor=0, total_memory=TOTAL_BYTES, uuid="b")
        answers = {
            "is_available": True,
            "device_count": 1,
            "get_device_properties": properties,
            "get_arch_list": ["sm_120"],
            "is_current_stream_capturing": False,
            "get_rng_state": torch.empty(0),
        }
        answers |= dict.fromkeys(("current_device", "_exchange_device", "_maybe_exchange_device"), 0)
        answers |= dict.fromkeys(("empty_cache", "set_rng_state"))
        for patch in (
            mock.patch.multiple(
                torch.cuda,
                **{name: constant(value) for name, value in answers.items()},
                mem_get_info=lambda _: (self.free_bytes - self.used_bytes, TOTAL_BYTES),
                memory_reserved=lambda _: self.used_bytes,
                set_per_process_memory_fraction=lambda share, _: setattr(self, "cap_bytes", share * TOTAL_BYTES),
            ),
            mock.patch.object(torch.accelerator, "current_accelerator", constant(None)),
            mock.patch.object(torch, "autocast", _CpuAutocast),
            # Its hooks see a tensor's true device in one pass and the card in the other.
            mock.patch.dict(_allowed_determinism_checks_to_fns, default=lambda tensor: (tensor.shape, tensor.dtype)),
            _Operations(self),
            _PythonCalls(self),
        ):
            self.enter_context(patch)
        return self


class _CpuAutocast(torch.autocast):
    def __init__(self, device_type, *arguments, **options):
        super().__init__("cpu", *arguments, **options)


class _Operations(TorchDispatchMode):
    """Below autograd, so it sees the backward pass too. What is made from the card's tensors is the card's."""

    def __init__(self, card):
        super().__init__()
        self.card = card

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        inputs, result = tensors_in(args, kwargs), operation(*args, **kwargs or {})
        if any(map(self.card.holds, inputs)) and not getattr(self.card, "copying", False):
            self.card.operations += not operation.is_view
            self.card.take(result, apart_from=inputs)
        return result


class _PythonCalls(TorchFunctionMode):
    """What Python code can see of a device: its name, moves, refusals and waits."""

    def __init__(self, card):
        super().__init__()
        self.card = card

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = self._call(function, args, kwargs)
        # Wine does not survive an exception inside the backward pass, so the call around that raises it.
        if torch._C._current_graph_task_id() < 0 and vars(self.card).pop("overfull", False):
            raise torch.OutOfMemoryError("CUDA out of memory")
        return result

    def _call(self, function, args, kwargs):
        card, name, options = self.card, function.__name__, dict(kwargs or {})
        inputs = tensors_in(args, options)
        on_card = any(map(card.holds, inputs))
        if name in ("to", "cpu", "cuda"):
            return self._move(name, *args, **options)
        if name == "backward":
            # Gradient checkpointing runs the layers again in there, and they must see the same card.
            seed = torch.ones_like(args[0])
            with self:
                return _engine_run_backward(
                    args, (seed,), False, False, (), allow_unreachable=True, accumulate_grad=True
                )
        if on_card:
            if name == "__get__" and function.__self__.__name__ in WHERE_IT_IS:
                return WHERE_IT_IS[function.__self__.__name__]
            if name in ("numpy", "__array__"):
                raise TypeError("can't convert cuda:0 device type tensor to numpy")
            mixed = any(tensor.ndim and not card.holds(tensor) for tensor in inputs)
            copies = name == "copy_" or (name in ("__getitem__", "__setitem__") and card.holds(args[0]))
            if mixed and not copies and name not in ACROSS_DEVICES:
                raise RuntimeError(f"{name}: expected all tensors on the same device, but found cuda:0 and cpu")
            if name in TO_PYTHON or (mixed and copies and not options.get("non_blocking")):
                card.waits[name] += 1
            # Each is one kernel on a card, where the CPU would take several.
            if name == "scaled_dot_product_attention":
                options["dropout_p"] = 0.0
            if name == "dropout" and options["training"]:
                return torch.native_dropout(args[0], options["p"], True)[0]
        if name != "_parse_to" and torch.device(options.get("device") or "cpu").type == "cuda":
            return card.take(function(*args, **options | {"device": "cpu"}))
        return function(*args, **options)

    def _move(self, name, tensor, *arguments, **options):
        card, given = self.card, [*arguments, *options.values(), *([name] if name != "to" else [])]
        place = next((value for value in given if isinstance(value, str | torch.device | torch.Tensor)), tensor)
        to_card = card.holds(place) if isinstance(place, torch.Tensor) else torch.device(place).type == "cuda"
        dtype = next((value for value in given if isinstance(value, torch.dtype)), tensor.dtype)
        if to_card == card.holds(tensor):
            return tensor.to(dtype, copy=options.get("copy", False))
        # torch's clipping sorts gradients by their true device, the CPU, and moves its factor there.
        if tensor.ndim and not options.get("non_blocking"):
            card.waits["upload" if to_card else "download"] += 1
        with mock.patch.object(card, "copying", True, create=True):
            moved = tensor.to(dtype, copy=True)
        return card.take(moved) if to_card else moved
