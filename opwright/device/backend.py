"""Makes an extension module a PyTorch device, and looks inside it."""

import contextlib
import importlib
import os
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils import backend_registration

from opwright.device import rnn_cells
from opwright.device.device_module import DeviceModule
from opwright.device.explanation import Explanation, Step
from opwright.device.hooks import HookHandle, Hooks, PostHook, PreHook
from opwright.device.native import Native

_registered: list["Backend"] = []


class Backend:
    def __init__(self, name: str, native: Native) -> None:
        self.name = name
        self.native = native
        self.metadef_version = native.metadef_version
        self._hooks = Hooks(native)

    def fallbacks(self) -> Counter[str]:
        """How often each op has run on the CPU since `reset_fallbacks`."""
        return Counter({op: calls for op, (calls, _) in self.native.fallback_totals().items()})

    def reset_fallbacks(self) -> None:
        self.native.reset_fallback_totals()

    @contextlib.contextmanager
    def no_fallback(self) -> Iterator[None]:
        """Inside, an op that would run on the CPU raises NotImplementedError, on any thread."""
        self.native.forbid_fallbacks()
        try:
            yield
        finally:
            self.native.allow_fallbacks()

    def map_host(
        self, tensor: torch.Tensor, device: torch.device | str | int | None = None
    ) -> torch.Tensor:
        """A device tensor on the memory of a CPU tensor, which it keeps alive.

        Synchronize before the host touches memory that queued work uses. The result is outside
        autograd's graph, and `tensor` can no longer grow.
        """
        return self.native.map_host(tensor, DeviceModule.resolve(self.name, device))

    def explain(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
        """Calls `function`, and reports how each op was tiled or that it fell back."""
        start = self.native.start_trace()
        try:
            result = function(*args, **kwargs)
        finally:
            entries = self.native.stop_trace(start)
        return Explanation(result, tuple(Step(**entry) for entry in entries))

    def op_hook(self, pre: PreHook | None = None, post: PostHook | None = None) -> HookHandle:
        """Calls `pre(name, arguments)` and `post(name, result)` around each op.

        If the op raises, `result` is the exception. The hook lasts until the handle's `remove()`,
        or the end of a `with` block on it.
        """
        return self._hooks.add(pre, post)


def register(name: str) -> Backend:
    """Loads the extension `_torch_<name>` and makes it PyTorch's device of that name."""
    # First, since it raises if another backend has the slot, before ours registers over it.
    backend_registration.rename_privateuse1_backend(name)
    native: Any = importlib.import_module(f"_torch_{name}")
    native.install()
    torch._register_device_module(name, DeviceModule(name, native))
    backend_registration.generate_methods_for_privateuse1_backend(for_storage=True)
    rnn_cells.register()
    torch.distributed.Backend.default_device_backend_map.setdefault(name, "gloo")
    # transformers swaps in kernels from its hub by default, and `model.train()` then raises on any
    # device type that the hub doesn't know.
    os.environ.setdefault("USE_HUB_KERNELS", "NO")
    _registered.append(Backend(name, native))
    return _registered[0]


def registered_backend() -> Backend | None:
    """PyTorch has one slot for an outside device, so there is at most one."""
    return next(iter(_registered), None)
