"""Calls to libdevice, NVIDIA's math library, which comes as LLVM bitcode."""

import functools
from pathlib import Path

from llvmlite import binding
from llvmlite import ir as llvm

from opwright.emit.lowering import call

_BITCODE = Path(__file__).with_name("libdevice.10.bc")
PREFIX = "__nv_"


def call_libdevice(
    builder: llvm.IRBuilder, function: str, operands: list[llvm.Value]
) -> llvm.Value:
    kind = operands[0].type
    if not isinstance(kind, llvm.VectorType):
        return call(builder, PREFIX + function + "f" * (kind == llvm.FloatType()), kind, operands)
    result = operands[0]
    for lane in map(llvm.IntType(32), range(kind.count)):
        scalars = [builder.extract_element(operand, lane) for operand in operands]
        result = builder.insert_element(result, call_libdevice(builder, function, scalars), lane)
    return result


def load_function(symbol: str) -> binding.ModuleRef:
    """The library with all else made private, which an optimizer then drops."""
    library = _library().clone()
    for value in (*library.functions, *library.global_variables):
        if not value.is_declaration and value.name != symbol:
            value.linkage = "internal"
    return library


@functools.cache
def _library() -> binding.ModuleRef:
    return binding.parse_bitcode(_BITCODE.read_bytes())
