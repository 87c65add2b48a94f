"""Ops without a kernel give the CPU's results, and keep its aliasing and metadata."""

import pytest
import torch
from torch.nn import functional

import torch_opw
from tests.device import support
from tests.device.support import assert_same_bits


def on_both(function, *inputs):
    """Checks `function`'s results and its inputs' whole buffers afterwards."""
    moved = [support.twin(x) for x in inputs]
    actual, expected = function(*moved), function(*inputs)
    torch.testing.assert_close(
        actual, expected, check_device=False, check_stride=True, equal_nan=True
    )
    for ours, theirs in zip(moved, inputs, strict=True):
        torch.testing.assert_close(
            support.whole_buffer(ours).cpu(), support.whole_buffer(theirs), equal_nan=True
        )


VIEWS = {
    "view": lambda x: x.view(4, 6),
    "view dtype": lambda x: x.view(torch.int32),
    "reshape": lambda x: x.reshape(-1),
    "permute": lambda x: x.permute(2, 0, 1),
    "index": lambda x: x[1, ::2, 1:],
    "expand": lambda x: x[:, :1].expand(2, 5, 4),
    "unfold": lambda x: x.unfold(2, 2, 1),
    "diagonal": lambda x: x.diagonal(dim1=1, dim2=2),
    "as_strided": lambda x: x.as_strided([3, 2], [1, 5], 2),
    "split": lambda x: x.split(1)[1],
    "complex": lambda x: torch.view_as_complex(x.view(12, 2)),
    "imag of conj": lambda x: torch.view_as_complex(x.view(12, 2)).conj().imag,
    "set_": lambda x: x.new_empty(0).set_(x.untyped_storage(), 3, [4, 2], [1, 4]),
}


@pytest.mark.parametrize("view", VIEWS)
def test_views_are_native_and_share_memory(view):
    x = torch.arange(24.0).view(2, 3, 4)
    on_device = x.to("opw")
    with torch_opw.no_fallback():
        actual = VIEWS[view](on_device)
    expected = VIEWS[view](x)
    on_device += 1
    x += 1
    assert actual.stride() == expected.stride()
    assert torch.equal(actual.cpu(), expected)


def test_fallbacks_are_counted_by_name():
    x = torch.randn(4, 8, device="opw")
    torch_opw.reset_fallbacks()
    torch.dot(x[0], x[1]), torch.dot(x[0], x[1])
    functional.group_norm(x, 2)
    assert torch_opw.fallbacks() == {"aten::dot": 2, "aten::native_group_norm": 1}


def test_nothing_is_copied_where_the_host_can_read():
    seen = []
    with torch.library._scoped_library("probe", "FRAGMENT") as library:
        library.define("echo(Tensor x) -> Tensor")

        @torch.library.impl(library, "echo", "CPU")
        def _(x):
            result = x + 1
            seen.extend([x.data_ptr(), result.data_ptr()])
            return result

        x = torch.ones(5, device="opw")
        result = torch.ops.probe.echo(x)
    assert result.tolist() == [2] * 5
    assert (seen == [x.data_ptr(), result.data_ptr()]) == support.is_host()


def test_aliased_arguments_stay_aliased():
    on_both(lambda x: x[0].add_(x[1]), torch.randn(2, 5))
    on_both(lambda x: torch.add(x, x, out=x), torch.randn(2, 5))
    on_both(lambda x: x[:, ::2].sub_(x[:, 1::2]), torch.randn(3, 6))
    x = torch.randn(9, device="opw")
    with pytest.raises(RuntimeError, match="single memory location"):
        x[1:].add_(x[:-1])


def test_out_is_resized_in_place():
    x = torch.tensor([0.0, 3, 0, 4], device="opw")
    out = torch.empty(0, dtype=torch.int64, device="opw")
    alias = out.view(0)
    assert torch.nonzero(x, out=out) is out
    assert out.tolist() == [[1], [3]]
    assert alias.as_strided([2], [1]).tolist() == [1, 3]
    out.resize_(3, 1)[2] = 7
    assert out.tolist() == [[1], [3], [7]]


