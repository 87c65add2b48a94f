"""Each pass alone, on a printed graph."""

import pytest
import torch
import torch.nn.functional as F

from opwright.compiler import CompilerError
from opwright.compiler.passes.choose_layouts import choose_layouts
from opwright.compiler.passes.expand import expand
from opwright.compiler.passes.fuse import fuse
from opwright.compiler.passes.insert_transforms import insert_transforms
from opwright.compiler.passes.partition import partition
from opwright.compiler.passes.select_kernels import select_kernels
from opwright.compiler.passes.unflatten_products import unflatten_products
from opwright.compiler.passes.write_in_place import write_in_place
from opwright.compiler.report import Report
from opwright.compiler.verify import verify
from tests.compiler.support import assert_prints, check, compiler, imported


def fused(function, *shapes):
    graph = imported(function, *map(torch.ones, shapes))
    expand(graph, compiler().device)
    fuse(graph, operand_limit=16)
    return graph


def test_import_makes_a_chain_of_views_one_geometry():
    graph = imported(lambda x: x.view(4, 6).t()[2:, 1].exp(), torch.ones(24))
    assert_prints(
        graph,
        """
        graph(%0: float32[24]):
          %1: float32[4] = aten.exp.default(%0 + 8 as float32[4])
          return (%1)
        """,
    )


def test_unflatten_products_then_partition():
    graph = imported(lambda x, w: F.linear(x, w).tanh(), torch.ones(2, 3, 4), torch.ones(5, 4))
    unflatten_products(graph)
    assert_prints(
        graph,
        """
        graph(%0: float32[2, 3, 4], %1: float32[5, 4]):
          %2: float32[2, 3, 5] = aten.linear.default(%0, %1, None)
          %3: float32[2, 3, 5] = aten.tanh.default(%2)
          return (%3)
        """,
    )
    partition(graph, compiler().device.partitioner)
    assert_prints(
        graph,
        """
        graph(%0: float32[2, 3, 4], %1: float32[5, 4]):
          %2: float32[2, 3, 5] = Partition<linear, tanh>(%0, %1)
          return (%2)
        """,
    )


def test_choose_layouts_leaves_what_is_returned():
    graph = imported(
        lambda x, w: F.conv2d(F.conv2d(x, w).relu(), w),
        torch.ones(2, 3, 4, 4),
        torch.ones(3, 3, 1, 1),
    )
    choose_layouts(graph)
    formats = [node.outputs[0].format.value for node in graph.nodes]
    assert formats == ["channels-last", "channels-last", "contiguous"]


def test_expand():
    graph = imported(lambda x: F.glu(x).sum(0).cumsum(0), torch.ones(3, 8))
    expand(graph, compiler().device)
    assert_prints(
        graph,
        """
        graph(%0: float32[3, 8]):
          %1: float32[3, 4] = glu(%0 as float32[3, 4]{8, 1}, %0 + 4 as float32[3, 4]{8, 1})
          %2: float32[1, 4] = total<axes=[0]>(%1)
          %3: float32[4] = aten.cumsum.default(%2 as float32[4], 0, None)
          return (%3)
        """,
    )


def test_fuse_splits_loops_to_follow_a_reshape():
    assert_prints(
        fused(lambda x, y: (x.exp().view(2, 3, 4).transpose(0, 1) + y).amax(1), [6, 4], [4]),
        """
        graph(%0: float32[6, 4], %1: float32[4]):
          %2: float32[3, 1, 4] = Fused<exp, add, amax; axes=[1]>\
(%0 as float32[3, 2, 4]{4, 12, 1}, %1 as float32[3, 2, 4]{0, 0, 1})
          return (%2 as float32[3, 4])
        """,
    )


@pytest.mark.parametrize(
    ("function", "groups"),
    [
        (lambda x: x * (x * x).mean(1, keepdim=True).rsqrt(), ["mul mean rsqrt mul"]),
        (lambda x: (x.sin(), x.cos(), x.sum(1), x.amax(1)), ["sin cos total amax"]),
        (lambda x: x.sum(1, keepdim=True).expand_as(x).clone(), ["total copy"]),
        (lambda x: torch.full_like(x, 3) * x, ["mul"]),
        (lambda x: (x.sum(0), x.sum(1)), ["total", "total"]),
        (lambda x: x.sum(1).sum(), ["total", "total"]),
        (lambda x: x.exp()[1:].sin(), ["exp sin"]),
        (lambda x: torch.mul(*(x + x[0]).exp().chunk(2, 1)), ["add add exp exp mul"]),
        (lambda x: (y := x.exp())[1:] - y[:-1], ["exp", "sub"]),
        (lambda x: x.exp().flatten()[3:21].view(3, 6).sin(), ["exp", "sin"]),
        (lambda x: x[0].exp() + x, ["exp", "add"]),
        (lambda x: (y := x.exp()) + y.t(), ["exp", "add"]),
        (lambda x: (y := x.exp()) + y.cumsum(0), ["exp", "add"]),
        (lambda x: torch.ones_like(x).sum(1), ["copy", "total"]),
    ],
)
def test_what_fuses(function, groups):
    (report,) = check(function, torch.randn(6, 6))
    assert [" ".join(group) for group in report.fused_groups] == groups


def test_a_long_chain_is_cut_into_kernels_of_bounded_size():
    def chain(x):
        for _ in range(500):
            x = x * x
        return x

    sizes = [len(group) for group in Report(fused(chain, [4])).fused_groups]
    assert sum(sizes) == 500
    assert 1 < len(sizes) < 5


def test_write_in_place_spares_an_input_that_is_read_at_other_places():
    graph = fused(lambda x, y: [x.copy_(x * 2), y.copy_(y.t() * 2)][:0], [3, 3], [3, 3])
    write_in_place(graph)
    assert_prints(
        graph,
        """
        graph(%0: float32[3, 3], %1: float32[3, 3]):
          Fused<mul>(%0) writes (%0)
          %2: float32[3, 3]{1, 3} = Fused<mul>(%1 as float32[3, 3]{1, 3})
          %3: float32[3, 3] = aten.copy_.default(%1, %2, False)
          return ()
        """,
    )


def test_insert_transforms():
    graph = imported(lambda x: torch.cat([x, x * 0.5]), torch.ones(2))
    select_kernels(graph)
    insert_transforms(graph, compiler().device)
    assert_prints(
        graph,
        """
        graph(%0: float32[2]):
          %1: float64[]@host = ScalarToTensor(0.5)
          %2: float32[2] = aten.mul.Tensor(%0, %1)
          %3: float32[4] = aten.cat.default(%0, %2, 0) groups=[2]
          return (%3)
        """,
    )


def test_the_verifier_names_the_stage_and_the_node():
    graph = imported(lambda x: x.exp().sin(), torch.ones(2))
    graph.nodes.reverse()
    with pytest.raises(
        CompilerError, match=r"after reversing, `.*aten.sin.*` reads a value before"
    ):
        verify(graph, "reversing")
