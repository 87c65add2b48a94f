"""Writes an object file with the tables of `TransposeLoop` and `GatherLoop` in rearrange.cpp."""

from pathlib import Path

from absl import app, flags
from llvmlite import ir as llvm

from opwright.emit.control_flow import INDEX, POINTER, advance, for_range, minimum
from opwright.emit.lowering import join, shuffle
from opwright.emit.object_file import compile_object
from opwright.targets.host.machine import INSTRUCTION_SETS, InstructionSet, define_function

_OBJECT = flags.DEFINE_string("object", None, "Where the loops go.", required=True)

# x86 shuffles are cheap within 16 bytes, so a register transposes one square in each such part.
_PART_BYTES = 16
_SIZES = (1, 2, 4, 8)
_STEPS = range(2, 8)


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


def _transpose(module: llvm.Module, size: int, isa: InstructionSet) -> llvm.Function:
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
    return builder.function


def _gather(module: llvm.Module, size: int, isa: InstructionSet, step: int) -> llvm.Function:
    builder = define_function(
        module, f"gather{size}_{step}", isa, llvm.VoidType(), [POINTER, POINTER, INDEX]
    )
    target, source, count = builder.function.args
    lanes = isa.vector_bytes // size

    def move(index: llvm.Value, lead: int) -> None:
        offset = builder.sub(builder.mul(index, INDEX(step * size)), INDEX(lead * size))
        kind = llvm.VectorType(llvm.IntType(8 * size), lanes * step)
        span = builder.load(advance(builder, source, offset), align=1, typ=kind)
        chosen = shuffle(builder, span, span, range(lead, lanes * step, step))
        builder.store(chosen, advance(builder, target, builder.mul(index, INDEX(size))), align=1)

    # Nothing is read before the first element or after the last.
    move(INDEX(0), lead=0)
    with for_range(builder, INDEX(lanes), count, lanes) as index:
        move(minimum(builder, index, builder.sub(count, INDEX(lanes))), lead=step - 1)
    builder.ret_void()
    return builder.function


def _define_table(module: llvm.Module, name: str, functions: list[llvm.Function]) -> None:
    table = llvm.Constant.literal_array(functions)
    variable = llvm.GlobalVariable(module, table.type, name)
    variable.linkage, variable.global_constant, variable.initializer = "hidden", True, table


def main(_: list[str]) -> None:
    module = llvm.Module("shuffles")
    kinds = [(size, isa) for size in _SIZES for isa in INSTRUCTION_SETS]
    _define_table(module, "opwright_transposes", [_transpose(module, *kind) for kind in kinds])
    _define_table(
        module,
        "opwright_gathers",
        [_gather(module, *kind, step) for kind in kinds for step in _STEPS],
    )
    Path(_OBJECT.value).write_bytes(compile_object(module))


if __name__ == "__main__":
    app.run(main)
