"""PyTorch's structured groups, found by torchgen's own full parse rather than by our index."""

import functools
from pathlib import Path

import torchgen
from torchgen.gen import get_grouped_native_functions, parse_native_yaml
from torchgen.model import NativeFunctionsGroup


@functools.cache
def native_functions():
    folder = Path(torchgen.__file__).parent / "packaged/ATen/native"
    parsed = parse_native_yaml(str(folder / "native_functions.yaml"), str(folder / "tags.yaml"))
    return parsed.native_functions


@functools.cache
def structured_groups():
    """By the name of the functional variant."""
    return {
        str(group.functional.func.name): group
        for group in get_grouped_native_functions(native_functions())
        if isinstance(group, NativeFunctionsGroup) and group.structured
    }


def every_group_yaml():
    entries = "".join(f"  - group: {name}\n" for name in structured_groups())
    return f"cpp_namespace: toy\nsupported:\n{entries}"
