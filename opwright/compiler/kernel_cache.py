"""Compiles each distinct program once in a process. No size is part of a kernel."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

from opwright.compiler.device import Device, KernelCode, Program
from opwright.compiler.operations import Fused
from opwright.compiler.tensor_type import TORCH_DTYPES


@dataclass(frozen=True)
class FusedOp:
    op_def: int


class KernelCache:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._ops: dict[object, FusedOp] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._ops)

    def ops(self, kernels: Sequence[Fused]) -> list[FusedOp]:
        keys = [(kernel.program.key, kernel.axes is None) for kernel in kernels]
        with self._lock:
            new = {k: kernel for k, kernel in zip(keys, kernels, strict=True) if k not in self._ops}
            if new:
                assert self._device.lowering is not None
                programs = [Program(each.program, each.axes is not None) for each in new.values()]
                codes = self._device.lowering.compile(programs)
                self._ops.update(zip(new, map(self._define, new.values(), codes), strict=True))
            return [self._ops[key] for key in keys]

    def _define(self, kernel: Fused, code: KernelCode) -> FusedOp:
        values = (*kernel.program.inputs, *kernel.program.outputs)
        types = [TORCH_DTYPES[value.dtype] for value in values]
        rows = "FusedIndexedRows" if kernel.program.reads_positions else "FusedRows"
        tiled_like = "FusedElementwise" if kernel.axes is None else rows
        name = f"Fused<{', '.join(kernel.names)}>"
        return FusedOp(
            self._device.launcher.define_fused_op(
                name, tiled_like, code.handle, code.workspace_function, kernel.compute_type, types
            )
        )
