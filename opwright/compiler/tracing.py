"""Turns a definition and its arguments into a program, as the eager kernel of that call has it."""

import functools
import math
from collections.abc import Mapping

import sympy
import torch

from opwright import ir
from opwright.compiler.tensor_type import HOST, KERNEL_DTYPES, TORCH_DTYPES
from opwright.compiler.values import Argument, Scalar, Tensor
from opwright.ir.definition import Mode
from opwright.ir.parameters import Role

_NUMBER_DTYPES: dict[type, torch.dtype] = {bool: torch.bool, int: torch.int64, float: torch.float64}


class DeclinedError(Exception):
    """An op stays an eager call, for the reason given."""


def number_dtype(number: Argument) -> torch.dtype:
    kind = int if isinstance(number, sympy.Expr) else type(number)
    kind = number.kind if isinstance(number, Scalar) else kind
    if kind not in _NUMBER_DTYPES:
        raise DeclinedError(f"kernels take no {kind.__name__}")
    return _NUMBER_DTYPES[kind]


def check_fits(number: Argument, dtype: torch.dtype) -> None:
    """Leaves a constant that is out of range to the eager op, which knows whether to raise."""
    if isinstance(number, int | float) and dtype is not torch.bool and dtype in KERNEL_DTYPES:
        if dtype.is_floating_point:
            fits = not torch.finfo(dtype).max < abs(number) < math.inf
        else:
            fits = KERNEL_DTYPES[dtype].holds(number)
        if not fits:
            raise DeclinedError(f"{dtype} cannot hold {number}")


def fitting_modes(definition: ir.Definition, arguments: Mapping[str, Argument]) -> list[Mode]:
    def fits(name: str, fixed: object) -> bool:
        given = arguments.get(name)
        return isinstance(given, int | float | str | None) and given == fixed

    def has_operands(mode: Mode) -> bool:
        return all(
            arguments.get(p.name) is not None or p.name in mode.fixed for p in definition.inputs
        )

    return [
        m for m in definition.modes if all(map(fits, m.fixed, m.fixed.values())) and has_operands(m)
    ]


def compute_type_for(promotion: ir.Promotion, promoted: torch.dtype) -> torch.dtype:
    if promotion is ir.Promotion.TO_BOOL:
        return torch.bool
    if promotion is ir.Promotion.COMMON or promoted.is_floating_point:
        return promoted
    return torch.get_default_dtype() if promotion is ir.Promotion.TO_FLOAT else torch.int64


def trace(
    definition: ir.Definition, mode: Mode, compute_type: ir.DType, operands: Mapping[str, Argument]
) -> ir.Graph:
    roles = {parameter.name: parameter.role for parameter in definition.inputs}
    inputs = tuple(
        (name, *_input_types(operand, roles[name], compute_type))
        for name, operand in operands.items()
    )
    return _trace(definition, tuple(mode.fixed.items()), compute_type, inputs)


def _input_types(
    operand: Argument, role: Role, compute_type: ir.DType
) -> tuple[ir.DType, ir.DType]:
    """The dtype in which the kernel reads it, and the one in which the definition gets it."""
    is_tensor = isinstance(operand, Tensor)
    own = KERNEL_DTYPES[operand.dtype if is_tensor else number_dtype(operand)]
    wanted = role.dtype(compute_type)
    is_single = not is_tensor or all(size == 1 for size in operand.shape)
    if role is Role.UNROUNDED and is_single and own is not compute_type:
        wanted = compute_type.arithmetic_type
    if role is Role.SCALAR:
        check_fits(operand, TORCH_DTYPES[compute_type])
    # The launcher converts what travels by value.
    return (own if is_tensor and operand.type.device != HOST else wanted), wanted


@functools.lru_cache(maxsize=1 << 12)
def _trace(
    definition: ir.Definition,
    fixed: tuple[tuple[str, object], ...],
    compute_type: ir.DType,
    inputs: tuple[tuple[str, ir.DType, ir.DType], ...],
) -> ir.Graph:
    numbers = {parameter.name for parameter in definition.inputs if parameter.role is Role.SCALAR}
    values = tuple(
        ir.Value(
            ir.Primitive.INPUT, stored, scope=ir.Scope.CALL if name in numbers else ir.Scope.ELEMENT
        )
        for name, stored, _ in inputs
    )
    bound = {
        name: value.to(wanted) for (name, _, wanted), value in zip(inputs, values, strict=True)
    }
    graph = ir.Graph(values, definition.apply(compute_type, {**dict(fixed), **bound}))
    if graph.is_row_program and not definition.is_rowwise:
        raise ir.DefinitionError(f"{definition.name} works on rows, so decorate it with rowwise")
    return graph
