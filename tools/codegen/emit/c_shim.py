"""The C functions through which AOTInductor's compiled models call the backend."""

import re
from collections import Counter

from torchgen.aoti.fallback_ops import inductor_fallback_ops
from torchgen.gen_aoti_c_shim import gen_declaration_and_definition
from torchgen.model import FunctionSchema

from opwright.codegen import signatures
from opwright.codegen.diagnostics import Report
from opwright.codegen.emit import text
from opwright.codegen.emit.declarations import direct_namespace
from opwright.codegen.model import Backend, Wrapper

# torchgen accepts these types, and writes a conversion that does not compile.
_MISCONVERTED_ARGUMENT = re.compile(r"(Tensor|Scalar|bool)\[\d*\]\?")
_MISCONVERTED_RESULTS = ("ScalarType", "Layout", "MemoryFormat")

_PREAMBLE = """\
// A list of fixed size is passed with a length that nothing reads.
#pragma GCC diagnostic ignored "-Wunused-parameter"

using namespace torch::aot_inductor;"""


def c_shim_files(backend: Backend, report: Report) -> dict[str, str]:
    wrappers = signatures.direct_wrappers(backend.wrappers)
    overloads = Counter(signatures.direct_signature(wrapper).name for wrapper in wrappers)
    declarations, definitions, left_out = [], [], []
    for wrapper in filter(signatures.has_device_kernel, wrappers):
        try:
            declaration, definition = _shim(backend, wrapper, overloads)
        except NotImplementedError:
            left_out.append(wrapper.op.name)
            continue
        declarations.append(declaration)
        definitions.append(f"{text.origin_comment(wrapper.origin)}\n{definition}")
    if left_out:
        report.notes.append(
            "not in the C shim, having a type that AOTInductor's C interface can't carry: "
            + ", ".join(sorted(left_out))
        )

    stem = f"{backend.device}/c_shim_{backend.device}"
    headers = [
        "<torch/csrc/inductor/aoti_torch/utils.h>",
        f'"{stem}.h"',
        f'"{backend.device}/ops.h"',
    ]
    return {
        f"{stem}.h": text.source_file(
            "#pragma once",
            text.includes(["<torch/csrc/inductor/aoti_torch/c/shim.h>"]),
            '#ifdef __cplusplus\nextern "C" {\n#endif',
            "\n".join(declarations),
            '#ifdef __cplusplus\n}  // extern "C"\n#endif',
        ),
        f"{stem}.cpp": text.source_file(text.includes(headers), _PREAMBLE, *definitions),
    }


def _shim(backend: Backend, wrapper: Wrapper, overloads: Counter[str]) -> tuple[str, str]:
    """Raises NotImplementedError, as torchgen does, for a type without a C form."""
    op, signature = wrapper.op, signatures.direct_signature(wrapper)
    arguments, returns = op.schema.arguments.flat_all, op.schema.returns
    if any(_MISCONVERTED_ARGUMENT.fullmatch(str(a.type)) for a in arguments) or any(
        str(result.type) in _MISCONVERTED_RESULTS for result in returns
    ):
        raise NotImplementedError

    function = f"{direct_namespace(backend)}::{signature.name}"
    if overloads[signature.name] > 1:
        # C passes a bool as an int and a Scalar as a double, which could pick another overload.
        function = f"static_cast<{signature.returns} (*)({', '.join(signature.types)})>({function})"
    # Inductor asks for versioned names where an op has gained arguments.
    name = op.schema.name
    versions = inductor_fallback_ops.get(
        f"{op.library}.{name.name}.{name.overload_name or 'default'}", {}
    )
    schema = op.schema if wrapper.symint else _without_symint(op.schema)
    declaration, definition = gen_declaration_and_definition(
        schema, backend.device, function, versions
    )
    return declaration, _tidy(definition)


def _without_symint(schema: FunctionSchema) -> FunctionSchema:
    if not schema.has_symint():
        return schema
    arguments, arrow, returns = str(schema).rpartition(") -> ")
    return FunctionSchema.parse(re.sub(r"(?<=[( ])SymInt\b", "int", arguments) + arrow + returns)


def _tidy(definition: str) -> str:
    lines = (line.replace("\t\t", " " * 8) for line in definition.split("\n"))
    return "\n".join(line for line in lines if line.strip())
