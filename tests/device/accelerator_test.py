"""What users expect of any device: streams, events, seeds, pinning, autocast and profiles."""

import copy
import time

import pytest
import torch

import torch_opw  # noqa: F401
from tests.device import support


def test_importing_torch_is_enough():
    script = "import torch; print((torch.ones(2, device='opw') * 3).tolist())"
    assert support.run_python(script) == "[3.0, 3.0]\n"


@pytest.mark.parametrize("first", ["torch_opw", "opwright.device"])
def test_any_import_may_come_first(first):
    script = f"import {first}, torch; print(torch.opw.is_available())"
    assert support.run_python(script, PYTHONWARNINGS="error") == "True\n"


def test_it_is_the_accelerator(second_device):
    assert torch.accelerator.current_accelerator(check_available=True).type == "opw"
    assert torch.accelerator.device_count() == torch.opw.device_count()
    with torch.opw.device(second_device):
        assert torch.ones(1, device="opw").device.index == torch.opw.current_device() == 1
    assert torch.ones(1).opw().device.index == 0
    for refused in [lambda: torch.ones(1, device="opw:99"), lambda: torch.opw.set_device(99)]:
        with pytest.raises(RuntimeError, match="no device opw:99"):
            refused()


def test_streams_order_work_through_events():
    producer, consumer = torch.Stream(), torch.opw.Stream()
    assert len({producer, consumer, torch.opw.default_stream()}) == 3
    with torch.opw.stream(producer):
        assert torch.opw.current_stream() == producer
        x = torch.ones(1000, device="opw")
        for _ in range(10):
            x = x * 2
        ready = producer.record_event()
    with consumer:
        consumer.wait_event(ready)
        assert (x * 3).tolist() == [3072] * 1000
    assert ready.query()
    torch.opw.synchronize()
    assert producer.query()
    assert torch.opw.current_stream() == torch.opw.default_stream()


def test_recorded_stream_delays_reuse():
    side, results = torch.Stream(), []
    for value in range(10):
        x = torch.full((1000,), value, device="opw")
        side.wait_stream(torch.opw.current_stream())
        with side:
            results.append(x * 1)
        x.record_stream(side)
        del x
        torch.full((1000,), -1, device="opw").cpu()
    side.synchronize()
    assert [result.unique().tolist() for result in results] == [[value] for value in range(10)]


def test_events_measure_time():
    start, end = (torch.opw.Event(enable_timing=True) for _ in range(2))
    start.record()
    start.synchronize()
    time.sleep(0.02)
    end.record()
    end.synchronize()
    assert start.elapsed_time(end) >= 20


def test_seed_gives_the_cpus_numbers_and_leaves_its_generator_alone():
    def draw(device):
        dropped = torch.nn.functional.dropout(torch.ones(40, device=device))
        return [
            x.tolist()
            for x in (torch.randn(33, device=device), torch.randperm(9, device=device), dropped)
        ]

    torch.manual_seed(7)
    assert draw(support.last_device()) == draw("cpu")
    assert torch.opw.initial_seed() == 7


def test_generator_state_round_trips():
    state = torch.opw.get_rng_state()
    first, second = (torch.rand(5, device="opw").tolist() for _ in range(2))
    torch.opw.set_rng_state(state)
    with torch.random.fork_rng(devices=[0], device_type="opw"):
        assert torch.rand(5, device="opw").tolist() == first != second
    assert torch.rand(5, device="opw").tolist() == first

    generator = torch.Generator("opw").manual_seed(3)
    clone = generator.clone_state()
    assert torch.equal(*(torch.rand(5, device="opw", generator=g) for g in (generator, clone)))
    with pytest.raises(RuntimeError, match="device type for generator"):
        torch.rand(5, device="opw", generator=torch.Generator())


