"""Runs what features.yaml generates."""

import ctypes

import pytest
import torch
import torch.nn.functional as F
from torch._dynamo.testing import CompileCounterWithBackend

from tests.codegen.toy import LIBRARY, hook_events, probe

ops = torch.ops.toy


def _save_scale(ctx, inputs, output):
    ctx.scale = inputs[2]


torch.library.register_autograd(
    "toy::shift",
    lambda ctx, grad: (grad, (grad.cpu() * ctx.scale).to(grad.device), None),
    setup_context=_save_scale,
)


@pytest.fixture(autouse=True)
def fresh_state():
    torch.manual_seed(0)
    torch._dynamo.reset()


def toy(tensor):
    return tensor.to("toy")


def assert_same(actual, expected):
    assert actual.device.type == "toy"
    torch.testing.assert_close(actual.cpu(), expected, rtol=0, atol=0)


def test_kernel_takes_its_name_and_namespace_from_the_entry():
    x = torch.randn(3)
    assert_same(toy(x).exp(), x.exp())


def test_structured_inplace_variant_has_its_own_kernel():
    x = torch.randn(3, 4)
    assert_same(toy(x).tril(1), x.tril(1))
    assert probe.noted() == [0]
    assert_same(toy(x).tril_(1), x.tril(1))
    assert probe.noted() == [1]


def test_inplace_kernel_is_behind_the_meta():
    with pytest.raises(RuntimeError, match="at least 2 dimensions"):
        toy(torch.randn(3)).tril_()


def test_inplace_kernel_updates_a_proxy_that_holds_the_values():
    base = torch.randn(4, 6)
    on_device = toy(base)
    view = on_device[:, ::2]
    assert ops.twice_(view) is view
    base[:, ::2] *= 2
    assert_same(on_device, base)


def test_delegating_inplace_variant_reads_self_and_writes_the_proxy():
    x, by = torch.randn(4, 3).t(), torch.randn(4)
    assert_same(ops.shift_(toy(x), toy(by)), x + by)


@pytest.mark.parametrize("arguments", [([2],), ([3, 2], [1, 2], [1, 0])])
def test_precomputed_values_replace_arguments(arguments):
    x = torch.randn(2, 3, 8, 9)
    assert_same(F.avg_pool2d(toy(x), *arguments), F.avg_pool2d(x, *arguments))


def test_precomputed_values_are_added():
    x, samples = torch.randn(2, 3, 7, 8, 9), torch.rand(2, 3, 3)
    pool = torch.ops.aten.fractional_max_pool3d
    actual = pool(toy(x), [2, 3, 2], [3, 4, 5], toy(samples))
    assert probe.noted() == [2, 3, 7, 8, 9]
    for one, expected in zip(actual, pool(x, [2, 3, 2], [3, 4, 5], samples), strict=True):
        assert_same(one, expected)


def test_index_kernel_gets_the_iterator_with_its_precomputed_values():
    x, rows, columns = torch.randn(4, 5, 6), torch.tensor([[0], [-1]]), torch.tensor([5, 2, 2])
    assert_same(toy(x)[toy(rows), :, toy(columns)], x[rows, :, columns])


def test_infershape_stands_in_for_a_missing_upstream_meta():
    mask, a, b = torch.rand(3, 1) > 0.5, torch.randn(3, 4), torch.randn(4)
    out = toy(torch.zeros(4, 3)).t()
    torch.where(toy(mask), toy(a), toy(b), out=out)
    assert probe.noted() == [1], "the kernel's output is contiguous"
    assert out.stride() == (1, 3)
    assert_same(out, torch.where(mask, a, b))


def test_infershape_refuses_overlapping_outputs():
    x = toy(torch.randn(5))
    with pytest.raises(RuntimeError, match="single memory location"):
        ops.shift.out(x[:4], x[:4], out=x[1:])
    with pytest.raises(RuntimeError, match="single memory location"):
        ops.shift.out(x, x, out=toy(torch.zeros(1)).expand(5))


def test_device_check_can_be_turned_off_and_on():
    a = torch.randn(2, 2)
    assert_same(torch.mm(toy(a), a), a @ a)
    with pytest.raises(RuntimeError, match=r"same device.*aten::exp.out"):
        torch.exp(a, out=toy(a))
    with pytest.raises(RuntimeError, match=r"same device.*toy::shift"):
        ops.shift(toy(a), a)
    with pytest.raises(RuntimeError, match=r"same device.*toy::fill_all"):
        ops.fill_all([toy(a), a.to("toy:1")], None, 1.0)


