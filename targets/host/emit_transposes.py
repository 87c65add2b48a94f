"""Writes the object file that holds `TransposeLoop` of rearrange.cpp, for each element size."""

from pathlib import Path

from absl import app, flags
from llvmlite import ir as llvm

from opwright.emit.control_flow import INDEX, POINTER, advance, for_range, minimum
from opwright.emit.lowering import join, shuffle
from opwright.emit.object_file import compile_object
from targets.host.machine import INSTRUCTION_SETS, InstructionSet, define_function

_OBJECT = flags.DEFINE_string("object", None, "Where the loops go.", required=True)

# x86 shuffles are cheap within 16 bytes, so a register transposes one square in each such part.
_PART_BYTES = 16


def _transpose_squares(builder: llvm.IRBuilder, registers: list[llvm.Value]) -> list[llvm.Value]:
    """Interleaving the two halves of the list, log2(side) times over, transposes it."""
    side, lanes = len(registers), registers[0].type.count
    orders = [
        [
            part + start + index + other
            for part in range(0, lanes, side)
            for index in range(side // 2)
            for other in (0, lanes)
        ]
        for start in (0, side // 2)
    ]
    for _ in range(side.bit_length() - 1):
        pairs = zip(registers[: side // 2], registers[side // 2 :], strict=True)
        registers = [shuffle(builder, a, b, order) for a, b in pairs for order in orders]
    return registers


def _emit(module: llvm.Module, size: int, isa: InstructionSet) -> None:
    parameters = [POINTER, INDEX, POINTER, INDEX, INDEX, INDEX]
    builder = define_function(module, f"transpose{size}", isa, llvm.VoidType(), parameters)
    target, target_row_bytes, source, source_column_bytes, rows, columns = builder.function.args
    side, lanes = _PART_BYTES // size, isa.vector_bytes // size
    part_type = llvm.VectorType(llvm.IntType(8 * size), side)

    def at(
        base: llvm.Value, line: llvm.Value, line_bytes: llvm.Value, element: llvm.Value
    ) -> llvm.Value:
        offset = builder.add(builder.mul(line, line_bytes), builder.mul(element, INDEX(size)))
        return advance(builder, base, offset)

    # A ragged edge is covered by a block that overlaps the one before.
    with for_range(builder, INDEX(0), columns, lanes) as next_column:
        column = minimum(builder, next_column, builder.sub(columns, INDEX(lanes)))
        with for_range(builder, INDEX(0), rows, side) as next_row:
            row = minimum(builder, next_row, builder.sub(rows, INDEX(side)))
            address = at(source, column, source_column_bytes, row)
            parts = []
            for _ in range(lanes):
                parts.append(builder.load(address, align=1, typ=part_type))
                address = advance(builder, address, source_column_bytes)
            address = at(target, row, target_row_bytes, column)
            registers = [join(builder, parts[index::side]) for index in range(side)]
            for register in _transpose_squares(builder, registers):
                builder.store(register, address, align=1)
                address = advance(builder, address, target_row_bytes)
    builder.ret_void()


def main(_: list[str]) -> None:
    module = llvm.Module("transposes")
    for size in (1, 2, 4, 8):
        for isa in INSTRUCTION_SETS:
            _emit(module, size, isa)
    Path(_OBJECT.value).write_bytes(compile_object(module))


if __name__ == "__main__":
    app.run(main)
