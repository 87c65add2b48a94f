"""Opwright brings an accelerator to PyTorch."""

import os

# The wheel holds the generator as opwright/codegen. A checkout keeps it in tools/codegen.
if not os.path.isdir(os.path.join(__path__[0], "codegen")):
    __path__.append(os.path.join(os.path.dirname(__path__[0]), "tools"))
