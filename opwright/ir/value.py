"""One element's value, as an expression over primitives."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import NoReturn

from opwright.ir.dtypes import DType, Kind

Number = bool | int | float


class DefinitionError(Exception):
    """A definition misuses a primitive or a dtype."""


class Scope(enum.IntEnum):
    """How often a value changes. A row is the elements that one reduction covers."""

    CALL = 0
    ROW = 1
    ELEMENT = 2


_FLOATS = frozenset({Kind.FLOAT})
_INTEGERS = frozenset({Kind.SIGNED, Kind.UNSIGNED})
_BITS = _INTEGERS | {Kind.BOOL}
_NUMBERS = _INTEGERS | _FLOATS
_ANY = frozenset(Kind)


class Primitive(enum.Enum):
    """All that a target has to lower, each with the kinds of operand that it takes.

    Integers wrap, and a shift's count is taken modulo the width. On bool, ADD is `or` and MULTIPLY
    is `and`. A comparison with NaN is false, except NOT_EQUAL. MULTIPLY_ADD rounds once or twice,
    as the hardware prefers. QUOTIENT truncates, and a zero divisor makes the call raise.
    RARELY_LIBRARY takes a condition, the result where that is false, and then LIBRARY's operands.
    """

    INPUT = "input", _ANY
    CONSTANT = "constant", _ANY
    CAST = "cast", _ANY
    BITCAST = "bitcast", _NUMBERS
    WHERE = "where", _ANY
    ADD = "+", _ANY
    SUBTRACT = "-", _NUMBERS
    MULTIPLY = "*", _ANY
    DIVIDE = "/", _FLOATS
    MULTIPLY_ADD = "multiply_add", _FLOATS
    QUOTIENT = "quotient", _INTEGERS
    POWER = "power", _INTEGERS
    AND = "&", _BITS
    OR = "|", _BITS
    XOR = "^", _BITS
    SHIFT_LEFT = "<<", _INTEGERS
    SHIFT_RIGHT = ">>", _INTEGERS
    LESS = "<", _ANY
    LESS_EQUAL = "<=", _ANY
    EQUAL = "==", _ANY
    NOT_EQUAL = "!=", _ANY
    ABS = "abs", _FLOATS
    SQRT = "sqrt", _FLOATS
    FLOOR = "floor", _FLOATS
    CEIL = "ceil", _FLOATS
    TRUNC = "trunc", _FLOATS
    ROUND = "round", _FLOATS
    LIBRARY = "a math function", _FLOATS
    RARELY_LIBRARY = "a rare math function", _FLOATS
    ROW_SUM = "row_sum", _NUMBERS
    ROW_PRODUCT = "row_product", _NUMBERS
    ROW_MAX = "row_max", _NUMBERS
    ROW_MIN = "row_min", _NUMBERS
    ROW_POSITION = "row_position", _INTEGERS
    ROW_LENGTH = "row_length", _INTEGERS

    def __init__(self, symbol: str, kinds: frozenset[Kind]) -> None:
        self.symbol = symbol
        self.kinds = kinds


REDUCTIONS = frozenset(
    {Primitive.ROW_SUM, Primitive.ROW_PRODUCT, Primitive.ROW_MAX, Primitive.ROW_MIN}
)


@dataclass(frozen=True, eq=False)
class Value:
    """Operators build new values. 16-bit floats widen to float32 for arithmetic and stay there."""

    primitive: Primitive
    dtype: DType
    operands: tuple[Value, ...] = field(default=(), repr=False)
    constant: Number = 0
    function: str = ""
    """Which function a LIBRARY value calls, by its name in C."""
    scope: Scope = Scope.ELEMENT
    """Given for an input. Any other value's follows from its operands."""

    def __post_init__(self) -> None:
        if self.primitive in REDUCTIONS:
            object.__setattr__(self, "scope", Scope.ROW)
        elif self.operands:
            object.__setattr__(self, "scope", max(operand.scope for operand in self.operands))
        elif self.primitive in (Primitive.CONSTANT, Primitive.ROW_LENGTH):
            object.__setattr__(self, "scope", Scope.CALL)

    @property
    def known(self) -> Number | None:
        """The number that it is, if it is a constant."""
        return self.constant if self.primitive is Primitive.CONSTANT else None

    @property
    def is_float(self) -> bool:
        return self.dtype.kind is Kind.FLOAT

    def widened(self) -> Value:
        """In the type in which its arithmetic is done."""
        return self.to(self.dtype.arithmetic_type)

    def to(self, dtype: DType) -> Value:
        """Converts as `Tensor.to` does."""
        return self if dtype is self.dtype else Value(Primitive.CAST, dtype, (self,))

    def bitcast(self, dtype: DType) -> Value:
        if dtype.size != self.dtype.size or DType.BOOL in (dtype, self.dtype):
            raise DefinitionError(f"cannot read the bits of {self.dtype} as {dtype}")
        return Value(Primitive.BITCAST, dtype, (self,))

    def equals(self, other: Value | Number) -> Value:
        return apply(Primitive.EQUAL, self, other, result=DType.BOOL)

    def differs_from(self, other: Value | Number) -> Value:
        return apply(Primitive.NOT_EQUAL, self, other, result=DType.BOOL)

    def __add__(self, other: Value | Number) -> Value:
        return apply(Primitive.ADD, self, other)

    def __sub__(self, other: Value | Number) -> Value:
        return apply(Primitive.SUBTRACT, self, other)

    def __rsub__(self, other: Number) -> Value:
        return apply(Primitive.SUBTRACT, other, self)

    def __mul__(self, other: Value | Number) -> Value:
        return apply(Primitive.MULTIPLY, self, other)

    def __truediv__(self, other: Value | Number) -> Value:
        return apply(Primitive.DIVIDE, self, other)

    def __rtruediv__(self, other: Number) -> Value:
        return apply(Primitive.DIVIDE, other, self)

    def __neg__(self) -> Value:
        # Negative zero, so that the sign of a zero flips too.
        return (-0.0 if self.is_float else 0) - self

    def __abs__(self) -> Value:
        if self.is_float:
            return apply(Primitive.ABS, self)
        return where(self < 0, -self, self) if self.dtype.kind is Kind.SIGNED else self

    def __invert__(self) -> Value:
        return self ^ (-1 if self.dtype.kind is Kind.SIGNED else self.dtype.highest)

    def __and__(self, other: Value | Number) -> Value:
        return apply(Primitive.AND, self, other)

    def __or__(self, other: Value | Number) -> Value:
        return apply(Primitive.OR, self, other)

    def __xor__(self, other: Value | Number) -> Value:
        return apply(Primitive.XOR, self, other)

    def __lshift__(self, bits: Value | int) -> Value:
        return self._shift(Primitive.SHIFT_LEFT, bits)

    def __rshift__(self, bits: Value | int) -> Value:
        return self._shift(Primitive.SHIFT_RIGHT, bits)

    def __lt__(self, other: Value | Number) -> Value:
        return apply(Primitive.LESS, self, other, result=DType.BOOL)

    def __gt__(self, other: Value | Number) -> Value:
        return apply(Primitive.LESS, other, self, result=DType.BOOL)

    def __le__(self, other: Value | Number) -> Value:
        return apply(Primitive.LESS_EQUAL, self, other, result=DType.BOOL)

    def __ge__(self, other: Value | Number) -> Value:
        return apply(Primitive.LESS_EQUAL, other, self, result=DType.BOOL)

    __radd__ = __add__
    __rmul__ = __mul__

    def __bool__(self) -> NoReturn:
        raise DefinitionError("a value is not known while its op is defined: use where(), not if")

    def __eq__(self, other: object) -> NoReturn:
        raise DefinitionError("== and != would compare expressions: use differs_from() or equals()")

    __hash__ = object.__hash__

    def _shift(self, primitive: Primitive, bits: Value | int) -> Value:
        if not isinstance(bits, Value) and not 0 <= bits < 8 * self.dtype.size:
            raise DefinitionError(f"shift {self.dtype} by a constant below {8 * self.dtype.size}")
        return apply(primitive, self, bits)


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
    return apply(Primitive.MULTIPLY_ADD, a, b, c)


