"""The hot math functions, written over primitives because that measures faster than a call.

Coefficients are minimax fits of the relative error, lowest power first. tests/ir/accuracy_test.py
checks each stated error over every float32.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from opwright.ir.dtypes import DType
from opwright.ir.value import Value, multiply_add, where


@dataclass(frozen=True)
class _Format:
    integer: DType
    mantissa_bits: int
    exponent_bias: int
    expm1_series: tuple[float, ...]
    """(expm1(r) - r) / r^2, for |r| <= ln(2) / 2."""

    @property
    def shifter(self) -> float:
        """Adding it rounds to a whole number, and leaves that in the low bits."""
        return math.ldexp(1.5, self.mantissa_bits)

    @property
    def widest_exponent(self) -> int:
        """A power of two beyond it is 0 or infinity."""
        return self.exponent_bias + self.mantissa_bits + 2


_FLOAT32 = _Format(
    DType.INT32, 23, 127, (0.49999997, 0.16666542, 0.041667204, 0.008366692, 0.0013882489)
)
_FLOAT64 = _Format(DType.INT64, 52, 1023, tuple(1 / math.factorial(n) for n in range(2, 14)))

# (log1p(f) - f) / f^2, for sqrt(1/2) <= 1 + f <= sqrt(2).
_LOG_SERIES = (
    *(-0.4999999, 0.3333395, -0.25001755, 0.19962072),
    *(-0.16570508, 0.14917974, -0.14307521, 0.08734843),
)
# erf(x) / x as a ratio of polynomials in x^2. Beyond the limit, erf rounds to 1.
_ERF_LIMIT = 3.92
_ERF_ABOVE = (1.1283791, 0.19040689, 0.052748784, 0.0037656368, 0.00028488346, 2.0500877e-06)
_ERF_BELOW = (1.0, 0.50207645, 0.11410929, 0.014969257, 0.0011625409, 3.8091755e-05)

# (sin(r) - r) / r^3 in powers of r^2, for |r| <= pi / 2.
_SINE_SERIES = (-0.1666666, 0.008333065, -0.00019809505, 2.6055516e-06)
# All but the last have 13 bits, so their products with a count of half turns are exact.
_PI_PARTS = (3.1416015625, -8.909031748771667e-06, 1.2153122952440754e-10, 1.0780605906948477e-14)
LARGEST_ANGLE = 3000

# ln 2 in two parts. The first is so short that its product with any exponent is exact.
_LN2_HIGH = 355 / 512
_LN2_LOW = -2.1219444005469058e-4
_LOG10_2_HIGH = 1233 / 4096
_SQRT_HALF_BITS = 0x3F35_04F3
_SIGN = -(1 << 31)


def exp(x: Value) -> Value:
    """float32 or float64. Within 2 ULP, denormal results included."""
    form = _format_of(x)
    bias = 2 * form.exponent_bias
    # So low that the scale itself is zero: a product that underflows is slow, and masks make many.
    x = _clamp(x, -bias * math.log(2), form.widest_exponent * math.log(2))
    return _scaled_exp(*_split(x, form, bias))


def exp2(x: Value) -> Value:
    """As exp, and exact for whole numbers."""
    form = _format_of(x)
    x, shifter = (
        _clamp(x, -form.widest_exponent, form.widest_exponent),
        form.shifter + 2 * form.exponent_bias,
    )
    shifted = x + shifter
    return _scaled_exp(shifted.bitcast(form.integer), (x - (shifted - shifter)) * math.log(2))


def expm1(x: Value) -> Value:
    """Within 2 ULP."""
    # It is formed at half its size, since 2^n may be out of range where the result is not.
    bits, r = _split(_clamp(x, -18, 89), _FLOAT32, bias=_FLOAT32.exponent_bias - 1)
    return where(abs(x) < 2**-25, x, _scaled_expm1(bits, r, one=0.5) * 2)


def tanh(x: Value) -> Value:
    """Within 3 ULP."""
    doubled = abs(x + x)
    bits, r = _split(where(doubled > 20, 20, doubled), _FLOAT32, bias=_FLOAT32.exponent_bias)
    grown = _scaled_expm1(bits, r, one=1)
    return _with_sign(grown / (grown + 2), x)


def erf(x: Value) -> Value:
    """Within 8 ULP, and never beyond 1."""
    size = abs(x)
    square = size * size
    ratio = size * _horner(square, _ERF_ABOVE) / _horner(square, _ERF_BELOW)
    return _with_sign(where(size > _ERF_LIMIT, 1, where(ratio > 1, 1, ratio)), x)


def log(x: Value, base: float = math.e) -> Value:
    """Within 2 ULP, or 3 to another base. Exact for the powers of 2 or 10 in their own base."""
    is_denormal = x < 2**-126
    bits = where(is_denormal, x * 2**23, x).bitcast(DType.INT32) - _SQRT_HALF_BITS
    exponent = (bits >> 23).to(DType.FLOAT32)
    exponent = where(is_denormal, exponent - 23, exponent)
    f = ((bits & (1 << 23) - 1) + _SQRT_HALF_BITS).bitcast(DType.FLOAT32) - 1
    result = multiply_add(f * f, _horner(f, _LOG_SERIES), f)
    if base != math.e:
        result = result * (1 / math.log(base))
    if base == 10:
        result = multiply_add(exponent, math.log10(2) - _LOG10_2_HIGH, result)
    result = multiply_add(exponent, _LOG10_2_HIGH if base == 10 else math.log(2, base), result)
    result = where(x < math.inf, result, x)
    return where(x.equals(0), -math.inf, where(x < 0, math.nan, result))


def log1p(x: Value) -> Value:
    """Within 2 ULP."""
    rounded = x + 1
    lost = (x - (rounded - 1)) / rounded
    return where(rounded.equals(1), x, log(rounded) + where(abs(lost) < 1, lost, 0))


def sin(x: Value) -> Value:
    """Within 3 ULP, up to LARGEST_ANGLE."""
    return where(x.equals(0), x, _sine(x, half_turns_ahead=0))


def cos(x: Value) -> Value:
    """Within 3 ULP, up to LARGEST_ANGLE."""
    return _sine(x, half_turns_ahead=0.5)


def _sine(x: Value, half_turns_ahead: float) -> Value:
    """sin(x + half_turns_ahead * pi)."""
    shifted = multiply_add(x, 1 / math.pi, half_turns_ahead) + _FLOAT32.shifter
    half_turns, r = shifted - _FLOAT32.shifter - half_turns_ahead, x
    for part in _PI_PARTS:
        r = multiply_add(half_turns, -part, r)
    r = (r.bitcast(DType.INT32) ^ shifted.bitcast(DType.INT32) << 31).bitcast(DType.FLOAT32)
    square = r * r
    return multiply_add(square * r, _horner(square, _SINE_SERIES), r)


def _horner(x: Value, coefficients: Sequence[float]) -> Value:
    total = multiply_add(x, coefficients[-1], coefficients[-2])
    for coefficient in reversed(coefficients[:-2]):
        total = multiply_add(total, x, coefficient)
    return total


def _clamp(x: Value, low: float, high: float) -> Value:
    """NaN passes through."""
    x = where(x < low, low, x)
    return where(x > high, high, x)


def _with_sign(size: Value, of: Value) -> Value:
    return (size.bitcast(DType.INT32) | of.bitcast(DType.INT32) & _SIGN).bitcast(DType.FLOAT32)


def _split(x: Value, form: _Format, bias: int) -> tuple[Value, Value]:
    """x = n ln 2 + r. Returns an integer with n + bias in its low bits, and r."""
    shifted = multiply_add(x, 1 / math.log(2), form.shifter + bias)
    n = shifted - (form.shifter + bias)
    r = multiply_add(n, -_LN2_LOW, multiply_add(n, -_LN2_HIGH, x))
    return shifted.bitcast(form.integer), r


def _format_of(x: Value) -> _Format:
    return _FLOAT32 if x.dtype is DType.FLOAT32 else _FLOAT64


def _scaled_exp(bits: Value, r: Value) -> Value:
    """2^n exp(r), where `bits` has n and twice the bias."""
    form = _format_of(r)
    # 2^n in two halves, since it may be out of range where the result is not.
    half = (bits << form.mantissa_bits - 1) & -(1 << form.mantissa_bits)
    rest = (bits << form.mantissa_bits) - half
    return _horner(r, (1, 1, *form.expm1_series)) * half.bitcast(r.dtype) * rest.bitcast(r.dtype)


def _scaled_expm1(bits: Value, r: Value, one: float) -> Value:
    """p exp(r) - one, for the power of two p whose biased exponent is in `bits`."""
    power = (bits << _FLOAT32.mantissa_bits).bitcast(DType.FLOAT32)
    small = multiply_add(r * r, _horner(r, _FLOAT32.expm1_series), r)
    return multiply_add(power, small, power - one)
