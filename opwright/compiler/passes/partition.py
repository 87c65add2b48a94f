"""Hands matrix products and convolutions, with their epilogues, to the target's library."""

from opwright.compiler.device import Partitioner
from opwright.compiler.graph import Graph, Node
from opwright.compiler.operations import Partition
from opwright.compiler.values import View


def partition(graph: Graph, partitioner: Partitioner) -> None:
    replaced: dict[Node, Node | None] = {}
    users = graph.users()
    for run in graph.runs():
        for claim in partitioner.partition(graph, run, users):
            names = tuple(node.target._opname for node in claim.nodes if node.target)
            inputs = tuple(View(each.base, each.type, each.offset) for each in claim.inputs)
            replaced.update(dict.fromkeys(claim.nodes))
            replaced[claim.nodes[-1]] = Node(
                Partition(names, claim.kernel), inputs, tuple(claim.outputs)
            )
    graph.nodes = list(filter(None, (replaced.get(node, node) for node in graph.nodes)))