def test_unstructured_kernel_runs_on_its_tensors_device_below_the_autograd_kernel():
    x = torch.randn(3)
    with hook_events() as events:
        flipped = x.to("toy:1").flip(0)
    assert probe.noted() == [-1, 1]
    assert probe.current_device() == 0
    assert events == ["before aten::flip [3] GenericList", "after aten::flip [3]"]
    assert_same(flipped, x.flip(0))


def test_unstructured_kernels_with_and_without_symint():
    x = torch.randn(5)
    assert_same(toy(x).roll(2), x.roll(2))
    assert_same(torch.eye(2, 3, out=toy(torch.empty(0))), torch.eye(2, 3))


def test_out_kernel_as_primary_gives_pytorchs_dtypes():
    a, b = torch.randint(9, (3, 4)), torch.randn(4)
    calls = probe.kernel_calls()
    assert_same(toy(a) > toy(b), a > b)
    assert_same(toy(a) + toy(b), a + b)
    assert_same(toy(b).half() + 2.5, b.half() + 2.5)
    assert_same(toy(b).sort(stable=True).indices, b.sort(stable=True).indices)
    assert probe.kernel_calls() == calls + 4
    assert (a.to("toy:1") + 1).device == torch.device("toy:1")


def test_out_kernel_as_primary_in_place():
    a, b = torch.randn(3, 4), torch.randn(4)
    assert_same(toy(a).add_(toy(b), alpha=2), a.add(b, alpha=2))
    assert_same(toy(a).gt_(toy(b)), a.clone().gt_(b))
    with pytest.raises(RuntimeError, match="doesn't match the broadcast shape"):
        toy(b).add_(toy(a))
    with pytest.raises(RuntimeError, match="can't be cast"):
        toy(a.long()).add_(toy(b))


def test_custom_op_has_three_variants():
    x, by = torch.randn(2, 3), torch.randn(3)
    expected = x.add(by, alpha=2)
    assert_same(ops.shift(toy(x), toy(by), 2.0), expected)
    assert_same(ops.shift_(toy(x), toy(by), 2.0), expected)
    assert_same(ops.shift.out(toy(x), toy(by), 2.0, out=toy(torch.empty(0))), expected)
    with pytest.raises(RuntimeError, match="Bad in-place call"):
        ops.shift_(toy(by), toy(x))
    with pytest.raises(RuntimeError, match="Expected out tensor to have dtype"):
        ops.shift.out(toy(x), toy(by), out=toy(x.double()))


def test_custom_op_with_two_outputs():
    x = torch.randn(5)
    outs = {"out0": toy(torch.empty(0)), "out1": toy(torch.empty(0))}
    for low, high in (ops.halves(toy(x), 2), ops.halves.out(toy(x), 2, **outs)):
        assert_same(low, x[:2])
        assert_same(high, x[2:])


def test_custom_ops_bump_the_version_of_what_they_write():
    x, by, out = (toy(torch.randn(3)) for _ in range(3))

    def versions():
        return x._version, by._version, out._version

    assert versions() == (0, 0, 0)
    ops.shift_(x, by)
    assert versions() == (1, 0, 0)
    ops.shift.out(x, by, out=out)
    assert versions() == (1, 0, 1)
    ops.fill_all([x, by], out, 7.0)
    assert versions() == (2, 1, 2)
    assert_same(out, torch.full((3,), 7.0))


def test_custom_op_runs_in_inference_mode():
    with torch.inference_mode():
        assert_same(ops.twice_(toy(torch.ones(2))), torch.full((2,), 2.0))


def test_custom_inplace_variant_has_the_functional_variants_derivative():
    x, by = toy(torch.randn(3)).requires_grad_(), toy(torch.randn(3)).requires_grad_()
    ops.shift_(x.clone(), by, 3.0).backward(toy(torch.ones(3)))
    assert_same(x.grad, torch.ones(3))
    assert_same(by.grad, torch.full((3,), 3.0))
    with pytest.raises(RuntimeError, match="leaf Variable"):
        ops.shift_(x, by)
    with pytest.raises(RuntimeError, match=r"out=... arguments don't support"):
        ops.shift.out(x, by, out=toy(torch.empty(3)))


