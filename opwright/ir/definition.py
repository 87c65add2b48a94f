"""An op's definition: a scalar body, whose traits are read from its annotations."""

import enum
import itertools
import traceback
import typing
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

from opwright.ir.dtypes import ALL_TYPES, DType
from opwright.ir.graph import Graph
from opwright.ir.value import DefinitionError, Value

Body = Callable[..., Value | tuple[Value, ...]]


class Role(enum.Enum):
    PROMOTED = enum.auto()
    CONDITION = enum.auto()
    UNROUNDED = enum.auto()
    ANY_TYPE = enum.auto()


Condition = Annotated[Value, Role.CONDITION]
"""An input that is bool whatever the compute type."""

Unrounded = Annotated[Value, Role.UNROUNDED]
"""An input that, where it has one element, arrives as float32 rather than as a 16-bit float."""

AnyType = Annotated[Value, Role.ANY_TYPE]
"""An input that arrives in its own dtype."""


@dataclass(frozen=True)
class Variant:
    """A definition for one choice of dtypes: what becomes a kernel."""

    compute_type: DType
    graph: Graph
    single_inputs: frozenset[int]
    """It applies only where these inputs have one element."""
    exact_inputs: frozenset[int]
    """It applies only where these inputs have the graph's dtypes already."""


@dataclass(frozen=True)
class Definition:
    body: Body
    dtypes: tuple[DType, ...]

    @property
    def op_name(self) -> str:
        """The name of its host logic: `swiglu_backward` belongs to `SwigluBackward`."""
        return "".join(word.capitalize() for word in self.body.__name__.split("_"))

    @property
    def roles(self) -> tuple[Role, ...]:
        hints = typing.get_type_hints(self.body, include_extras=True)
        code = self.body.__code__
        return tuple(
            getattr(hints.get(name), "__metadata__", (Role.PROMOTED,))[0]
            for name in code.co_varnames[: code.co_argcount]
        )

    def variants(self) -> Iterator[Variant]:
        roles = self.roles
        exact = frozenset(i for i, role in enumerate(roles) if role is Role.ANY_TYPE)
        for compute_type in self.dtypes:
            for dtypes in itertools.product(*(_choices(role, compute_type) for role in roles)):
                single = frozenset(
                    i
                    for i, role in enumerate(roles)
                    if role is Role.UNROUNDED and dtypes[i] is not compute_type
                )
                yield Variant(compute_type, self._trace(dtypes, compute_type), single, exact)

    def _trace(self, dtypes: Sequence[DType], compute_type: DType) -> Graph:
        code = self.body.__code__
        try:
            graph = Graph.trace(self.body, dtypes)
            if not all(isinstance(output, Value) for output in graph.outputs):
                raise DefinitionError("a definition returns a value or a tuple of values")
        except (DefinitionError, TypeError) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == code.co_filename]
            place = f"{code.co_filename}:{lines[-1] if lines else code.co_firstlineno}"
            raise DefinitionError(f"{place}: {code.co_name} for {compute_type}: {error}") from None
        return Graph(graph.inputs, tuple(output.to(compute_type) for output in graph.outputs))


def elementwise(dtypes: Sequence[DType]) -> Callable[[Body], Definition]:
    """Defines an op by what it does to one element, for each compute type in `dtypes`.

    Inputs arrive in the compute type unless annotated otherwise, and results are converted to it.
    """
    return lambda body: Definition(body, tuple(dtypes))


def _choices(role: Role, compute_type: DType) -> Sequence[DType]:
    if role is Role.CONDITION:
        return (DType.BOOL,)
    if role is Role.ANY_TYPE:
        return ALL_TYPES
    if role is Role.UNROUNDED and compute_type.is_narrow_float:
        return (compute_type, DType.FLOAT32)
    return (compute_type,)
