"""Rewrites each op that it can as definitions. Any other stays an eager call, with the reason."""

from collections.abc import Sequence

from opwright.compiler.builder import Builder
from opwright.compiler.device import Device
from opwright.compiler.expanders.native import expand_native
from opwright.compiler.expansion import EXPANDERS, Expander
from opwright.compiler.graph import Effect, Graph, Node
from opwright.compiler.operations import Call, GetItem
from opwright.compiler.tensor_type import Format, TensorType
from opwright.compiler.tracing import DeclinedError
from opwright.compiler.values import Argument, Packed, Tensor, Value, View, substitute, values_in


def expand(graph: Graph, device: Device) -> None:
    expansion = _Expansion(graph, device)
    for node in graph.nodes:
        expansion.add(node, within=())
    graph.nodes = expansion.nodes
    graph.outputs = substitute(graph.outputs, expansion.replaced)
    graph.remove_dead_nodes()


class _Expansion:
    def __init__(self, graph: Graph, device: Device) -> None:
        self.graph = graph
        self.device = device
        self.used: set[object] = set(graph.users())
        self.nodes: list[Node] = []
        self.replaced: dict[Value, Argument] = {}

    def add(self, node: Node, within: tuple[object, ...]) -> None:
        """`within` are the ops whose expanders made the node. None of them is expanded again."""
        node.arguments = substitute(node.arguments, self.replaced)
        if isinstance(node.op, GetItem) and isinstance(node.arguments[0], tuple):
            self._replace(node.outputs, [node.arguments[0][node.op.index]])
            return
        if not isinstance(node.op, Call):
            self.nodes.append(node)
            return
        try:
            builder, results = self._expanded(node, within)
        except DeclinedError as reason:
            node.reason = node.reason or str(reason)
            self.nodes.append(node)
            return
        self.graph.constants.update(builder.constants)
        self.used.update(values_in((*results, *(each.arguments for each in builder.nodes))))
        for each in builder.nodes:
            self.add(each, (*within, node.target))
        is_list = len(node.outputs) == 1 and isinstance(node.outputs[0], Packed)
        results = substitute(tuple(results), self.replaced)
        self._replace(node.outputs, [results] if is_list else results)

    def _replace(self, outputs: Sequence[Value | None], results: Sequence[Argument]) -> None:
        pairs = zip(outputs, results, strict=True)
        self.replaced.update((old, new) for old, new in pairs if old is not None)

    def _expanded(
        self, node: Node, within: tuple[object, ...]
    ) -> tuple[Builder, Sequence[Argument]]:
        assert node.target is not None
        if node.effect is Effect.BARRIER:
            raise DeclinedError("it writes a tensor, or finds or checks a size")
        expander = None if node.target in within else EXPANDERS.get(node.target)
        if expander is None and self.device.definition_of(node.target) is None:
            raise DeclinedError("it has no definition and no expander")
        expander = expander or Expander(expand_native)
        builder = Builder(self.graph, self.device, node, self.used)
        for validator in expander.validators:
            if reason := validator(builder):
                raise DeclinedError(reason)
        results = expander.body(builder, *node.arguments)
        results = results if isinstance(results, tuple | list) else [results]
        if len(results) != len(builder.outputs):
            raise DeclinedError(
                f"its expander gave {len(results)} results, not {len(builder.outputs)}"
            )
        unclaimed = {output for each in builder.nodes for output in each.outputs}
        return builder, [_checked(builder, i, each, unclaimed) for i, each in enumerate(results)]


def _checked(
    builder: Builder, index: int, result: Argument, unclaimed: set[Value | None]
) -> Argument:
    """The result as a tensor that shares no memory, and has the very strides that were traced."""
    expected = builder.outputs[index]
    if expected is None or (result is None and not builder.is_used[index]):
        return None
    if not isinstance(result, Tensor) or not isinstance(expected, TensorType):
        raise DeclinedError(f"its expander gave no tensor for result {index}")
    formats = [format for format in Format if result.type.is_in(format)]
    for what, fits in {
        "shape": result.shape == expected.shape,
        "dtype": result.dtype == expected.dtype,
        "format": any(map(expected.is_in, formats)),
    }.items():
        if not fits:
            raise DeclinedError(
                f"its expander gave result {index} the wrong {what}: {result.type}, not {expected}"
            )
    if (
        result.base in unclaimed
        and result.offset == 0
        and result.type.has_strides(expected.strides)
    ):
        unclaimed.remove(result.base)
        if result.type == expected:
            return result
        return View(result.base, expected)
    return builder.copy(result, expected)
