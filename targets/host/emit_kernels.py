"""The host's lowering: loops for each instruction set."""

import functools

from llvmlite import ir as llvm

from opwright.ir import Graph
from opwright.targets import lowering_program
from opwright.targets.host.kernel_emitter import KernelEmitter

_emitter_of = functools.cache(KernelEmitter)


def _emit_elementwise(module: llvm.Module, name: str, graph: Graph) -> str:
    _emitter_of(module).add_elementwise(name, graph)
    return f'extern "C" const host::ElementwiseKernel {name};'


def _emit_row_program(module: llvm.Module, name: str, graph: Graph) -> str:
    _emitter_of(module).add_row_program(name, graph)
    return f'extern "C" const host::RowKernel {name};'


if __name__ == "__main__":
    lowering_program.run(
        _emit_elementwise,
        "targets/host/emitted.h",
        converts_operands=True,
        emit_row_program=_emit_row_program,
        row_workspace="host::RowWorkspaceBytes",
    )
