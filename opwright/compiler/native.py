"""The compiler's part of a backend's extension module, which runtime/compiled/bindings.cpp defines.

A slot names a register or, if negative, a constant. A size slot names an entry in the table of
sizes. runtime/compiled/*_steps.h say what each step does.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import torch

Geometry = tuple[Sequence[int], Sequence[int], int]
"""The size slots of a tensor's sizes, strides and offset."""

Access = tuple[int, Geometry | None]

Described = tuple[torch.dtype, Sequence[int], Sequence[int], bool]
"""A dtype, sizes (a symbol is -2 or below), numbers ordered as the strides are, and whether it
stands for a Python number."""


class LaunchableOp(Protocol):
    """It lives as long as any plan that launches it."""

    @property
    def op_def(self) -> int:
        """The address of a `metadef::OpDef`. Its one attribute is the epoch of the weights."""
        ...


class NativePlan(Protocol):
    def constant(self, value: object) -> int: ...
    def wrapped_number(self, number: object) -> int: ...
    def argument(self, op: str, overload: str, position: int, value: object) -> int: ...
    def size_from_scalar(self, result: int, scalar: int) -> None: ...
    def size_from_shape(self, result: int, tensor: int, axis: int) -> None: ...
    def size_from_stride(self, result: int, tensor: int, axis: int) -> None: ...
    def scalar_from_size(self, result: int, size: int) -> None: ...
    def size_arithmetic(self, result: int, operation: str, a: int, b: int) -> None: ...
    def make_view(self, result: int, access: Access) -> None: ...
    def allocate(
        self,
        result: int,
        geometry: Geometry,
        dtype: torch.dtype,
        device: torch.device,
        donor: int | None,
    ) -> None: ...
    def conform(self, tensor: int, geometry: Geometry, dtype: torch.dtype) -> None: ...
    def release(self, registers: Sequence[int]) -> None: ...
    def real_make_tuple(self, result: int, elements: Sequence[int], element_type: str) -> None: ...
    def real_tuple_get_item(self, result: int, packed: int, index: int) -> None: ...
    def tuple_to_tensor(self, result: int, packed: int, dtype: torch.dtype) -> None: ...
    def scalar_to_tensor(self, result: int, scalar: int) -> None: ...
    def tensor_to_tuple(self, result: int, tensor: int) -> None: ...
    def tensor_to_scalar(self, result: int, tensor: int) -> None: ...
    def watch_weights(self, weights: Sequence[int]) -> None: ...
    def call_operator(
        self,
        op: str,
        overload: str,
        inputs: Sequence[int],
        group_sizes: Sequence[int | None],
        results: Sequence[int],
    ) -> None: ...
    def call_python(
        self, function: Callable[..., Sequence[Any]], inputs: Sequence[int], results: Sequence[int]
    ) -> None: ...
    def launch(
        self,
        op: LaunchableOp,
        compute_type: torch.dtype,
        operands: Sequence[Access],
        input_count: int,
        cost: int,
        reduced_axes: Sequence[int],
    ) -> None: ...
    def finish(
        self, input_count: int, register_count: int, sizes: Sequence[int], outputs: Sequence[int]
    ) -> None: ...
    def run(self, arguments: list[Any]) -> list[Any]:
        """Empties `arguments`, so that an input can be freed after its last use."""
        ...


class Launcher(Protocol):
    max_operands: int

    def new_plan(self) -> NativePlan: ...
    def infer(
        self, op_host: str, inputs: Sequence[Described]
    ) -> tuple[torch.dtype, list[int], list[int]]:
        """The first output's dtype, sizes, and axes from the fastest (none if it is contiguous)."""
        ...

    def define_fused_op(
        self,
        name: str,
        tiled_like: str,
        handle: int,
        workspace_function: int,
        compute_type: torch.dtype,
        types: Sequence[torch.dtype],
    ) -> int:
        """The address of a `metadef::OpDef`."""
        ...
