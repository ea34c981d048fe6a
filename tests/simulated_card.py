"""A CUDA card made of CPU memory: `with SimulatedCard() as card:`.

The card is a set of storages. A tensor in one of them says that it is on cuda:0, cannot be mixed with the others, and
takes up the card's memory until it is freed. The card counts its operations and the times that the host would wait for
it. Its kernels and their precision are the CPU's. Its clock goes by calls from the host and by operations.

It captures and replays graphs by a real card's rules, which `_Graph` lists.
"""

import weakref
from collections import Counter
from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from unittest import mock

import torch
from torch.autograd.graph import _engine_run_backward
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.checkpoint import _allowed_determinism_checks_to_fns

DEVICE = torch.device("cuda:0")
TOTAL_BYTES = 16 * 1024**3
WHERE_IT_IS = {"device": DEVICE, "is_cuda": True, "is_cpu": False}
TO_PYTHON = {"item", "tolist", "equal", "nonzero", "__bool__", "__float__", "__index__", "__int__"}
UPLOADS = {"tensor", "as_tensor"}
# Milliseconds. Launching an operation costs the host far more than a small one costs the card.
CALL_TIME, OPERATION_TIME = 0.02, 0.005
ACROSS_DEVICES = {"__set__", "_has_compatible_shallow_copy_type", "expand_as", "type_as", "view_as"}


def tensors_in(*values):
    return [value for value in tree_leaves(values) if isinstance(value, torch.Tensor)]


class SimulatedCard(ExitStack):
    def __init__(self, free_bytes=12 * 1024**3):
        super().__init__()
        self.free_bytes, self.cap_bytes, self.used_bytes = free_bytes, TOTAL_BYTES, 0
        self.operations, self.waits = 0, Counter()
        # What the host asks for: each operation, copy and replay.
        self.calls = 0
        self.peak_bytes = 0
        self.captures, self.replays = 0, 0
        self.capturing = None

    def wait(self, name):
        self.refuse_while_capturing(name)
        self.waits[name] += 1

    def refuse_while_capturing(self, name):
        if self.capturing:
            raise RuntimeError(f"CUDA error: operation not permitted when stream is capturing ({name})")

    def clock(self):
        return CALL_TIME * self.calls + OPERATION_TIME * self.operations

    @contextmanager
    def capture(self, graph, pool=None, stream=None):
        self.wait("synchronize")
        self.captures += 1
        self.capturing = graph
        try:
            with graph.recording(weakref.WeakSet() if pool is None else pool):
                yield
        finally:
            self.capturing = None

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
                self.peak_bytes = max(self.peak_bytes, self.used_bytes)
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
            "current_stream": _Stream(),
            "stream": nullcontext(),
            "get_rng_state": torch.empty(0),
        }
        answers |= dict.fromkeys(("current_device", "_exchange_device", "_maybe_exchange_device"), 0)
        answers |= dict.fromkeys(("empty_cache", "set_rng_state"))
        for patch in (
            mock.patch.multiple(
                torch.cuda,
                **{name: constant(value) for name, value in answers.items()},
                mem_get_info=lambda _: (self.free_bytes - self.used_bytes, TOTAL_BYTES),
                is_current_stream_capturing=lambda: self.capturing is not None,
                synchronize=lambda *_: self.wait("synchronize"),
                graph=self.capture,
                graph_pool_handle=lambda: weakref.WeakSet(),
                # Classes, since libraries name them in annotations.
                Stream=_Stream,
                CUDAGraph=type("CUDAGraph", (_Graph,), {"card": self}),
                Event=type("Event", (_Event,), {"card": self}),
                max_memory_reserved=lambda _: self.peak_bytes,
                reset_peak_memory_stats=lambda _: setattr(self, "peak_bytes", self.used_bytes),
                get_per_process_memory_fraction=lambda _: self.cap_bytes / TOTAL_BYTES,
                memory_reserved=lambda _: self.used_bytes,
                set_per_process_memory_fraction=lambda share, _: setattr(self, "cap_bytes", share * TOTAL_BYTES),
            ),
            mock.patch.object(torch.accelerator, "current_accelerator", constant(None)),
            mock.patch.object(torch, "autocast", _CpuAutocast),
            # Its hooks see a tensor's true device in one pass and the card in the other.
            mock.patch.dict(_allowed_determinism_checks_to_fns, default=lambda tensor: (tensor.shape, tensor.dtype)),
            mock.patch.object(torch._C, "_group_tensors_by_device_and_dtype", self._grouping()),
            _Operations(self),
            _PythonCalls(self),
        ):
            self.enter_context(patch)
        return self

    def _grouping(self):
        """Optimisers and clipping sort tensors by their device, and would find the true one."""
        group = torch._C._group_tensors_by_device_and_dtype

        def by_device(*arguments):
            groups = group(*arguments).items()
            return {(DEVICE if self.holds(part[0][0][0]) else place, dtype): part for (place, dtype), part in groups}

        return by_device


class _Stream:
    def __init__(self, device=None):
        pass

    def wait_stream(self, other):
        pass


class _Event:
    def __init__(self, enable_timing):
        pass

    def record(self):
        self.time = self.card.clock()

    def elapsed_time(self, later):
        return later.time - self.time


