"""Mends each argument whose object type is not the one that its kernel needs."""

import dataclasses
from collections.abc import Callable

import sympy
import torch

from opwright.compiler.device import Device
from opwright.compiler.graph import CompilerError, Effect, Graph, Node, call_node
from opwright.compiler.operations import (
    Convert,
    GetItem,
    KernelInfo,
    Need,
    Transform,
    TransformKind,
)
from opwright.compiler.passes.select_kernels import kernel_for
from opwright.compiler.printing import Printer
from opwright.compiler.tensor_type import HOST, TensorType
from opwright.compiler.values import (
    Argument,
    Buffer,
    ObjectType,
    Packed,
    Scalar,
    Tensor,
    Value,
    is_constant,
    leaves,
    object_type,
    value_for,
)

TENSOR, SCALAR, TUPLE, UNFOLDED = ObjectType

# From the lowest category of type promotion. A Python number keeps all of its 64 bits.
_NUMBER_DTYPES: dict[type, torch.dtype] = {
    bool: torch.bool,
    int: torch.int64,
    float: torch.float64,
    complex: torch.complex128,
}


def insert_transforms(graph: Graph, device: Device) -> None:
    mender = _Mender(graph, device)
    for node in graph.nodes:
        mender.mend_node(node)
    graph.nodes, graph.is_typed = mender.nodes, True


