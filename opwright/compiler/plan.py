"""From a typed graph to the list of steps that the launcher runs.

A value is released after its last use. An elementwise kernel may write over an input that it is
the last to read, which keeps the working set small.
"""

import itertools
from collections import defaultdict
from collections.abc import Sequence

import sympy

from opwright.compiler.device import Device
from opwright.compiler.graph import CompilerError, Graph, Node, call_node
from opwright.compiler.kernel_cache import KernelCache
from opwright.compiler.native import Access, NativePlan
from opwright.compiler.operations import (
    Call,
    Fused,
    Partition,
    PythonCall,
    Transform,
    TransformKind,
)
from opwright.compiler.passes.select_kernels import kernel_for
from opwright.compiler.size_table import SizeTable
from opwright.compiler.values import (
    Argument,
    Buffer,
    Value,
    View,
    is_constant,
    tensors_in,
    values_in,
)


def make_plan(graph: Graph, device: Device, kernels: KernelCache) -> NativePlan:
    if not graph.is_typed:
        raise CompilerError("the launcher takes only a graph whose type transforms are in place")
    return _Planner(graph, device, kernels).finish()


class _Planner:
    def __init__(self, graph: Graph, device: Device, kernels: KernelCache) -> None:
        self.graph = graph
        self.plan = device.launcher.new_plan()
        self.register_numbers = itertools.count()
        self.sizes = SizeTable(self.plan, self._temporary)
        self.slots: dict[Value, int] = {
            value: next(self.register_numbers) for value in graph.inputs
        }
        self.temporaries: list[int] = []
        self.given = {*graph.inputs, *graph.constants}

        fused = {node: node.op for node in graph.nodes if isinstance(node.op, Fused)}
        self.fused_ops = dict(zip(fused, kernels.ops(list(fused.values())), strict=True))
        reads = (graph.outputs, *map(_touched, graph.nodes))
        self.viewed = {each.base for each in tensors_in(reads) if isinstance(each, View)}
        self.last_user: dict[Value | None, Node | None] = (
            dict.fromkeys(graph.inputs, graph.nodes[0]) if graph.nodes else {}
        )
        for node in graph.nodes:
            self.last_user.update(dict.fromkeys((*values_in(_touched(node)), *node.outputs), node))
        self.last_user.update(dict.fromkeys(values_in(graph.outputs)))

    def finish(self) -> NativePlan:
        graph, plan = self.graph, self.plan
        self.slots.update(
            (buffer, plan.constant(tensor)) for buffer, tensor in graph.constants.items()
        )
        self._receive(graph.inputs)
        partitions = (node.arguments for node in graph.nodes if isinstance(node.op, Partition))
        if weights := graph.weights.intersection(values_in(tuple(partitions))):
            plan.watch_weights(sorted(self.slots[weight] for weight in weights))

        dying: defaultdict[Node | None, list[Value]] = defaultdict(list)
        for value, node in self.last_user.items():
            dying[node] += [value] if value is not None else []
        for node in graph.nodes:
            self._add(node)
            released = [*self.temporaries, *(self.slots[value] for value in dying[node])]
            plan.release([slot for slot in released if slot >= 0])
            self.temporaries.clear()
        outputs = list(map(self._slot, graph.outputs))
        plan.finish(len(graph.inputs), next(self.register_numbers), self.sizes.initial, outputs)
        return plan

    def _add(self, node: Node) -> None:
        op = node.op
        if isinstance(op, Fused):
            self._launch_fused(node, op)
        elif isinstance(op, Partition):
            for buffer in node.buffers:
                self._allocate(buffer, None)
            operands = [self._access(each) for each in (*node.arguments, *node.buffers)]
            dtype = node.buffers[0].dtype
            self.plan.launch(op.kernel, dtype, operands, len(node.arguments), 0, ())
        else:
            if isinstance(op, Call):
                self._call(node, op)
            elif isinstance(op, PythonCall):
                self.plan.call_python(op.function, self._slots(node.arguments), self._results(node))
            elif isinstance(op, Transform):
                self._transform(node, op)
            else:
                raise CompilerError(f"the launcher has no step for {op}")
            self._receive(node.outputs)

    def _launch_fused(self, node: Node, op: Fused) -> None:
        donors = self._donors(node, op)
        for store in op.stores:
            if store.base in node.outputs:
                donor = next((each for each in donors if _can_replace(each, store)), None)
                donors = [each for each in donors if each is not donor]
                self._allocate(store.base, self.slots[donor.base] if donor else None)
        operands = [self._access(each) for each in (*node.arguments, *op.stores)]
        self.plan.launch(
            self.fused_ops[node],
            op.compute_type,
            operands,
            len(node.arguments),
            op.program.cost,
            op.axes or (),
        )

    def _donors(self, node: Node, op: Fused) -> list[View]:
        """A row program may pass over an input again after it has stored."""
        views = [each for each in node.arguments if isinstance(each, View) and op.axes is None]
        bases = [view.base for view in views]
        return [
            view
            for view in views
            if self.last_user[view.base] is node
            and view.base not in self.given
            and bases.count(view.base) == 1
        ]

    def _allocate(self, buffer: Buffer, donor: int | None) -> None:
        kind, slot = buffer.type, self._define(buffer)
        self.plan.allocate(slot, self.sizes.geometry(kind), kind.dtype, kind.device, donor)

    def _call(self, node: Node, op: Call) -> None:
        assert node.kernel is not None
        schema = op.target._schema
        group_sizes = node.kernel.group_sizes or (None,) * len(schema.arguments)
        arguments, inputs = iter(node.arguments), []
        for position, size in enumerate(group_sizes):
            if size is not None:
                inputs += self._slots(list(itertools.islice(arguments, size)))
            elif is_constant(argument := next(arguments)):
                inputs.append(
                    self.plan.argument(schema.name, schema.overload_name, position, argument)
                )
            else:
                inputs.append(self._slot(argument))
        self.plan.call_operator(
            schema.name, schema.overload_name, inputs, group_sizes, self._results(node)
        )

    def _transform(self, node: Node, op: Transform) -> None:
        assert node.kernel is not None
        plan, output = self.plan, node.outputs[0]
        if isinstance(output, Buffer) and node.kernel.implementation is not None:
            options = {"dtype": output.dtype, "device": output.type.device}
            call = call_node(node.kernel.implementation, node.arguments, options, node.outputs)
            call.kernel = kernel_for(call)
            assert isinstance(call.op, Call)
            self._call(call, call.op)
            return
        if op.kind is TransformKind.SCALAR_TO_TENSOR and is_constant(node.arguments) and output:
            self.slots[output] = plan.wrapped_number(node.arguments[0])
            return
        inputs, (result,) = self._slots(node.arguments), self._results(node)
        match op.kind:
            case TransformKind.REAL_MAKE_TUPLE:
                plan.real_make_tuple(result, inputs, op.element_type)
            case TransformKind.REAL_TUPLE_GET_ITEM:
                plan.real_tuple_get_item(result, inputs[0], op.index or 0)
            case TransformKind.TUPLE_TO_TENSOR:
                plan.tuple_to_tensor(result, inputs[0], node.buffers[0].dtype)
            case TransformKind.SCALAR_TO_TENSOR:
                plan.scalar_to_tensor(result, inputs[0])
            case TransformKind.TENSOR_TO_TUPLE:
                plan.tensor_to_tuple(result, inputs[0])
            case TransformKind.TENSOR_TO_SCALAR:
                plan.tensor_to_scalar(result, inputs[0])

    def _receive(self, values: Sequence[Value | None]) -> None:
        """Takes in values that the plan did not lay out itself."""
        present = list(filter(None, values))
        for value in present:
            self.sizes.learn(value, self.slots[value])
        for value in present:
            if isinstance(value, Buffer) and value in self.viewed:
                self.plan.conform(self.slots[value], self.sizes.geometry(value.type), value.dtype)

    def _access(self, tensor: Argument) -> Access:
        if isinstance(tensor, View):
            return self.slots[tensor.base], self.sizes.geometry(tensor.type, tensor.offset)
        return self.slots[tensor], None

    def _slots(self, arguments: Sequence[Argument]) -> list[int]:
        return list(map(self._slot, arguments))

    def _slot(self, argument: Argument) -> int:
        if isinstance(argument, Value):
            return self.slots[argument]
        if isinstance(argument, sympy.Expr):
            return self.sizes.register(argument)
        if not isinstance(argument, View):
            return self.plan.constant(argument)
        register = self._temporary()
        self.plan.make_view(register, self._access(argument))
        return register

    def _results(self, node: Node) -> list[int]:
        return [self._temporary() if each is None else self._define(each) for each in node.outputs]

    def _define(self, value: Value) -> int:
        self.slots[value] = next(self.register_numbers)
        return self.slots[value]

    def _temporary(self) -> int:
        self.temporaries.append(next(self.register_numbers))
        return self.temporaries[-1]


def _touched(node: Node) -> tuple[Argument, ...]:
    return (*node.arguments, *node.op.stores) if isinstance(node.op, Fused) else node.arguments


def _can_replace(read: View, store: View) -> bool:
    """Whether each element is stored just where it was read, in a buffer of the same size."""
    is_whole = read.base.type.is_dense and read.base.type.element_count == store.type.element_count
    return is_whole and (read.type, read.offset) == (store.type, 0)
