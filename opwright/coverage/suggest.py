"""The entry of a backend file that would give an op a kernel."""

from torchgen.model import ListType

from opwright.codegen.custom_schema import returns_fresh_tensors
from opwright.codegen.model import Operator
from opwright.codegen.upstream import Upstream


def entry_for(qualified_name: str, upstream: Upstream) -> str | None:
    """None for an op that is not PyTorch's own."""
    library, _, name = qualified_name.partition("::")
    op = upstream.find(name) if library == "aten" else None
    if op is None:
        return None
    variants = upstream.variants(op)
    # With a group, one entry and one kernel serve the functional, in-place and out variants.
    if (functional := variants.functional) and variants.out:
        if _suits_host_api(functional):
            op_host = functional.root.title().replace("_", "")
            return f"- {{group: {functional.name}, op_host: {op_host}}}"
        if variants.out.upstream_meta:
            return f"- {{group: {functional.name}}}"
    return f"- {{func: {op.name}}}"


def _suits_host_api(op: Operator) -> bool:
    """Host logic takes single tensors, and infers shapes without reading data."""
    types = [argument.type for argument in op.schema.arguments.flat_all]
    takes_list = any(isinstance(type_, ListType) and type_.is_tensor_like() for type_ in types)
    return (
        returns_fresh_tensors(op.schema)
        and not takes_list
        and "dynamic_output_shape" not in op.tags
    )
