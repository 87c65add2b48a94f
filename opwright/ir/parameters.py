"""What a definition's annotations say about its parameters and results."""

import enum
import inspect
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

from opwright.ir.dtypes import DType
from opwright.ir.value import DefinitionError, Value


class Role(enum.Enum):
    """Each has a `Role` in ops/defined/op_host/defined_op.h."""

    PROMOTED = "Promoted"
    UNROUNDED = "Unrounded"
    CONDITION = "Condition"
    ANY_TYPE = "AnyType"
    SCALAR = "Scalar"
    WIDE = "Wide"
    INDEX = "Index"
    ATTRIBUTE = "Attribute"

    def dtype(self, compute_type: DType) -> DType:
        if self in (Role.SCALAR, Role.WIDE):
            return compute_type.arithmetic_type
        return {Role.CONDITION: DType.BOOL, Role.INDEX: DType.INT64}.get(self, compute_type)


Condition = Annotated[Value, Role.CONDITION]
"""An input or result that is bool whatever the compute type."""

Unrounded = Annotated[Value, Role.UNROUNDED]
"""An input that, where it has one element, arrives as float32 rather than as a 16-bit float."""

AnyType = Annotated[Value, Role.ANY_TYPE]
"""An input that arrives in its own dtype."""

Scalar = Annotated[Value, Role.SCALAR]
"""One number, which has no say in the compute type and is never rounded to 16 bits."""

Wide = Annotated[Value, Role.WIDE]
"""An input or result that is float32 where the compute type is a 16-bit float."""

Index = Annotated[Value, Role.INDEX]
"""An input or result that is int64 whatever the compute type."""

Ignored = Annotated[None, Role.ATTRIBUTE]
"""An argument that the arithmetic does not depend on. It arrives as None."""


@dataclass(frozen=True)
class Parameter:
    name: str
    role: Role
    is_optional: bool = False
    choices: tuple[object, ...] = ()
    """The values of an attribute, annotated as a Literal. Each gets kernels of its own."""


def read_parameters(body: Callable[..., object]) -> tuple[Parameter, ...]:
    hints = typing.get_type_hints(body, include_extras=True)
    names = inspect.signature(body).parameters
    return tuple(_parameter(name, hints.get(name, Value)) for name in names)


def read_result_roles(body: Callable[..., object]) -> tuple[Role, ...]:
    """Empty where the body has no return annotation."""
    hint = typing.get_type_hints(body, include_extras=True).get("return")
    if hint is None:
        return ()
    hints = typing.get_args(hint) if typing.get_origin(hint) is tuple else (hint,)
    return tuple(_role("a result", each) for each in hints if each is not Ellipsis)


def _parameter(name: str, hint: object) -> Parameter:
    origin, members = typing.get_origin(hint), typing.get_args(hint)
    if origin is Literal:
        if not all(member is None or isinstance(member, int | str) for member in members):
            raise DefinitionError(f"{name} may be None, a bool, an int or a str")
        return Parameter(name, Role.ATTRIBUTE, choices=members)
    if origin in (typing.Union, types.UnionType) and members[1:] == (type(None),):
        return Parameter(name, _role(name, members[0]), is_optional=True)
    return Parameter(name, _role(name, hint))


def _role(name: str, hint: object) -> Role:
    role = Role.PROMOTED if hint is Value else getattr(hint, "__metadata__", [None])[0]
    if not isinstance(role, Role):
        raise DefinitionError(
            f"annotate {name} as Value, Scalar, a Literal or the like, not {hint}"
        )
    return role
