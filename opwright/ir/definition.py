"""An op's definition: a scalar body or a row program, whose traits are read from it."""

import contextlib
import enum
import itertools
import runpy
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from opwright.ir.dtypes import ALL_TYPES, DType, Kind
from opwright.ir.graph import Graph
from opwright.ir.parameters import Parameter, Role, read_parameters, read_result_roles
from opwright.ir.value import DefinitionError, Number, Primitive, Scope, Value, constant

# As in metadef/tensor_desc.h.
MAX_OPERANDS = 16

Body = Callable[..., Value | tuple[Value, ...]]


class Promotion(enum.Enum):
    """The compute type, given the type to which the inputs promote."""

    COMMON = "Common"
    TO_FLOAT = "ToFloat"
    """Integers and bool become the default float."""
    TO_INT64 = "ToInt64"
    """Integers and bool become int64."""
    TO_BOOL = "ToBool"


@dataclass(frozen=True)
class Mode:
    """One choice of the arguments that shape the arithmetic."""

    fixed: Mapping[str, object]
    """Attributes' values, special numbers, and None for absent inputs. The rest are operands."""
    promotion: Promotion


@dataclass(frozen=True)
class Variant:
    """A definition in one mode, for one choice of dtypes: what becomes a kernel."""

    mode: int
    compute_type: DType
    graph: Graph
    single_inputs: frozenset[int]
    """It applies only where these inputs have one element."""
    exact_inputs: frozenset[int]
    """It applies only where these inputs have the graph's dtypes already."""


@dataclass(frozen=True, eq=False)
class Definition:
    body: Body
    dtypes: tuple[DType, ...]
    promotion: Promotion | Callable[..., Promotion] = Promotion.COMMON
    special: Mapping[str, Sequence[Number]] = field(default_factory=dict)
    is_rowwise: bool = False
    contiguous: bool = False
    needs_elements: bool = False
    no_axes_means_all: bool = True

    @property
    def name(self) -> str:
        return self.body.__name__

    @property
    def op_name(self) -> str:
        """The name of its host logic: `swiglu_backward` belongs to `SwigluBackward`."""
        return "".join(word.capitalize() for word in self.name.split("_"))

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        with self._blaming():
            parameters = read_parameters(self.body)
            names = {p.name for p in parameters if p.role is not Role.ATTRIBUTE}
            if unknown := self.special.keys() - names:
                raise DefinitionError(f"special names {min(unknown)}, which is not an input")
            return parameters

    @cached_property
    def inputs(self) -> tuple[Parameter, ...]:
        """They take an op's arguments in order, passing over the attributes."""
        return tuple(p for p in self.parameters if p.role is not Role.ATTRIBUTE)

    @cached_property
    def attribute_names(self) -> tuple[str, ...]:
        """They take an op's arguments by name."""
        own = tuple(p.name for p in self.parameters if p.role is Role.ATTRIBUTE)
        return ("dim", "keepdim", "dtype", *own) if self.is_rowwise else own

    @cached_property
    def modes(self) -> tuple[Mode, ...]:
        """The first that fits a call is the one to use."""
        modes = []
        for choices in itertools.product(*map(self._ways_to_fix, self.parameters)):
            fixed = {name: value for choice in choices for name, value in choice.items()}
            promotion = self.promotion
            if not isinstance(promotion, Promotion):
                promotion = promotion(
                    **{p.name: fixed[p.name] for p in self.parameters if p.choices}
                )
            modes.append(Mode(fixed, promotion))
        return tuple(modes)

    def result_roles(self, count: int) -> tuple[Role, ...]:
        roles = self._annotated_results
        return roles + (Role.PROMOTED,) * (count - len(roles))

    def apply(self, compute_type: DType, arguments: Mapping[str, object]) -> tuple[Value, ...]:
        """Its results, built on the caller's values.

        An input's argument is a value, which is converted as its role says (unless it is Unrounded
        and has the arithmetic type), a number, or None.
        """
        with self._blaming(f" for {compute_type}"):
            results = self.body(*(_bind(p, arguments, compute_type) for p in self.parameters))
            results = results if isinstance(results, tuple) else (results,)
            if not results or not all(isinstance(result, Value) for result in results):
                raise DefinitionError("a definition returns a value or a tuple of values")
            roles = self.result_roles(len(results))
            if len(roles) != len(results):
                raise DefinitionError(f"it has {len(results)} results, but declares {len(roles)}")
        return tuple(r.to(role.dtype(compute_type)) for r, role in zip(results, roles, strict=True))

    def variants(self) -> Iterator[Variant]:
        if not any(self._can_reach(mode, dtype) for mode in self.modes for dtype in self.dtypes):
            with self._blaming():
                raise DefinitionError("none of its dtypes can be the compute type")
        for index, mode in enumerate(self.modes):
            operands = [p for p in self.inputs if p.name not in mode.fixed]
            for compute_type in filter(lambda dtype: self._can_reach(mode, dtype), self.dtypes):
                for dtypes in itertools.product(*(_types(p.role, compute_type) for p in operands)):
                    yield self._variant(
                        index, compute_type, dict(zip(operands, dtypes, strict=True))
                    )

    @cached_property
    def _annotated_results(self) -> tuple[Role, ...]:
        return read_result_roles(self.body)

    def _ways_to_fix(self, parameter: Parameter) -> list[dict[str, object]]:
        if parameter.role is Role.ATTRIBUTE:
            return [{parameter.name: choice} for choice in parameter.choices] or [{}]
        values: list[object] = [None] * parameter.is_optional
        values += self.special.get(parameter.name, ())
        return [*({parameter.name: value} for value in values), {}]

    def _can_reach(self, mode: Mode, compute_type: DType) -> bool:
        if mode.promotion is Promotion.TO_FLOAT and not self.is_rowwise:
            return compute_type.kind is Kind.FLOAT
        numbers = (mode.fixed.get(name) for name in self.special)
        return all(compute_type.holds(n) for n in numbers if isinstance(n, int | float))

    def _variant(self, mode: int, compute_type: DType, dtypes: dict[Parameter, DType]) -> Variant:
        inputs, single, exact = {}, set(), set()
        for index, (parameter, dtype) in enumerate(dtypes.items()):
            if parameter.role is Role.UNROUNDED and dtype is not compute_type:
                single.add(index)
            if parameter.role is Role.ANY_TYPE:
                exact.add(index)
            scope = (
                Scope.CALL if index in single or parameter.role is Role.SCALAR else Scope.ELEMENT
            )
            inputs[parameter.name] = Value(Primitive.INPUT, dtype, scope=scope)
        results = self.apply(compute_type, {**self.modes[mode].fixed, **inputs})
        graph = Graph(tuple(inputs.values()), results)
        with self._blaming():
            if graph.is_row_program and not self.is_rowwise:
                raise DefinitionError("it works on rows, so decorate it with rowwise")
            if len(graph.inputs) + len(graph.outputs) > MAX_OPERANDS:
                raise DefinitionError(f"it has more than {MAX_OPERANDS} inputs and results")
            if graph.reads_positions and any(map(_depends_on_position, graph.outputs)):
                raise DefinitionError("only what is then reduced may depend on row_position()")
        return Variant(mode, compute_type, graph, frozenset(single), frozenset(exact))

    @contextlib.contextmanager
    def _blaming(self, case: str = "") -> Iterator[None]:
        """Gives an error the definition's file and line."""
        try:
            yield
        except (DefinitionError, TypeError, AttributeError) as error:
            code = self.body.__code__
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == code.co_filename]
            place = f"{code.co_filename}:{lines[-1] if lines else code.co_firstlineno}"
            raise DefinitionError(f"{place}: {self.name}{case}: {error}") from None


