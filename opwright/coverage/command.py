"""`opwright coverage`."""

import argparse
import os
import runpy
import sys
import time
import traceback
from collections.abc import Collection, Mapping
from pathlib import Path

from opwright.codegen.upstream import Upstream
from opwright.coverage.suggest import entry_for


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="opwright coverage",
        usage="%(prog)s [--top N] -- SCRIPT [ARG ...]",
        description="Runs a Python script, and ranks the ops that fell back to the CPU by time.",
    )
    parser.add_argument("--top", type=int, metavar="N", help="list only the N slowest")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the script and its arguments")
    options = parser.parse_args(argv)
    command = options.command[1:] if options.command[:1] == ["--"] else options.command
    if not command:
        parser.error("name a script")
    if not os.path.isfile(command[0]):
        parser.error(f"{command[0]} is not a file; name a Python script")
    if options.top is not None and options.top < 1:
        parser.error("--top must be at least 1")

    start = time.perf_counter()
    status = _run_script(command)
    seconds = time.perf_counter() - start

    # Only now, since a script may set torch's environment variables before it imports torch.
    # If it never did, this import must not load a device that the script did not use.
    os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"
    from opwright.device import registered_backend

    backend = registered_backend()
    if backend is None:
        print(f"error: {command[0]} loaded no device built with Opwright", file=sys.stderr)
        return status or 1
    totals = backend.native.fallback_totals()
    print(f"\n{report(totals, seconds, options.top, set(filter(_has_kernel, totals)))}")
    return status


def _has_kernel(op: str) -> bool:
    """Where the fallback itself is registered by name, it is boxed and so has no C++ schema."""
    import torch

    registrations = torch._C._dispatch_dump(op).splitlines()
    return any(line.startswith("PrivateUse1:") and "(none)" not in line for line in registrations)


def _run_script(command: list[str]) -> int:
    """Runs it as `python SCRIPT` would, and returns the exit status."""
    sys.argv = command
    sys.path.insert(0, str(Path(command[0]).resolve().parent))
    try:
        runpy.run_path(command[0], run_name="__main__")
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return stop.code or 0
        print(stop.code, file=sys.stderr)
        return 1
    except KeyboardInterrupt:  # The usual end of a training loop that has run long enough.
        return 130
    except Exception:
        traceback.print_exc()
        return 1
    return 0


def report(
    totals: Mapping[str, tuple[int, float]],
    script_seconds: float,
    top: int | None,
    with_kernel: Collection[str] = (),
) -> str:
    """`totals` holds each op's calls and seconds."""
    if not totals:
        return "No op fell back to the CPU."
    ranked = sorted(totals.items(), key=lambda item: -item[1][1])
    total = sum(seconds for _, seconds in totals.values())
    width = max(len(op) for op, _ in ranked[:top])
    lines = [
        f"{len(ranked)} op(s) fell back to the CPU, for {total:.3f} s of the script's "
        f"{script_seconds:.3f} s.",
        "",
        f"{'ms':>10} {'share':>6} {'calls':>8}  {'op':{width}}  add under 'supported:'",
    ]
    upstream = Upstream()
    suggested_for: dict[str, str] = {}
    for op, (calls, seconds) in ranked[:top]:
        if op in with_kernel:
            entry = "(has a kernel, which leaves some calls to the CPU)"
        elif (line := entry_for(op, upstream)) is None:
            entry = "(not PyTorch's: its own library registers kernels)"
        else:
            first = suggested_for.setdefault(line, op)
            entry = line if first == op else f"(the line of {first})"
        lines.append(
            f"{seconds * 1e3:10.2f} {seconds / total:6.1%} {calls:8}  {op:{width}}  {entry}"
        )
    if rest := len(ranked) - len(ranked[:top]):
        lines.append(f"and {rest} more")
    return "\n".join(lines)
