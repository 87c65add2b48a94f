"""One test for each row of the table of type transforms."""

import pytest
import torch

import torch_opw
from opwright.compiler import CompilerError, TensorType
from opwright.compiler.graph import Graph, Node, call_node
from opwright.compiler.operations import Convert, GetItem
from opwright.compiler.passes.select_kernels import select_kernels
from opwright.compiler.plan import make_plan
from opwright.compiler.values import Buffer, Packed, Scalar
from opwright.compiler.verify import verify
from tests.compiler.support import assert_matches, check, compiler

aten = torch.ops.aten


def vector(length, dtype=torch.float32):
    return Buffer(TensorType.dense([length], dtype, torch.device("opw", 0)))


def run(graph, *inputs):
    explanation = torch_opw.explain(compiler().compile_graph(graph), list(inputs))
    return explanation.result, explanation.graphs[0]


def split_in_two(source):
    """An op that returns a list, which arrives packed."""
    halves = Packed((vector(2).type, vector(2).type))
    return call_node(aten.unsafe_split.Tensor, (source, 2), {}, (halves,)), halves


def test_unfolded_to_unfolded_records_group_sizes():
    (report,) = check(
        lambda x, i: x[:, i] + torch.cat([x, x, x])[:3, :2], torch.randn(3, 4), torch.tensor([3, 0])
    )
    assert "groups=[2]" in report.ir
    assert "groups=[3]" in report.ir


def test_unfolded_to_unfolded_flattens_nested_tuples():
    a, b, joined = vector(1), vector(2), vector(6)
    graph = Graph(
        [a, b], [call_node(aten.cat.default, ((a, (b, (a,)), b),), {}, (joined,))], (joined,)
    )
    (result,), report = run(
        graph, torch.tensor([1.0], device="opw"), torch.tensor([2.0, 3], device="opw")
    )
    assert result.tolist() == [1, 2, 3, 1, 2, 3]
    assert "aten.cat.default(%0, %1, %0, %1, 0) groups=[4]" in report.ir


def test_unfolded_to_tuple():
    (report,) = check(lambda x: x.repeat(x.size(1), 2), torch.randn(3, 5), dynamic=True)
    assert report.transforms == ["RealMakeTuple"]


def test_unfolded_to_tensor():
    (report,) = check(
        lambda x: torch.tensor(x.shape, device=x.device) * 2, torch.randn(3, 5), dynamic=True
    )
    assert report.transforms == ["RealMakeTuple", "TupleToTensor"]


def test_tuple_to_unfolded_for_a_getitem():
    (report,) = check(lambda x: torch.unsafe_split(x, 2)[1] + 1, torch.randn(6))
    assert report.transforms == ["RealTupleGetItem"]


def test_tuple_to_unfolded_for_a_list_of_tensors():
    x, joined = vector(4), vector(4)
    split, halves = split_in_two(x)
    graph = Graph([x], [split, call_node(aten.cat.default, (halves,), {}, (joined,))], (joined,))
    (result,), report = run(graph, torch.arange(4.0).to("opw"))
    assert result.tolist() == [0, 1, 2, 3]
    assert report.transforms == ["RealTupleGetItem"] * 2


def test_a_tuple_that_is_only_passed_on_is_left_alone():
    x = vector(4)
    split, halves = split_in_two(x)
    (result,), report = run(Graph([x], [split], (halves,)), torch.arange(4.0).to("opw"))
    assert [half.tolist() for half in result] == [[0, 1], [2, 3]]
    assert report.transforms == []


def test_tuple_to_tensor_backs_off_to_the_host():
    x, sizes, result = vector(2), Packed((int, int)), vector(2, torch.int32)
    nodes = [Node(Convert(), ((7, Scalar(int)),), (sizes,)), Node(Convert(), (sizes,), (result,))]
    (tensor,), report = run(
        Graph([x, nodes[0].arguments[0][1]], nodes, (result,)), torch.ones(2), -3
    )
    assert (tensor.device.type, tensor.dtype, tensor.tolist()) == ("opw", torch.int32, [7, -3])
    assert report.transforms[-1] == "TupleToTensor (backed off to the host)"


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64, torch.uint8, torch.complex64])
@pytest.mark.parametrize("number", [0.1, 3, True])
def test_scalar_to_tensor_keeps_promotion_and_precision(dtype, number):
    (report,) = check(lambda x: x * number, torch.arange(40).to(dtype), rtol=0, atol=0)
    if dtype.is_complex or number == 0.1:
        assert report.transforms == ["ScalarToTensor"]


@pytest.mark.parametrize(
    ("dtype", "transform"),
    [(torch.int32, "ScalarToTensor"), (torch.complex64, "ScalarToTensor (backed off to the host)")],
)
def test_scalar_to_a_tensor_on_the_device(dtype, transform):
    (report,) = check(
        lambda x: torch.scalar_tensor(x.size(0), dtype=dtype, device=x.device),
        torch.ones(5),
        dynamic=True,
    )
    assert report.transforms == [transform]


def test_tensor_to_tuple_waits_once():
    def function(x, counts):
        rows, columns = (counts + 1).tolist()
        return x * rows + columns

    (report,) = check(function, torch.randn(4), torch.tensor([2, 5]))
    assert report.transforms[:3] == ["TensorToTuple", "RealTupleGetItem", "RealTupleGetItem"]


def test_tensor_to_scalar_gives_a_size():
    def function(x):
        count = (x > 0).sum().item()
        return x.new_ones(count, 3).cumsum(0).exp().sum(0), count

    (report,) = check(function, torch.randn(9))
    assert report.transforms[0] == "TensorToScalar"


def test_any_other_pair_is_an_error_that_names_the_node():
    number, item = Scalar(int), Scalar(int)
    graph = Graph([number], [Node(GetItem(0), (number,), (item,))], (item,))
    with pytest.raises(CompilerError, match=r"GetItem<0>\(%0\)` needs tuple but gets scalar"):
        compiler().compile_graph(graph)


def test_nothing_runs_without_its_transforms():
    x, number, product = vector(2), Scalar(float), vector(2)
    graph = Graph(
        [x, number], [call_node(aten.mul.Tensor, (x, number), {}, (product,))], (product,)
    )
    select_kernels(graph)
    with pytest.raises(CompilerError, match="only a graph whose type transforms are in place"):
        make_plan(graph, compiler().device, compiler().kernels)

    graph.is_typed = True
    with pytest.raises(CompilerError, match="gets scalar where its kernel needs tensor"):
        verify(graph, "a faulty pass")
    plan = make_plan(graph, compiler().device, compiler().kernels)
    assert_matches(
        plan.run([torch.ones(2, device="opw"), torch.tensor(2.0)])[0], torch.full([2], 2.0)
    )
    with pytest.raises(TypeError, match="needs a tensor, but got Double"):
        plan.run([torch.ones(2, device="opw"), 2.0])
