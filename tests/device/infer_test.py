"""Host logic's inference agrees with PyTorch's own results."""

import itertools

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv

import torch_opw  # noqa: F401
from opwright.device import registered_backend
from tests.device import support

REFERENCES = {"Mul": (torch.mul, []), "Select": (torch.where, [torch.bool])}


def infer(op, inputs):
    (output,) = registered_backend().native.infer(op, inputs)
    return output


@pytest.mark.parametrize("op", REFERENCES)
def test_shape_and_layout(rng, op):
    reference, leading = REFERENCES[op]
    refused = 0
    for _ in range(3000):
        shape = [rng.choice([0, *range(1, 5), *range(1, 5)]) for _ in range(rng.randint(0, 5))]
        dtypes = [*leading, torch.int8, torch.int8]
        shapes = [support.broadcastable(rng, shape) for _ in dtypes]
        if rng.random() < 0.2:
            shapes[rng.randrange(len(shapes))] = [rng.randint(0, 4) for _ in shape]
        inputs = [support.strided(rng, *pair) for pair in zip(shapes, dtypes, strict=True)]
        try:
            expected = reference(*inputs)
        except RuntimeError:
            refused += 1
            with pytest.raises(RuntimeError, match=r"shapes \[.*\] and \[.*\] do not broadcast"):
                infer(op, inputs)
            continue
        actual = infer(op, inputs)
        assert actual.shape == expected.shape
        assert support.significant_strides(actual) == support.significant_strides(expected)
    assert refused > 100


def test_dtype():
    dtypes = [*support.DTYPES, torch.complex64, torch.complex128]
    tensors = [torch.empty(shape, dtype=dtype) for dtype in dtypes for shape in ([], [2])]
    mask = torch.tensor(True)
    for a, b in itertools.product(tensors, tensors):
        try:
            expected = torch.result_type(a, b)
        except RuntimeError:
            with pytest.raises(RuntimeError, match="no common type"):
                infer("Select", [mask, a, b])
        else:
            if a.is_complex() != b.is_complex() and torch.bfloat16 in (a.dtype, b.dtype):
                actual = torch.where(mask.to("opw"), a.to("opw"), b.to("opw"))
            else:
                actual = infer("Select", [mask, a, b])
            assert actual.dtype == expected, (a, b)


def test_symbolic_sizes_stay_symbolic():
    environment = ShapeEnv()
    with FakeTensorMode(shape_env=environment):
        rows, columns = (environment.create_unbacked_symint() for _ in range(2))
        mask = torch.empty(rows, 1, dtype=torch.bool)
        inputs = [mask, torch.empty(columns), torch.empty(3, 1, 1)]
    assert str(list(infer("Select", inputs).shape)) == f"[3, {rows}, {columns}]"

    mode = FakeTensorMode(shape_env=ShapeEnv())
    transposed = mode.from_tensor(torch.empty(5, 7).T, static_shapes=False)
    output = infer("Mul", [transposed, transposed])
    assert all(isinstance(size, torch.SymInt) for size in output.shape)
    assert output.stride() == transposed.stride()
