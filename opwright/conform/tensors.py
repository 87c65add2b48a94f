"""Copies a call's arguments to a device exactly, and lays tensors out in awkward ways."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

Layout = Callable[[torch.Tensor], torch.Tensor]


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def tensors_in(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, torch.Tensor)]


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: map_leaves(function, item) for key, item in value.items()}
    if isinstance(value, list):
        return [map_leaves(function, item) for item in value]
    if isinstance(value, tuple) and not isinstance(value, torch.Size):
        return tuple(map_leaves(function, item) for item in value)
    return function(value)


def map_tensors(function: Layout, value: Any) -> Any:
    """A tensor that appears twice is mapped once."""
    mapped = {key: function(t) for key, t in {id(t): t for t in tensors_in(value)}.items()}
    return map_leaves(lambda leaf: mapped.get(id(leaf), leaf), value)


def is_dense(value: Any) -> bool:
    return all(tensor.layout is torch.strided for tensor in tensors_in(value))


def overlaps_itself(tensor: torch.Tensor) -> bool:
    if tensor.is_contiguous():
        return False
    positions = torch.arange(tensor.untyped_storage().nbytes() // tensor.element_size())
    return bool(
        positions.as_strided(tensor.shape, tensor.stride()).unique().numel() < tensor.numel()
    )


def storage_key(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def names_cpu(leaf: Any) -> bool:
    return isinstance(leaf, str | torch.device) and str(leaf) == "cpu"


@dataclass(frozen=True)
class Buffer:
    """The whole storage under one or more arguments."""

    data: torch.Tensor  # Bytes.
    dtype: torch.dtype

    @property
    def was_resized(self) -> bool:
        return self.data.untyped_storage().nbytes() != self.data.numel()


class Replica:
    """Copies of CPU values on a device, with the same strides, offsets, aliasing and lazy bits."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._buffers: dict[int, Buffer] = {}
        self.tensors: dict[int, torch.Tensor] = {}

    @property
    def buffers(self) -> list[Buffer]:
        return list(self._buffers.values())

    def copy(self, value: Any) -> Any:
        """`value` must outlive the replica, which knows its tensors by identity."""
        return map_leaves(self._copy_leaf, value)

    def _copy_leaf(self, leaf: Any) -> Any:
        if isinstance(leaf, torch.Tensor):
            if id(leaf) not in self.tensors:
                self.tensors[id(leaf)] = self._copy_tensor(leaf)
            return self.tensors[id(leaf)]
        return type(leaf)(self._device) if names_cpu(leaf) else leaf

    def _copy_tensor(self, tensor: torch.Tensor) -> torch.Tensor:
        key = storage_key(tensor)
        if key not in self._buffers:
            data = torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())
            self._buffers[key] = Buffer(data.to(self._device, copy=True), tensor.dtype)
        storage: Any = self._buffers[key].data.untyped_storage()
        copy = torch.empty(0, dtype=tensor.dtype, device=self._device)
        copy.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
        if tensor.is_conj():
            torch._C._set_conj(copy, True)
        if tensor.is_neg():
            torch._C._set_neg(copy, True)
        return copy.requires_grad_() if tensor.requires_grad else copy


def poisoned(shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
    """Values that spoil the result of a kernel that reads them."""
    value = math.nan if dtype.is_floating_point or dtype.is_complex else 101
    return torch.full(shape, value, dtype=dtype)


def with_gaps(tensor: torch.Tensor) -> torch.Tensor:
    """The same values in every second element."""
    return poisoned((*tensor.shape, 2), tensor.dtype)[..., 0].copy_(tensor)


def transposed(tensor: torch.Tensor) -> torch.Tensor:
    """The same values, dense, with the order of the dimensions in memory reversed."""
    order = tuple(reversed(range(tensor.dim())))
    return poisoned(tensor.shape[::-1], tensor.dtype).permute(order).copy_(tensor)


def at_offset(tensor: torch.Tensor) -> torch.Tensor:
    """The same values, contiguous, an odd number of elements into a larger storage."""
    margin = 3
    storage = poisoned((tensor.numel() + 2 * margin,), tensor.dtype)
    return storage[margin:-margin].view(tensor.shape).copy_(tensor)
