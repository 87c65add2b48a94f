"""What only the simulated driver can show, and that it refuses what a card would."""

import ctypes
import os

import pytest
import torch

from tests.device.support import run_python

STORE = """
.visible .entry store(.param .u64 address) {{
    ld.param.b64 %rd1, [address];
    mov.u32 %r1, %tid.x;
    setp.ge.u32 %p1, %r1, {storing};
    @%p1 bra done;
    st.global.b32 [%rd1+{offset}], 7;
    bar.sync 0;
done:
    ret;
}}
"""


def test_a_module_is_loaded_when_its_kernel_first_runs():
    counts = run_python("""
        import ctypes
        import torch

        x = torch.ones(64).to("opw")
        for _ in range(3):
            print(ctypes.CDLL("libcuda.so.1").simulated_module_count())
            x.exp()
    """)
    assert counts.split() == ["0", "1", "1"]


def test_reductions_fill_a_large_card():
    script = """
        import torch
        import torch_opw

        x = torch.randint(-3, 4, (2**21,)).float()
        for view, axis in [(x, 0), (x.view(-1, 64), 0), (x.view(4, -1), 1), (x.view(-1, 512), 1)]:
            explanation = torch_opw.explain(torch.sum, view.to("opw"), axis)
            assert explanation.result.cpu().equal(view.sum(axis))
            print(explanation.steps[0].block_count)
    """
    blocks = run_python(script, SIMULATED_MULTIPROCESSORS="132").split()
    assert min(map(int, blocks)) >= 3 * 132


@pytest.mark.skipif(torch.version.cuda is not None, reason="torch brings a cuBLAS")
def test_without_cublas_a_product_is_a_counted_fallback():
    script = """
        import torch
        import torch_opw

        x = torch.ones(3, 3).to("opw")
        assert (x @ x).cpu().equal(torch.full((3, 3), 3.0))
        print(torch_opw.fallbacks().total())
    """
    only_the_driver = os.environ["LD_LIBRARY_PATH"].split(":")[0]
    assert run_python(script, LD_LIBRARY_PATH=only_the_driver).strip() == "1"


@pytest.mark.parametrize(
    ("offset", "storing", "complaint"),
    [
        (4, 64, ""),
        (2, 64, "misaligned"),
        (256, 64, "not to device memory"),
        (4, 16, "a warp's threads wait at different places"),
        (4, 32, "a block's warps wait at different places"),
    ],
)
def test_the_simulator_faults(offset, storing, complaint, capfd):
    torch.ones(1, device="opw")  # Leaves a context current.
    driver = ctypes.CDLL("libcuda.so.1")
    address, module, function = (ctypes.c_void_p() for _ in range(3))
    ptx = STORE.format(offset=offset, storing=storing).encode()
    assert driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(256)) == 0
    assert driver.cuModuleLoadData(ctypes.byref(module), ptx) == 0
    assert driver.cuModuleGetFunction(ctypes.byref(function), module, b"store") == 0
    arguments = ctypes.pointer(ctypes.pointer(address))
    result = driver.cuLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, None, arguments, None)
    assert (result != 0) == bool(complaint)
    assert complaint in capfd.readouterr().err
    assert driver.cuMemFree_v2(address) == 0
