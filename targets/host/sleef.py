"""Calls to SLEEF. libtorch exports its copy, so the device carries none.

That copy starts at AVX, so baseline code calls the C library for each element.
"""

from llvmlite import ir as llvm

from opwright.emit.lowering import call, join, shuffle, splat
from opwright.targets.host.machine import InstructionSet

# Which of SLEEF's versions, by its error in tenths of a ULP. The rest are u10.
_VERSIONS = {"sin": "u35", "cos": "u35", "log2": "u35", "erfc": "u15", "hypot": "u05", "fmod": ""}


def call_sleef(
    isa: InstructionSet, builder: llvm.IRBuilder, function: str, operands: list[llvm.Value]
) -> llvm.Value:
    if not isinstance(operands[0].type, llvm.VectorType):
        return _call_on_scalars(isa, builder, function, operands)
    lanes, element = operands[0].type.count, operands[0].type.element
    if isa.sleef_name is None:
        result = operands[0]
        for lane in map(llvm.IntType(32), range(lanes)):
            scalars = [builder.extract_element(operand, lane) for operand in operands]
            result = builder.insert_element(
                result, _call_on_scalars(isa, builder, function, scalars), lane
            )
        return result

    width = _register_lanes(isa, element)
    parts = []
    for first in range(0, lanes, width):
        order = [(first + lane) % lanes for lane in range(width)]
        registers = [shuffle(builder, operand, operand, order) for operand in operands]
        name = _symbol(function, element, width, isa.sleef_name)
        parts.append(call(builder, name, registers[0].type, registers))
    whole = join(builder, parts)
    return shuffle(builder, whole, whole, range(lanes))


def _call_on_scalars(
    isa: InstructionSet, builder: llvm.IRBuilder, function: str, operands: list[llvm.Value]
) -> llvm.Value:
    element = operands[0].type
    if isa.sleef_name is None:
        return call(builder, function + "f" * (element == llvm.FloatType()), element, operands)
    # Through the vector version, so that a result does not depend on the element's place.
    registers = [splat(builder, operand, _register_lanes(isa, element)) for operand in operands]
    return builder.extract_element(
        call_sleef(isa, builder, function, registers), llvm.IntType(32)(0)
    )


def _register_lanes(isa: InstructionSet, element: llvm.Type) -> int:
    return isa.vector_bytes // (4 if element == llvm.FloatType() else 8)


def _symbol(function: str, element: llvm.Type, lanes: int, isa_name: str) -> str:
    letter = "f" if element == llvm.FloatType() else "d"
    suffix = _VERSIONS.get(function, "u10") + isa_name
    return f"Sleef_{function}{letter}{lanes}_{suffix}"
