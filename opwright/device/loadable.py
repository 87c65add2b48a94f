"""Why an extension can't be loaded, found out before loading it crashes or does harm."""

import importlib

import torch

_UNCLAIMED = "privateuseone"


def check_loadable(name: str) -> None:
    # The CPU and CUDA builds of one release have the same binary interface.
    wanted = importlib.import_module(f"_torch_{name}_built_for").__version__.partition("+")[0]
    if torch.__version__.partition("+")[0] != wanted:
        raise ImportError(
            f"the device {name} was built for torch {wanted}, and this is torch "
            f"{torch.__version__}. Install torch=={wanted}, or build it for yours with "
            "--repo_env=OPWRIGHT_PYTHON."
        )
    if (other := torch._C._get_privateuse1_backend_name()) not in (name, _UNCLAIMED):
        raise ImportError(
            f"PyTorch has room for one outside device, and {other} was loaded before {name}. Set "
            "TORCH_DEVICE_BACKEND_AUTOLOAD=0, and import only the one that you want."
        )
