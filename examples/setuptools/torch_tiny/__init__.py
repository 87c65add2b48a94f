"""Makes `"tiny"` a PyTorch device."""

import types
from pathlib import Path

import torch
from torch.utils.backend_registration import rename_privateuse1_backend

rename_privateuse1_backend("tiny")
torch._register_device_module("tiny", types.ModuleType("torch.tiny"))
torch.ops.load_library(str(next(Path(__file__).parent.glob("_native.*"))))
