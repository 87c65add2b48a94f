"""map_host, and PcieThrough under each metadef version."""

import gc
import os

import pytest
import torch

import torch_opw
from tests.device.support import assert_same_bits, has_pcie_through


def test_version_is_the_one_built():
    assert torch_opw.metadef_version == os.environ.get("EXPECTED_METADEF_VERSION", "9.2.0")


def test_shares_memory_both_ways():
    host = torch.zeros(4, 6)
    mapped = torch_opw.map_host(host[1:, ::2])
    host += 3
    mapped.mul_(2)
    mapped.add_(1)
    torch.opw.synchronize()
    assert host.tolist() == [[3] * 6] + [[7, 3] * 3] * 3


def test_keeps_the_memory_alive():
    host = torch.arange(1 << 20, dtype=torch.float32)
    mapped = torch_opw.map_host(host)
    host.share_memory_().zero_()
    del host
    gc.collect()
    doubled = mapped * 2
    del mapped
    assert_same_bits(doubled, torch.arange(1 << 20) * 2.0)


def test_neither_side_can_grow():
    host = torch.ones(4)
    mapped = torch_opw.map_host(host)
    for tensor in [host, mapped]:
        with pytest.raises(RuntimeError, match="not resizable"):
            tensor.resize_(100)


def test_refuses_what_is_not_dense_host_memory():
    for tensor in [
        torch.ones(2, device="opw"),
        torch.ones(2).to_sparse(),
        torch.ones(2, device="meta"),
    ]:
        with pytest.raises(ValueError, match="dense CPU tensor"):
            torch_opw.map_host(tensor)


def test_select_leaves_simt_only_across_pcie():
    x, y, mask = torch.randn(8, 512), torch.randn(8, 512), torch.rand(8, 1) < 0.5
    explanation = torch_opw.explain(torch.where, mask.to("opw"), torch_opw.map_host(x), y.to("opw"))
    (step,) = explanation.steps
    if has_pcie_through():
        assert (step.template, step.pcie_through, step.staged_operands) == ("broadcast", True, 0)
        assert "host memory" in step.declined["simt"]
    else:
        assert (step.template, step.pcie_through, step.staged_operands) == ("simt", False, 1)
    assert_same_bits(explanation.result, torch.where(mask, x, y))


def test_op_without_support_is_staged():
    x, buffer = torch.randn(5, 7), torch.zeros(5, 14)
    out = torch_opw.map_host(buffer[:, ::2])
    explanation = torch_opw.explain(torch._softmax, torch_opw.map_host(x), 1, False, out=out)
    assert (explanation.steps[0].pcie_through, explanation.steps[0].staged_operands) == (False, 2)
    torch.opw.synchronize()
    torch.testing.assert_close(buffer[:, ::2], x.softmax(1))
    assert not buffer[:, 1::2].any()


def test_autograd_notices_a_write_from_the_host():
    host = torch.ones(3)
    product = torch.ones(3, device="opw", requires_grad=True) * torch_opw.map_host(host)
    torch.opw.synchronize()
    host += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.sum().backward()
