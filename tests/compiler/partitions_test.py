"""oneDNN's partitions, and the weights that it keeps packed."""

import copy
import dataclasses
import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import torch_opw
from opwright.targets.host.onednn_graph.partitioner import WHOLE_MENU
from tests.compiler.support import assert_matches, check, compiler, on_device

CLOSE = {"rtol": 1e-4, "atol": 1e-4}


@pytest.fixture(autouse=True)
def _offer_everything(monkeypatch):
    """Even what is slower on this machine's instruction set."""
    monkeypatch.setattr(compiler().device.partitioner, "menu", WHOLE_MENU)


def convolution_block():
    block = nn.Sequential(
        nn.Conv2d(16, 32, 3, padding=1),
        nn.BatchNorm2d(32),
        nn.ReLU(),
        nn.Conv2d(32, 16, 1, groups=2),
    )
    block[1].running_var.uniform_(0.5, 2)
    return block.eval()


def mlp():
    return nn.Sequential(nn.Linear(64, 256), nn.GELU(), nn.Linear(256, 64))


@pytest.mark.parametrize("approximate", ["none", "tanh"])
def test_a_linear_layer_takes_its_epilogue(approximate):
    def function(x, w, b, skip):
        return F.gelu(F.linear(x, w, b), approximate=approximate) + skip

    (report,) = check(
        function,
        torch.randn(2, 5, 24),
        torch.randn(40, 24),
        torch.randn(40),
        torch.randn(2, 5, 40),
        **CLOSE,
    )
    assert report.partitions == [("linear", "gelu", "add")]


@pytest.mark.parametrize("dynamic", [False, True])
def test_attention_is_one_partition(dynamic):
    def attention(q, k, v, mask):
        return (q @ k.transpose(-1, -2) / 4 + mask).softmax(-1) @ v

    (report,) = check(
        attention, *torch.randn(3, 2, 4, 19, 16), torch.randn(2, 1, 1, 19), dynamic=dynamic, **CLOSE
    )
    assert report.partitions == [("matmul", "div", "add", "_softmax", "matmul")]


@pytest.mark.parametrize("shape", [(1, 1, 1, 16), (1, 4, 16, 16), (2, 1, 16, 16), (2, 4, 1, 16)])
def test_attention_takes_a_mask_that_is_broadcast(shape):
    def attention(q, k, v, mask):
        return (q @ k.mT * 0.3 + mask).softmax(-1) @ v

    (report,) = check(attention, *torch.randn(3, 2, 4, 16, 8), torch.randn(shape), **CLOSE)
    assert len(report.partitions) == 1


@pytest.mark.parametrize(
    ("weights", "batch", "mask"),
    [
        (lambda s, m: (s / 3 + m).softmax(-1), (2, 4), (4, 16, 16)),
        (lambda s, m: (s / 3 + m).softmax(-1), (2, 4), (2, 4, 16, 1)),
        (lambda s, m: (m + s).softmax(-1), (2, 4), (2, 1, 16, 16)),
        (lambda s, m: (s * m).softmax(-1), (2, 4), (2, 1, 16, 16)),
        (lambda s, m: s.softmax(-2), (2, 4), (1,)),
        (lambda s, m: s.softmax(1), (2, 4), (1,)),
        (lambda s, m: (s * 0.3).softmax(-1), (2, 2, 3), (1,)),
        (lambda s, m: (s * 0.3).softmax(-1), (12,), (1,)),
    ],
)
def test_unusual_attention_is_right(weights, batch, mask):
    def attention(q, k, v, mask):
        return weights(q @ k.mT, mask) @ v

    check(attention, *torch.randn(3, *batch, 16, 8), torch.randn(mask), **CLOSE)


def test_a_convolution_takes_its_epilogue():
    def function(x, w, b):
        return F.conv2d(F.conv2d(x, w, b, stride=2, padding=1).relu(), w, dilation=2)

    (report,) = check(
        function, torch.randn(2, 4, 15, 13), torch.randn(4, 4, 3, 3), torch.randn(4), **CLOSE
    )
    assert report.partitions == [("convolution", "relu"), ("convolution",)]


