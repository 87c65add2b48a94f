"""`torch.compile(backend="opw")` as a user meets it."""

import concurrent.futures
import dataclasses
import io
import logging

import pytest
import torch
import torch.nn.functional as F
from torch._dynamo.testing import CompileCounterWithBackend

import torch_opw
from opwright.compiler import Compiler
from tests.compiler.support import assert_matches, check, compiler, on_device
from tests.device.support import run_python


def test_an_explicit_round_trip_through_float16_is_kept():
    check(lambda x: (x * 3).half().float() - x * 3, torch.randn(100), rtol=0, atol=0)


@pytest.mark.parametrize("length", [3, 17, 63, 65])
def test_unused_lanes_do_not_leak_into_a_byte_amin(length):
    check(lambda x: (x + 1).amin(-1), torch.randint(5, 200, (4, length), dtype=torch.uint8))


def test_a_clone_still_separates_a_read_from_a_write():
    def function(x, y):
        x[1:] = x[:-1].clone()
        y.copy_(y.t().clone() + 1)
        before = x.clone()
        x.add_(1)
        return before

    check(function, torch.arange(300.0), torch.randn(70, 70))


def test_the_gradient_of_a_result_that_overlaps_itself():
    check(lambda x: x.exp().unfold(0, 3, 1), torch.randn(9, requires_grad=True))


def test_two_inputs_can_be_swapped():
    def function(x, y):
        old = x.clone()
        x.copy_(y)
        y.copy_(old)

    check(function, torch.randn(5, 40), torch.randn(5, 40))


def test_new_sizes_and_numbers_compile_nothing():
    def function(x, w, rate):
        return (F.layer_norm(x * rate, x.shape[-1:]) * w).flatten(0, 1).softmax(0) / x.size(0)

    counter = CompileCounterWithBackend("opw")
    compiled = torch.compile(function, backend=counter, dynamic=True)
    counts = set()
    for shape, rate in [((2, 3, 5), 0.3), ((7, 4, 33), 0.7), ((3, 19, 2), 1e-3)]:
        arguments = torch.randn(shape), torch.randn(shape[-1]), rate
        assert_matches(compiled(*on_device(arguments)), function(*arguments))
        counts.add((counter.frame_count, len(compiler().kernels)))
    assert len(counts) == 1


def test_a_graph_traced_again_finds_its_kernels():
    check(lambda p, g: p - 0.01 * g, torch.randn(3, 4), torch.randn(3, 4))
    kernels = len(compiler().kernels)
    check(lambda p, g: p - 0.003 * g, torch.randn(50), torch.randn(50))
    assert len(compiler().kernels) == kernels


def test_without_a_lowering_it_launches_eager_kernels():
    def function(x, w):
        x.mul_(2)
        return F.gelu(x.t() @ w + 1).softmax(-1)[1:]

    bare = Compiler(dataclasses.replace(compiler().device, lowering=None, partitioner=None))
    expected = torch.randn(4, 5), torch.randn(4, 3)
    inputs = on_device(expected)
    with bare.recording() as reports:
        assert_matches(
            (torch.compile(function, backend=bare)(*inputs), inputs),
            (function(*expected), expected),
        )
    (report,) = reports
    assert report.fused_groups == []
    assert ("aten.gelu.default", "the target has no lowering") in report.left_out


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (lambda x: (x * 2).conj().t().imag + 1, [torch.randn(3, 4, dtype=torch.complex64)]),
        (lambda x: (x[x > 0] * 2).sum() + x.nonzero().sum(0), [torch.randn(9)]),
        (lambda x: x.cpu().sin().to(x.device) + x, [torch.randn(9)]),
        (lambda x: torch.cond(x.sum() > 0, torch.sin, torch.cos, [x + 1]) * 2, [torch.randn(9)]),
        (lambda x: (x + 1).as_strided([2, 2], [1, 2], 1).view(torch.int32) + 1, [torch.randn(9)]),
        (lambda x: x * torch.tensor([1.0, 2, 3], device=x.device), [torch.randn(3)]),
        (lambda x: torch.rand_like(x) + x.exp() * torch.randn_like(x), [torch.randn(9)]),
        (lambda *xs: sum(xs), list(torch.randn(40, 5))),
        (lambda x: sum((x * i).sum(1) for i in range(40)), [torch.rand(3, 5)]),
    ],
    ids=[
        "complex",
        "data_dependent",
        "host",
        "cond",
        "as_strided",
        "constant",
        "random",
        "wide",
        "sums",
    ],
)
def test_what_kernels_cannot_take_still_runs(function, arguments):
    check(function, *arguments)


def test_a_layout_that_tracing_got_wrong_is_mended():
    @torch.library.custom_op("tests::misdescribed", mutates_args=())
    def misdescribed(x: torch.Tensor) -> torch.Tensor:
        return x.t().contiguous().t()

    misdescribed.register_fake(torch.empty_like)
    check(lambda x: misdescribed(x)[1:] + 1, torch.randn(4, 5))


def test_buffers_are_freed_and_reused():
    def function(x):
        for _ in range(10):
            x = x.flip(0).sin()
        return x

    compiled, x = torch.compile(function, backend="opw"), torch.randn(1 << 18).to("opw")
    compiled(x)
    torch.opw.reset_peak_memory_stats()
    before = torch.opw.memory_allocated()
    compiled(x)
    assert torch.opw.max_memory_allocated() - before <= 2 * x.nbytes
    assert torch.opw.memory_allocated() == before


def test_second_device_stream_and_mapped_memory():
    x = torch.randn(50, 70)
    compiled = torch.compile(lambda x: (x * 2).softmax(-1), backend="opw")
    stream = torch.Stream("opw:1")
    with stream:
        results = [compiled(x.to("opw:1")), compiled(torch_opw.map_host(x.clone(), "opw:1"))]
    stream.synchronize()
    assert all(result.device == torch.device("opw:1") for result in results)
    assert_matches(results, [(x * 2).softmax(-1)] * 2)


def test_threads_share_a_graph():
    compiled = torch.compile(lambda x, w: (x @ w).tanh().sum(-1), backend="opw")
    calls = [(torch.randn(40, 30), torch.randn(30, 20)) for _ in range(16)]
    compiled(*on_device(calls[0]))
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda call: compiled(*on_device(call)), calls))
    assert_matches(results, [(x @ w).tanh().sum(-1) for x, w in calls], rtol=1e-4, atol=1e-4)


def test_explain_and_the_log(tmp_path):
    compiled = torch.compile(lambda x: (x + 1).exp().cumsum(0), backend="opw")
    log = io.StringIO()
    torch._logging.set_logs(modules={"opwright.compiler": logging.INFO})
    logging.getLogger("opwright.compiler").addHandler(logging.StreamHandler(log))
    explanation = torch_opw.explain(compiled, torch.randn(5).to("opw"))
    torch._logging.set_logs()
    assert "fused: add, exp" in str(explanation)
    assert "left out: aten.cumsum.default, since it has no definition and no expander" in str(
        explanation
    )
    assert (
        "after fuse:\ngraph(%0: float32[5]):\n  %1: float32[5] = Fused<add, exp>(%0)"
        in log.getvalue()
    )

    explanation.write_dot(tmp_path / "graph.dot")
    assert (tmp_path / "graph.dot").read_text().count(" -> ") == 3


def test_importing_the_device_loads_no_compiler():
    script = """
        import sys, torch, torch_opw
        torch_opw.explain(torch.neg, torch.ones(1, device="opw"))
        print([*sys.modules.keys() & {"opwright.compiler", "llvmlite", "torch._dynamo"}])
    """
    assert run_python(script).strip() == "[]"
