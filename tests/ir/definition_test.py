import inspect
from typing import Literal

import pytest

from opwright import ir
from opwright.ir import DType, Primitive, math


def signatures(definition):
    return [
        ([value.dtype for value in variant.graph.inputs], set(variant.single_inputs))
        for variant in definition.variants()
    ]


def test_traits_come_from_annotations():
    @ir.elementwise([DType.INT8, DType.BFLOAT16])
    def masked_scale(mask: ir.Condition, x: ir.Value, factor: ir.Unrounded):
        return ir.where(mask, x * factor, 0)

    assert masked_scale.op_name == "MaskedScale"
    assert signatures(masked_scale) == [
        ([DType.BOOL, DType.INT8, DType.INT8], set()),
        ([DType.BOOL, DType.BFLOAT16, DType.BFLOAT16], set()),
        ([DType.BOOL, DType.BFLOAT16, DType.FLOAT32], {2}),
    ]


def test_modes_put_the_special_cases_first():
    @ir.elementwise([DType.INT8, DType.FLOAT32], special={"factor": [0.5]})
    def scale(x: ir.Value, factor: ir.Scalar | None, side: Literal["up", "down"]):
        return x if factor is None else x * factor

    assert [mode.fixed.get("factor", "any") for mode in scale.modes] == [
        None,
        None,
        0.5,
        0.5,
        "any",
        "any",
    ]
    assert scale.attribute_names == ("side",)
    # No integer kernel has 0.5 built in.
    assert [v.mode for v in scale.variants() if v.compute_type is DType.INT8] == [0, 1, 4, 5]
    assert [len(v.graph.inputs) for v in scale.variants() if v.compute_type is DType.INT8] == [
        1,
        1,
        2,
        2,
    ]


def _unknown_annotation(x: float):
    return x


def _too_few_results(x) -> tuple[ir.Value, ir.Index]:
    return x


def _stores_positions(x):
    return ir.row_position()


@pytest.mark.parametrize(
    ("definition", "complaint"),
    [
        (ir.elementwise([DType.INT8])(_unknown_annotation), "annotate x as Value"),
        (ir.elementwise([DType.INT8])(_too_few_results), "it has 1 results, but declares 2"),
        (ir.rowwise([DType.INT64])(_stores_positions), "may depend on row_position()"),
        (ir.elementwise([DType.INT8], special={"y": [1]})(lambda x: x), "special names y"),
        (ir.elementwise([])(lambda x: x), "none of its dtypes"),
    ],
)
def test_a_bad_declaration_names_file_and_line(definition, complaint):
    with pytest.raises(ir.DefinitionError) as raised:
        list(definition.variants())
    assert f"definition_test.py:{definition.body.__code__.co_firstlineno}: " in str(raised.value)
    assert complaint in str(raised.value)


def test_narrow_floats_are_rounded_once():
    (variant,) = ir.elementwise([DType.FLOAT16])(lambda x, y: (x * y + 1) * 2).variants()
    narrow = [step for step in variant.graph.steps if step.dtype is DType.FLOAT16]
    assert [step.primitive for step in narrow] == [Primitive.CAST]


def test_long_graphs_need_no_recursion():
    def chain(x):
        for _ in range(5000):
            x = x * x
        return x

    assert len(ir.Graph.trace(chain, [DType.FLOAT32]).steps) == 5000


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (lambda x: x / x, "/ is not defined for int8"),
        (lambda x: x * 0.5, "int8 cannot hold 0.5"),
        (lambda x: x + 128, "int8 cannot hold 128"),
        (lambda x: x << 8, "by a constant below 8"),
        (lambda x: x * x.to(DType.INT32), "needs one dtype but got int32 and int8"),
        (lambda x: ir.where(x, x, x), "needs a bool condition"),
        (lambda x: x if x > 0 else -x, "use where(), not if"),
        (lambda x: ir.where(x == 0, x, x), "use differs_from()"),
        (lambda x: x**2, "unsupported operand"),
        (lambda x: 3, "returns a value"),
        (lambda x: x.exp(), "has no attribute 'exp'"),
        (lambda x: math.sqrt(x), "sqrt is not defined for int8"),  # noqa: PLW0108
        (lambda x: math.call("sine", x), "the math library has no sine"),
        (lambda x: ir.row_sum(x), "decorate it with rowwise"),  # noqa: PLW0108
    ],
)
def test_misuse_names_file_and_line(body, complaint):
    with pytest.raises(ir.DefinitionError) as raised:
        list(ir.elementwise([DType.INT8])(body).variants())
    assert f"definition_test.py:{inspect.getsourcelines(body)[1]}: " in str(raised.value)
    assert complaint in str(raised.value)
