"""The function that the dispatcher calls: hook and device check around a body."""

from torchgen.model import SchemaKind

from opwright.codegen import signatures
from opwright.codegen.emit import text
from opwright.codegen.model import BACKEND_KEY, Forward, ThroughOut, Wrapper

BODY_INDENT = 4


def wrapper_name(wrapper: Wrapper) -> str:
    key = "wrapper" if wrapper.key == BACKEND_KEY else wrapper.key
    return f"{key}_{wrapper.op.identifier}"


def wrapper_definition(wrapper: Wrapper, body: list[str]) -> str:
    """`body` is statements at BODY_INDENT, ending in a return."""
    signature = signatures.dispatcher_signature(wrapper.op, wrapper.symint)
    lines = [*_device_check(wrapper), *body]
    if wrapper.observed:
        arguments = [
            text.string_literal(wrapper.op.qualified_name),
            text.listing("std::tie(", signature.names, ")", 6).lstrip(),
            "[&]() -> decltype(auto) {",
        ]
        lines = [text.listing("return opwright::Observe(", arguments, "", 2), *lines, "  });"]
    else:
        lines = [line[2:] for statement in lines for line in statement.split("\n")]
    function = text.definition(signature._replace(name=wrapper_name(wrapper)), lines)
    return f"{text.origin_comment(wrapper.origin)}\n{function}"


def _device_check(wrapper: Wrapper) -> list[str]:
    arguments = wrapper.op.schema.arguments
    # PyTorch's own kernels are written to take keyword tensors from anywhere.
    inputs = arguments.flat_non_out if wrapper.op.is_custom else arguments.flat_positional
    tensors = [a for a in (*arguments.out, *inputs) if a.type.is_tensor_like()]
    if not wrapper.checks_devices or (
        len(tensors) < 2 and not any(a.type.is_list_like() for a in tensors)
    ):
        return []
    head = f"    opwright::SameDevice({text.string_literal(wrapper.op.qualified_name)})"
    if wrapper.admits_cpu_scalars:
        head += ".AdmitCpuScalars()"
    checks = [f'.Check({a.name}, "{a.name}")' for a in tensors]
    line = head + "".join(checks)
    return [(line if len(line) < 100 else "\n        ".join([head, *checks])) + ";"]


def _device_guard(wrapper: Wrapper, names: list[str]) -> list[str]:
    arguments = wrapper.op.schema.arguments.flat_all
    # A factory runs where its result is to be.
    places = [a.name for a in arguments if str(a.type) in ("Device", "Device?")]
    places += [a.name for a in arguments if a.type.is_tensor_like()]
    if not places or not wrapper.op.guards_device or wrapper.key in ("CPU", "Meta"):
        return []
    head = f"const c10::OptionalDeviceGuard {text.unused_name('guard', names)}(opwright::DeviceOf("
    return [text.listing(head, places, "));", BODY_INDENT)]


def _through_out(wrapper: ThroughOut, names: list[str]) -> list[str]:
    functional, kernel = wrapper.functional, str(wrapper.primary.kernel)
    name = functional.schema.name
    handle = [text.string_literal(f"{functional.library}::{name.name}"), f'"{name.overload_name}"']
    op, outputs = text.unused_name("functional", names), text.unused_name("outputs", names)
    lines = [text.call(f"static const opwright::OutputsOf {op}", handle, BODY_INDENT)]
    if wrapper.op.kind is SchemaKind.inplace:
        return [
            *lines,
            text.call(f"{op}.CheckInPlace", ["self", *names], BODY_INDENT),
            text.call(kernel, [*names, "self"], BODY_INDENT),
            "    return self;",
        ]
    count = len(functional.schema.returns)
    return [
        *lines,
        text.call(f"auto {outputs} = {op}.Allocate<{count}>", names, BODY_INDENT),
        text.call(kernel, [*names, *(f"{outputs}[{i}]" for i in range(count))], BODY_INDENT),
        f"    return opwright::AsResult<{count}>(std::move({outputs}));",
    ]


def unstructured_definition(wrapper: Forward | ThroughOut) -> str:
    names = signatures.dispatcher_signature(wrapper.op, wrapper.symint).names
    if isinstance(wrapper, Forward):
        body = [text.call(f"return {wrapper.kernel}", names, BODY_INDENT)]
    else:
        body = _through_out(wrapper, names)
    return wrapper_definition(wrapper, _device_guard(wrapper, names) + body)


def direct_definition(wrapper: Wrapper) -> str:
    names = signatures.dispatcher_signature(wrapper.op, wrapper.symint).names
    body = [text.call(f"return ::{wrapper_name(wrapper)}", names, 2)]
    return text.definition(signatures.direct_signature(wrapper), body)