@pytest.mark.parametrize(
    "epilogue",
    [
        lambda p, y: y - p,
        lambda p, y: y / (p.sigmoid() + 1),
        lambda p, y: (p - y[0]) * y[:, :1] / 0.3,
        lambda p, y: p * y.t().contiguous().t(),
        lambda p, y: p + y.expand(3, -1, -1),
        lambda p, y: 1 / (p - 100).relu(),
    ],
)
def test_operands_of_an_epilogue(epilogue):
    check(
        lambda x, w, y: epilogue(x @ w, y),
        torch.randn(9, 5),
        torch.randn(5, 33),
        torch.randn(9, 33),
        **CLOSE,
    )


def test_a_deep_product_may_stay_eager(monkeypatch):
    menu = dataclasses.replace(WHOLE_MENU, deepest_product=8)
    monkeypatch.setattr(compiler().device.partitioner, "menu", menu)
    (report,) = check(lambda x, w: x @ w @ w.t(), torch.randn(3, 4), torch.randn(4, 9), **CLOSE)
    assert (len(report.partitions), len(report.left_out)) == (1, 1)


def test_a_value_with_two_uses_ends_a_partition():
    def function(x, w):
        product = x @ w
        return product, product.tanh()

    (report,) = check(function, torch.randn(5, 24), torch.randn(24, 7), **CLOSE)
    assert (report.partitions, report.fused_groups) == ([("mm",)], [("tanh",)])


@pytest.mark.parametrize("activation", [torch.relu, torch.tanh, torch.sigmoid, F.gelu])
def test_an_epilogue_keeps_nan(activation):
    x = torch.randn(40, 24)
    x[3, 3] = math.nan
    check(lambda x, w: activation(x @ w), x, torch.randn(24, 70), **CLOSE)


def test_what_onednn_cannot_take_stays_with_us():
    (report,) = check(lambda x: (x @ x).relu(), torch.randn(4, 4, dtype=torch.float64))
    assert report.fused_groups == [("relu",)]
    assert report.left_out == [("aten.mm.default", "oneDNN cannot take it: it has torch.float64")]


def test_more_shapes_than_the_cache_holds():
    model = mlp()
    compiled = torch.compile(copy.deepcopy(model).to("opw"), backend="opw", dynamic=True)
    with torch.no_grad():
        for rows in [*range(2, 40), 2]:
            x = torch.randn(3, rows, 64)
            assert_matches(compiled(x.to("opw")), model(x), **CLOSE)


def step(model):
    for parameter in model.parameters():
        parameter.grad = torch.ones_like(parameter)
    torch.optim.SGD(model.parameters(), lr=0.01).step()


def replace_data(model):
    for parameter in model.parameters():
        values = (parameter.data * 2).cpu()
        # Freed first, so that the new weight may get the old one's address.
        parameter.data = parameter.data.new_empty(0)
        parameter.data = values.to(parameter.device)


def each_tensor(write):
    return lambda model: [write(t.data) for t in model.state_dict().values() if t.dim()]


def compiled_write(tensor):
    (
        torch.compile(lambda t: t.mul_(1.5), backend="opw")
        if tensor.is_opw
        else lambda t: t.mul_(1.5)
    )(tensor)


WRITES = {
    "optimizer": step,
    "load_state_dict": lambda m: m.load_state_dict(
        {k: v.cpu() * 2 for k, v in m.state_dict().items()}
    ),
    "kernel": each_tensor(lambda data: data.mul_(1.5)),
    "one_element": each_tensor(lambda data: data.view(-1)[1].fill_(3)),
    "fallback": each_tensor(lambda data: data.cumprod_(0)),
    "compiled": each_tensor(compiled_write),
    "replace": replace_data,
}


@pytest.mark.parametrize(("make", "shape"), [(mlp, (70, 64)), (convolution_block, (2, 16, 9, 9))])
@torch.no_grad()
def test_weights_never_go_stale(make, shape):
    reference, x = make(), torch.randn(shape)
    model = copy.deepcopy(reference).to("opw")
    compiled = torch.compile(model, backend="opw")
    for name, write in WRITES.items():
        assert torch_opw.explain(compiled, on_device(x)).graphs[0].partitions
        compiled(on_device(x))
        write(reference), write(model)
        expected = reference(x)
        assert_matches(
            compiled(on_device(x)), expected, rtol=1e-3, atol=1e-4 * expected.abs().max(), msg=name
        )
