"""The element types that kernels compute on."""

import enum
import math


class Kind(enum.Enum):
    BOOL = enum.auto()
    UNSIGNED = enum.auto()
    SIGNED = enum.auto()
    FLOAT = enum.auto()


class DType(enum.Enum):
    BOOL = "Bool", Kind.BOOL, 1
    UINT8 = "UInt8", Kind.UNSIGNED, 1
    UINT16 = "UInt16", Kind.UNSIGNED, 2
    UINT32 = "UInt32", Kind.UNSIGNED, 4
    UINT64 = "UInt64", Kind.UNSIGNED, 8
    INT8 = "Int8", Kind.SIGNED, 1
    INT16 = "Int16", Kind.SIGNED, 2
    INT32 = "Int32", Kind.SIGNED, 4
    INT64 = "Int64", Kind.SIGNED, 8
    FLOAT16 = "Float16", Kind.FLOAT, 2
    BFLOAT16 = "BFloat16", Kind.FLOAT, 2
    FLOAT32 = "Float32", Kind.FLOAT, 4
    FLOAT64 = "Float64", Kind.FLOAT, 8

    def __init__(self, metadef_name: str, kind: Kind, size: int) -> None:
        self.metadef_name = metadef_name
        self.kind = kind
        self.size = size

    def __str__(self) -> str:
        return self.name.lower()

    @property
    def is_narrow_float(self) -> bool:
        return self.kind is Kind.FLOAT and self.size == 2

    @property
    def arithmetic_type(self) -> "DType":
        """The type in which arithmetic on this one is done."""
        return DType.FLOAT32 if self.is_narrow_float else self

    @property
    def highest(self) -> int | float:
        if self.kind is Kind.FLOAT:
            return math.inf
        return 1 if self is DType.BOOL else (1 << 8 * self.size - (self.kind is Kind.SIGNED)) - 1

    @property
    def lowest(self) -> int | float:
        return -self.highest - 1 if self.kind in (Kind.SIGNED, Kind.FLOAT) else 0

    def holds(self, number: float) -> bool:
        """Whether `number` may be a constant of this type. A float type rounds."""
        is_whole = isinstance(number, int) and self.lowest <= number <= self.highest
        return is_whole or self.kind is Kind.FLOAT


ALL_TYPES = tuple(DType)
FLOAT_TYPES = tuple(dtype for dtype in DType if dtype.kind is Kind.FLOAT)
BIT_TYPES = tuple(dtype for dtype in DType if dtype.kind is not Kind.FLOAT)
# PyTorch has little arithmetic on these.
WIDE_UNSIGNED_TYPES = (DType.UINT16, DType.UINT32, DType.UINT64)
INTEGER_TYPES = (DType.UINT8, DType.INT8, DType.INT16, DType.INT32, DType.INT64)
NUMBER_TYPES = INTEGER_TYPES + FLOAT_TYPES
ORDERED_TYPES = (DType.BOOL, *NUMBER_TYPES)
