"""Opwright brings an accelerator to PyTorch."""

import os

# PyPI takes no version with a `+`, so no stranger's package there can meet a wheel's pin on ours.
__version__ = "0.2.0+source"

# The Bazel workspace: the wheel's copy of it, or the checkout around this package.
SOURCE = os.path.join(__path__[0], "source")
if not os.path.isdir(SOURCE):
    SOURCE = os.path.dirname(__path__[0])

# For opwright.codegen and opwright.targets, which lie beside their C++.
__path__ += [os.path.join(SOURCE, "tools"), SOURCE]
