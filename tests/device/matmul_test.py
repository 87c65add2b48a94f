"""Matrix products match the CPU's, in any dtype and layout, without its help."""

import re

import pytest
import torch

import torch_opw
from tests.device.support import (
    FLOATS,
    INTEGERS,
    assert_same_bits,
    broadcastable,
    run_python,
    small_integers,
    strided,
    twin,
    whole_buffer,
)

pytestmark = pytest.mark.usefixtures("host_kernels")


def extent(rng, longest):
    return rng.choice([0, 1, 1, *(rng.randint(2, top) for top in (7, 7, 7, 40, 40, longest))])


def exactly(function, *operands, **factors):
    """Sums of small integers are exact in any order, so only the last rounding is left."""
    dtype = operands[0].dtype
    wide = torch.float64 if dtype.is_floating_point else torch.int64
    return function(*(operand.to(wide) for operand in operands), **factors).to(dtype)


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
def test_random_shapes_and_layouts(rng, dtype):
    for _ in range(60):
        batch = rng.choice([[], [rng.choice([0, 1, 2, 3, 3, 41])]])
        m, k, n = (extent(rng, 100 if batch else 500) for _ in range(3))
        plain, adding = (torch.bmm, torch.baddbmm) if batch else (torch.mm, torch.addmm)
        shape = [*batch, m, n]
        addend, left, right = operands = [
            small_integers(rng, each, dtype)
            for each in (broadcastable(rng, shape), [*batch, m, k], [*batch, k, n])
        ]
        assert_same_bits(plain(twin(left), twin(right)) + 0, exactly(plain, left, right) + 0)

        factors = {"beta": rng.choice([0, 1, 3]), "alpha": rng.choice([0, 1, 1, 2])}
        out = small_integers(rng, shape, dtype, may_repeat=False)
        actual = adding(*map(twin, operands), **factors, out=twin(out))
        out.copy_(exactly(adding, addend, left, right, **factors))
        assert torch.equal(whole_buffer(actual).cpu(), whole_buffer(out))


@pytest.mark.parametrize("right_shape", [(500, 1100), (2100, 300)])
@pytest.mark.parametrize("transposed", [False, True])
def test_wide_operands_that_pass_through_panels(right_shape, transposed):
    inner, columns = right_shape
    left = torch.randint(-4, 5, (70, inner)).float()
    right = torch.randint(-4, 5, right_shape).float()
    if transposed:
        right = right.T.contiguous().T
    bias = torch.arange(columns).float()
    actual = torch.addmm(*map(twin, (bias, left, right)))
    assert torch.equal(actual.cpu(), torch.addmm(bias, left, right))


@pytest.mark.parametrize("shape", [(3, 3), (50, 50), (4, 3, 3), (4, 50, 50)])
def test_in_place_and_a_zero_beta_that_hides_nan(shape):
    add_ = torch.Tensor.addmm_ if len(shape) == 2 else torch.Tensor.baddbmm_
    ones = torch.ones(shape, device="opw")
    assert (add_(ones * 2, ones, ones, beta=0.5).cpu() == shape[-1] + 1).all()
    assert (add_(ones * torch.nan, ones, ones, beta=0).cpu() == shape[-1]).all()


def test_an_int64_factor_keeps_every_bit():
    one = torch.ones(1, 1, dtype=torch.int64, device="opw")
    assert torch.addmm(one, one, one, alpha=2**60 + 1, beta=0).item() == 2**60 + 1


def test_a_weight_changed_behind_autograds_back_is_read_again():
    left, right = torch.ones(64, 600, device="opw"), torch.ones(600, 600, device="opw")
    assert (left @ right)[0, 0].item() == 600
    right.data.fill_(2)
    assert (left @ right)[0, 0].item() == 1200


def test_large_products_use_every_core():
    if torch.opw.get_device_properties().core_count < 2:
        pytest.skip("there is one core")
    matrix = torch.ones(300, 300, device="opw")
    [step] = torch_opw.explain(torch.mm, matrix, matrix).steps
    assert step.template == "matmul"
    assert step.block_count > 1


@pytest.mark.parametrize("dtype", [torch.bool, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("name", ["tril", "triu"])
def test_triangles(rng, dtype, name):
    for _ in range(20):
        stack = [rng.randint(1, 3) for _ in range(rng.randint(0, 2))]
        shape = [*stack, extent(rng, 150), extent(rng, 150)]
        matrices = strided(rng, shape, dtype, may_repeat=False)
        diagonal = rng.choice([0, rng.randint(-9, 9), 2**40, -(2**40)])
        expected = getattr(matrices, name)(diagonal)
        assert_same_bits(getattr(twin(matrices), name)(diagonal), expected)
        assert_same_bits(getattr(twin(matrices), name + "_")(diagonal), expected)


def test_our_onednn_uses_nothing_of_torchs_own(tmp_path):
    """Where it does, results stay right and products run at a quarter of the speed."""
    script = "import torch, torch_opw; x = torch.ones(99, 99, device='opw'); (x @ x).cpu()"
    run_python(script, LD_DEBUG="bindings", LD_DEBUG_OUTPUT=str(tmp_path / "log"))
    log = "".join(path.read_text(errors="replace") for path in tmp_path.iterdir())
    providers = re.findall(r"/libdnnl[.\w]+ \[0\] to \S*/(lib[a-z_]+)\S* .*`\w*dnnl", log)
    assert set(providers) == {"libdnnl"}
