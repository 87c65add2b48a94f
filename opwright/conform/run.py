"""One run, from the options to the exit status."""

import contextlib
from collections import Counter
from typing import BinaryIO

import torch

from opwright.conform import junit, known_failures, workers
from opwright.conform.findings import Finding, judge
from opwright.conform.options import Options
from opwright.conform.plan import plan
from opwright.conform.results import Result, Status, UsageError, Verdict
from opwright.conform.terminal import Terminal, summary

_INTERRUPTED = 130


def run(options: Options) -> int:
    jobs = plan(options)
    known = known_failures.load(options.known_failures) if options.known_failures else []
    groups = sorted(dict.fromkeys(job.case.group for job in jobs), key="errors".__eq__)
    terminal = Terminal(len(jobs), options.verbose)
    verdicts: list[Verdict] = []
    findings: dict[Result, Finding] = {}

    with _open_report(options) as report, contextlib.closing(workers.run(jobs, options)) as stream:
        terminal.write(f"{options.device} against the CPU, torch {torch.__version__}")
        with contextlib.suppress(KeyboardInterrupt):
            for verdict in stream:
                for result in verdict.results:
                    if finding := judge(result, known, options):
                        findings[result] = finding
                        terminal.finding(result, finding)
                verdicts.append(verdict)
                terminal.verdict(verdict)
        if report is not None:
            junit.write(report, [result for v in verdicts for result in v.results], findings)

    terminal.write(f"\n{summary(verdicts, groups)}\n")
    kinds = Counter(finding.kind for finding in findings.values())
    tally = [f"{sum(len(verdict.results) for verdict in verdicts)} checks"]
    tally += [f"{count} {kind}" for kind, count in sorted(kinds.items())]
    if len(verdicts) < len(jobs):
        outcome, status = "INTERRUPTED", _INTERRUPTED
    elif any(finding.fails_run for finding in findings.values()):
        outcome, status = "FAILED", 1
    elif options.shard[1] == 1 and all(v.status is Status.SKIPPED for v in verdicts):
        outcome, status = "FAILED, since no value was compared (--verbose says why)", 1
    else:
        outcome, status = "PASSED", 0
    terminal.write(f"{outcome}: {', '.join(tally)}, in {terminal.seconds:.0f} s")
    return status


def _open_report(options: Options) -> contextlib.AbstractContextManager[BinaryIO | None]:
    """Before the run, so that a bad path doesn't cost its results."""
    try:
        return options.junit.open("wb") if options.junit else contextlib.nullcontext()
    except OSError as error:
        raise UsageError(f"--junit {options.junit}: {error.strerror}") from error
