"""The plan's table of sizes. Constants are in it from the start, and steps fill in the rest."""

import functools
from collections.abc import Callable

import sympy
from torch.utils._sympy import functions

from opwright.compiler.graph import CompilerError
from opwright.compiler.native import Geometry, NativePlan
from opwright.compiler.sizes import Size, size_of
from opwright.compiler.tensor_type import TensorType
from opwright.compiler.values import Buffer, Scalar, Value

_OPERATIONS = {
    sympy.Add: "add",
    sympy.Mul: "multiply",
    sympy.Mod: "modulo",
    sympy.Max: "max",
    sympy.Min: "min",
    functions.FloorDiv: "floor_divide",
    functions.CleanDiv: "floor_divide",
    functions.Mod: "modulo",
    functions.PythonMod: "modulo",
    functions.Max: "max",
    functions.Min: "min",
}


class SizeTable:
    def __init__(self, plan: NativePlan, new_register: Callable[[], int]) -> None:
        self.initial: list[int] = []
        self._plan = plan
        self._new_register = new_register
        self._slots: dict[Size, int] = {}

    def learn(self, value: Value, register: int) -> None:
        """Reads from a value any size that does not follow from those known so far."""
        if isinstance(value, Scalar) and value.size is not None and self._is_news(value.size):
            self._plan.size_from_scalar(self._new(value.size), register)
        if isinstance(value, Buffer):
            plan, kind = self._plan, value.type
            for read, sizes in (
                (plan.size_from_shape, kind.shape),
                (plan.size_from_stride, kind.strides),
            ):
                for axis, size in enumerate(sizes):
                    if self._is_news(size):
                        read(self._new(size), register, axis)

    def geometry(self, kind: TensorType, offset: Size = 0) -> Geometry:
        return (
            list(map(self.slot, kind.shape)),
            list(map(self.slot, kind.strides)),
            self.slot(offset),
        )

    def register(self, size: Size) -> int:
        register = self._new_register()
        self._plan.scalar_from_size(register, self.slot(size))
        return register

    def slot(self, size: Size) -> int:
        if size not in self._slots:
            self._slots[size] = self._new(size) if isinstance(size, int) else self._compute(size)
        return self._slots[size]

    def _is_news(self, size: Size) -> bool:
        if isinstance(size, int) or size in self._slots:
            return False
        return not all(symbol in self._slots for symbol in size.free_symbols)

    def _new(self, size: Size | None = None) -> int:
        self.initial.append(size if isinstance(size, int) else 0)
        if size is not None:
            self._slots[size] = len(self.initial) - 1
        return len(self.initial) - 1

    def _compute(self, size: sympy.Expr) -> int:
        if size.is_Symbol:
            raise CompilerError(f"no value of the graph tells the size {size}")
        operation, operands = _OPERATIONS.get(type(size)), size.args
        if size.is_Pow and size.exp.is_Integer and size.exp > 0:
            operation, operands = "multiply", [size.base] * int(size.exp)
        if operation is None or not all(operand.is_integer for operand in operands):
            return self._compute_in_python(size)
        slots = (self.slot(size_of(operand)) for operand in operands)
        return functools.reduce(functools.partial(self._arithmetic, operation), slots)

    def _arithmetic(self, operation: str, a: int, b: int) -> int:
        result = self._new()
        self._plan.size_arithmetic(result, operation, a, b)
        return result

    def _compute_in_python(self, size: sympy.Expr) -> int:
        """For the rare size that passes through a float or a comparison."""
        symbols = list(size.free_symbols)

        @functools.lru_cache(maxsize=256)
        def evaluate(*values: int) -> tuple[int]:
            return (
                int(size.xreplace(dict(zip(symbols, map(sympy.Integer, values), strict=True)))),
            )

        inputs, register, result = (
            list(map(self.register, symbols)),
            self._new_register(),
            self._new(),
        )
        self._plan.call_python(evaluate, inputs, [register])
        self._plan.size_from_scalar(result, register)
        return result
