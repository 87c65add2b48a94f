"""For a chip without a lowering: a definition gives its host logic, and no kernel."""

from llvmlite import ir as llvm

from opwright.emit.lowering import NoLoweringError
from opwright.ir import Graph
from opwright.targets import lowering_program


def _emit_nothing(module: llvm.Module, name: str, graph: Graph) -> str:
    raise NoLoweringError


if __name__ == "__main__":
    lowering_program.run(_emit_nothing, "metadef/kernel.h", converts_operands=False)
