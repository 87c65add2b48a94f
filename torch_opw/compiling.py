"""What the compiler is told about our device. Its imports wait for the first compiled graph."""

import ctypes
import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING

import opwright
from opwright.device.native import Native

if TYPE_CHECKING:
    from opwright.compiler import Device

_OPS = Path(opwright.SOURCE, "ops")
_DEFINITION_FILES = ("math/*.py", "math/*/definition.py", "nn/*.py")


def describe(device: "Device", native: Native) -> "Device":
    from opwright.ir import load_definitions

    definitions = {
        name: definition
        for pattern in _DEFINITION_FILES
        for path in _OPS.glob(pattern)
        for name, definition in load_definitions(str(path)).items()
    }
    device = dataclasses.replace(device, definitions=definitions)
    # Each target's part is there if the extension exports what that part calls.
    extension = ctypes.CDLL(native.__file__)
    if hasattr(extension, "opwright_active_isa"):
        from opwright.targets.host.jit import HostLowering

        device = dataclasses.replace(device, lowering=HostLowering(extension))
    if hasattr(extension, "opwright_define_row_ptx"):
        from opwright.targets.cuda.jit import CudaLowering

        device = dataclasses.replace(device, lowering=CudaLowering(extension))
    if hasattr(extension, "opwright_create_partition"):
        from opwright.targets.host.onednn_graph.partitioner import OneDnnPartitioner

        device = dataclasses.replace(device, partitioner=OneDnnPartitioner(extension))
    return device
