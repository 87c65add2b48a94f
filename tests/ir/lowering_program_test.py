"""What the build runs on a file of definitions."""

import subprocess
import sys
import textwrap


def emit(folder, text):
    source = folder / "mine.py"
    source.write_text("from opwright.ir import *\n" + textwrap.dedent(text))
    outputs = [f"--{flag}={folder / flag}" for flag in ("object", "source", "op_hosts")]
    command = [sys.executable, "-m", "targets.host.emit_kernels", f"--definition={source}"]
    return subprocess.run([*command, *outputs], capture_output=True, text=True, check=False)


def test_each_definition_becomes_an_op(tmp_path):
    run = emit(
        tmp_path,
        """
        @elementwise([DType.INT8])
        def plus_one(x): return x + 1

        @rowwise([DType.FLOAT32])
        def spread(x): return row_max(x) - row_min(x)
        """,
    )
    assert run.returncode == 0, run.stderr
    assert (tmp_path / "op_hosts").read_text() == "PlusOne,Spread,"
    assert "OPWRIGHT_DEFINE_OP(Spread, op)" in (tmp_path / "source").read_text()


def test_a_misuse_fails_with_its_file_and_line(tmp_path):
    run = emit(
        tmp_path,
        """
        @elementwise(NUMBER_TYPES)
        def halve(x):
            return x / 2
        """,
    )
    assert run.returncode == 1
    assert run.stderr == f"{tmp_path / 'mine.py'}:5: halve for uint8: / is not defined for uint8\n"
    assert not (tmp_path / "object").exists()
