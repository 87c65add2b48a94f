"""`torch.<device>`: what PyTorch and its users expect beside `torch.cuda`'s namesakes."""

import contextlib
import types
from typing import Any

import torch

from opwright.device.native import Native

DeviceLike = torch.device | str | int | None

# These need nothing from us but the allocator and guard in the extension.
_FROM_ACCELERATOR = (
    "current_stream",
    "empty_cache",
    "max_memory_allocated",
    "max_memory_reserved",
    "memory_allocated",
    "memory_reserved",
    "memory_stats",
    "reset_accumulated_memory_stats",
    "reset_peak_memory_stats",
    "set_stream",
    "synchronize",
)


class DeviceModule(types.ModuleType):
    Event = torch.Event
    Stream = torch.Stream
    # Without it, torch.utils.checkpoint would replay dropout with other random numbers.
    _initialized = True

    def __init__(self, name: str, native: Native) -> None:
        super().__init__(f"torch.{name}", __doc__)
        self._name = name
        self._native = native
        for function in _FROM_ACCELERATOR:
            setattr(self, function, getattr(torch.accelerator, function))
        self.mem_get_info = torch.accelerator.get_memory_info

    @staticmethod
    def resolve(name: str, device: DeviceLike) -> torch.device:
        """The device with its index, which is the current one's where none is given."""
        device = (
            torch.device(name, device) if isinstance(device, int) else torch.device(device or name)
        )
        if device.type != name:
            raise ValueError(f"expected a device of type {name}, but got {device}")
        index = torch.accelerator.current_device_index() if device.index is None else device.index
        return torch.device(name, index)

    def is_available(self) -> bool:
        return self.device_count() > 0

    def is_initialized(self) -> bool:
        return True

    def device_count(self) -> int:
        return self._native.device_count()

    def current_device(self) -> int:
        return torch.accelerator.current_device_index()

    def set_device(self, device: DeviceLike) -> None:
        torch.accelerator.set_device_index(self.resolve(self._name, device))

    def device(self, device: DeviceLike) -> contextlib.AbstractContextManager[object]:
        """Makes `device` current inside a `with` block. A negative index changes nothing."""
        if isinstance(device, int) and device < 0:
            return contextlib.nullcontext()
        return torch.accelerator.device_index(self.resolve(self._name, device).index)

    def get_device_properties(self, device: DeviceLike = None) -> types.SimpleNamespace:
        """The platform's figures, as tiling reads them."""
        figures = self._native.platform(self.resolve(self._name, device))
        return types.SimpleNamespace(name=f"{self._name} ({figures['architecture']})", **figures)

    def get_device_name(self, device: DeviceLike = None) -> str:
        return str(self.get_device_properties(device).name)

    def default_stream(self, device: DeviceLike = None) -> torch.Stream:
        current = torch.accelerator.current_stream(device)
        return torch.Stream(
            stream_id=0, device_index=current.device_index, device_type=current.device_type
        )

    def stream(self, stream: torch.Stream | None) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext() if stream is None else stream

    def set_per_process_memory_fraction(self, fraction: float, device: DeviceLike = None) -> None:
        """Beyond this share of the device's memory, allocation raises `torch.OutOfMemoryError`."""
        self._native.set_memory_fraction(fraction, self.resolve(self._name, device).index)

    def get_amp_supported_dtype(self) -> list[torch.dtype]:
        return [torch.float16, torch.bfloat16]

    def is_bf16_supported(self) -> bool:
        return True

    @property
    def default_generators(self) -> tuple[torch.Generator, ...]:
        return tuple(map(self._generator, range(self.device_count())))

    def manual_seed(self, seed: int) -> None:
        self._generator(None).manual_seed(int(seed))

    def manual_seed_all(self, seed: int) -> None:
        self._native.seed_every_device(int(seed) % 2**64)

    def seed(self) -> None:
        self._generator(None).seed()

    def initial_seed(self) -> int:
        return self._generator(None).initial_seed()

    def get_rng_state(self, device: DeviceLike = None) -> torch.Tensor:
        return self._generator(device).get_state()

    def set_rng_state(self, new_state: torch.Tensor, device: DeviceLike = None) -> None:
        self._generator(device).set_state(new_state)

    def get_rng_state_all(self) -> list[torch.Tensor]:
        return [generator.get_state() for generator in self.default_generators]

    def set_rng_state_all(self, new_states: list[torch.Tensor]) -> None:
        for generator, state in zip(self.default_generators, new_states, strict=True):
            generator.set_state(state)

    def _generator(self, device: DeviceLike) -> torch.Generator:
        return self._native.default_generator(self.resolve(self._name, device))

    def _is_in_bad_fork(self) -> bool:
        # Seeding asks. The generators live on the host, and the runtime keeps them whole in a fork.
        return False
