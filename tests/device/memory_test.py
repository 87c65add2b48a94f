"""The allocator under pressure, threads and forks."""

import gc
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import torch_opw  # noqa: F401
from tests.device import support

MIB = 1 << 20


@pytest.fixture(autouse=True)
def _fresh_statistics():
    gc.collect()
    torch.opw.empty_cache()
    torch.opw.reset_peak_memory_stats()


def block(mebibytes):
    return torch.empty(mebibytes * MIB, dtype=torch.uint8, device="opw")


def test_statistics_follow_tensors():
    before = torch.opw.memory_allocated()
    x = block(10)
    from_fallback = x[:MIB].flip(0)
    assert torch.accelerator.memory_allocated() == before + 11 * MIB
    del x, from_fallback
    assert torch.opw.memory_allocated() == before
    assert torch.opw.max_memory_allocated() == before + 11 * MIB
    assert torch.opw.memory_reserved() >= before + 10 * MIB
    torch.accelerator.empty_cache()
    assert torch.opw.memory_reserved() < before + 10 * MIB


def test_each_device_has_its_own_statistics(second_device):
    x = block(3)
    assert torch.opw.memory_allocated(second_device) == 0
    moved = x.to(second_device)
    assert torch.opw.memory_allocated(second_device) == moved.nbytes


def test_out_of_memory_is_raised_and_survived():
    with pytest.raises(torch.OutOfMemoryError, match="opw:0 is out of memory"):
        block(1 << 30)
    with pytest.raises(torch.OutOfMemoryError, match="aten::logit"):
        torch.logit(torch.ones(1, device="opw").expand(1 << 24, 1 << 24))
    torch.opw.set_per_process_memory_fraction(100 * MIB / torch.opw.mem_get_info()[1])
    try:
        block(60)
        held = block(80)  # Fits only once the cached 60 have been let go.
        for too_much in [lambda: held * held, lambda: held.flip(0)]:
            with pytest.raises(torch.OutOfMemoryError):
                too_much()
        assert (held[:3].fill_(2) * 2).tolist() == [4, 4, 4]
    finally:
        torch.opw.set_per_process_memory_fraction(1.0)


def test_100_000_ops_on_random_shapes_from_four_threads():
    def work(seed):
        rng = random.Random(seed)
        kept = []
        for _ in range(5000):
            shape = [rng.randint(1, rng.choice([8, 8, 60, 400])) for _ in range(2)]
            value = rng.randint(1, 99)
            x = torch.full(shape, value, device="opw")
            row = torch.full(shape[1:], 3, device="opw")
            product = x * row
            kept.append(
                (torch.where(product > 150, product, x), value * 3 if value > 50 else value)
            )
            if len(kept) > 20:
                result, expected = kept.pop(rng.randrange(len(kept)))
                assert (result.cpu() == expected).all()

    before = torch.opw.memory_allocated()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert torch.opw.memory_allocated() == before
    assert torch.opw.max_memory_reserved() < 1.25 * torch.opw.max_memory_allocated() + 34 * MIB


def test_import_starts_no_thread():
    script = """
        import os, torch
        before = len(os.listdir("/proc/self/task"))
        import torch_opw
        print(len(os.listdir("/proc/self/task")) - before)
    """
    assert support.run_python(script, TORCH_DEVICE_BACKEND_AUTOLOAD="0") == "0\n"


@pytest.mark.parametrize("parent_uses", ["cpu", "opw"])
def test_forked_child_works_or_raises(parent_uses):
    script = """
        import os, signal, sys, torch
        def use(device):
            x = torch.ones(1 << 20, device=device)
            return (x * x + x).sum().item()
        use(sys.argv[1])
        if os.fork() == 0:
            signal.alarm(60)
            try:
                print(use("opw"), flush=True)
            except RuntimeError as error:
                print(error, flush=True)
            os._exit(0)
        print(os.wait()[1], use("opw"))
    """
    works = parent_uses == "cpu" or support.is_host()
    child, parent = support.run_python(script, parent_uses).splitlines()
    assert ("2097152.0" if works else "after a fork") in child
    assert parent == "0 2097152.0"


def test_child_may_seed_and_free_while_the_parent_draws():
    script = """
        import os, signal, threading, torch
        shared = torch.ones(3, device="opw")
        shared.record_stream(torch.Stream())
        noise, done = torch.empty(1 << 18, device="opw"), threading.Event()
        def draw():
            while not done.is_set():
                noise.normal_()
        threading.Thread(target=draw).start()
        for _ in range(8):
            if os.fork() == 0:
                signal.alarm(20)
                torch.manual_seed(0)
                del shared
                os._exit(0)
            print(os.wait()[1], end="")
        done.set()
    """
    assert support.run_python(script) == "0" * 8
