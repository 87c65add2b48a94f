"""Gives each node a kernel, which states the object types that it needs."""

import functools
from typing import TYPE_CHECKING

import torch
from torch._ops import OpOverload

from opwright.compiler.graph import CompilerError, Graph, Node
from opwright.compiler.operations import (
    Call,
    Compute,
    Convert,
    Fused,
    GetItem,
    KernelInfo,
    Need,
    Partition,
)
from opwright.compiler.values import ObjectType, object_type

if TYPE_CHECKING:
    from torch._C import JitType


def select_kernels(graph: Graph) -> None:
    for node in graph.nodes:
        node.kernel = kernel_for(node)


def kernel_for(node: Node) -> KernelInfo:
    op = node.op
    if isinstance(op, Call):
        return _eager_kernel(op.target)
    if isinstance(op, Fused | Partition):
        return KernelInfo((Need(ObjectType.TENSOR),) * len(node.arguments))
    if isinstance(op, GetItem):
        return KernelInfo((Need(ObjectType.UNFOLDED),), on_host=True)
    if isinstance(op, Convert):
        return KernelInfo((Need(object_type(node.outputs[0])),))
    if isinstance(op, Compute):
        raise CompilerError(f"{op} has no kernel until it is fused")
    return KernelInfo((Need(None),) * len(node.arguments), on_host=True)


@functools.cache
def _eager_kernel(target: OpOverload) -> KernelInfo:
    return KernelInfo(tuple(_need(argument.type) for argument in target._schema.arguments))


def _need(declared: "JitType") -> Need:
    declared = _without_optional(declared)
    if not isinstance(declared, torch.ListType):
        is_tensor = isinstance(declared, torch.TensorType)
        return Need(ObjectType.TENSOR if is_tensor else ObjectType.SCALAR)
    # Each tensor in a list has a life of its own, so it stays a value of its own.
    element = declared.getElementType()
    holds_tensors = isinstance(_without_optional(element), torch.TensorType)
    return Need(ObjectType.UNFOLDED if holds_tensors else ObjectType.TUPLE, str(element))


def _without_optional(declared: "JitType") -> "JitType":
    return declared.getElementType() if isinstance(declared, torch.OptionalType) else declared
