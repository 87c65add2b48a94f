"""Expanders, which rewrite a composite op as definitions, and the validators that guard them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from torch._ops import OpOverload

from opwright.compiler.builder import Builder
from opwright.compiler.tensor_type import Format, TensorType

Validator = Callable[[Builder], str | None]
"""Returns why the op must stay an eager call, or None."""

Body = TypeVar("Body", bound=Callable[..., Any])


@dataclass(frozen=True)
class Expander:
    body: Callable[..., Any]
    validators: tuple[Validator, ...] = ()


EXPANDERS: dict[OpOverload, Expander] = {}


def expander(*ops: OpOverload, validators: Sequence[Validator] = ()) -> Callable[[Body], Body]:
    """Registers `body(builder, *arguments)`, which returns the op's result or a tuple of them.

    The arguments are those of the op's schema, in order. The body may raise `DeclinedError`. The
    last expander registered for an op is the one that graphs compiled from then on use.
    """
    if not ops or not all(isinstance(op, OpOverload) for op in ops):
        raise TypeError("expander takes overloads, such as torch.ops.aten.gelu.default")

    def register(body: Body) -> Body:
        EXPANDERS.update(dict.fromkeys(ops, Expander(body, tuple(validators))))
        return body

    return register


def same_formats(builder: Builder) -> str | None:
    """All tensors, in and out, have one format."""
    kinds = [kind for kind in (*builder.inputs, *builder.outputs) if isinstance(kind, TensorType)]
    if any(all(kind.is_in(format) for kind in kinds) for format in Format):
        return None
    return f"the formats differ: {_names([kind.format for kind in kinds])}"


def required_attributes(*names: str) -> Validator:
    def validate(builder: Builder) -> str | None:
        missing = [name for name in names if builder.attributes.get(name) is None]
        return f"it lacks {', '.join(missing)}" if missing else None

    return validate


def supported_formats(*combinations: Sequence[Format]) -> Validator:
    """Each combination has a format for each tensor input."""

    def validate(builder: Builder) -> str | None:
        kinds = builder.inputs
        for formats in combinations:
            if len(formats) == len(kinds) and all(map(TensorType.is_in, kinds, formats)):
                return None
        return f"the formats {_names([kind.format for kind in kinds])} are not supported"

    return validate


def _names(formats: Sequence[Format]) -> str:
    return ", ".join(format.value for format in formats)
