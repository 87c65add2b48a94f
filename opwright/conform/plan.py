"""Turns the options into the jobs of this shard."""

import difflib
import fnmatch

from opwright.conform import database
from opwright.conform.options import Options
from opwright.conform.results import Case, UsageError
from opwright.conform.workers import Job


def unknown_op(name: str) -> UsageError:
    variants = fnmatch.filter(database.ENTRIES, f"{name}.*")
    close = variants or difflib.get_close_matches(name, database.ENTRIES)
    advice = f"; did you mean {' or '.join(close)}?" if close else ""
    return UsageError(f"OpInfo has no entry {name!r}{advice}")


def canonical_dtype(name: str) -> str:
    dtype = database.dtype_named(name)
    if dtype is None:
        raise UsageError(f"{name!r} is not a dtype; write it like float32")
    return database.dtype_name(dtype)


def plan(options: Options) -> list[Job]:
    chosen: set[str] = set()
    for pattern in options.ops:
        matches = fnmatch.filter(database.ENTRIES, pattern)
        if not matches:
            raise unknown_op(pattern)
        chosen.update(matches)
    dtypes = dict.fromkeys(map(canonical_dtype, options.dtypes))

    jobs = []
    for case in (Case(op, dtype) for op in sorted(chosen) for dtype in (*dtypes, None)):
        if checks := [c for c in database.applicable_checks(case) if c in options.checks]:
            jobs.append(Job(case, checks))
    if not jobs:
        raise UsageError("nothing to run: OpInfo has none of these checks for these ops and dtypes")
    index, count = options.shard
    ops_of_shard = set(sorted({job.case.op for job in jobs})[index::count])
    return [job for job in jobs if job.case.op in ops_of_shard]
