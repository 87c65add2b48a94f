import pytest
import torch

from opwright.conform import tensors


def test_a_replica_keeps_layout_aliasing_and_lazy_bits():
    base = torch.arange(24.0).view(4, 6) * (1 + 2j)
    view = base[1:, ::2].t()
    originals = [base, view, base.conj(), base.conj().imag, base[0].expand(3, 6), view]
    copies = tensors.Replica(torch.device("cpu")).copy(originals)

    def layout(t):
        return t.shape, t.stride(), t.storage_offset(), t.dtype, t.is_conj(), t.is_neg()

    assert list(map(layout, copies)) == list(map(layout, originals))
    assert all(map(torch.equal, copies, originals, strict=True))
    assert copies[1] is copies[-1]
    copies[0].zero_()
    assert not any(copy.any() for copy in copies)
    assert base.any()


def test_a_replica_renames_the_device():
    value = {"device": "cpu", "to": (torch.device("cpu"),), "mode": "sum"}
    copy = tensors.Replica(torch.device("meta")).copy(value)
    assert copy == {"device": "meta", "to": (torch.device("meta"),), "mode": "sum"}


@pytest.mark.parametrize(
    ("layout", "strides", "offset"),
    [
        (tensors.with_gaps, (6, 2), 0),
        (tensors.transposed, (1, 2), 0),
        (tensors.at_offset, (3, 1), 3),
    ],
)
def test_a_layout_keeps_the_values(layout, strides, offset):
    original = torch.arange(6).view(2, 3)
    result = layout(original)
    assert torch.equal(result, original)
    assert (result.stride(), result.storage_offset()) == (strides, offset)


def test_overlap_is_exact():
    base = torch.zeros(64)
    assert tensors.overlaps_itself(base.as_strided((5, 6, 2), (1, 1, 7), 3))
    assert not tensors.overlaps_itself(base.as_strided((3, 3), (2, 3), 3))
