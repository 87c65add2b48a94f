"""Builds the generator's output with setuptools: no Bazel, and none of Opwright's runtime."""

import subprocess
import sys
from pathlib import Path

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension

generated = Path("build/generated")
generate = ["gen", "ops.yaml", f"--out={generated}", "--shards=1"]
subprocess.check_call([sys.executable, "-m", "opwright.cli", *generate])

extension = CppExtension(
    "torch_tiny._native",
    sorted(map(str, [*Path().glob("*.cpp"), *generated.glob("tiny/*.cpp")])),
    include_dirs=[str(generated.absolute())],
    extra_compile_args=["-std=c++20", "-g0"],
)
setup(
    name="torch_tiny",
    version="0.1.0",
    packages=["torch_tiny"],
    ext_modules=[extension],
    cmdclass={"build_ext": BuildExtension},
)
