"""The CUDA lowering: PTX, as strings that the driver compiles when a kernel first runs."""

import re

from llvmlite import ir as llvm

from opwright.ir import Graph
from opwright.targets import lowering_program
from opwright.targets.cuda.kernels import Kernel, elementwise_kernel, row_kernel

# The ops that models apply most to transposed operands. Every strided copy is a cast.
_THOROUGH = re.compile(r"(add|cast|mul|select)_\d")


def _define(module: llvm.Module, name: str, kernel: Kernel, kind: str) -> str:
    symbols = {entry.name: entry.embed(module) for entry in kernel.entries}
    entries = (f'{{"{entry}", {symbol}}}' for entry, symbol in symbols.items())
    fields = ", ".join([*map(str, kernel.figures), *entries])
    return (
        f'extern "C" const char {"[], ".join(symbols.values())}[];\n'
        f"constinit static const cuda::{kind}Kernel {name} = {{\n"
        f"    {{cuda::Launch{kind}Kernel}}, {fields}}};"
    )


def _emit_elementwise(module: llvm.Module, name: str, graph: Graph) -> str:
    kernel = elementwise_kernel(name, graph, thorough=bool(_THOROUGH.match(name)))
    return _define(module, name, kernel, "Elementwise")


def _emit_row_program(module: llvm.Module, name: str, graph: Graph) -> str:
    return _define(module, name, row_kernel(name, graph), "Row")


if __name__ == "__main__":
    lowering_program.run(
        _emit_elementwise,
        "targets/cuda/emitted.h",
        converts_operands=False,
        emit_row_program=_emit_row_program,
        row_workspace="cuda::RowWorkspaceBytes",
    )
