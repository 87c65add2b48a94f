"""Makes an extension module a PyTorch device, and looks inside it."""

import contextlib
import functools
import importlib
import os
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch.utils import backend_registration

from opwright.device import rnn_cells
from opwright.device.device_module import DeviceModule
from opwright.device.explanation import Explanation, Step
from opwright.device.hooks import HookHandle, Hooks, PostHook, PreHook
from opwright.device.loadable import check_loadable
from opwright.device.native import Native

if TYPE_CHECKING:
    from opwright.compiler import Compiler, Device

    Describe = Callable[[Device, Native], Device]

_registered: list["Backend"] = []


class Backend:
    def __init__(self, name: str, native: Native, describe: "Describe | None" = None) -> None:
        self.name = name
        self.native = native
        self.metadef_version = native.metadef_version
        self._hooks = Hooks(native)
        self._describe = describe

    @functools.cached_property
    def compiler(self) -> "Compiler":
        """Loaded on first use, since it imports Dynamo and LLVM."""
        from opwright.compiler import Compiler, Device

        platform = self.native.platform(torch.device(self.name))
        device = Device(self.name, self.native.compiler, platform, host_ops=self.native.host_ops())
        return Compiler(self._describe(device, self.native) if self._describe else device)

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
        """Calls `function`, and reports how each op was tiled or that it fell back.

        If it runs compiled graphs, the report also tells what became of their ops.
        """
        # Nothing is compiled without Dynamo, and an eager program need not wait for it to load.
        may_compile = "torch._dynamo" in sys.modules
        with self.compiler.recording() if may_compile else contextlib.nullcontext(()) as graphs:
            start = self.native.start_trace()
            try:
                result = function(*args, **kwargs)
            finally:
                entries = self.native.stop_trace(start)
        return Explanation(result, tuple(Step(**entry) for entry in entries), tuple(graphs))

    def op_hook(self, pre: PreHook | None = None, post: PostHook | None = None) -> HookHandle:
        """Calls `pre(name, arguments)` and `post(name, result)` around each op.

        If the op raises, `result` is the exception. The hook lasts until the handle's `remove()`,
        or the end of a `with` block on it.
        """
        return self._hooks.add(pre, post)


def register(name: str, describe: "Describe | None" = None) -> Backend:
    """Loads the extension `_torch_<name>` and makes it PyTorch's device of that name.

    Before the first graph is compiled, `describe` may add definitions, a lowering and a partitioner
    to the compiler's device. Without them, compiled graphs launch eager kernels.
    """
    check_loadable(name)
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
    _registered.append(Backend(name, native, describe))
    return _registered[0]


def registered_backend() -> Backend | None:
    """PyTorch has one slot for an outside device, so there is at most one."""
    return next(iter(_registered), None)


def compile_graph(
    module: "torch.fx.GraphModule", example_inputs: Sequence[Any], **settings: object
) -> Callable[..., Any]:
    """What `torch.compile` finds, by an entry point, under the device's name."""
    if settings:
        warnings.warn(f"this backend has no settings, and ignores {settings}", stacklevel=2)
    if not _registered:
        raise RuntimeError("import the device's package before compiling for it")
    return _registered[0].compiler(module, example_inputs)
