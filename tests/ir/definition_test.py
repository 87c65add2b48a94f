import inspect

import pytest

from opwright import ir
from opwright.ir import DType, Primitive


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
    ],
)
def test_misuse_names_file_and_line(body, complaint):
    with pytest.raises(ir.DefinitionError) as raised:
        list(ir.elementwise([DType.INT8])(body).variants())
    assert f"definition_test.py:{inspect.getsourcelines(body)[1]}: " in str(raised.value)
    assert complaint in str(raised.value)