def elementwise(
    dtypes: Sequence[DType],
    promotion: Promotion | Callable[..., Promotion] = Promotion.COMMON,
    *,
    special: Mapping[str, Sequence[Number]] | None = None,
    contiguous: bool = False,
) -> Callable[[Body], Definition]:
    """Defines an op by what it does to one element, for each compute type in `dtypes`.

    Inputs arrive in the compute type, and results are converted to it, unless annotated otherwise.

    Args:
        promotion: how the compute type follows from the inputs'. It may be a function of the
            attributes.
        special: numbers that get kernels of their own, by input. The body sees them as `known`.
        contiguous: whether results are contiguous, rather than laid out as the inputs are.
    """
    return lambda body: Definition(
        body, tuple(dtypes), promotion, special or {}, contiguous=contiguous
    )


def rowwise(
    dtypes: Sequence[DType],
    promotion: Promotion = Promotion.COMMON,
    *,
    special: Mapping[str, Sequence[Number]] | None = None,
    needs_elements: bool = False,
    no_axes_means_all: bool = True,
) -> Callable[[Body], Definition]:
    """Defines an op by what it does to one row: the elements along the axes in its argument `dim`.

    It also takes `keepdim` and `dtype`, where the op has them. A result has one element a row if it
    depends on elements only through reductions.

    Args:
        needs_elements: whether an empty row is an error.
        no_axes_means_all: whether an empty `dim` reduces every axis, as None does, or no axis.
    """
    return lambda body: Definition(
        body,
        tuple(dtypes),
        promotion,
        special or {},
        is_rowwise=True,
        needs_elements=needs_elements,
        no_axes_means_all=no_axes_means_all,
    )


def load_definitions(path: str) -> dict[str, Definition]:
    """Those that the file itself defines, by the names of their host logic."""
    return {
        value.op_name: value
        for value in runpy.run_path(path).values()
        if isinstance(value, Definition) and value.body.__code__.co_filename == path
    }


def _depends_on_position(result: Value) -> bool:
    steps = Graph((), (result,)).steps
    unreduced: set[Value] = set()
    for step in steps:
        is_carried = step.scope is Scope.ELEMENT and not unreduced.isdisjoint(step.operands)
        if is_carried or step.primitive is Primitive.ROW_POSITION:
            unreduced.add(step)
    return result in unreduced


def _types(role: Role, compute_type: DType) -> Sequence[DType]:
    if role is Role.ANY_TYPE:
        return ALL_TYPES
    if role is Role.UNROUNDED and compute_type.is_narrow_float:
        return (compute_type, DType.FLOAT32)
    return (role.dtype(compute_type),)


def _bind(parameter: Parameter, arguments: Mapping[str, object], compute_type: DType) -> object:
    argument, role = arguments.get(parameter.name), parameter.role
    if role is Role.ATTRIBUTE:
        return argument if parameter.choices else None
    if isinstance(argument, int | float):
        return constant(argument, role.dtype(compute_type))
    if not isinstance(argument, Value) or argument.dtype in _types(role, compute_type):
        return argument
    return argument.to(role.dtype(compute_type))
