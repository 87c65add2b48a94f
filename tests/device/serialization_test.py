import copy
import io
import pickle

import pytest
import torch

import torch_opw
from tests.device import support


@pytest.fixture
def state():
    base = torch.arange(24.0, device=support.last_device())
    return {
        "base": base,
        "view": base.view(4, 6).T[1:, ::2],
        "parameter": torch.nn.Parameter(torch.ones(2, dtype=torch.bfloat16, device="opw")),
        "conjugate": torch.tensor([1 + 2j], device="opw").conj(),
        "empty": torch.empty(0, 3, device="opw"),
        "mapped": torch_opw.map_host(torch.arange(3)),
    }


def reload(value, **options):
    file = io.BytesIO()
    torch.save(value, file)
    file.seek(0)
    return torch.load(file, **options)


@pytest.mark.parametrize(
    "duplicate", [reload, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_copies_are_equal_and_independent(state, duplicate):
    copied = duplicate(state)
    torch.testing.assert_close(copied, state, check_stride=True, rtol=0, atol=0)
    assert isinstance(copied["parameter"], torch.nn.Parameter)
    copied["base"].zero_()
    copied["mapped"].zero_()
    assert (state["base"].sum(), state["mapped"].sum()) == (276, 3)


@pytest.mark.parametrize("duplicate", [reload, copy.deepcopy])
def test_views_still_share(state, duplicate):
    copied = duplicate(state)
    copied["base"].zero_()
    assert not copied["view"].any()


def test_map_location(state, second_device):
    assert {str(x.device) for x in reload(state, map_location="cpu").values()} == {"cpu"}
    assert reload(state, map_location={second_device: "opw:0"})["view"].device.index == 0
    loaded = reload(torch.arange(3), map_location=second_device)
    assert (str(loaded.device), loaded.tolist()) == (second_device, [0, 1, 2])


def test_readable_without_the_device(state, tmp_path):
    torch.save(state, tmp_path / "state.pt")
    script = """
        import sys, torch
        assert not hasattr(torch, "opw")
        print(torch.load(sys.argv[1], map_location="cpu")["view"].tolist())
    """
    printed = support.run_python(script, tmp_path / "state.pt", TORCH_DEVICE_BACKEND_AUTOLOAD="0")
    assert printed.strip() == str(state["view"].tolist())
