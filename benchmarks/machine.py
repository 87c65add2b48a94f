"""What a figure was measured on."""

import torch

from benchmarks.timing import cpu_name


def describe_machine() -> str:
    device = torch.get_device_module("opw").get_device_name()
    return f"{cpu_name()}, {torch.get_num_threads()} threads, torch {torch.__version__}, {device}"
