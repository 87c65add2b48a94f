"""Declarations: the kernels that the author defines, and the functions that skip the dispatcher."""

import re
from collections import defaultdict

from torchgen.api import cpp
from torchgen.model import Argument

from opwright.codegen import signatures
from opwright.codegen.emit import text
from opwright.codegen.model import Backend, Function, Operator, Wrapper
from opwright.codegen.settings import DIRECT_NAMESPACE

_PLAIN_DEFAULT = re.compile(r"None|True|False|-?[0-9][0-9.e+-]*")


def direct_namespace(backend: Backend) -> str:
    return f"{backend.namespace}::{DIRECT_NAMESPACE}"


def kernel_declarations(backend: Backend) -> str:
    by_namespace: dict[str, dict[str, None]] = defaultdict(dict)
    for kernel in signatures.author_functions(backend):
        by_namespace[kernel.namespace][text.prototype(kernel.signature, ";")] = None
    return "\n\n".join(
        text.in_namespace(namespace, list(prototypes), "\n")
        for namespace, prototypes in sorted(by_namespace.items())
    )


def kernels_header(backend: Backend) -> str:
    headers = ['"opwright/types.h"']
    if any(isinstance(group.meta, Function) for group in backend.groups):
        headers.append('"opwright/infershape.h"')
    return text.source_file(
        "// The functions that the backend defines.\n#pragma once",
        text.includes(headers),
        kernel_declarations(backend),
    )


def op_header(backend: Backend) -> str:
    """`backend` holds the ops of one root name."""
    declarations = [
        f"{text.origin_comment(wrapper.origin)}\n{_direct_declaration(wrapper)}"
        for wrapper in signatures.direct_wrappers(backend.wrappers)
    ]
    return text.source_file(
        "#pragma once",
        text.includes(['"opwright/types.h"']),
        text.in_namespace(direct_namespace(backend), declarations),
    )


def _direct_declaration(wrapper: Wrapper) -> str:
    signature = signatures.direct_signature(wrapper)
    parameters = [str(parameter) for parameter in signature.parameters]
    for index, argument in reversed(list(enumerate(signatures.direct_arguments(wrapper.op)))):
        default = _default(wrapper.op, argument, wrapper.symint)
        if default is None:
            break
        parameters[index] += f" = {default}"
    return text.listing(f"{signature.returns} {signature.name}(", parameters, ");")


def _default(op: Operator, argument: Argument, symint: bool) -> str | None:
    default = argument.default
    if default is None or argument.name in op.no_cpp_default:
        return None
    if op.is_custom and default != "None":
        if str(argument.type) in ("str", "str?"):
            return text.string_literal(default[1:-1])
        # torchgen spells only the lists and enums that PyTorch's own ops have.
        if argument.type.is_list_like() or not _PLAIN_DEFAULT.fullmatch(default):
            return None
    return cpp.default_expr(default, argument.type, symint=symint).replace("::std::", "std::")
