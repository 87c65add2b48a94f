"""The program behind any target's lowering: from definitions to an object and its registration."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from absl import app, flags
from llvmlite import ir as llvm

from opwright.emit.host_logic import define_host_logic, mask
from opwright.emit.lowering import NoLoweringError
from opwright.emit.object_file import compile_object
from opwright.ir import Definition, DefinitionError, Graph, load_definitions
from opwright.ir.definition import Variant

_FILE = flags.DEFINE_string("definition", None, "The Python file.", required=True)
_NAME = flags.DEFINE_string("name", None, "Only this definition, whose host logic is hand-written.")
_OBJECT = flags.DEFINE_string("object", None, "Where the kernels go.", required=True)
_SOURCE = flags.DEFINE_string("source", None, "Where their registration goes.", required=True)
_OP_HOSTS = flags.DEFINE_string("op_hosts", None, "Where the ops' names go.", required=True)

EmitKernel = Callable[[llvm.Module, str, Graph], str]
"""Adds a graph's code to the module. Returns C++ that defines its handle under the given name.

If it raises NoLoweringError, the op has no kernel for those dtypes.
"""

_SOURCE_FILE = """\
// Generated from {file}.
#include "metadef/broadcast_tiling.h"
#include "metadef/op_def.h"
#include "metadef/reduction_tiling.h"
#include "ops/defined/op_host/defined_op.h"
#include "{header}"

using namespace opwright;
using namespace opwright::metadef;
using enum DataType;

{ops}
"""

_KERNELS = """\
{handles}
static constexpr Kernel k{op}Kernels[] = {{
{kernels}
}};
OPWRIGHT_AT_LOAD(RegisterOp("{op}").kernels().AddAll(k{op}Kernels));"""

_KERNEL = """\
    {{k{compute_type}, kFirst{keys}Key, kLast{keys}Key, {{{types}}},
     {single}, {exact}, {converts}, &{handle}, {mode}, {workspace}}},"""


@dataclass(frozen=True)
class _Target:
    emit_elementwise: EmitKernel
    emit_row_program: EmitKernel | None
    header: str
    converts_operands: bool
    row_workspace: str


def run(
    emit_kernel: EmitKernel,
    header: str,
    *,
    converts_operands: bool,
    emit_row_program: EmitKernel | None = None,
    row_workspace: str = "nullptr",
) -> None:
    """`header` declares the handles' types. `converts_operands` is metadef::Kernel's field, and
    `row_workspace` its `workspace_bytes` for row programs."""
    target = _Target(emit_kernel, emit_row_program, header, converts_operands, row_workspace)
    app.run(lambda _: _write_files(target))


def handle_name(name: str, variant: Variant) -> str:
    dtypes = [value.dtype for value in variant.graph.inputs] + [variant.compute_type]
    return "_".join([name, str(variant.mode), *map(str, dtypes)])


def _write_files(target: _Target) -> None:
    file, name = _FILE.value, _NAME.value
    definitions = [d for d in load_definitions(file).values() if name in (None, d.name)]
    if not definitions:
        sys.exit(
            f"{file}: expected a definition"
            + (f" named {name}, as its opwright_op is" if name else "")
        )
    module, blocks = llvm.Module(Path(file).stem), []
    try:
        for definition in definitions:
            variants = list(definition.variants())
            if name is None:
                blocks.append(define_host_logic(definition, variants))
            blocks += _register_kernels(target, module, definition, variants)
    except DefinitionError as error:
        sys.exit(str(error))
    source = _SOURCE_FILE.format(file=file, header=target.header, ops="\n\n".join(blocks))
    Path(_OBJECT.value).write_bytes(compile_object(module))
    Path(_SOURCE.value).write_text(source, encoding="utf-8")
    Path(_OP_HOSTS.value).write_text(
        "".join(f"{d.op_name}," for d in definitions), encoding="utf-8"
    )


def _register_kernels(
    target: _Target, module: llvm.Module, definition: Definition, variants: Iterable[Variant]
) -> list[str]:
    emit = target.emit_row_program if definition.is_rowwise else target.emit_elementwise
    if emit is None:
        return []
    handles, kernels = [], []
    for variant in variants:
        handle = handle_name(definition.name, variant)
        try:
            handles.append(emit(module, handle, variant.graph))
        except NoLoweringError:
            continue
        operands = (*variant.graph.inputs, *variant.graph.outputs)
        kernels.append(
            _KERNEL.format(
                compute_type=variant.compute_type.metadef_name,
                keys="Reduction" if definition.is_rowwise else "Broadcast",
                types=", ".join(f"k{value.dtype.metadef_name}" for value in operands),
                single=mask(variant.single_inputs),
                exact=mask(variant.exact_inputs),
                converts=str(target.converts_operands).lower(),
                handle=handle,
                mode=variant.mode,
                workspace=target.row_workspace if definition.is_rowwise else "nullptr",
            )
        )
    fields = {"handles": "\n".join(handles), "kernels": "\n".join(kernels)}
    return [_KERNELS.format(op=definition.op_name, **fields)] if kernels else []
