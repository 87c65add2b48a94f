"""One source file: some of the backend's wrappers, and their registration.

A shard includes no generated header, so it changes only when one of its own ops does.
"""

from collections import defaultdict

from torchgen.model import SchemaKind

from opwright.codegen import signatures
from opwright.codegen.emit import declarations, structured, text, wrappers
from opwright.codegen.model import Backend, Operator, OpHost, ThroughOut, UpstreamMeta


def shard_source(backend: Backend) -> str:
    if not backend.wrappers:
        return text.source_file("// No operator falls in this shard.")
    op_hosts = {g.impl.kernel.name for g in backend.groups if isinstance(g.impl.kernel, OpHost)}
    definitions = [block for g in backend.groups for block in structured.group_definitions(g)]
    definitions += map(wrappers.unstructured_definition, backend.unstructured)
    direct = map(wrappers.direct_definition, signatures.direct_wrappers(backend.wrappers))
    return text.source_file(
        text.includes(_headers(backend)),
        _meta_includes(backend),
        "\n".join(f"OPWRIGHT_DECLARE_OP({name});" for name in sorted(op_hosts)),
        declarations.kernel_declarations(backend),
        text.in_namespace("", [*definitions, *_custom_library(backend), *_registrations(backend)]),
        text.in_namespace(declarations.direct_namespace(backend), list(direct)),
    )


def _headers(backend: Backend) -> list[str]:
    headers = ["<torch/library.h>", '"opwright/devices.h"', '"opwright/observe.h"']
    headers += (header for group in backend.groups for header in structured.group_headers(group))
    if any(wrapper.op.is_custom and _mutates(wrapper.op) for wrapper in backend.wrappers):
        headers.append('"opwright/mutation.h"')
    if any(isinstance(wrapper, ThroughOut) for wrapper in backend.unstructured):
        headers.append('"opwright/out_primary.h"')
    return headers


def _meta_includes(backend: Backend) -> str:
    roots = [g.out.op.root for g in backend.groups if isinstance(g.meta, UpstreamMeta)]
    includes = text.includes(f"<ATen/ops/{root}_meta.h>" for root in roots)
    return (
        includes
        and f"// These come last, because they use types without including them.\n{includes}"
    )


def _mutates(op: Operator) -> bool:
    return any(argument.is_write for argument in op.schema.arguments.flat_all)


def _block(macro: str, arguments: str, statements: list[str]) -> str:
    return "\n".join([f"{macro}({arguments}, m) {{", *statements, "}"])


def _custom_library(backend: Backend) -> list[str]:
    """Schemas, and the kernels that PyTorch generates for its own ops."""
    groups = {w.op: group for group in backend.groups for w in group.wrappers}
    statements = []
    for op in dict.fromkeys(wrapper.op for wrapper in backend.wrappers if wrapper.op.is_custom):
        group, name = groups.get(op), text.string_literal(op.name)
        tags = sorted({*op.tags, *(["pt2_compliant_tag"] if group else [])})
        arguments = [text.string_literal(str(op.schema))]
        if tags:
            arguments.append("{" + ", ".join(f"at::Tag::{tag}" for tag in tags) + "}")
        statements.append(text.call("m.def", arguments, 2))
        if _mutates(op):
            statements.append(text.call("opwright::CountVersions", ["m", name], 2))
        if group is None:
            continue
        if op.kind is SchemaKind.functional:
            kernel = f"&{structured.meta_kernel_name(group)}"
            statements.append(text.call("m.impl", [name, "c10::DispatchKey::Meta", kernel], 2))
        else:
            functional = text.string_literal(group.functional.op.qualified_name)
            statements.append(text.call("opwright::TraceAsFunctional", ["m", name, functional], 2))
    return [_block("TORCH_LIBRARY_FRAGMENT", backend.device, statements)] if statements else []


def _registrations(backend: Backend) -> list[str]:
    blocks = defaultdict(list)
    for wrapper in backend.wrappers:
        arguments = [text.string_literal(wrapper.op.name), f"&{wrappers.wrapper_name(wrapper)}"]
        blocks[f"{wrapper.op.library}, {wrapper.key}"].append(text.call("m.impl", arguments, 2))
    return [_block("TORCH_LIBRARY_IMPL", key, lines) for key, lines in sorted(blocks.items())]
