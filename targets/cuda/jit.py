"""The CUDA lowering at run time: the build's emitter, with jit_support.cpp to hold its PTX."""

import ctypes
import itertools
from collections.abc import Sequence

from opwright.compiler import KernelCode, Program
from opwright.targets.cuda.kernels import Kernel, elementwise_kernel, row_kernel


class CudaLowering:
    def __init__(self, extension: ctypes.CDLL) -> None:
        self._extension = extension
        self._numbers = itertools.count()

    def compile(self, programs: Sequence[Program]) -> list[KernelCode]:
        return [self._compile(f"fused_{next(self._numbers)}", program) for program in programs]

    def _compile(self, name: str, program: Program) -> KernelCode:
        if not program.has_rows:
            kernel = elementwise_kernel(name, program.graph, thorough=True)
            return KernelCode(self._define("opwright_define_elementwise_ptx", kernel))
        handle = self._define("opwright_define_row_ptx", row_kernel(name, program.graph))
        workspace = ctypes.cast(self._extension.opwright_row_ptx_workspace_bytes, ctypes.c_void_p)
        return KernelCode(handle, workspace.value or 0)

    def _define(self, function: str, kernel: Kernel) -> int:
        texts = [
            text for entry in kernel.entries for text in (entry.name.encode(), entry.compile())
        ]
        define = self._extension[function]
        define.restype = ctypes.c_void_p
        return int(define(*kernel.figures, (ctypes.c_char_p * len(texts))(*texts)))