def quotient(a: Value | Number, b: Value | Number) -> Value:
    return apply(Primitive.QUOTIENT, a, b)


def constant(number: Number, dtype: DType) -> Value:
    """In `dtype`'s arithmetic type."""
    if not dtype.holds(number):
        raise DefinitionError(f"{dtype} cannot hold {number!r}")
    return Value(Primitive.CONSTANT, dtype.arithmetic_type, constant=number)


def apply(
    primitive: Primitive, *operands: Value | Number, result: DType | None = None, function: str = ""
) -> Value:
    """On operands of one arithmetic type, which is the result's unless that is given."""
    values = _unify(primitive, operands)
    return Value(primitive, result or values[0].dtype, values, function=function)


def _unify(primitive: Primitive, operands: tuple[Value | Number, ...]) -> tuple[Value, ...]:
    dtypes = {operand.dtype.arithmetic_type for operand in operands if isinstance(operand, Value)}
    if len(dtypes) != 1:
        found = " and ".join(sorted(map(str, dtypes))) or "only numbers"
        raise DefinitionError(f"{primitive.symbol} needs one dtype but got {found}: use .to()")
    (dtype,) = dtypes
    if dtype.kind not in primitive.kinds:
        raise DefinitionError(f"{primitive.symbol} is not defined for {dtype}")
    return tuple(
        operand.to(dtype) if isinstance(operand, Value) else constant(operand, dtype)
        for operand in operands
    )
