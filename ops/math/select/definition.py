"""torch.where."""

from opwright.ir import ALL_TYPES, Condition, Value, elementwise, where


@elementwise(ALL_TYPES)
def select(condition: Condition, x: Value, y: Value) -> Value:
    return where(condition, x, y)
