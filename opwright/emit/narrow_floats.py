"""16-bit floats converted with integer arithmetic, for hardware that has no instruction.

LLVM's own lowering would call a library function for each element.
"""

from opwright.ir import DType, Value, where

_SIGN = 0x8000_0000
_FLOAT32_INFINITY = 0x7F80_0000
_REBIAS = (127 - 15) << 23  # From float16's exponent to float32's.


def widen_bfloat16(x: Value) -> Value:
    return (x.bitcast(DType.UINT16).to(DType.UINT32) << 16).bitcast(DType.FLOAT32)


def round_to_odd(x: Value) -> Value:
    """A float64 as a float32 whose last bit tells of any that were lost, for rounding further."""
    nearest = x.to(DType.FLOAT32)
    bits, back = nearest.bitcast(DType.UINT32), nearest.to(DType.FLOAT64)
    truncated = where(abs(back) > abs(x), bits - 1, bits)
    return where(back.equals(x), bits, truncated | 1).bitcast(DType.FLOAT32)


def round_high_half(x: Value) -> Value:
    """A float32's bits, with the high half rounded to nearest even. NaN may not stay NaN."""
    bits = x.bitcast(DType.UINT32)
    return bits + 0x7FFF + ((bits >> 16) & 1)


def round_to_bfloat16(x: Value) -> Value:
    rounded = where(x.differs_from(x), 0xFFFF_FFFF, round_high_half(x))
    return (rounded >> 16).to(DType.UINT16).bitcast(DType.BFLOAT16)


def widen_float16(x: Value) -> Value:
    bits = x.bitcast(DType.UINT16).to(DType.UINT32)
    magnitude = ((bits & 0x7FFF) << 13).bitcast(DType.INT32)
    # A denormal is read as 2^-14 * (1 + fraction), less 2^-14: no float32 denormal is touched.
    denormal = (magnitude + (_REBIAS + (1 << 23))).bitcast(DType.FLOAT32) - 2.0**-14
    widened = where(magnitude < (0x0400 << 13), denormal.bitcast(DType.INT32), magnitude + _REBIAS)
    widened = where(magnitude < (0x7C00 << 13), widened, magnitude | _FLOAT32_INFINITY)
    return (widened.bitcast(DType.UINT32) | ((bits << 16) & _SIGN)).bitcast(DType.FLOAT32)


def round_to_float16(x: Value) -> Value:
    bits = x.bitcast(DType.UINT32)
    magnitude = (bits & (_SIGN - 1)).bitcast(DType.INT32)
    normal = (magnitude - _REBIAS + 0xFFF + ((magnitude >> 13) & 1)) >> 13
    # Near 0.5, float32's spacing is that of float16's denormals, so the addition does the rounding.
    denormal = (magnitude.bitcast(DType.FLOAT32) + 0.5).bitcast(DType.INT32) & 0xFFFF
    rounded = where(magnitude < _REBIAS + (1 << 23), denormal, normal)
    rounded = where(magnitude < _REBIAS + (31 << 23), rounded, 0x7C00)
    rounded = where(magnitude > _FLOAT32_INFINITY, 0x7E00, rounded)
    signed = rounded.bitcast(DType.UINT32) | ((bits & _SIGN) >> 16)
    return signed.to(DType.UINT16).bitcast(DType.FLOAT16)