def test_tensor_lists():
    on_both(lambda a, b: torch.cat([a, b.T, a]), torch.randn(2, 3), torch.randn(3, 2))
    on_both(
        lambda a, b: torch._foreach_add_([a, b[::2]], 2) and None, torch.randn(3), torch.randn(6)
    )
    on_both(
        lambda a, i: a.index_put_([i, i], a[0, :2].clone()), torch.randn(3, 3), torch.tensor([2, 0])
    )
    on_both(lambda a: a[:, torch.tensor([2, 0])], torch.randn(3, 3))
    on_both(lambda a: torch.histogramdd(a, bins=[2, 3]).bin_edges, torch.randn(9, 2))


def test_statistics_that_the_schema_hides_are_updated():
    on_both(
        lambda x, mean, variance: functional.batch_norm(x, mean, variance, training=True),
        *(torch.randn(6, 3), torch.zeros(3), torch.ones(3)),
    )


def test_zero_tensors():
    zeros = torch._efficientzerotensor([2, 3], device="opw")
    assert_same_bits(zeros + 1, torch.ones(2, 3))
    assert_same_bits(torch.ones(2, 3, device="opw").copy_(zeros), torch.zeros(2, 3))


def attention(**options):
    return lambda q, k, v: functional.scaled_dot_product_attention(q, k, v, **options)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (
            lambda x, w, b: functional.conv2d(x, w, b, 2, 1, groups=2),
            [(2, 4, 9, 9), (6, 2, 3, 3), (6,)],
        ),
        (functional.conv_transpose1d, [(2, 3, 8), (3, 4, 3)]),
        (functional.conv3d, [(1, 2, 5, 5, 5), (3, 2, 2, 2, 2)]),
        (attention(is_causal=True), [(2, 3, 7, 8)] * 3),
        (attention(enable_gqa=True), [(2, 4, 7, 8), (2, 2, 5, 8), (2, 2, 5, 8)]),
        (functional.scaled_dot_product_attention, [*[(2, 3, 7, 8)] * 3, (7, 7)]),
        (
            lambda x, h, c, *w: torch.lstm_cell(x, (h, c), *w)[0],
            [*[(2, 3)] * 3, (12, 3), (12, 3), (12,), (12,)],
        ),
        (torch.gru_cell, [(2, 3), (2, 3), (9, 3), (9, 3), (9,), (9,)]),
    ],
)
def test_layers_forward_and_backward(function, shapes):
    def run(*inputs):
        inputs = [x.detach().requires_grad_() for x in inputs]
        result = function(*inputs)
        return [
            x.contiguous() for x in (result, *torch.autograd.grad(result.square().sum(), inputs))
        ]

    on_both(run, *(torch.randn(shape, dtype=torch.float64) for shape in shapes))


def test_attention_is_one_kernel():
    q = torch.randn(2, 3, 7, 8, device="opw")
    steps = torch_opw.explain(attention(), q, q, q).steps
    assert [step.op for step in steps] == ["Attention"]


def test_transformer_inference_with_padding():
    model = torch.nn.Transformer(8, 2, 1, 1, 16, batch_first=True).eval()
    x, padding = torch.randn(2, 4, 8), torch.tensor([[0, 0, 0, 1], [0, 0, 1, 1]]).bool()

    @torch.no_grad()
    def run(x, padding):
        masks = {"src_key_padding_mask": padding, "memory_key_padding_mask": padding}
        return model.to(x.device)(x, x, **masks).contiguous()

    on_both(run, x, padding)


def test_lazy_clone_stays_on_its_device(second_device):
    x = torch.full((4,), -1.0, device=second_device)
    for touch in [torch.Tensor.relu_, lambda y: y[0].item(), lambda y: y.mul_(2)]:
        clone = x._lazy_clone()
        touch(clone)
        assert clone.untyped_storage().device == x.device
    assert x.tolist() == [-1] * 4
