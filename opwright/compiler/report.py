"""What became of a graph's ops."""

from collections import Counter
from dataclasses import dataclass

from opwright.compiler.graph import Graph
from opwright.compiler.operations import Call, Fused, Partition, PythonCall, Transform
from opwright.compiler.printing import to_text


@dataclass(frozen=True, repr=False)
class Report:
    graph: Graph

    @property
    def partitions(self) -> list[tuple[str, ...]]:
        return [node.op.names for node in self.graph.nodes if isinstance(node.op, Partition)]

    @property
    def fused_groups(self) -> list[tuple[str, ...]]:
        return [node.op.names for node in self.graph.nodes if isinstance(node.op, Fused)]

    @property
    def transforms(self) -> list[str]:
        return [
            node.op.kind.value
            + " (backed off to the host)" * bool(node.kernel and node.kernel.backed_off)
            for node in self.graph.nodes
            if isinstance(node.op, Transform)
        ]

    @property
    def left_out(self) -> list[tuple[str, str]]:
        """Each op that is an eager call, with the reason."""
        eager = (node for node in self.graph.nodes if isinstance(node.op, Call | PythonCall))
        return [(str(node.op), node.reason) for node in eager]

    @property
    def ir(self) -> str:
        return to_text(self.graph)

    def __repr__(self) -> str:
        sections = {
            "partition": map(", ".join, self.partitions),
            "fused": map(", ".join, self.fused_groups),
            "transform": self.transforms,
            "left out": (f"{op}, since {reason}" for op, reason in self.left_out),
        }
        lines = [
            f"{title}: {entry}" + f" ({count} times)" * (count > 1)
            for title, entries in sections.items()
            for entry, count in Counter(entries).items()
        ]
        return "\n  ".join(["compiled graph", *lines])
