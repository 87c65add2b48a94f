import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

from opwright.codegen import command

# Real files of another project, which are kept beside the checkout and not in it.
_PEER_SPECS = Path(__file__).resolve().parents[3] / "shared/peer-specs"


class Run(NamedTuple):
    status: int
    messages: list[str]
    files: dict[str, str]


@pytest.fixture
def gen(tmp_path, monkeypatch, capsys):
    """Runs `opwright gen` into out/ on texts or bytes, saved as a.yaml, b.yaml and so on."""
    monkeypatch.chdir(tmp_path)

    def run(*contents, flags=("--device=toy",)):
        paths = [Path(f"{letter}.yaml") for letter, _ in zip("abc", contents, strict=False)]
        for path, content in zip(paths, contents, strict=True):
            is_text = isinstance(content, str)
            path.write_bytes(textwrap.dedent(content).lstrip("\n").encode() if is_text else content)
        status = command.gen([*map(str, paths), "--out", "out", *flags])
        printed = capsys.readouterr()
        assert printed.out == ""
        files = {
            str(path.relative_to("out")): path.read_text()
            for path in Path("out").rglob("*")
            if path.is_file()
        }
        return Run(status, printed.err.splitlines(), files)

    return run


@pytest.fixture
def peer_specs():
    if not _PEER_SPECS.is_dir():
        pytest.skip(f"torch_npu's backend files are not in {_PEER_SPECS}")
    return [_PEER_SPECS / "npu_native_functions.yaml", _PEER_SPECS / "op_plugin_functions.yaml"]
