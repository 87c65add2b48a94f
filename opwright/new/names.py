"""What a device can be called. Its name goes into Python, C, C++ and PyTorch's own classes."""

import keyword
import re
from importlib import metadata

from opwright.codegen.values import device_problem

_LONGEST = 32


def name_problem(name: str) -> str | None:
    if not re.fullmatch("[a-z]+(_[a-z]+)*", name) or len(name) > _LONGEST:
        return (
            f"{name!r} can't name a device, as PyTorch takes no digit, dash or dot there; use up "
            f"to {_LONGEST} lower-case letters and inner underscores, and --out for the folder"
        )
    if keyword.iskeyword(name):
        return f"{name!r} is a keyword of Python; choose another name"
    return device_problem(name) or _clash_with_torch(name)


def _clash_with_torch(name: str) -> str | None:
    import torch

    owners = {
        "torch": torch,
        "torch.Tensor": torch.Tensor,
        "torch.nn.Module": torch.nn.Module,
        "torch.UntypedStorage": torch.UntypedStorage,
        "torch.TypedStorage": torch.TypedStorage,
        "torch.nn.utils.rnn.PackedSequence": torch.nn.utils.rnn.PackedSequence,
    }
    for path, owner in owners.items():
        for attribute in (name, f"is_{name}"):
            if hasattr(owner, attribute):
                return f"{path}.{attribute} exists already; give the device another name"
    installed = {point.name for point in metadata.entry_points(group="torch.backends")}
    if name in {"privateuseone", *torch.compiler.list_backends(exclude_tags=())} - installed:
        return f"PyTorch has a backend called {name!r}; give the device another name"
    return None
