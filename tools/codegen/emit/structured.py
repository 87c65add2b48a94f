"""A structured group: a struct with `meta` and `impl`, and a wrapper for each variant."""

from torchgen.model import SchemaKind

from opwright.codegen import signatures
from opwright.codegen.emit import text
from opwright.codegen.emit.wrappers import BODY_INDENT, wrapper_definition
from opwright.codegen.model import Function, Group, Impl, Operator, OpHost, UpstreamMeta, Wrapper
from opwright.codegen.signatures import Signature


def group_headers(group: Group) -> list[str]:
    headers = ['"opwright/structured.h"']
    if isinstance(group.meta, Function):
        headers.append('"opwright/infershape.h"')
    if isinstance(group.impl.kernel, OpHost):
        headers.append('"runtime/host_op.h"')
    return headers


def group_definitions(group: Group) -> list[str]:
    blocks = [_struct(group), *(_wrapper(group, wrapper) for wrapper in group.wrappers)]
    if group.functional.op.is_custom:
        blocks.append(_meta_kernel(group))
    return blocks


def meta_kernel_name(group: Group) -> str:
    return f"symbolic_meta_{group.functional.op.identifier}"


def _struct_name(group: Group) -> str:
    return f"structured_{group.functional.op.identifier}"


def _host_op(group: Group) -> str:
    return f"host_op_{group.functional.op.identifier}"


def _braced(items: list[str]) -> str:
    return "{" + ", ".join(items) + "}"


def _struct(group: Group) -> str:
    lines = [text.origin_comment(group.out.origin)]
    if isinstance(group.impl.kernel, OpHost):
        meta = "kUpstream" if isinstance(group.meta, UpstreamMeta) else "kOwn"
        variants = (group.functional, group.inplace, group.out)
        arguments = [
            f"opwright::op_host::{group.impl.kernel.name}()",
            f"opwright::runtime::Meta::{meta}",
            *(text.string_literal(v.op.qualified_name) if v else "nullptr" for v in variants),
        ]
        lines += [text.call(f"const opwright::runtime::HostOp {_host_op(group)}", arguments, 0), ""]

    name = _struct_name(group)
    if isinstance(group.meta, UpstreamMeta):
        base, methods = f"at::meta::{name}", []
    else:
        base, methods = "at::impl::MetaBase", [_own_meta(group)]
    methods.append(_impl(group, group.impl, "impl"))
    if group.inplace_impl is not None:
        methods.append(_impl(group, group.inplace_impl, "impl_inplace"))
    return "\n".join([*lines, f"struct {name} : {base} {{", "\n\n".join(methods), "};"])


def _own_meta(group: Group) -> str:
    op = group.functional.op
    signature = signatures.dispatcher_signature(op, False)
    if isinstance(group.meta, Function):
        specs = text.unused_name("outputs", signature.names)
        tensors = [a.name for a in op.schema.arguments.flat_all if a.type.is_tensor_like()]
        body = [
            text.call(f"const auto {specs} = {group.meta}", signatures.symbolic_arguments(op), 4),
            text.call("opwright::SetOutputs", ["*this", specs, *tensors], 4),
        ]
    else:
        body = [text.call(f"{_host_op(group)}.SetOutputs", ["*this", _braced(signature.names)], 4)]
    return text.definition(Signature("void", "meta", signature.parameters), body, 2)


def _impl(group: Group, impl: Impl, name: str) -> str:
    signature = Signature("void", name, signatures.impl_parameters(impl))
    if isinstance(impl.kernel, OpHost):
        outputs = signatures.outputs(impl.op)
        inputs = signature.names[: -len(outputs)]
        arguments = [_braced(inputs), _braced([f"&{output}" for output in outputs])]
        statement = text.call(f"{_host_op(group)}.Launch", arguments, 4)
    else:
        iterator = ["*this"] if impl.pass_iterator else []
        statement = text.call(str(impl.kernel), iterator + signature.names, 4)
    return text.definition(signature, [statement], 2)