class _Graph:
    """The rules of a CUDA graph.

    - A capture changes nothing, and what it makes holds no values until a replay.
    - A replay repeats the operations on the same memory, with the Python numbers and host tensors of the capture.
    - What one graph makes is overwritten when another of its pool is replayed.
    """

    def __init__(self):
        self.steps = []
        self.made = {}
        self.holds_values = False

    @contextmanager
    def recording(self, pool):
        self.pool = pool
        pool.add(self)
        self.before = {}
        random_state = torch.get_rng_state()
        try:
            yield
        finally:
            with _beneath_the_card():
                for storage, content in self.before.values():
                    storage.copy_(content)
                self.spoil()
            del self.before
            torch.set_rng_state(random_state)

    def record(self, operation, args, kwargs):
        """Run it for its shapes, and note how to take back what it writes."""

        def as_it_is_now(tensor):
            return torch.ops.aten.alias(tensor) if self.card.holds(tensor) else tensor.clone()

        if operation.is_view or torch.Tag.inplace_view in operation.tags:
            return operation(*args, **kwargs)
        given = dict(zip((argument.name for argument in operation._schema.arguments), args, strict=False)) | kwargs
        written = [
            given.get(one.name) for one in operation._schema.arguments if one.alias_info and one.alias_info.is_write
        ]
        for storage in (tensor.untyped_storage() for tensor in tensors_in(written)):
            if id(storage) not in self.made and id(storage) not in self.before:
                self.before[id(storage)] = storage, storage.clone()
        frozen = tree_map_only(torch.Tensor, as_it_is_now, (args, kwargs))
        result = operation(*args, **kwargs)
        old = {id(tensor.untyped_storage()) for tensor in tensors_in(args, kwargs)}
        outputs = [
            None if id(one.untyped_storage()) in old else torch.ops.aten.alias(one) for one in tensors_in(result)
        ]
        self.made |= {id(output.untyped_storage()): output for output in outputs if output is not None}
        self.steps.append((operation, *frozen, outputs))
        return result

    def spoil(self):
        for tensor in self.made.values():
            if tensor.is_floating_point():
                tensor.untyped_storage().fill_(255)  # NaN in every precision
        self.holds_values = False

    def replay(self):
        card = self.card
        card.calls += 1
        card.replays += 1
        card.operations += len(self.steps)
        with _beneath_the_card():
            for other in self.pool:
                if other is not self and other.holds_values:
                    other.spoil()
            for operation, args, kwargs, outputs in self.steps:
                for output, value in zip(outputs, tensors_in(operation(*args, **kwargs)), strict=True):
                    if output is not None:
                        output.copy_(value)
        self.holds_values = True


@contextmanager
def _beneath_the_card():
    with torch._C.DisableTorchFunction(), _disable_current_modes(), torch.no_grad():
        yield


class _CpuAutocast(torch.autocast):
    def __init__(self, device_type, *arguments, **options):
        super().__init__("cpu", *arguments, **options)


class _Operations(TorchDispatchMode):
    """Below autograd, so it sees the backward pass too. What is made from the card's tensors is the card's."""

    def __init__(self, card):
        super().__init__()
        self.card = card

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        card, kwargs = self.card, kwargs or {}
        inputs = tensors_in(args, kwargs)
        # The backward pass makes its own zeros, and asks for them on the gradients' true device.
        is_making = getattr(card, "making", False) or (card.capturing and torch._C._current_graph_task_id() >= 0)
        is_on_card = any(map(card.holds, inputs)) or (is_making and not inputs)
        if not is_on_card or getattr(card, "copying", False):
            return operation(*args, **kwargs)
        card.calls += not operation.is_view
        if card.capturing:
            with torch._C.DisableTorchFunction():
                result = card.capturing.record(operation, args, kwargs)
        else:
            card.operations += not operation.is_view
            result = operation(*args, **kwargs)
        return card.take(result, apart_from=inputs)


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
            if mixed and copies:
                card.refuse_while_capturing("a copy from the host")
            if name in TO_PYTHON or (mixed and copies and not options.get("non_blocking")):
                card.wait(name)
            # Each is one kernel on a card, where the CPU would take several.
            if name == "scaled_dot_product_attention":
                options["dropout_p"] = 0.0
            if name == "dropout" and options["training"]:
                return torch.native_dropout(args[0], options["p"], True)[0]
        if name != "_parse_to" and torch.device(options.get("device") or "cpu").type == "cuda":
            if name in UPLOADS:
                card.refuse_while_capturing("an upload")
            with mock.patch.object(card, "making", True, create=True):
                return card.take(function(*args, **options | {"device": "cpu"}))
        return function(*args, **options)

    def _move(self, name, tensor, *arguments, **options):
        card, given = self.card, [*arguments, *options.values(), *([name] if name != "to" else [])]
        place = next((value for value in given if isinstance(value, str | torch.device | torch.Tensor)), tensor)
        to_card = card.holds(place) if isinstance(place, torch.Tensor) else torch.device(place).type == "cuda"
        dtype = next((value for value in given if isinstance(value, torch.dtype)), tensor.dtype)
        if to_card == card.holds(tensor):
            return tensor.to(dtype, copy=options.get("copy", False))
        card.refuse_while_capturing("an upload" if to_card else "a download")
        card.calls += 1
        if not options.get("non_blocking"):
            card.wait("upload" if to_card else "download")
        with mock.patch.object(card, "copying", True, create=True):
            moved = tensor.to(dtype, copy=True)
        return card.take(moved) if to_card else moved