def test_checkpointing_replays_dropout():
    def gradient(run):
        torch.manual_seed(1)
        x = torch.ones(64, device="opw", requires_grad=True)
        return torch.autograd.grad(run(lambda y: torch.nn.functional.dropout(y * y), x).sum(), x)[0]

    replayed = gradient(lambda *call: torch.utils.checkpoint.checkpoint(*call, use_reentrant=False))
    assert torch.equal(replayed, gradient(lambda function, x: function(x)))


def test_pinned_memory_and_non_blocking_copies():
    plain = torch.arange(1000.0)
    pinned = plain.pin_memory()
    assert (plain.is_pinned(), pinned.is_pinned(), pinned[5:].is_pinned()) == (False, True, True)
    assert torch.empty(3, pin_memory=True).is_pinned()
    back = (pinned.to("opw", non_blocking=True) * 2).to("cpu", non_blocking=True)
    torch.opw.synchronize()
    assert torch.equal(back, plain * 2)
    (batch,) = torch.utils.data.DataLoader(plain, batch_size=1000, pin_memory=True)
    assert batch.is_pinned()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_autocast(dtype):
    layer, x = torch.nn.Linear(8, 4).to("opw"), torch.randn(3, 8, device="opw")
    with torch.autocast("opw", dtype=dtype):
        y = layer(x)
        results = [
            y,
            y * y,
            y.softmax(1),
            y.exp(),
            torch.dot(y[0], x[0, :4]),
            x.double() @ x.double().T,
        ]
    assert [result.dtype for result in results] == [
        dtype,
        dtype,
        *[torch.float32] * 3,
        torch.float64,
    ]
    torch.testing.assert_close(y.float(), layer(x), atol=0.05, rtol=0.05)
    results[3].sum().backward()
    assert layer.weight.grad.dtype == torch.float32


def test_gradient_scaler_skips_a_step_that_overflows():
    weight = torch.ones(3, device="opw", requires_grad=True)
    optimizer, scaler = torch.optim.SGD([weight], lr=1), torch.amp.GradScaler("opw")
    for factor in [3e38, 1.0]:
        optimizer.zero_grad()
        scaler.scale((weight * factor).sum()).backward()
        scaler.step(optimizer)
        scaler.update()
    assert (weight.tolist(), scaler.get_scale()) == ([0, 0, 0], 32768)


def test_profiler_sees_ops_and_memory():
    x = torch.ones(1 << 20, device="opw")
    with torch.profiler.profile(profile_memory=True) as profile:
        (x * x).sum().item()
    events = {event.key: event for event in profile.key_averages()}
    assert {"aten::mul", "aten::sum"} <= events.keys()
    assert events["aten::mul"].device_memory_usage == x.nbytes
    assert events["aten::mul"].cpu_time_total > 0


def test_autocast_reaches_the_transformer_fast_paths():
    layer = torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval().to("opw")
    x = torch.randn(2, 4, 8, device="opw")
    with torch.no_grad(), torch.autocast("opw", dtype=torch.bfloat16):
        results = [layer(x.bfloat16()), layer.self_attn(x, x, x)[0]]
        # Where PyTorch sees our autocast, it avoids the fast paths, and the last norm is float32.
        normalized = torch.float32 if torch.is_autocast_enabled() else torch.bfloat16
    assert [result.dtype for result in results] == [normalized, torch.bfloat16]


def test_negative_device_index_is_refused():
    for function in [torch.opw.memory_allocated, torch.opw.current_stream]:
        with pytest.raises(RuntimeError, match="no device opw:-2"):
            function(-2)


def test_generator_can_be_copied():
    generator = torch.Generator("opw").manual_seed(3)
    twins = [generator, copy.deepcopy(generator)]
    assert torch.equal(*(torch.rand(5, device="opw", generator=each) for each in twins))


def test_deterministic_mode_fills_new_memory():
    torch.use_deterministic_algorithms(True)
    try:
        assert torch.empty(3, device="opw").isnan().all()
        assert torch.empty_strided([3], [2], device="opw").isnan().all()
    finally:
        torch.use_deterministic_algorithms(False)
