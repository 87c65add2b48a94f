"""The program behind any target's lowering: from a definition to an object and its registration."""

import runpy
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from absl import app, flags
from llvmlite import ir as llvm

from opwright.emit.object_file import compile_object
from opwright.ir import Definition, DefinitionError, Graph
from opwright.ir.definition import Variant

_FILE = flags.DEFINE_string("definition", None, "The Python file.", required=True)
_NAME = flags.DEFINE_string("name", None, "The definition in it.", required=True)
_OBJECT = flags.DEFINE_string("object", None, "Where the kernels go.", required=True)
_SOURCE = flags.DEFINE_string("source", None, "Where their registration goes.", required=True)

EmitKernel = Callable[[llvm.Module, str, Graph], str]
"""Adds a graph's code to the module. Returns C++ that defines its handle under the given name."""

_REGISTRATION = """\
// Generated from {name} in {file}.
#include "metadef/broadcast_tiling.h"
#include "metadef/op_def.h"
#include "{header}"

using namespace opwright;
using namespace opwright::metadef;
using enum DataType;

{handles}

static void Register(KernelTable& kernels) {{
{kernels}
}}

OPWRIGHT_AT_LOAD(Register(RegisterOp("{op}").kernels()));
"""

_KERNEL = """\
  kernels.Add({{k{compute_type}, kFirstBroadcastKey, kLastBroadcastKey, {{{types}}},
               {single}, {exact}, {converts}, &{handle}}});"""


def run(emit_kernel: EmitKernel, header: str, *, converts_operands: bool) -> None:
    """`header` declares the handles' type, and `converts_operands` is metadef::Kernel's field."""
    app.run(lambda _: _write_files(emit_kernel, header, converts_operands))


def _write_files(emit_kernel: EmitKernel, header: str, converts_operands: bool) -> None:
    file, name = _FILE.value, _NAME.value
    definition = runpy.run_path(file).get(name)
    if not isinstance(definition, Definition):
        sys.exit(f"{file}: expected a definition named {name}, as its opwright_op is")
    try:
        variants = {handle_name(name, variant): variant for variant in definition.variants()}
    except DefinitionError as error:
        sys.exit(str(error))

    module = llvm.Module(name)
    source = _REGISTRATION.format(
        name=name,
        file=file,
        header=header,
        op=definition.op_name,
        handles="\n".join(
            emit_kernel(module, handle, variant.graph) for handle, variant in variants.items()
        ),
        kernels="\n".join(
            _kernel(handle, variant, converts_operands) for handle, variant in variants.items()
        ),
    )
    Path(_OBJECT.value).write_bytes(compile_object(module))
    Path(_SOURCE.value).write_text(source, encoding="utf-8")


def handle_name(name: str, variant: Variant) -> str:
    dtypes = [value.dtype for value in variant.graph.inputs] + [variant.compute_type]
    return "_".join([name, *map(str, dtypes)])


def _kernel(handle: str, variant: Variant, converts_operands: bool) -> str:
    def mask(inputs: Iterable[int]) -> str:
        return bin(sum(1 << index for index in inputs))

    operands = (*variant.graph.inputs, *variant.graph.outputs)
    return _KERNEL.format(
        compute_type=variant.compute_type.metadef_name,
        types=", ".join(f"k{value.dtype.metadef_name}" for value in operands),
        single=mask(variant.single_inputs),
        exact=mask(variant.exact_inputs),
        converts=str(converts_operands).lower(),
        handle=handle,
    )
