"""Sums, products and powers."""

from opwright.ir import (
    ALL_TYPES,
    FLOAT_TYPES,
    NUMBER_TYPES,
    ORDERED_TYPES,
    DType,
    Promotion,
    Scalar,
    Unrounded,
    Value,
    constant,
    elementwise,
    math,
    multiply_add,
    where,
)


def _add_scaled(x: Value, y: Value, factor: Value) -> Value:
    return multiply_add(y, factor, x) if x.is_float else x + y * factor


@elementwise(ORDERED_TYPES, special={"alpha": [1]})
def add(x: Value, y: Value, alpha: Scalar) -> Value:
    return x + y if alpha.known == 1 else _add_scaled(x, y, alpha.to(x.dtype))


@elementwise(NUMBER_TYPES, special={"alpha": [1]})
def sub(x: Value, y: Value, alpha: Scalar) -> Value:
    return x - y if alpha.known == 1 else _add_scaled(x, y, -alpha.to(x.dtype))


@elementwise(ALL_TYPES)
def mul(x: Value, y: Unrounded) -> Value:
    return x * y


@elementwise(NUMBER_TYPES)
def neg(x: Value) -> Value:
    if x.dtype.is_narrow_float:
        return (math.bits_of(x) ^ DType.INT16.lowest).bitcast(x.dtype)
    return -x


@elementwise(NUMBER_TYPES)
def absolute(x: Value) -> Value:
    if x.dtype.is_narrow_float:
        return (math.bits_of(x) & DType.INT16.highest).bitcast(x.dtype)
    return abs(x)


@elementwise(ORDERED_TYPES)
def sign(x: Value) -> Value:
    if x.dtype is DType.BOOL:
        return x
    dtype = x.dtype.arithmetic_type
    return (x > 0).to(dtype) - (x < 0).to(dtype)


@elementwise(FLOAT_TYPES, Promotion.TO_FLOAT)
def copysign(size: Value, sign: Value) -> Value:
    return math.copysign(size, sign)


@elementwise(NUMBER_TYPES, special={"value": [1]})
def addcmul(x: Value, a: Value, b: Value, value: Scalar) -> Value:
    return _add_scaled(x, a if value.known == 1 else value * a, b)


@elementwise(FLOAT_TYPES)
def addcdiv(x: Value, a: Value, b: Value, value: Scalar) -> Value:
    return x + value * a / b


@elementwise(FLOAT_TYPES)
def lerp(start: Value, end: Value, weight: Unrounded) -> Value:
    # From the nearer end, so that both ends are met exactly.
    is_near_start = abs(weight) < 0.5
    factor = where(is_near_start, weight, weight - 1)
    return multiply_add(factor, end - start, where(is_near_start, start.widened(), end.widened()))


@elementwise(FLOAT_TYPES, Promotion.TO_FLOAT)
def reciprocal(x: Value) -> Value:
    return 1 / x


@elementwise(FLOAT_TYPES, Promotion.TO_FLOAT)
def sqrt(x: Value) -> Value:
    return math.sqrt(x)


@elementwise(FLOAT_TYPES, Promotion.TO_FLOAT)
def rsqrt(x: Value) -> Value:
    return 1 / math.sqrt(x)


@elementwise(NUMBER_TYPES, special={"exponent": [2, 0.5, -0.5, 3, 1, 0, -1, -2]})
def power(x: Value, exponent: Value) -> Value:
    known = exponent.known
    if known is None or (known < 0 and not x.is_float):
        return math.power(x, exponent)
    if known == 0:
        return constant(1, x.dtype)
    size = abs(known)
    raised = math.sqrt(x) if size == 0.5 else x if size == 1 else x * x if size == 2 else x * x * x
    return raised if known > 0 else 1 / raised


@elementwise(FLOAT_TYPES)
def hypot(x: Value, y: Value) -> Value:
    return math.call("hypot", x, y)


@elementwise(FLOAT_TYPES)
def nextafter(x: Value, toward: Value) -> Value:
    bits = math.bits_of(x)
    stepped = where((x < toward) ^ (bits < 0), bits + 1, bits - 1)
    least = math.bits_of(toward) & bits.dtype.lowest | 1
    result = where(x.equals(0), least, stepped).bitcast(x.dtype)
    result = where(x.equals(toward) | math.is_nan(toward), toward, result)
    return where(math.is_nan(x), x, result)
