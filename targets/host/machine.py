"""The x86-64 instruction sets, and functions that may use one."""

from collections.abc import Sequence
from dataclasses import dataclass

from llvmlite import ir as llvm


@dataclass(frozen=True)
class InstructionSet:
    name: str
    cpu: str
    vector_bytes: int
    converts_float16: bool
    sleef_name: str | None


# In the order of `Isa` in isa.h.
INSTRUCTION_SETS = (
    InstructionSet("baseline", "x86-64", vector_bytes=16, converts_float16=False, sleef_name=None),
    InstructionSet("avx2", "x86-64-v3", vector_bytes=32, converts_float16=True, sleef_name="avx2"),
    InstructionSet(
        "avx512", "x86-64-v4", vector_bytes=64, converts_float16=True, sleef_name="avx512f"
    ),
)


def symbol(stem: str, isa: InstructionSet) -> str:
    return f"opwright_{stem}_{isa.name}"


def define_function(
    module: llvm.Module,
    stem: str,
    isa: InstructionSet,
    result: llvm.Type,
    parameters: Sequence[llvm.Type],
) -> llvm.IRBuilder:
    """Starts a function that may use `isa`."""
    function = llvm.Function(module, llvm.FunctionType(result, parameters), symbol(stem, isa))
    function.linkage = "hidden"
    # `update`, since `add` refuses string attributes.
    function.attributes.update(
        {"nounwind", f'"target-cpu"="{isa.cpu}"', f'"prefer-vector-width"="{8 * isa.vector_bytes}"'}
    )
    return llvm.IRBuilder(function.append_basic_block())
