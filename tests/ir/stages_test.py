from opwright import ir
from opwright.emit.stages import StageKind, plan_stages
from opwright.ir import DType, Graph, Primitive, math


def stages_of(body):
    return plan_stages(Graph.trace(body, [DType.FLOAT32]))


def test_softmax_computes_each_exponential_once():
    def softmax(x):
        weight = math.exp(x - ir.row_max(x))
        return weight * (1 / ir.row_sum(weight))

    largest, total, reciprocal, products = stages = stages_of(softmax)
    assert [stage.kind for stage in stages] == [
        StageKind.REDUCE,
        StageKind.REDUCE,
        StageKind.ROW_VALUES,
        StageKind.ELEMENT_RESULTS,
    ]
    assert (len(largest.kept), len(total.kept)) == (0, 1)
    assert [step.primitive for step in products.graph.steps] == [Primitive.MULTIPLY]
    assert reciprocal.graph.inputs[0] is total.reductions[0]


def test_what_is_cheap_is_computed_again():
    def centered(x):
        doubled = x * 2
        return doubled - ir.row_sum(doubled)

    total, results = stages_of(centered)
    assert not total.kept
    assert Primitive.MULTIPLY in [step.primitive for step in results.graph.steps]


def test_independent_reductions_share_a_sweep():
    sweep, results = stages_of(lambda x: (ir.row_max(x), ir.row_min(x)))
    assert len(sweep.reductions) == 2
    assert (results.kind, results.result_indices) == (StageKind.ROW_RESULTS, (0, 1))
