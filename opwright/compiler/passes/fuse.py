"""Joins definitions into kernels.

Each node in turn joins the groups that produce its inputs, and those that read them too. Nothing
is computed twice: a producer that its consumer broadcasts keeps a kernel of its own, unless it is
a row's result. Every step is bounded by the size of a group, so the pass is linear.
"""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Iterator

from opwright.compiler.alignment import Space, align
from opwright.compiler.graph import Effect, Graph, Node, Users
from opwright.compiler.group import Access, Member, Number, Operand, fused_node, member_for
from opwright.compiler.operations import Compute
from opwright.compiler.values import Argument, Buffer, Tensor, Value, is_constant, values_in
from opwright.ir.value import REDUCTIONS

# Beyond so many primitives a kernel is bound by arithmetic, and only takes longer to compile.
_MOST_STEPS = 384
# A reduction brings loops of its own, and a row program passes few values from one to the next.
_STEPS_OF_A_REDUCTION = 24
_MOST_MEMBERS_WITH_ROWS = 24


def fuse(graph: Graph, operand_limit: int) -> None:
    _inline_fills(graph)
    users = graph.users()
    graph.nodes = [node for run in graph.runs() for node in _Fuser(users, operand_limit).run(run)]


def _inline_fills(graph: Graph) -> None:
    """A tensor that is one number everywhere becomes that number."""
    fills: dict[Buffer, Argument] = {}
    for node in graph.nodes:
        if isinstance(node.op, Compute) and node.op.axes is None:
            node.arguments = tuple(
                fills.get(each.base, each) if isinstance(each, Tensor) else each
                for each in node.arguments
            )
            program = node.op.program
            is_copy = not program.steps and len(node.outputs) == len(node.arguments) == 1
            if is_copy and not isinstance(node.arguments[0], Tensor):
                fills[node.buffers[0]] = node.arguments[0]
    graph.remove_dead_nodes()


class _Unit:
    """What runs as one: a group, or any other node. Each edge leads to a higher stage."""

    def __init__(self, position: int, node: Node | None) -> None:
        self.position = position
        self.node = node
        self.stage = 0
        self.producers: set[_Unit] = set()
        self.consumers: set[_Unit] = set()


class _Group(_Unit):
    def __init__(self, member: Member, space: Space, uses: dict[Buffer, int]) -> None:
        super().__init__(member.position, None)
        self.members = [member]
        self.space = space
        steps = member.op.program.steps
        self.step_count = 1 + sum(
            _STEPS_OF_A_REDUCTION if step.primitive in REDUCTIONS else 1 for step in steps
        )
        self.reads: dict[Operand, int] = defaultdict(int)
        """What it reads from outside, and how often."""
        for read in member.reads:
            if isinstance(read, Access) or not is_constant(read.source):
                self.reads[read] += 1
        self.writes = {write.base: write for write in member.writes if uses[write.base]}
        self.outside_uses = {buffer: uses[buffer] for buffer in self.writes}


