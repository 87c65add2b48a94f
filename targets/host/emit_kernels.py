"""The host's lowering: one loop for each instruction set."""

from llvmlite import ir as llvm

from opwright.ir import Graph
from targets import lowering_program
from targets.host.elementwise_loop import emit_elementwise_loop
from targets.host.machine import INSTRUCTION_SETS, symbol


def _emit_kernel(module: llvm.Module, name: str, graph: Graph) -> str:
    for isa in INSTRUCTION_SETS:
        emit_elementwise_loop(module, name, graph, isa)
    loops = ", ".join(symbol(name, isa) for isa in INSTRUCTION_SETS)
    return (
        f'extern "C" host::ElementwiseLoop {loops};\n'
        f"static const host::ElementwiseKernel {name} = {{\n"
        f"    {{host::RunElementwiseBlock}}, {{{loops}}}}};"
    )


if __name__ == "__main__":
    lowering_program.run(_emit_kernel, "targets/host/elementwise.h", converts_operands=True)
