"""The rules that a graph keeps after every pass."""

from collections.abc import Iterator

from opwright.compiler.graph import CompilerError, Graph, Node
from opwright.compiler.operations import Compute, Fused, KernelInfo
from opwright.compiler.printing import Printer
from opwright.compiler.tensor_type import KERNEL_DTYPES
from opwright.compiler.values import ObjectType, Value, View, is_constant, object_type, values_in


def verify(graph: Graph, stage: str) -> None:
    defined: set[Value | None] = {*graph.inputs, *graph.constants}
    for node in graph.nodes:
        for problem in _problems(node, defined, graph.is_typed):
            raise CompilerError(f"after {stage}, `{Printer(graph).node(node)}` {problem}")
        defined.update(filter(None, node.outputs))
    if not defined.issuperset(values_in(graph.outputs)):
        raise CompilerError(f"after {stage}, the graph returns a value that nothing defines")


def _problems(node: Node, defined: set[Value | None], is_typed: bool) -> Iterator[str]:
    if not defined.issuperset(values_in(node.arguments)):
        yield "reads a value before it is defined"
    if not defined.isdisjoint(node.outputs):
        yield "defines a value again"
    if isinstance(node.op, Compute | Fused):
        inputs = node.op.program.inputs
        if len(inputs) != len(node.arguments):
            yield f"has a program of {len(inputs)} inputs"
        for argument, value in zip(node.arguments, inputs, strict=True):
            if isinstance(argument, View) and KERNEL_DTYPES[argument.dtype] is not value.dtype:
                yield f"passes {argument.dtype} where its program reads {value.dtype}"
    if is_typed:
        yield from ["has no kernel"] if node.kernel is None else _mismatches(node, node.kernel)


def _mismatches(node: Node, kernel: KernelInfo) -> Iterator[str]:
    sizes = kernel.group_sizes or (None,) * len(kernel.needs)
    if sum(1 if size is None else size for size in sizes) != len(node.arguments):
        yield "has arguments that its group sizes don't account for"
    arguments = iter(node.arguments)
    for need, size in zip(kernel.needs, sizes, strict=True):
        for argument in (next(arguments) for _ in range(1 if size is None else size)):
            current = object_type(argument)
            if size is not None:
                fits = current in (ObjectType.TENSOR, ObjectType.SCALAR)
            elif current is ObjectType.UNFOLDED:
                # A constant is packed once, when the plan is made.
                fits = need.object_type is ObjectType.TUPLE and is_constant(argument)
            else:
                fits = need.object_type in (current, None) or argument is None
            if not fits:
                needed = need.object_type.value if need.object_type else "one value"
                yield f"gets {current.value} where its kernel needs {needed}"
