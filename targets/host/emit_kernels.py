"""Turns an op's definition into host kernels: an object file, and C++ that registers it."""

import runpy
import sys
from collections.abc import Iterable
from pathlib import Path

from absl import app, flags
from llvmlite import ir as llvm

from opwright.ir import Definition, DefinitionError
from opwright.ir.definition import Variant
from targets.host.elementwise_loop import emit_elementwise_loop
from targets.host.machine import INSTRUCTION_SETS, compile_object, symbol

_FILE = flags.DEFINE_string("definition", None, "The Python file.", required=True)
_NAME = flags.DEFINE_string("name", None, "The definition in it.", required=True)
_OBJECT = flags.DEFINE_string("object", None, "Where the kernels go.", required=True)
_SOURCE = flags.DEFINE_string("source", None, "Where their registration goes.", required=True)

_REGISTRATION = """\
// Generated from {name} in {file}.
#include "metadef/op_def.h"
#include "targets/host/elementwise.h"

using namespace opwright;
using enum metadef::DataType;

{declarations}

static const host::ElementwiseKernel kKernels[] = {{
{kernels}
}};

OPWRIGHT_AT_LOAD(host::RegisterElementwiseKernels("{op}", kKernels));
"""


def _stem(name: str, variant: Variant) -> str:
    dtypes = [value.dtype for value in variant.graph.inputs] + [variant.compute_type]
    return "_".join([name, *map(str, dtypes)])


def _mask(inputs: Iterable[int]) -> str:
    return bin(sum(1 << index for index in inputs))


def _kernel_row(variant: Variant, loops: str) -> str:
    operands = (*variant.graph.inputs, *variant.graph.outputs)
    types = ", ".join(f"k{value.dtype.metadef_name}" for value in operands)
    masks = f"{_mask(variant.single_inputs)}, {_mask(variant.exact_inputs)}"
    return f"    {{k{variant.compute_type.metadef_name}, {{{types}}}, {masks},\n     {{{loops}}}}},"


def main(_: list[str]) -> None:
    file, name = _FILE.value, _NAME.value
    definition = runpy.run_path(file).get(name)
    if not isinstance(definition, Definition):
        sys.exit(f"{file}: expected a definition named {name}, as its opwright_op is")
    try:
        variants = list(definition.variants())
    except DefinitionError as error:
        sys.exit(str(error))

    module = llvm.Module(name)
    declarations, kernels = [], []
    for variant in variants:
        stem = _stem(name, variant)
        for isa in INSTRUCTION_SETS:
            emit_elementwise_loop(module, stem, variant.graph, isa)
        loops = ", ".join(symbol(stem, isa) for isa in INSTRUCTION_SETS)
        declarations.append(f'extern "C" host::ElementwiseLoop {loops};')
        kernels.append(_kernel_row(variant, loops))
    Path(_OBJECT.value).write_bytes(compile_object(module))
    Path(_SOURCE.value).write_text(
        _REGISTRATION.format(
            name=name,
            file=file,
            op=definition.op_name,
            declarations="\n".join(declarations),
            kernels="\n".join(kernels),
        ),
        encoding="utf-8",
    )


if __name__ == "__main__":
    app.run(main)
