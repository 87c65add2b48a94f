"""The entry of a backend file that would give an op a kernel."""

from opwright.codegen.custom_schema import returns_fresh_tensors
from opwright.codegen.model import Operator
from opwright.codegen.structured_rules import beyond_host_api
from opwright.codegen.upstream import Upstream


def entry_for(qualified_name: str, upstream: Upstream) -> str | None:
    """None for an op that is not PyTorch's own."""
    library, _, name = qualified_name.partition("::")
    op = upstream.find(name) if library == "aten" else None
    if op is None:
        return None
    variants = upstream.variants(op)
    # With a group, one entry and one kernel serve the functional, in-place and out variants.
    functional, out = variants.functional, variants.out
    is_member = op in (functional, variants.inplace, out)
    if functional and out and is_member and not out.const_mutable_tensors:
        if _suits_host_api(functional):
            return f"- {{group: {functional.name}, op_host: {_host_name(functional, upstream)}}}"
        if out.upstream_meta:
            return f"- {{group: {functional.name}}}"
    return f"- {{func: {op.name}}}"


def _suits_host_api(op: Operator) -> bool:
    """Host logic takes single tensors and plain values, and infers shapes without reading data."""
    return (
        returns_fresh_tensors(op.schema)
        and not beyond_host_api(op)
        and "dynamic_output_shape" not in op.tags
    )


def _host_name(functional: Operator, upstream: Upstream) -> str:
    """Overloads take different arguments, so each needs host logic under a name of its own."""
    overload = functional.schema.name.overload_name
    if overload == "Tensor" and upstream.find(functional.root) is None:
        overload = ""
    return "".join(
        word[:1].upper() + word[1:] for word in f"{functional.root}_{overload}".split("_")
    )