class _Fuser:
    def __init__(self, users: Users, operand_limit: int) -> None:
        self.users = users
        self.operand_limit = operand_limit
        self.units: dict[_Unit, None] = {}
        self.producer_of: dict[Value | None, _Unit] = {}
        self.last_reader: dict[Buffer, _Group] = {}

    def run(self, nodes: list[Node]) -> list[Node]:
        last_ordered: list[_Unit] = []
        for position, node in enumerate(nodes):
            if isinstance(node.op, Compute):
                uses = {buffer: len(self.users[buffer]) for buffer in node.buffers}
                group = _Group(*member_for(node, position), uses)
                self._add(group, node, [])
                self._grow(group)
            else:
                unit, is_ordered = _Unit(position, node), node.effect is not Effect.NONE
                self._add(unit, node, last_ordered if is_ordered else [])
                last_ordered = [unit] if is_ordered else last_ordered
        return [self._node(unit) for unit in self._in_order()]

    def _add(self, unit: _Unit, node: Node, after: list[_Unit]) -> None:
        found = (self.producer_of.get(value) for value in values_in(node.arguments))
        unit.producers = {*filter(None, found), *after}
        unit.stage = 1 + max((producer.stage for producer in unit.producers), default=0)
        for producer in unit.producers:
            producer.consumers.add(unit)
        self.producer_of.update(dict.fromkeys(node.outputs, unit))
        self.units[unit] = None

    def _grow(self, group: _Group) -> None:
        member = group.members[0]
        bases = [read.base for read in member.reads if isinstance(read, Access)]
        # The latest producer first: once it has joined, an earlier one that feeds it can too.
        producers = [(base, self.producer_of[base]) for base in bases if base in self.producer_of]
        for base, _ in sorted(producers, key=lambda pair: -pair[1].stage):
            other = self.producer_of[base]
            if isinstance(other, _Group) and other is not group:
                group = self._merged(other, other.writes[base], group) or group
        for base in bases:
            other_reader = self.last_reader.get(base)
            if other_reader in self.units and other_reader is not group:
                assert other_reader is not None
                shared = next(_reads_of(other_reader, base), None)
                if shared is not None and shared.strides and 0 not in shared.strides:
                    group = self._merged(other_reader, shared, group) or group
        self.last_reader.update(dict.fromkeys(bases, group))

    def _merged(self, kept: _Group, anchor: Access, joining: _Group) -> _Group | None:
        """Moves `joining` into `kept`, if it can walk `anchor` in step with it."""
        read = next(_reads_of(joining, anchor.base), None)
        if read is None or read.offset != anchor.offset:
            return None
        if _are_too_large(kept, joining):
            return None
        aligned = align(kept.space, anchor.strides, joining.space, read.strides)
        pair = {kept, joining}
        producers = (kept.producers | joining.producers) - pair
        stage = 1 + max((producer.stage for producer in producers), default=0)
        consumers = itertools.chain(kept.consumers, joining.consumers)
        # A consumer this early might feed the other of the two, and so close a cycle.
        if aligned is None or any(c.stage <= stage and c not in pair for c in consumers):
            return None

        space, *embeddings = aligned
        sides = list(zip((kept, joining), embeddings, strict=True))
        writes = {b: w.within(into) for group, into in sides for b, w in group.writes.items()}
        outside_uses = kept.outside_uses | joining.outside_uses
        reads: dict[Operand, int] = defaultdict(int)
        for group, into in sides:
            for operand, count in group.reads.items():
                moved = operand if isinstance(operand, Number) else operand.within(into)
                if isinstance(moved, Number) or moved.base not in writes:
                    reads[moved] += count
                elif moved == writes[moved.base]:
                    outside_uses[moved.base] -= count
                else:
                    return None
        outside_uses = {buffer: count for buffer, count in outside_uses.items() if count}
        # Tiling learns the length of a row from the tensors.
        if space.reduced is not None and all(isinstance(read, Number) for read in reads):
            return None
        # One more, which a row program may need for `anchor` in group.py.
        if len(reads) + len(outside_uses) + 1 > self.operand_limit:
            return None

        kept.members = [m.within(into) if into else m for g, into in sides for m in g.members]
        kept.space, kept.reads, kept.outside_uses = space, reads, outside_uses
        kept.writes = {buffer: writes[buffer] for buffer in outside_uses}
        kept.step_count += joining.step_count
        kept.position, kept.stage = max(kept.position, joining.position), stage
        self._take_edges(kept, joining)
        return kept

    def _take_edges(self, kept: _Group, gone: _Group) -> None:
        for producer in gone.producers:
            producer.consumers.discard(gone)
            producer.consumers.add(kept)
        for consumer in gone.consumers:
            consumer.producers.discard(gone)
            consumer.producers.add(kept)
        kept.producers = (kept.producers | gone.producers) - {kept}
        kept.consumers |= gone.consumers
        kept.consumers.discard(kept)
        self.producer_of.update(dict.fromkeys(gone.writes, kept))
        for read in gone.reads:
            if isinstance(read, Access) and self.last_reader.get(read.base) is gone:
                self.last_reader[read.base] = kept
        del self.units[gone]

    def _in_order(self) -> Iterator[_Unit]:
        """As near to the original order as the edges allow, which keeps lifetimes short."""
        waiting = {unit: len(unit.producers) for unit in self.units}
        ready = [(unit.position, unit) for unit, count in waiting.items() if count == 0]
        heapq.heapify(ready)
        while ready:
            _, unit = heapq.heappop(ready)
            yield unit
            for consumer in unit.consumers:
                waiting[consumer] -= 1
                if waiting[consumer] == 0:
                    heapq.heappush(ready, (consumer.position, consumer))

    def _node(self, unit: _Unit) -> Node:
        if isinstance(unit, _Group):
            return fused_node(unit.members, unit.space, list(unit.writes), self.operand_limit)
        assert unit.node is not None
        return unit.node


def _are_too_large(*groups: _Group) -> bool:
    has_rows = any(group.space.reduced is not None for group in groups)
    if has_rows and sum(len(group.members) for group in groups) > _MOST_MEMBERS_WITH_ROWS:
        return True
    return sum(group.step_count for group in groups) > _MOST_STEPS


def _reads_of(group: _Group, base: Buffer) -> Iterator[Access]:
    return (read for read in group.reads if isinstance(read, Access) and read.base is base)
