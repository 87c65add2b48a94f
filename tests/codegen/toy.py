"""Loads a library built on toy_device.cpp, and wraps its probes."""

import contextlib
import os
import types

import torch

LIBRARY = os.path.abspath(os.environ["TOY_LIBRARY"])

torch.utils.rename_privateuse1_backend("toy")
_module = types.ModuleType("torch.toy")
_module.is_available = _module.is_initialized = lambda: True
_module.device_count = lambda: 2
_module._is_in_bad_fork = lambda: False
_module.manual_seed_all = _module.set_rng_state = lambda *_: None
_module.get_rng_state = lambda *_: torch.empty(0, dtype=torch.uint8)
torch._register_device_module("toy", _module)
torch.ops.load_library(LIBRARY)

torch.set_num_threads(1)

probe = torch.ops.toy_probe
_module.current_device = probe.current_device


@contextlib.contextmanager
def hook_events(behaviour="record"):
    """Yields a list that holds what the op hook saw, once the block has ended."""
    events = []
    probe.start_hook(behaviour)
    try:
        yield events
    finally:
        events += probe.stop_hook()
