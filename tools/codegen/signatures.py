"""C++ signatures, built from torchgen's types."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from functools import cache
from typing import NamedTuple

from torchgen import local
from torchgen.api import cpp, structured
from torchgen.api.translate import translate
from torchgen.api.types import Binding, CType, Expr, NamedCType
from torchgen.model import Argument, OptionalType, SchemaKind, Type

from opwright.codegen.model import (
    AUTOGRAD_KEY,
    BACKEND_KEY,
    QUANTIZED_KEY,
    SPARSE_KEY,
    Backend,
    Forward,
    Function,
    Group,
    Impl,
    Operator,
    Wrapper,
)

_DIRECT_KEYS = (BACKEND_KEY, "CompositeExplicitAutograd")
_DIRECT_PREFERENCE = (
    *_DIRECT_KEYS,
    "CompositeImplicitAutograd",
    AUTOGRAD_KEY,
    "Autograd",
    QUANTIZED_KEY,
    SPARSE_KEY,
)


class Parameter(NamedTuple):
    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


class Signature(NamedTuple):
    returns: str
    name: str
    parameters: tuple[Parameter, ...]

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    @property
    def types(self) -> tuple[str, ...]:
        return tuple(parameter.type for parameter in self.parameters)


def _conventions(const_mutable: bool, list_refs: bool) -> AbstractContextManager[None]:
    return local.parametrize(
        use_const_ref_for_mutable_tensors=const_mutable, use_ilistref_for_tensor_lists=list_refs
    )


def _spell(ctype: CType) -> str:
    return ctype.cpp_type().replace(" &", "&").replace("::std::", "std::").replace(",", ", ")


@cache
def _argument_type(
    type_: Type, mutable: bool, symint: bool, const_mutable: bool, list_refs: bool
) -> tuple[CType, str]:
    # torchgen would spell a mutable `Tensor?` as `Tensor&`, which can't hold None.
    mutable = mutable and not isinstance(type_, OptionalType)
    with _conventions(const_mutable, list_refs):
        ctype = cpp.argumenttype_type(type_, mutable=mutable, binds="", symint=symint).type
    return ctype, _spell(ctype)


def _type_in(op: Operator, argument: Argument, symint: bool) -> tuple[CType, str]:
    return _argument_type(
        argument.type, argument.is_write, symint, op.const_mutable_tensors, op.tensor_list_refs
    )


def parameters(op: Operator, arguments: Iterable[Argument], symint: bool) -> tuple[Parameter, ...]:
    return tuple(Parameter(_type_in(op, a, symint)[1], a.name) for a in arguments)


@cache
def dispatcher_signature(op: Operator, symint: bool) -> Signature:
    """The operator's arguments in schema order, under its C++ name."""
    with _conventions(op.const_mutable_tensors, op.tensor_list_refs):
        returns = _spell(cpp.returns_type(op.schema.returns, symint=symint))
    return Signature(
        returns, cpp.name(op.schema), parameters(op, op.schema.arguments.flat_all, symint)
    )


def direct_arguments(op: Operator) -> list[Argument]:
    """Outputs come first, as in `at::add_out`, so that the rest can have defaults."""
    return [*op.schema.arguments.out, *op.schema.arguments.flat_non_out]


def direct_signature(wrapper: Wrapper) -> Signature:
    signature = dispatcher_signature(wrapper.op, wrapper.symint)
    inputs = len(signature.parameters) - len(wrapper.op.schema.arguments.out)
    reordered = signature.parameters[inputs:] + signature.parameters[:inputs]
    return Signature(signature.returns, signature.name, reordered)


def direct_wrappers(wrappers: Iterable[Wrapper]) -> list[Wrapper]:
    """For each op that has one, the wrapper that a dense tensor on the device ends up in."""
    chosen: dict[str, Wrapper] = {}
    rank = _DIRECT_PREFERENCE.index
    for wrapper in wrappers:
        if wrapper.key in _DIRECT_PREFERENCE:
            best = chosen.setdefault(wrapper.op.name, wrapper)
            if rank(wrapper.key) < rank(best.key):
                chosen[wrapper.op.name] = wrapper
    return list(chosen.values())


def has_device_kernel(wrapper: Wrapper) -> bool:
    return wrapper.key in _DIRECT_KEYS


def impl_arguments(impl: Impl) -> list[tuple[Argument, bool]]:
    """Each argument of an impl, and whether meta computed it."""
    arguments = impl.op.schema.arguments
    replaced = impl.precomputed.replace if impl.precomputed else {}
    result = []
    for argument in arguments.flat_non_out:
        if argument.name in replaced:
            result += [(value, True) for value in replaced[argument.name]]
        else:
            result.append((argument, False))
    result += [(value, True) for value in (impl.precomputed.add if impl.precomputed else ())]
    return result + [(out, False) for out in arguments.out]


def impl_parameters(impl: Impl) -> tuple[Parameter, ...]:
    return parameters(impl.op, [argument for argument, _ in impl_arguments(impl)], symint=False)


def _converted(op: Operator, goals: list[NamedCType] | list[Binding]) -> list[str]:
    """Expressions for `goals`, from the inputs of `op` as a wrapper without SymInt has them."""
    inputs = op.schema.arguments.flat_non_out
    scope = [Expr(a.name, NamedCType(a.name, _type_in(op, a, False)[0])) for a in inputs]
    return [expression.expr for expression in translate(scope, goals)]


def upstream_meta_arguments(op: Operator) -> list[str]:
    inputs = op.schema.arguments.flat_non_out
    return _converted(op, [structured.argument_type(a, binds=a.name) for a in inputs])


def symbolic_arguments(op: Operator) -> list[str]:
    inputs = op.schema.arguments.flat_non_out
    return _converted(op, [NamedCType(a.name, _type_in(op, a, True)[0]) for a in inputs])


class Declared(NamedTuple):
    """A function that the author has to define, and the op that needs it."""

    op: Operator
    namespace: str
    signature: Signature


def _group_functions(group: Group) -> list[Declared]:
    declared = []
    if isinstance(group.meta, Function):
        functional = group.functional.op
        count = len(functional.schema.returns)
        spec = "opwright::OutputSpec"
        signature = Signature(
            spec if count == 1 else f"std::array<{spec}, {count}>",
            group.meta.name,
            dispatcher_signature(functional, True).parameters,
        )
        declared.append(Declared(functional, group.meta.namespace, signature))
    for impl in (group.impl, group.inplace_impl):
        if impl is not None and isinstance(impl.kernel, Function):
            iterator = (Parameter("at::TensorIteratorBase&", "iter"),) if impl.pass_iterator else ()
            returns = dispatcher_signature(impl.op, False).returns
            signature = Signature(returns, impl.kernel.name, iterator + impl_parameters(impl))
            declared.append(Declared(impl.op, impl.kernel.namespace, signature))
    return declared


def author_functions(backend: Backend) -> list[Declared]:
    declared = [function for group in backend.groups for function in _group_functions(group)]
    for wrapper in backend.unstructured:
        if isinstance(wrapper, Forward):
            signature = dispatcher_signature(wrapper.op, wrapper.symint)
            named = signature._replace(name=wrapper.kernel.name)
            declared.append(Declared(wrapper.op, wrapper.kernel.namespace, named))
    return declared


def outputs(op: Operator) -> list[str]:
    """The names of the arguments that receive the results."""
    if op.kind is SchemaKind.inplace:
        return ["self"]
    return [argument.name for argument in op.schema.arguments.out]
