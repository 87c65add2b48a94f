"""The example of a custom op."""

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

import torch_opw
from tests.device import support


def reference(gate, up):
    return torch.nn.functional.silu(gate) * up


@pytest.mark.parametrize("dtype", support.FLOATS, ids=str)
def test_matches_the_composite_in_all_variants(rng, dtype):
    for _ in range(20):
        shape = support.random_shape(rng)
        gate = support.strided(rng, shape, dtype, may_repeat=False)
        up = torch.randn(support.broadcastable(rng, shape), dtype=dtype)
        expected = reference(gate.double(), up.double()).to(dtype)
        gate, up = support.twin(gate), up.to("opw")
        with torch_opw.no_fallback():
            results = [
                torch.ops.opw.swiglu(gate, up),
                torch.ops.opw.swiglu.out(gate, up, out=gate.new_empty(0)),
                torch.ops.opw.swiglu_(gate, up),
            ]
        assert results[2] is gate
        for result in results:
            torch.testing.assert_close(result.cpu(), expected, equal_nan=True)


def test_gradients():
    gate = torch.randn(3, 5, dtype=torch.float64, device="opw", requires_grad=True)
    up = torch.randn(5, dtype=torch.float32, device="opw").double().requires_grad_()
    assert torch.autograd.gradcheck(torch.ops.opw.swiglu, (gate, up), check_forward_ad=True)
    assert torch.autograd.gradgradcheck(torch.ops.opw.swiglu, (gate, up))
    assert torch.autograd.gradcheck(lambda a, b: torch.ops.opw.swiglu_(a.clone(), b), (gate, up))


def test_backward_pass_uses_the_kernel():
    x = torch.randn(4, device="opw", requires_grad=True)
    y = torch.ops.opw.swiglu(x, x.detach())
    steps = torch_opw.explain(torch.autograd.grad, y, x, y.detach()).steps
    assert [step.op for step in steps] == ["SwigluBackward"]


def test_function_transforms():
    inputs = (torch.randn(3, device="opw"), torch.randn(3, device="opw"))
    for transform in [
        lambda f: torch.func.jvp(f, inputs, inputs),
        lambda f: torch.func.grad(lambda *x: f(*x).sum(), (0, 1))(*inputs),
        lambda f: torch.func.vmap(f)(*inputs),
    ]:
        torch.testing.assert_close(transform(torch.ops.opw.swiglu), transform(reference))


def test_passes_pytorchs_checks_for_custom_ops():
    inputs = [torch.randn(4, 6, device="opw", requires_grad=True) for _ in range(2)]
    # The fourth check, of autograd's registration, refuses any outside device.
    checks = ["test_schema", "test_faketensor", "test_aot_dispatch_dynamic"]
    results = torch.library.opcheck(torch.ops.opw.swiglu.default, inputs, test_utils=checks)
    assert results == dict.fromkeys(checks, "SUCCESS")


def test_traces_once_for_all_shapes():
    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(
        lambda a, b: torch.ops.opw.swiglu(a, b) * 2, backend=counter, dynamic=True, fullgraph=True
    )
    for rows, columns in [(3, 5), (8, 17), (40, 2)]:
        inputs = [torch.randn(shape, requires_grad=True) for shape in [(rows, columns), (columns,)]]
        actual = compiled(*(x.to("opw") for x in inputs)).cpu()
        expected = reference(*inputs) * 2
        torch.testing.assert_close(actual, expected)
        torch.testing.assert_close(
            *(torch.autograd.grad(y.sum(), inputs) for y in (actual, expected))
        )
    assert counter.frame_count == 1


def test_errors_name_the_cause():
    x = torch.ones(2, 3, device="opw")
    with pytest.raises(RuntimeError, match=r"shapes \[2, 3\] and \[3, 2\] do not broadcast"):
        torch.ops.opw.swiglu(x, x.T)
    with pytest.raises(RuntimeError, match="expected floating-point inputs"):
        torch.ops.opw.swiglu(x.int(), x.int())
