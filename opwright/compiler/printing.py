"""A graph as text, and for Graphviz."""

import json
from collections.abc import Sequence

from opwright.compiler.graph import Graph, Node
from opwright.compiler.operations import Call, Fused, Partition, PythonCall, Transform
from opwright.compiler.values import Argument, Buffer, Packed, Scalar, Value, View, values_in

_COLORS = {
    Call: "mistyrose",
    PythonCall: "mistyrose",
    Fused: "palegreen",
    Partition: "lightblue",
    Transform: "lightyellow",
}


class Printer:
    """Numbers values in the order in which they are defined."""

    def __init__(self, graph: Graph) -> None:
        made = (output for node in graph.nodes for output in node.outputs if output is not None)
        self._graph = graph
        self._numbers = {v: i for i, v in enumerate([*graph.inputs, *graph.constants, *made])}

    def graph(self) -> str:
        graph = self._graph
        return "\n  ".join(
            [
                f"graph({', '.join(map(self.declaration, graph.inputs))}):",
                *(f"{self.declaration(buffer)} = constant" for buffer in graph.constants),
                *map(self.node, graph.nodes),
                f"return {self.argument(graph.outputs)}",
            ]
        )

    def node(self, node: Node) -> str:
        text = f"{node.op}{self.argument(node.arguments)}"
        if node.outputs:
            text = f"{', '.join(map(self.declaration, node.outputs))} = {text}"
        if isinstance(node.op, Fused):
            written = [store.base for store in node.op.stores if store.base not in node.outputs]
            text += f" writes {self.argument(tuple(written))}" * bool(written)
        if node.kernel is not None:
            sizes = [size for size in node.kernel.group_sizes or () if size is not None]
            text += f" groups={sizes}" * bool(sizes) + " backed off" * node.kernel.backed_off
        return text

    def declaration(self, value: Value | None) -> str:
        if value is None:
            return "_"
        if isinstance(value, Buffer):
            return f"{self.argument(value)}: {value.type}"
        if isinstance(value, Scalar):
            return f"{self.argument(value)}: {value.size or value.kind.__name__}"
        return f"{self.argument(value)}: tuple[{len(value.elements)}]"

    def argument(self, argument: Argument) -> str:
        if isinstance(argument, tuple):
            return f"({', '.join(map(self.argument, argument))})"
        if isinstance(argument, View) and not argument.is_whole:
            offset = "" if argument.offset == 0 else f" + {argument.offset}"
            return f"{self.argument(argument.base)}{offset} as {argument.type}"
        if isinstance(argument, Buffer | View | Scalar | Packed):
            return f"%{self._numbers.get(values_in(argument)[0], '?')}"
        return repr(argument) if isinstance(argument, str) else str(argument)


def to_text(graph: Graph) -> str:
    return Printer(graph).graph()


def to_dot(graphs: Sequence[Graph]) -> str:
    lines = ["digraph {", "  node [shape=box, style=filled, fillcolor=white];"]
    for index, graph in enumerate(graphs):
        body = (f"    {line};" for line in _dot_statements(graph, f"g{index}_"))
        lines += [f"  subgraph cluster_{index} {{", *body, "  }"]
    return "\n".join([*lines, "}", ""])


def _dot_statements(graph: Graph, prefix: str) -> list[str]:
    printer = Printer(graph)
    sources: dict[Value | None, str] = {}
    lines: list[str] = []

    def add(label: str, color: str, reads: Argument, makes: Sequence[Value | None]) -> None:
        name = f"{prefix}{len(lines)}"
        lines.append(f"{name} [label={json.dumps(label)}, fillcolor={color}]")
        lines.extend(f"{sources[value]} -> {name}" for value in dict.fromkeys(values_in(reads)))
        sources.update(dict.fromkeys(makes, name))

    for value in (*graph.inputs, *graph.constants):
        add(printer.declaration(value), "white", (), [value])
    for node in graph.nodes:
        parts = [str(node.op), *map(printer.declaration, node.outputs), node.reason]
        color = _COLORS.get(type(node.op), "white")
        add("\n".join(filter(None, parts)), color, node.arguments, node.outputs)
    add("return", "white", graph.outputs, [])
    return lines