class _Mender:
    """Each action takes an argument, the need, and the value to define, if there is one already."""

    def __init__(self, graph: Graph, device: Device) -> None:
        self.graph = graph
        self.device = device
        self.nodes: list[Node] = []
        self.read_back: dict[Tensor, Packed] = {}

    def mend_node(self, node: Node) -> None:
        assert node.kernel is not None
        if isinstance(node.op, Convert):
            self.action(node, node.arguments[0], node.kernel.needs[0])(
                self, node.arguments[0], node.kernel.needs[0], node.outputs[0]
            )
            self.nodes[-1].effect = node.effect
        elif isinstance(node.op, GetItem):
            packed = self.mend(node, node.arguments[0], Need(TUPLE, "number"))
            self.get_item(packed, node.op.index, node.outputs[0]).effect = node.effect
        else:
            needs = node.kernel.needs
            mended = [self.mend(node, *pair) for pair in zip(node.arguments, needs, strict=True)]
            groups = [
                each if need.object_type is UNFOLDED and each is not None else None
                for each, need in zip(mended, needs, strict=True)
            ]
            node.arguments = tuple(
                argument
                for each, group in zip(mended, groups, strict=True)
                for argument in ((each,) if group is None else group)
            )
            if any(group is not None for group in groups):
                sizes = tuple(None if group is None else len(group) for group in groups)
                node.kernel = dataclasses.replace(node.kernel, group_sizes=sizes)
            self.nodes.append(node)
            if node.effect is Effect.BARRIER and node.buffers:
                self.read_back.clear()

    def mend(self, node: Node, argument: Argument, need: Need) -> Argument:
        current, needed = object_type(argument), need.object_type
        if needed is None or argument is None or (current is needed and needed is not UNFOLDED):
            return argument
        if needed is TUPLE and is_constant(argument):
            # A schema's `int[2]` also takes one number, which stands for both.
            return argument if current is UNFOLDED else (argument,)
        return self.action(node, argument, need)(self, argument, need, None)

    def action(self, node: Node, argument: Argument, need: Need) -> "_Action":
        current, needed = object_type(argument), need.object_type
        assert needed is not None
        if (current, needed) not in _ACTIONS:
            raise CompilerError(
                f"`{Printer(self.graph).node(node)}` needs {needed.value} but gets "
                f"{current.value}, and no transform leads from one to the other"
            )
        return _ACTIONS[current, needed]

    def flatten(self, unfolded: Argument, need: Need, into: Value | None) -> Argument:
        parts = (
            self.unpack(leaf, need, None) if isinstance(leaf, Packed) else leaf
            for leaf in leaves(unfolded)
        )
        return tuple(leaves(tuple(parts)))

    def pack(self, unfolded: Argument, need: Need, into: Value | None) -> Argument:
        elements = self.flatten(unfolded, need, None)
        op = Transform(TransformKind.REAL_MAKE_TUPLE, element_type=need.element_type or "number")
        packed = into or Packed(tuple(map(_type_of, elements)))
        kernel = KernelInfo((Need(UNFOLDED),), on_host=True, group_sizes=(len(elements),))
        self.nodes.append(Node(op, elements, (packed,), kernel=kernel))
        return packed

    def pack_to_tensor(self, unfolded: Argument, need: Need, into: Value | None) -> Argument:
        return self.tuple_to_tensor(self.pack(unfolded, Need(TUPLE), None), need, into)

    def unpack(self, packed: Argument, need: Need, into: Value | None) -> Argument:
        items = tuple(map(value_for, packed.elements))
        for index, item in enumerate(items):
            self.get_item(packed, index, item)
        return items

    def tuple_to_tensor(self, packed: Argument, need: Need, into: Value | None) -> Argument:
        kind = max(packed.elements, key=list(_NUMBER_DTYPES).index, default=float)
        # As torch.tensor would have it.
        dtype = torch.get_default_dtype() if kind is float else _NUMBER_DTYPES[kind]
        result = into or Buffer(TensorType.dense([len(packed.elements)], dtype, HOST))
        assert isinstance(result, Buffer)
        return self.to_tensor(TransformKind.TUPLE_TO_TENSOR, packed, result, result.dtype)

    def scalar_to_tensor(self, scalar: Argument, need: Need, into: Value | None) -> Argument:
        kind = _type_of(scalar)
        assert isinstance(kind, type)
        # A kernel takes a number from the host by value.
        result = into or Buffer(TensorType.dense([], _NUMBER_DTYPES[kind], HOST))
        assert isinstance(result, Buffer)
        return self.to_tensor(TransformKind.SCALAR_TO_TENSOR, scalar, result, _NUMBER_DTYPES[kind])

    def tensor_to_tuple(self, tensor: Argument, need: Need, into: Value | None) -> Argument:
        if into is None and tensor in self.read_back:
            return self.read_back[tensor]
        if tensor.rank != 1 or not isinstance(tensor.shape[0], int):
            raise CompilerError(f"only a vector of known length is a tuple, not {tensor.type}")
        packed = into or Packed((_kind_of(tensor.dtype),) * tensor.shape[0])
        assert isinstance(packed, Packed)
        self.read_back[tensor] = packed
        self.add(Transform(TransformKind.TENSOR_TO_TUPLE), tensor, packed)
        return packed

    def tensor_to_scalar(self, tensor: Argument, need: Need, into: Value | None) -> Argument:
        scalar = into or Scalar(_kind_of(tensor.dtype))
        self.add(Transform(TransformKind.TENSOR_TO_SCALAR), tensor, scalar)
        return scalar

    def get_item(self, packed: Argument, index: int, item: Value | None) -> Node:
        return self.add(Transform(TransformKind.REAL_TUPLE_GET_ITEM, index), packed, item)

    def to_tensor(
        self, kind: TransformKind, source: Argument, result: Buffer, host_dtype: torch.dtype
    ) -> Buffer:
        on_host = dataclasses.replace(result.type, dtype=host_dtype, device=HOST)
        if result.type == on_host:
            self.add(Transform(kind), source, result)
        elif implementation := self.device.transform_kernel(kind, result.type):
            self.add(Transform(kind), source, result, on_host=False, implementation=implementation)
        else:
            staged = Buffer(on_host)
            self.add(Transform(kind), source, staged, backed_off=result.type.device != HOST)
            options = {"dtype": result.dtype, "device": result.type.device}
            copy = call_node(torch.ops.aten._to_copy.default, (staged,), options, (result,))
            copy.kernel, copy.reason = kernel_for(copy), f"it follows {kind.value} on the host"
            self.nodes.append(copy)
        return result

    def add(self, op: Transform, source: Argument, result: Value | None, **info: Argument) -> Node:
        kernel = KernelInfo((Need(object_type(source)),), **{"on_host": True, **info})
        self.nodes.append(Node(op, (source,), (result,), kernel=kernel))
        return self.nodes[-1]


_Action = Callable[[_Mender, Argument, Need, Value | None], Argument]

_ACTIONS: dict[tuple[ObjectType, ObjectType], _Action] = {
    (UNFOLDED, UNFOLDED): _Mender.flatten,
    (UNFOLDED, TUPLE): _Mender.pack,
    (UNFOLDED, TENSOR): _Mender.pack_to_tensor,
    (TUPLE, UNFOLDED): _Mender.unpack,
    (TUPLE, TENSOR): _Mender.tuple_to_tensor,
    (SCALAR, TENSOR): _Mender.scalar_to_tensor,
    (TENSOR, TUPLE): _Mender.tensor_to_tuple,
    (TENSOR, SCALAR): _Mender.tensor_to_scalar,
}


def _type_of(argument: Argument) -> "TensorType | type":
    if isinstance(argument, Tensor):
        return argument.type
    if isinstance(argument, Scalar):
        return argument.kind
    return int if isinstance(argument, sympy.Expr) else type(argument)


def _kind_of(dtype: torch.dtype) -> type:
    if dtype.is_complex or dtype.is_floating_point:
        return complex if dtype.is_complex else float
    return bool if dtype is torch.bool else int
