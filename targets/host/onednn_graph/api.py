"""The part of oneDNN Graph's C API that we use. The numbers are those of dnnl_graph_types.h."""

import ctypes
import enum
from collections.abc import Sequence
from ctypes import byref, c_float, c_int, c_int64, c_size_t, c_uint8, c_void_p
from dataclasses import dataclass

import torch

MAX_RANK = 12
UNKNOWN = -(1 << 63)
DATA_TYPES = {torch.bfloat16: 2, torch.float32: 3, torch.bool: 8}

_CPU, _FUSION, _STRIDED, _VARIABLE, _CONSTANT = 1, 1, 2, 1, 2

AttributeValue = bool | int | float | str | Sequence[int]


class Kind(enum.IntEnum):
    ADD = 2
    CONVOLUTION = 13
    DIVIDE = 20
    ELU = 23
    END = 25
    GELU = 27
    MATMUL = 39
    MULTIPLY = 46
    SIGMOID = 62
    SOFTMAX = 64
    SUBTRACT = 74
    TANH = 75


class Attribute(enum.IntEnum):
    ALPHA = 0x01
    AXIS = 0x30
    GROUPS = 0x32
    DILATIONS = 0x41
    PADS_BEGIN = 0x46
    PADS_END = 0x47
    STRIDES = 0x4B
    TRANSPOSE_B = 0x66
    DATA_FORMAT = 0x83
    MODE = 0x84
    WEIGHTS_FORMAT = 0x87


class OneDnnError(Exception):
    pass


class LogicalTensor(ctypes.Structure):
    _fields_ = (
        ("id", c_size_t),
        ("rank", c_int),
        ("sizes", c_int64 * MAX_RANK),
        ("data_type", c_int),
        ("property", c_int),
        ("layout_type", c_int),
        ("strides", c_int64 * MAX_RANK),
    )


def logical_tensor(
    number: int, dtype: torch.dtype, sizes: Sequence[int], strides: Sequence[int], is_constant: bool
) -> LogicalTensor:
    mutability = _CONSTANT if is_constant else _VARIABLE
    return LogicalTensor(
        number, len(sizes), tuple(sizes), DATA_TYPES[dtype], mutability, _STRIDED, tuple(strides)
    )


@dataclass(frozen=True)
class Op:
    id: int
    kind: Kind
    inputs: Sequence[LogicalTensor]
    outputs: Sequence[LogicalTensor]
    attributes: dict[Attribute, AttributeValue]


@dataclass(frozen=True)
class Proposal:
    """A partition as oneDNN proposes it. Whoever gets one must destroy its handle."""

    handle: c_void_p
    is_supported: bool
    op_ids: list[int]
    input_ids: list[int]
    output_ids: list[int]


class Library:
    def __init__(self, extension: ctypes.CDLL) -> None:
        self._extension = extension

    def propose(self, ops: Sequence[Op]) -> list[Proposal]:
        graph, count = c_void_p(), c_size_t()
        self._call("graph_create", byref(graph), _CPU)
        try:
            for op in ops:
                self._add(graph, op)
            self._call("graph_finalize", graph)
            self._call("graph_filter", graph, _FUSION)
            self._call("graph_get_partition_num", graph, byref(count))
            handles = (c_void_p * count.value)()
            self._call("graph_get_partitions", graph, count, handles)
        finally:
            self._call("graph_destroy", graph)
        return [self._describe(c_void_p(handle)) for handle in handles]

    def destroy(self, proposal: Proposal) -> None:
        self._call("partition_destroy", proposal.handle)

    def _add(self, graph: c_void_p, op: Op) -> None:
        handle = c_void_p()
        self._call("op_create", byref(handle), c_size_t(op.id), op.kind, op.kind.name.encode())
        try:
            for tensor in op.inputs:
                self._call("op_add_input", handle, byref(tensor))
            for tensor in op.outputs:
                self._call("op_add_output", handle, byref(tensor))
            for name, value in op.attributes.items():
                self._set(handle, name, value)
            self._call("add_op", graph, handle)
        finally:
            self._call("op_destroy", handle)

    def _set(self, op: c_void_p, name: Attribute, value: AttributeValue) -> None:
        # A length of zero marks a number.
        if isinstance(value, bool):
            self._call("op_set_attr_bool", op, name, byref(c_uint8(value)), c_size_t(1))
        elif isinstance(value, int):
            self._call("op_set_attr_s64", op, name, byref(c_int64(value)), c_size_t(0))
        elif isinstance(value, float):
            self._call("op_set_attr_f32", op, name, byref(c_float(value)), c_size_t(0))
        elif isinstance(value, str):
            self._call("op_set_attr_str", op, name, value.encode(), c_size_t(len(value)))
        else:
            self._call(
                "op_set_attr_s64", op, name, (c_int64 * len(value))(*value), c_size_t(len(value))
            )

    def _describe(self, handle: c_void_p) -> Proposal:
        is_supported, count = c_uint8(), c_size_t()
        self._call("partition_is_supported", handle, byref(is_supported))
        self._call("partition_get_op_num", handle, byref(count))
        ids = (c_size_t * count.value)()
        self._call("partition_get_ops", handle, count, ids)
        ports = (self._ports(handle, side) for side in ("input", "output"))
        return Proposal(handle, bool(is_supported.value), sorted(ids), *ports)

    def _ports(self, handle: c_void_p, side: str) -> list[int]:
        count = c_size_t()
        self._call(f"partition_get_{side}_ports_num", handle, byref(count))
        ports = (LogicalTensor * count.value)()
        self._call(f"partition_get_{side}_ports", handle, count, ports)
        return [port.id for port in ports]

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._extension, f"dnnl_graph_{name}")(*arguments):
            raise OneDnnError(f"dnnl_graph_{name} failed with status {status}")
