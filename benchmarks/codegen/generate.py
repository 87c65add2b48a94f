"""Times whole processes of `opwright gen` against torchgen's generator for outside backends."""

import argparse
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

OURS = ["-m", "opwright.cli", "gen", "{files}", "--out", "{out}"]
TORCHGEN = ["-m", "torchgen.gen_backend_stubs", "-s", "{files}", "-o", "{out}"]

# Ops that a new backend starts with. Twenty are drawn.
COMMON_OPS = """
    abs.out add.out addmm.out amax.out arange.start_out argmax.out as_strided avg_pool2d.out bmm.out
    cat.out clamp.out _copy_from convolution_overrideable cos.out cumsum.out div.out embedding
    empty.memory_format empty_strided eq.Tensor_out exp.out fill_.Scalar flip gather.out gelu.out
    index_select log.out _local_scalar_dense mean.out mm.out mul.out native_layer_norm neg.out
    nonzero normal_ relu resize_ sigmoid.out _softmax.out sort.values_stable sum.IntList_out
    tanh.out topk.values tril.out uniform_ view where.self zero_
"""
ARGUMENT_TYPES = ["Tensor", "Tensor", "Tensor?", "int", "float", "bool", "int[]", "str", "Scalar"]
CUSTOM_OPS = 408  # As many as torch_npu has.


class Job(NamedTuple):
    command: list[str]
    files: list[Path]
    # An op that the output must register, so that a generator that did nothing can't win.
    registers: str


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def run_once(job: Job, scratch: Path) -> Cost:
    # Both sides get cached bytecode, as installed packages have.
    environment = os.environ | {"PYTHONPYCACHEPREFIX": str(scratch / "bytecode")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory(dir=scratch) as out:
        fields = {"{files}": list(map(str, job.files)), "{out}": [out]}
        words = [word for field in job.command for word in fields.get(field, [field])]
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *words], env=environment, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        sources = (path.read_text() for path in Path(out).rglob("*.cpp"))
        if status or not any(f'm.impl("{job.registers}"' in text for text in sources):
            sys.exit(f"failed: python {' '.join(words)}")
    return Cost(seconds, usage.ru_maxrss / 1024)


def race(jobs: dict[str, Job], rounds: int, scratch: Path) -> dict[str, Cost]:
    """Medians, with the jobs taking turns after one round that is not counted."""
    runs = [{name: run_once(job, scratch) for name, job in jobs.items()} for _ in range(rounds + 1)]
    return {
        name: Cost(*map(statistics.median, zip(*(run[name] for run in runs[1:]), strict=True)))
        for name in jobs
    }


def custom_ops(count: int, rng: random.Random) -> str:
    """Schemas of 2 to 14 arguments. One in four is a structured group, and so three ops."""
    lines = ["custom:"]
    for index in range(count):
        rest = (f", {rng.choice(ARGUMENT_TYPES)} a{n}" for n in range(rng.randint(1, 13)))
        lines.append(f"  - func: op{index}(Tensor x{''.join(rest)}) -> Tensor")
        if index % 4 == 0:
            lines.append(f"    infershape: op{index}_shape")
    return "\n".join(lines)


def make_jobs(seed: int, peer_specs: Path | None, scratch: Path) -> dict[str, Job]:
    rng = random.Random(seed)
    ops = rng.sample(COMMON_OPS.split(), 20)
    twenty = scratch / "twenty.yaml"
    twenty.write_text(f"backend: PrivateUse1\ncpp_namespace: chip\nsupported: [{', '.join(ops)}]")
    jobs = {
        "torchgen, 20 ops": Job(TORCHGEN, [twenty], ops[0]),
        "opwright, 20 ops": Job(OURS, [twenty], ops[0]),
    }
    for count in (1, CUSTOM_OPS, 10 * CUSTOM_OPS):
        path = scratch / f"custom_{count}.yaml"
        path.write_text(custom_ops(count, rng))
        jobs[f"opwright, {count} custom"] = Job(OURS, [path], f"op{count - 1}")
    if peer_specs is not None:
        marked = [*OURS, "--torch_version=2.15"]  # The newest that the files name.
        jobs["opwright, torch_npu"] = Job(marked, sorted(peer_specs.glob("*.yaml")), "mul.out")
    return jobs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--peer_specs", type=Path, help="a folder with torch_npu's two YAML files")
    args = parser.parse_args()
    caller = Path(os.environ.get("BUILD_WORKING_DIRECTORY", "."))
    with tempfile.TemporaryDirectory() as scratch:
        jobs = make_jobs(args.seed, args.peer_specs and caller / args.peer_specs, Path(scratch))
        costs = race(jobs, args.rounds, Path(scratch))

    # Not from benchmarks.timing: it imports torch, and a child's peak memory starts at ours.
    cpu = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text("utf-8"))[0]
    print(f"{cpu}, seed {args.seed}, medians of {args.rounds}")
    peer = costs["torchgen, 20 ops"].seconds
    for name, (seconds, megabytes) in costs.items():
        print(
            f"{name:24}{seconds:7.3f} s{megabytes:6.0f} MB{seconds / peer:7.2f} of torchgen's time"
        )
    base, small, large = (costs[f"opwright, {n} custom"] for n in (1, CUSTOM_OPS, 10 * CUSTOM_OPS))
    time_growth = (large.seconds - base.seconds) / (small.seconds - base.seconds)
    memory_growth = (large.megabytes - base.megabytes) / (small.megabytes - base.megabytes)
    print(f"On 20 ops: {peer / costs['opwright, 20 ops'].seconds:.1f}x as fast as torchgen.")
    print(
        f"10x the custom ops, past start-up: {time_growth:.1f}x time, {memory_growth:.1f}x memory."
    )


if __name__ == "__main__":
    main()
