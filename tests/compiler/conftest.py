import pytest
import torch

import torch_opw  # noqa: F401


@pytest.fixture(autouse=True)
def _start_afresh():
    torch.manual_seed(0)
    torch._dynamo.reset()