def test_custom_op_on_the_meta_device():
    x, by = torch.empty(2, 1, device="meta"), torch.empty(3, device="meta")
    assert ops.shift(x, by).shape == (2, 3)
    assert ops.shift.out(x, by, out=torch.empty(0, device="meta")).shape == (2, 3)
    with pytest.raises(RuntimeError, match="Bad in-place call"):
        ops.shift_(x, by)


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_custom_ops_compile_once_for_all_sizes(backend):
    def model(x, by, out):
        ops.shift.out(ops.shift(x, by), by, 2.0, out=out)
        ops.twice_(x)
        return ops.halves(ops.shift_(out, x), x.shape[0] - 2)

    counter = CompileCounterWithBackend(backend)
    compiled = torch.compile(model, backend=counter, dynamic=True, fullgraph=True)
    for size in (5, 9, 12):
        values = [torch.randn(size) for _ in range(3)]
        eager_inputs, inputs = [toy(v) for v in values], [toy(v) for v in values]
        expected = [*model(*eager_inputs), *eager_inputs]
        for actual, wanted in zip([*compiled(*inputs), *inputs], expected, strict=True):
            assert_same(actual, wanted.cpu())
    assert counter.frame_count == 1


def test_string_default_stays_text_and_tags_arrive():
    assert ops.length() == probe.default_length_directly() == len('say "hi" ??/ */')
    assert torch.Tag.nondeterministic_seeded in ops.length.default.tags


def test_direct_functions_skip_the_dispatcher():
    a, b = torch.randn(3), torch.randn(3)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        result = probe.negated_sum_directly(toy(a), toy(b))
    assert_same(result, -(a + b))
    # The one `neg` is the toy kernel's own call to the CPU.
    assert [event.name for event in profile.events()].count("aten::neg") == 1


def test_c_shim_calls_the_backend():
    x, by, out = torch.randn(3), torch.randn(3), toy(torch.empty(3))
    assert_same(probe.shift_through_shim(toy(x), toy(by), 2.0), x.add(by, alpha=2))
    probe.neg_out_through_shim(toy(x), out)
    assert_same(out, -x)
    assert probe.pick_flag_through_shim(toy(x)) == 1, "the bool overload, though C passes an int"
    with pytest.raises(RuntimeError, match="the shim returned an error"):
        probe.shift_through_shim(toy(x), toy(torch.randn(2)), 1.0)


def test_c_shim_exports_only_variants_that_have_a_kernel():
    library = ctypes.CDLL(LIBRARY)
    for name in ("neg", "neg_", "neg_out", "eye_m_out", "gt_Tensor"):
        assert hasattr(library, f"aoti_torch_toy_{name}")
    for name in ("eye_m", "flip_out", "mul_Tensor"):
        assert not hasattr(library, f"aoti_torch_toy_{name}")


def test_hook_sees_arguments_results_and_errors():
    x, wrong = toy(torch.randn(5)), toy(torch.randn(2))
    with hook_events() as events:
        ops.halves(x, 2)
        ops.fill_all([x], None, 1.0)
        with pytest.raises(RuntimeError, match="must match"):
            ops.shift(x, wrong)
    assert events == [
        "before toy::halves [5] Int",
        "after toy::halves [2] [3]",
        "before toy::fill_all GenericList None Double",
        "after toy::fill_all",
        "before toy::shift [5] [2] Double",
        "failed toy::shift",
    ]


@pytest.mark.parametrize(("behaviour", "ran"), [("throw before", 0), ("throw after", 1)])
def test_hook_may_throw(behaviour, ran):
    x, calls = toy(torch.randn(2)), probe.kernel_calls()
    with hook_events(behaviour) as events, pytest.raises(RuntimeError, match="the hook threw"):
        x.neg()
    assert probe.kernel_calls() == calls + ran
    assert len(events) == 1 + ran


def test_hook_does_not_see_its_own_calls():
    x = toy(torch.randn(2))
    with hook_events("call an op") as events:
        x.neg()
    assert events == ["before aten::neg [2]", "after aten::neg [2]"]
