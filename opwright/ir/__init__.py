"""The primitives in which an op's arithmetic is written once, for every target."""

from opwright.ir.definition import AnyType, Condition, Definition, Unrounded, elementwise
from opwright.ir.dtypes import ALL_TYPES, FLOAT_TYPES, DType
from opwright.ir.graph import Graph
from opwright.ir.value import DefinitionError, Primitive, Value, multiply_add, where

__all__ = [
    "ALL_TYPES",
    "FLOAT_TYPES",
    "AnyType",
    "Condition",
    "DType",
    "Definition",
    "DefinitionError",
    "Graph",
    "Primitive",
    "Unrounded",
    "Value",
    "elementwise",
    "multiply_add",
    "where",
]
