"""An op that the library lacks."""

from opwright.ir import FLOAT_TYPES, Value, elementwise, math


@elementwise(FLOAT_TYPES)
def hardswish(x: Value) -> Value:
    return x * math.minimum(math.maximum(x + 3, 0), 6) / 6
