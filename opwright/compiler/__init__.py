"""The `torch.compile` backend. These names serve expanders, and those who hand it a device."""

from opwright.compiler.backend import Compiler
from opwright.compiler.builder import Builder, axis_list, other_axes
from opwright.compiler.device import Claim, Device, KernelCode, Lowering, Partitioner, Program
from opwright.compiler.expansion import (
    expander,
    required_attributes,
    same_formats,
    supported_formats,
)
from opwright.compiler.graph import CompilerError
from opwright.compiler.tensor_type import Format, TensorType
from opwright.compiler.tracing import DeclinedError

__all__ = [
    "Builder",
    "Claim",
    "Compiler",
    "CompilerError",
    "DeclinedError",
    "Device",
    "Format",
    "KernelCode",
    "Lowering",
    "Partitioner",
    "Program",
    "TensorType",
    "axis_list",
    "expander",
    "other_axes",
    "required_attributes",
    "same_formats",
    "supported_formats",
]
