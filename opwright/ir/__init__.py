"""The primitives in which an op's arithmetic is written once, for every target."""

from opwright.ir.definition import Definition, Promotion, elementwise, load_definitions, rowwise
from opwright.ir.dtypes import (
    ALL_TYPES,
    BIT_TYPES,
    FLOAT_TYPES,
    INTEGER_TYPES,
    NUMBER_TYPES,
    ORDERED_TYPES,
    WIDE_UNSIGNED_TYPES,
    DType,
)
from opwright.ir.graph import Graph
from opwright.ir.parameters import AnyType, Condition, Ignored, Index, Scalar, Unrounded, Wide
from opwright.ir.rows import (
    row_length,
    row_max,
    row_mean,
    row_min,
    row_position,
    row_product,
    row_sum,
)
from opwright.ir.value import (
    DefinitionError,
    Primitive,
    Scope,
    Value,
    constant,
    multiply_add,
    quotient,
    where,
)

__all__ = [
    "ALL_TYPES",
    "BIT_TYPES",
    "FLOAT_TYPES",
    "INTEGER_TYPES",
    "NUMBER_TYPES",
    "ORDERED_TYPES",
    "WIDE_UNSIGNED_TYPES",
    "AnyType",
    "Condition",
    "DType",
    "Definition",
    "DefinitionError",
    "Graph",
    "Ignored",
    "Index",
    "Primitive",
    "Promotion",
    "Scalar",
    "Scope",
    "Unrounded",
    "Value",
    "Wide",
    "constant",
    "elementwise",
    "load_definitions",
    "multiply_add",
    "quotient",
    "row_length",
    "row_max",
    "row_mean",
    "row_min",
    "row_position",
    "row_product",
    "row_sum",
    "rowwise",
    "where",
]
