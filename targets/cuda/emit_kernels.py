"""The CUDA lowering: four PTX entries, with and without vectors and shared tiles."""

from llvmlite import ir as llvm

from opwright.ir import Graph
from targets import lowering_program
from targets.cuda.elementwise_entry import elementwise_entry, tile_side
from targets.cuda.machine import VECTOR_BYTES, Entry


def _lanes(graph: Graph) -> int:
    return VECTOR_BYTES // max(value.dtype.size for value in (*graph.inputs, *graph.outputs))


def entries_of(name: str, graph: Graph) -> list[Entry]:
    """In the order of `ElementwiseKernel`'s fields."""
    lanes = _lanes(graph)
    return [
        elementwise_entry(f"{name}_scalar", graph, 1, None),
        elementwise_entry(f"{name}_vector", graph, lanes, None),
        elementwise_entry(f"{name}_transposing_scalar", graph, 1, tile_side(lanes)),
        elementwise_entry(f"{name}_transposing_vector", graph, lanes, tile_side(lanes)),
    ]


def _emit_kernel(module: llvm.Module, name: str, graph: Graph) -> str:
    entries, lanes = entries_of(name, graph), _lanes(graph)
    symbols = [entry.embed(module) for entry in entries]
    fields = ", ".join(
        f'{{"{entry.name}", {symbol}}}' for entry, symbol in zip(entries, symbols, strict=True)
    )
    return (
        f'extern "C" const char {"[], ".join(symbols)}[];\n'
        f"constinit static const cuda::ElementwiseKernel {name} = {{\n"
        f"    {{cuda::LaunchElementwise}}, {lanes}, {tile_side(lanes)}, {fields}}};"
    )


if __name__ == "__main__":
    lowering_program.run(_emit_kernel, "targets/cuda/elementwise.h", converts_operands=False)
