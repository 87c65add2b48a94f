"""Generated code compiles, without warnings, against the headers that came with torchgen."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torchgen

from opwright.codegen.command import gen
from opwright.codegen.diagnostics import Report
from opwright.codegen.loader import load_backend
from tests.codegen.structured_groups import every_group_yaml

HERE = Path(__file__).parent
TORCH = Path(torchgen.__file__).resolve().parents[1] / "torch"
OTHER_TORCH = "OTHER_TORCH" in os.environ  # Then there are only its headers and its torchgen.

# Every type, default and name that a custom schema may have and that is easy to get wrong.
AWKWARD = """
custom:
  - lists(Tensor?[] a, Tensor[]? b, Scalar[] c, float[] d, int[]? e, bool[3] f, bool[2]? g) -> ()
  - c_lists(Tensor?[] a, Scalar[] c, float[] d, float[]? e, SymInt[]? f, bool[3] g) -> ()
  - enums(Tensor x, ScalarType a=float, Layout b=strided, MemoryFormat? c=contiguous_format) -> ()
  - places(Device a, Generator? c, Device? d=None) -> (SymInt, Scalar, ScalarType)
  - handles(Tensor x, Storage a, Stream b) -> (Tensor[], Tensor?, float, bool)
  - defaults(Tensor x, Scalar a=True, Scalar? b=1.5, str? c='"', SymInt? d=-1, float e=1) -> Tensor
  - maybes(Tensor x, Storage? a, Stream? b, Scalar[]? c, Layout? d=None) -> ()
  - view_of(Tensor(a) x) -> Tensor(a)
  - nothing() -> ()
  - func: std(Tensor op, Tensor? guard, Tensor[] outputs, SymInt[] out, SymInt? at) -> Tensor
    infershape: meta
  - func: keys(Tensor x, SymInt n) -> Tensor
    dispatch: {CPU: a, Meta: b, Autograd: c, PrivateUse1: d, SparsePrivateUse1: e}
  - func: fixed_(Tensor(a!) self) -> Tensor(a!)
    use_const_ref_for_mutable_tensors: true
symint: [defaults]
"""


def generate_and_compile(paths, out, flags=("-fsyntax-only",), options=()):
    assert gen([*map(str, paths), f"--out={out}", "--device=toy", "--shards=1", *options]) == 0
    # One translation unit also shows that the headers agree with the definitions.
    source = '#include "toy/register_0.cpp"\n#include "toy/c_shim_toy.cpp"\n'
    source += '#pragma GCC diagnostic ignored "-Wunused-parameter"\n'
    source += (out / "toy/kernels.h").read_text().replace("#pragma once", "")
    source = source.replace(");", ") { throw 0; }")  # The kernels become stand-ins.
    # Bazel names the compiler from the execution root, and a test runs in its runfiles.
    compiler = re.sub("^external/", "../", os.environ["CXX"])
    warnings = ["-Wall", "-Wextra", "-Werror", "-fmax-errors=5"]
    includes = [f"-I{out}", f"-isystem{TORCH}/include"]
    command = [compiler, "-std=c++20", *warnings, *includes, "-xc++", "-", *flags]
    subprocess.run(command, input=source, text=True, check=True)


def test_awkward_schemas(tmp_path):
    backend, library = tmp_path / "awkward.yaml", tmp_path / "awkward.so"
    backend.write_text(AWKWARD)
    if OTHER_TORCH:
        generate_and_compile([backend], tmp_path)
        return
    link = ["-shared", "-fPIC", f"-o{library}", f"-L{TORCH}/lib", "-lc10", "-ltorch_cpu"]
    generate_and_compile([backend], tmp_path, link)
    # PyTorch aborts here if a C++ signature disagrees with its schema.
    script = f"import torch; torch.ops.load_library('{library}'); torch.ops.toy.keys"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.skipif(not OTHER_TORCH, reason="the toy backends are built and run")
def test_toy_backends(tmp_path):
    (tmp_path / "every_group.yaml").write_text(every_group_yaml())
    generate_and_compile([tmp_path / "every_group.yaml"], tmp_path / "every_group")
    generate_and_compile([HERE / "features.yaml"], tmp_path / "features")


def test_peer_specs_compile(peer_specs, tmp_path, capsys):
    # The newest release that the files are marked for.
    generate_and_compile(
        peer_specs, tmp_path, options=[] if OTHER_TORCH else ["--torch_version=2.15"]
    )
    assert capsys.readouterr().err.count("gen_opapi") == 1


def test_each_peer_entry_is_generated_or_named(peer_specs):
    report = Report()
    backend = load_backend(
        map(str, peer_specs), report, torch_version=None if OTHER_TORCH else (2, 15)
    )
    generated = {wrapper.op.name for wrapper in backend.wrappers}
    named = set(re.findall(r"'([\w.]+)'", " ".join(report.notes)))
    text = "".join(path.read_text() for path in peer_specs)
    listed = set(re.findall(r"^  - (?:func: )?([\w.]+)", text, re.MULTILINE))
    assert len(generated) > 1400
    assert not generated & named
    assert generated | named == listed
