"""Runs cases in worker processes, and replaces a worker that crashes or hangs.

Workers are forked from a parent that has imported OpInfo, which takes seconds, and that never
loads the device, which might not survive a fork.
"""

import contextlib
import faulthandler
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import warnings
from collections import deque
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait

import torch

from opwright.conform.checks import CaseRunner
from opwright.conform.cursor import Cursor
from opwright.conform.device import Device
from opwright.conform.options import Options
from opwright.conform.results import Case, Check, Result, Status, UsageError, Verdict

_POLL_SECONDS = 0.25
_LOG_LINES = 12
_SETUP_SECONDS = 120


@dataclass
class Job:
    case: Case
    checks: list[Check]
    results: list[Result] = field(default_factory=list)

    @property
    def remaining(self) -> list[Check]:
        return self.checks[len(self.results) :]


def run(jobs: Iterable[Job], options: Options) -> Generator[Verdict, None, None]:
    queue = deque(jobs)
    workers: list[_Worker] = []
    try:
        while queue or workers:
            while queue and len(workers) < options.jobs:
                workers.append(_Worker(options, queue.popleft()))
            wait([worker.connection for worker in workers], _POLL_SECONDS)
            for worker in list(workers):
                job, result = worker.job, worker.poll()
                if result is None:
                    continue
                job.results.append(result)
                # After a failure the device's state is suspect: it must not fail the next op.
                if result.status.is_failure or not (job.remaining or queue):
                    worker.stop()
                    workers.remove(worker)
                    if job.remaining:
                        queue.appendleft(job)
                elif not job.remaining:
                    worker.assign(queue.popleft())
                if not job.remaining:
                    yield Verdict(job.case, tuple(job.results))
    finally:
        for worker in workers:
            worker.stop()


class _Worker:
    def __init__(self, options: Options, job: Job) -> None:
        self._options = options
        self._cursor = Cursor()
        self._log = tempfile.TemporaryFile("a+", errors="replace")  # noqa: SIM115
        self._is_ready = False
        self.connection, child_end = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("fork").Process(
            target=self._serve, args=(child_end,)
        )
        self._process.start()
        child_end.close()
        self.assign(job)

    def assign(self, job: Job) -> None:
        self.job = job
        self._cursor.move(None, on_device=False)
        self._log.truncate(0)
        with contextlib.suppress(ConnectionError):  # `poll` reports the death.
            self.connection.send((job.case, job.remaining))

    def poll(self) -> Result | None:
        """The next check's result, if there is one by now."""
        if not self.connection.poll():
            limit = self._options.timeout if self._is_ready else _SETUP_SECONDS
            is_hung = self._cursor.seconds_still > limit
            return self._lost(f"no answer for {limit:g} s") if is_hung else None
        try:
            message: Result | UsageError | None = self.connection.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            code = self._process.exitcode or 0
            return self._lost(str(signal.strsignal(-code)) if code < 0 else f"exit status {code}")
        if isinstance(message, UsageError):
            raise message
        self._is_ready = True
        return message

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self.connection.close()
        self._log.close()

    def _lost(self, cause: str) -> Result:
        self._log.seek(0)
        # The rest of a fault's traceback is the runner's own frames.
        output = [line for line in self._log.read().splitlines() if line][:_LOG_LINES]
        if not self._is_ready:
            raise UsageError("\n".join([f"the device did not load: {cause}", *output]))
        side = "on the device" if self._cursor.on_device else "in the CPU's reference"
        detail = "\n".join([f"{cause}, {side}", *output])
        job = self.job
        return Result(job.case, job.remaining[0], Status.CRASHED, detail, self._cursor.sample)

    def _serve(self, connection: Connection) -> None:
        """The child's side. It sends None once the device is loaded, and then results."""
        self.connection.close()
        for descriptor in (1, 2):
            os.dup2(self._log.fileno(), descriptor)
        sys.stdout = sys.stderr = self._log
        faulthandler.enable(self._log, all_threads=False)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent stops us.
        warnings.simplefilter("ignore")
        # Samples are small, and sums must not depend on the number of jobs or cores.
        torch.set_num_threads(1)
        try:
            device = Device(self._options)
        except UsageError as error:
            connection.send(error)
            return
        self._cursor.move(None, on_device=False)
        connection.send(None)
        while True:
            case, checks = connection.recv()
            runner = CaseRunner(case, device, self._options, self._cursor)
            for check in checks:
                result = runner.run(check)
                connection.send(result)
                if result.status.is_failure:
                    return
