"""One element's value, as an expression over primitives."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import NoReturn

from opwright.ir.dtypes import DType, Kind

Number = bool | int | float


class DefinitionError(Exception):
    """A definition misuses a primitive or a dtype."""


_INTEGERS = frozenset({Kind.SIGNED, Kind.UNSIGNED})
_NUMBERS = _INTEGERS | {Kind.FLOAT}
_ANY = frozenset(Kind)


class Primitive(enum.Enum):
    """All that a target has to lower, each with the kinds of operand that it takes.

    Integers wrap. On bool, ADD is `or` and MULTIPLY is `and`. A comparison with NaN is false,
    except NOT_EQUAL. MULTIPLY_ADD rounds once or twice, as the hardware prefers.
    """

    INPUT = "input", _ANY
    CONSTANT = "constant", _ANY
    CAST = "cast", _ANY
    BITCAST = "bitcast", _NUMBERS
    WHERE = "where", _ANY
    ADD = "+", _ANY
    SUBTRACT = "-", _NUMBERS
    MULTIPLY = "*", _ANY
    DIVIDE = "/", frozenset({Kind.FLOAT})
    MULTIPLY_ADD = "multiply_add", frozenset({Kind.FLOAT})
    AND = "&", _INTEGERS | {Kind.BOOL}
    OR = "|", _INTEGERS | {Kind.BOOL}
    SHIFT_LEFT = "<<", _INTEGERS
    SHIFT_RIGHT = ">>", _INTEGERS
    LESS = "<", _NUMBERS
    NOT_EQUAL = "!=", _ANY

    def __init__(self, symbol: str, kinds: frozenset[Kind]) -> None:
        self.symbol = symbol
        self.kinds = kinds


@dataclass(frozen=True, eq=False)
class Value:
    """Operators build new values. 16-bit floats widen to float32 for arithmetic and stay there."""

    primitive: Primitive
    dtype: DType
    operands: tuple[Value, ...] = ()
    constant: Number = 0

    def to(self, dtype: DType) -> Value:
        """Converts as `Tensor.to` does."""
        return self if dtype is self.dtype else Value(Primitive.CAST, dtype, (self,))

    def bitcast(self, dtype: DType) -> Value:
        if dtype.size != self.dtype.size or DType.BOOL in (dtype, self.dtype):
            raise DefinitionError(f"cannot read the bits of {self.dtype} as {dtype}")
        return Value(Primitive.BITCAST, dtype, (self,))

    def differs_from(self, other: Value | Number) -> Value:
        return _apply(Primitive.NOT_EQUAL, self, other, result=DType.BOOL)

    def __add__(self, other: Value | Number) -> Value:
        return _apply(Primitive.ADD, self, other)

    def __sub__(self, other: Value | Number) -> Value:
        return _apply(Primitive.SUBTRACT, self, other)

    def __rsub__(self, other: Number) -> Value:
        return _apply(Primitive.SUBTRACT, other, self)

    def __mul__(self, other: Value | Number) -> Value:
        return _apply(Primitive.MULTIPLY, self, other)

    def __truediv__(self, other: Value | Number) -> Value:
        return _apply(Primitive.DIVIDE, self, other)

    def __rtruediv__(self, other: Number) -> Value:
        return _apply(Primitive.DIVIDE, other, self)

    def __neg__(self) -> Value:
        # Negative zero, so that the sign of a zero flips too.
        return (-0.0 if self.dtype.kind is Kind.FLOAT else 0) - self

    def __and__(self, other: Value | Number) -> Value:
        return _apply(Primitive.AND, self, other)

    def __or__(self, other: Value | Number) -> Value:
        return _apply(Primitive.OR, self, other)

    def __lshift__(self, bits: int) -> Value:
        return self._shift(Primitive.SHIFT_LEFT, bits)

    def __rshift__(self, bits: int) -> Value:
        return self._shift(Primitive.SHIFT_RIGHT, bits)

    def __lt__(self, other: Value | Number) -> Value:
        return _apply(Primitive.LESS, self, other, result=DType.BOOL)

    def __gt__(self, other: Value | Number) -> Value:
        return _apply(Primitive.LESS, other, self, result=DType.BOOL)

    __radd__ = __add__
    __rmul__ = __mul__

    def __bool__(self) -> NoReturn:
        raise DefinitionError("a value is not known while its op is defined: use where(), not if")

    def __eq__(self, other: object) -> NoReturn:
        raise DefinitionError("== and != would compare expressions: use differs_from()")

    __hash__ = object.__hash__

    def _shift(self, primitive: Primitive, bits: int) -> Value:
        if not isinstance(bits, int) or not 0 <= bits < 8 * self.dtype.size:
            raise DefinitionError(f"shift {self.dtype} by a constant below {8 * self.dtype.size}")
        return _apply(primitive, self, bits)


def where(condition: Value, if_true: Value | Number, if_false: Value | Number) -> Value:
    if condition.dtype is not DType.BOOL:
        raise DefinitionError(f"where() needs a bool condition, not {condition.dtype}")
    # Choosing changes no bits, so two 16-bit floats need not be widened.
    if (
        isinstance(if_true, Value)
        and isinstance(if_false, Value)
        and if_true.dtype is if_false.dtype
    ):
        sides: tuple[Value, ...] = (if_true, if_false)
    else:
        sides = _unify(Primitive.WHERE, (if_true, if_false))
    return Value(Primitive.WHERE, sides[0].dtype, (condition, *sides))


def multiply_add(a: Value | Number, b: Value | Number, c: Value | Number) -> Value:
    return _apply(Primitive.MULTIPLY_ADD, a, b, c)


def _apply(primitive: Primitive, *operands: Value | Number, result: DType | None = None) -> Value:
    values = _unify(primitive, operands)
    return Value(primitive, result or values[0].dtype, values)


def _unify(primitive: Primitive, operands: tuple[Value | Number, ...]) -> tuple[Value, ...]:
    dtypes = {operand.dtype.arithmetic_type for operand in operands if isinstance(operand, Value)}
    if len(dtypes) != 1:
        found = " and ".join(sorted(map(str, dtypes))) or "only numbers"
        raise DefinitionError(f"{primitive.symbol} needs one dtype but got {found}: use .to()")
    (dtype,) = dtypes
    if dtype.kind not in primitive.kinds:
        raise DefinitionError(f"{primitive.symbol} is not defined for {dtype}")
    return tuple(
        operand.to(dtype) if isinstance(operand, Value) else _constant(operand, dtype)
        for operand in operands
    )


def _constant(number: Number, dtype: DType) -> Value:
    if dtype.kind is not Kind.FLOAT:
        bits = 1 if dtype is DType.BOOL else 8 * dtype.size
        lowest = -(1 << (bits - 1)) if dtype.kind is Kind.SIGNED else 0
        if not isinstance(number, int) or not lowest <= number < lowest + (1 << bits):
            raise DefinitionError(f"{dtype} cannot hold {number!r}")
    return Value(Primitive.CONSTANT, dtype, constant=number)
