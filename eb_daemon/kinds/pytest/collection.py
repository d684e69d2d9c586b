"""Finds a suite's tests, and leaves out the files whose tests are known."""

import os
from collections import defaultdict
from collections.abc import Collection

from eb_daemon.execution.pytest.messages import Plan
from eb_daemon.execution.pytest.process import PytestProcess
from eb_daemon.kinds.base import Job
from eb_daemon.kinds.pytest.outcomes import ended_early
from eb_daemon.kinds.pytest.selection import apart
from eb_daemon.kinds.pytest.session import NotCollected, Session
from eb_daemon.kinds.pytest.suite import Suite
from eb_daemon.model.case import MAX_CASES, Case
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.trace import Sharing, Trace

_NO_TESTS_FOUND = 5


async def collect(job: Job) -> tuple[Outcome, Trace]:
    session, known, tried = Session(job), job.unchanged_files, apart(job.siblings)
    if not tried.issuperset({case.group for case in job.siblings} - set(map(os.fsencode, known))):
        known = ()
    try:
        while True:
            async with session.collected(Plan(skip=frozenset(known))) as process:
                suite = Suite(process, session.surroundings)
                cases = _cases_of(suite, job.siblings)
                if cases and (not known or _is_as_in_a_whole_run(cases, suite, tried)):
                    return _found(cases, suite, session, process)
                if not known:
                    return await _nothing(process), _trace_of(suite)
            known = ()
    except NotCollected as failure:
        return failure.outcome, Trace(sharing=Sharing([failure.scope]))
    finally:
        session.prepare_next()


def _is_as_in_a_whole_run(cases: tuple[Case, ...], suite: Suite, tried: set[bytes]) -> bool:
    """A new `conftest.py` has a say in all files, and a file may need what another imports."""
    collected = {os.fsencode(file) for file, is_collected in suite.files.items() if is_collected}
    is_same = all(case.digest == suite.digest for case in cases)
    return is_same and collected <= tried and not any(c.group in collected for c in suite.problems)


def _found(
    cases: tuple[Case, ...], suite: Suite, session: Session, process: PytestProcess
) -> tuple[Outcome, Trace]:
    trace = _trace_of(suite)
    trace.fixer, trace.was_refused = (
        process.tracer.commands.fixer,
        process.tracer.commands.has_refused,
    )
    if len(cases) <= MAX_CASES:
        if process.ahead_since_ns:
            process.send(list(range(len(suite.tests))))
        session.hand_over(process)
    return Outcome(status="passed", collected=cases), trace


async def _nothing(process: PytestProcess) -> Outcome:
    process.send([])
    while await process.receive():
        pass
    if process.ended is None or process.ended.exit_code not in (0, _NO_TESTS_FOUND):
        return ended_early(process, "and found no tests")
    reason = "No tests: pytest found none, or deselected them all. Look at `args` and `cwd`."
    return Outcome(status="failed", reason=reason, collected=(), stdout=process.ended.stdout)


def _cases_of(suite: Suite, earlier: Collection[Case]) -> tuple[Case, ...]:
    """File by file."""
    left_out = {os.fsencode(file) for file, is_collected in suite.files.items() if not is_collected}
    by_file = defaultdict[bytes, list[Case]](list, {os.fsencode(file): [] for file in suite.files})
    for case in (*suite.tests, *suite.problems, *(c for c in earlier if c.group in left_out)):
        by_file[case.group].append(case)
    return tuple(case for cases in by_file.values() for case in cases)


def _trace_of(suite: Suite) -> Trace:
    files = {f: suite.scopes(f)[-1] if is_new else None for f, is_new in suite.files.items()}
    return Trace(list(suite.walk.accesses), sharing=Sharing(suite.scopes(), files=files))
