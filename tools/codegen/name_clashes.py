"""Finds ops that are distinct to PyTorch and would be one function in C++."""

from collections.abc import Mapping

from opwright.codegen import signatures
from opwright.codegen.diagnostics import Location, Report
from opwright.codegen.model import Backend, Operator


def check_name_clashes(backend: Backend, locations: Mapping[str, Location], report: Report) -> None:
    clashed: set[str] = set()

    def clash(first: Operator, second: Operator, problem: str) -> None:
        # An op derived from its out variant has no entry, and then the other one is at fault.
        if second.name not in locations or (first.is_custom and not second.is_custom):
            first, second = second, first
        if second.name in locations and second.name not in clashed:
            clashed.add(second.name)
            report.error(locations[second.name], f"{second.name} and {first.name} {problem}")

    by_identifier: dict[str, Operator] = {}
    for wrapper in backend.wrappers:
        first = by_identifier.setdefault(wrapper.op.identifier, wrapper.op)
        if first is not wrapper.op:
            clash(first, wrapper.op, f"are both {first.identifier} in C; rename one")

    by_signature: dict[tuple[str, tuple[str, ...]], Operator] = {}
    for wrapper in signatures.direct_wrappers(backend.wrappers):
        signature = signatures.direct_signature(wrapper)
        first = by_signature.setdefault((signature.name, signature.types), wrapper.op)
        if first is not wrapper.op:
            clash(first, wrapper.op, "have one C++ signature; rename one or change an argument")

    # Ops may share a kernel, but C++ can't overload on the result alone.
    by_kernel: dict[tuple[str, str, tuple[str, ...]], signatures.Declared] = {}
    for kernel in signatures.author_functions(backend):
        name = kernel.signature.name
        other = by_kernel.setdefault((kernel.namespace, name, kernel.signature.types), kernel)
        if other.signature.returns != kernel.signature.returns:
            clash(other.op, kernel.op, f"need different results from {name}; rename one function")