def _wrapper(group: Group, wrapper: Wrapper) -> str:
    variant = wrapper.op
    names = signatures.dispatcher_signature(variant, False).names
    op, precomputed = text.unused_name("op", names), text.unused_name("precomputed", names)
    own_kernel = group.inplace_impl if variant.kind is SchemaKind.inplace else None
    impl = own_kernel or group.impl

    count = len(group.out.op.schema.arguments.out)
    policy = {SchemaKind.functional: "Functional", SchemaKind.inplace: "InPlace"}.get(
        variant.kind, "Out"
    )
    template = [_struct_name(group), *([] if policy == "InPlace" else [str(count)])]
    if isinstance(group.impl.kernel, OpHost):
        template.append("opwright::runtime::Empty")
    given = ", ".join(signatures.outputs(variant))
    variable = f"{op}({given})" if given else op

    inputs = [argument.name for argument in variant.schema.arguments.flat_non_out]
    upstream = isinstance(group.meta, UpstreamMeta)
    meta_arguments = signatures.upstream_meta_arguments(variant) if upstream else inputs
    keep = f"const auto {precomputed} = " if impl.precomputed else ""

    # By position: a custom in-place variant calls its first argument `self`.
    values = dict(zip((a.name for a in impl.op.schema.arguments.flat_non_out), inputs, strict=True))
    if own_kernel:
        values["self"] = f"{op}.SelfForUpdate()"
    else:
        values |= {name: f"{op}.Output({i})" for i, name in enumerate(signatures.outputs(impl.op))}
    impl_arguments = [
        f"{precomputed}.{argument.name}" if computed else values[argument.name]
        for argument, computed in signatures.impl_arguments(impl)
    ]
    attempt = text.unused_name("attempt", names)
    approves = upstream and isinstance(group.impl.kernel, OpHost)
    return wrapper_definition(
        wrapper,
        [
            *_shortcut(group, variant, inputs, attempt),
            text.listing(f"opwright::{policy}<", template, f"> {variable};", BODY_INDENT),
            text.call(f"{keep}{op}.meta", meta_arguments, BODY_INDENT),
            *[f"    {_host_op(group)}.Approve({attempt}, {op}.Output(0));"] * approves,
            text.call(f"{op}.impl{'_inplace' if own_kernel else ''}", impl_arguments, BODY_INDENT),
            f"    return {op}.Finish();",
        ],
    )


def _shortcut(group: Group, variant: Operator, inputs: list[str], attempt: str) -> list[str]:
    """Most calls need no meta, which is a fifth of a small call's time."""
    if not isinstance(group.impl.kernel, OpHost):
        return []
    outputs, arguments, lines = signatures.outputs(variant), [_braced(inputs)], []
    if variant.kind is SchemaKind.functional:
        count, results = len(variant.schema.returns), text.unused_name("results", inputs)
        lines.append(f"    std::array<at::Tensor, {count}> {results};")
        method, result = "TryFunctional", f"opwright::AsResult<{count}>({results})"
        arguments.append(f"{results}.data()")
    elif variant.kind is SchemaKind.inplace:
        method, result = "TryInPlace", outputs[0]
    else:
        method = "TryOut"
        result = outputs[0] if len(outputs) == 1 else f"std::tie({', '.join(outputs)})"
        arguments.append(_braced([f"&{output}" for output in outputs]))
    lines.append(
        text.call(f"const auto {attempt} = {_host_op(group)}.{method}", arguments, BODY_INDENT)
    )
    return [*lines, f"    if ({attempt}.is_done) return {result};"]


def _meta_kernel(group: Group) -> str:
    """Lets a custom op be traced: the same inference, on sizes that may be symbolic."""
    op = group.functional.op
    signature = signatures.dispatcher_signature(op, True)._replace(name=meta_kernel_name(group))
    if isinstance(group.meta, Function):
        head, tail = f"return opwright::MetaResult({group.meta}(", "));"
    else:
        count = len(op.schema.returns)
        head, tail = f"return opwright::AsResult<{count}>({_host_op(group)}.SymbolicMeta({{", "}));"
    return text.definition(signature, [text.listing(head, signature.names, tail, 2)])
