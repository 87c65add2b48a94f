"""Runs PyTorch's OpInfo database on a device, against the CPU."""
