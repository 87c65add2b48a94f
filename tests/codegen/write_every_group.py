"""Writes a backend file that lists every structured group, and out kernels that run on the CPU.

The kernels' signatures come from torchgen, as an existing backend's would. A wrapper that declares
another one fails to link.
"""

import sys
from pathlib import Path

from torchgen.api.types import DispatcherSignature
from torchgen.context import native_function_manager

from tests.codegen.structured_groups import every_group_yaml, structured_groups


def kernel(out):
    with native_function_manager(out):
        signature = DispatcherSignature.from_schema(out.func, symint=False)
        prototype = signature.defn()
        arguments = ", ".join(argument.name for argument in signature.arguments())
    outputs = [argument.name for argument in out.func.arguments.out]
    result = outputs[0] if len(outputs) == 1 else f"std::tie({', '.join(outputs)})"
    name = out.func.name
    # This one meta leaves its output empty, and expects the kernel to size it.
    resize = "  out.resize_({});\n" if str(name) == "isin.Scalar_Tensor_out" else ""
    return f"""
{prototype} {{
{resize}  RunOnCpu("aten::{name.name}", "{name.overload_name}", {{{arguments}}});
  return {result};
}}
"""


if __name__ == "__main__":
    yaml_path, kernels_path = map(Path, sys.argv[1:])
    yaml_path.write_text(every_group_yaml())
    kernels = "".join(kernel(group.out) for group in structured_groups().values())
    kernels_path.write_text(
        '#include "tests/codegen/toy_device.h"\n#include "toy/kernels.h"\n\n'
        f"namespace toy {{\n{kernels}\n}}  // namespace toy\n"
    )
