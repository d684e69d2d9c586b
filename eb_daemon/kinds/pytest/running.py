"""Runs tests and reports each as it ends. After a crash, the rest go on in another process."""

import os

import anyio
from msgspec.structs import replace

from eb_daemon.execution.guest.scopes import WALK
from eb_daemon.execution.pytest.messages import Began, Ended, Plan
from eb_daemon.execution.pytest.process import PytestProcess
from eb_daemon.kinds.base import Job, Report
from eb_daemon.kinds.pytest.orders import BothOrders
from eb_daemon.kinds.pytest.outcomes import ended_early, outcome_of, what_it_said
from eb_daemon.kinds.pytest.selection import Extent, extent_of, known_ids
from eb_daemon.kinds.pytest.session import NotCollected, Session
from eb_daemon.kinds.pytest.suite import Suite
from eb_daemon.kinds.pytest.traces import CaseTraces
from eb_daemon.model.case import Case
from eb_daemon.model.outcome import Outcome, error_outcome
from eb_daemon.model.trace import Sharing, Trace

MAX_CRASHES = 5


async def run_tests(job: Job, report: Report) -> None:
    session = Session(job)
    try:
        if job.trial == "reversed":
            orders = BothOrders()
            forward = _Runner(job, session, orders.take_forward)
            await forward.run()
            await _Runner(job, session, orders.take_backward, is_reversed=True).run()
            for result in orders.results(list(forward.done)):
                report(*result)
        else:
            await _Runner(job, session, report).run()
    finally:
        session.prepare_next()


class _Runner:
    def __init__(
        self, job: Job, session: Session, report: Report, *, is_reversed: bool = False
    ) -> None:
        self._session, self._is_reversed = session, is_reversed
        self._job, self._report, self._root = job, report, str(job.project.root)
        self._waiting = {case.id: case for case in job.cases}
        self.done: dict[str, None] = {}
        """In the order in which they ran, with those that ran only as company."""
        self._held: list[tuple[Case, Outcome, Trace]] = []
        """They wait for the end of their process: the last, and any that others may write for."""
        self._crashes = 0

    async def run(self) -> None:
        job, whole = self._job, False
        while self._waiting:
            cases = self._waiting.values()
            extent = extent_of(cases, job.siblings, trial=job.trial, whole=whole)
            counts = job.trial == "reversed"
            plan = Plan(only=extent.files, is_in_background=bool(job.trial), counts_calls=counts)
            try:
                async with self._session.collected(plan) as process:
                    whole = await self._run_in(process, extent)
            except NotCollected as failure:
                self._give_up(failure.outcome, Trace(sharing=Sharing([failure.scope])))
            for held in self._held:
                self._report(*held)
            self._held = []

    async def _run_in(self, process: PytestProcess, extent: Extent) -> bool:
        """Returns whether what is left has to be run with all the others."""
        suite = Suite(process, self._session.surroundings)
        is_whole = extent.is_whole and not self.done
        traces = CaseTraces(self._job, self._session, process, suite, is_whole=is_whole)
        ids = known_ids(suite.tests, self._job.siblings)
        chosen = [n for n, name in enumerate(ids) if name in extent.tests and name not in self.done]
        if not process.ahead_since_ns:
            process.send(chosen[::-1] if self._is_reversed else chosen)
        self._report_uncollected(suite, set(ids), traces)
        has_failed = any(each.status == "failed" for each in suite.problems.values())
        running: int | None = None
        while True:
            with anyio.move_on_after(self._session.timeout) as limit:
                message = await process.receive()
            if limit.cancelled_caught or message is None:
                break
            if isinstance(message, Began):
                running = message.number
            elif isinstance(message, Ended):
                running, has_failed = None, has_failed or message.status == "failed"
                self._end(
                    ids[message.number], message.number, outcome_of(message, self._root), traces
                )

        if process.tracer.is_obstructed and process.ended is None and not limit.cancelled_caught:
            self._session.give_up_strace()
        elif running is not None or self._waiting:
            self._crashed(process, running, ids, traces, timed_out=limit.cancelled_caught)
        else:
            code = process.ended.exit_code if process.ended else None
            is_explained = code == 0 or (code == 1 and has_failed) or (code == 5 and not chosen)
            return self._finish(process, traces, is_explained or bool(self._job.trial), is_whole)
        return False

    def _report_uncollected(self, suite: Suite, present: set[str], traces: CaseTraces) -> None:
        problems = {case.id: each for case, each in suite.problems.items()}
        by_file = {each.file: each for each in problems.values()}
        for case in [case for case in self._waiting.values() if case.id not in present]:
            if problem := problems.get(case.id) or by_file.get(os.fsdecode(case.group)):
                outcome = outcome_of(problem, self._root)
            else:
                outcome = error_outcome("pytest did not collect this test again.")
            self._send(case, outcome, traces.of_file(case))

    def _end(self, name: str, number: int, outcome: Outcome, traces: CaseTraces) -> None:
        self.done[name] = None
        if case := self._waiting.get(name):
            self._send(case, outcome, traces.of_test(number, case, outcome), traces)
        else:
            traces.pass_over(number)

    def _send(
        self, case: Case, outcome: Outcome, trace: Trace, traces: CaseTraces | None = None
    ) -> None:
        del self._waiting[case.id]
        if not self._waiting or (traces and traces.meets_writes(trace)):
            self._held.append((case, outcome, trace))
        else:
            self._report(case, outcome, trace)

    def _crashed(
        self,
        process: PytestProcess,
        running: int | None,
        ids: list[str],
        traces: CaseTraces,
        *,
        timed_out: bool,
    ) -> None:
        self._crashes += 1
        if timed_out:
            outcome = error_outcome(f"Timed out after {self._session.timeout:g} s")
        else:
            outcome = ended_early(
                process, "before this test" if running is None else "in this test"
            )
        process.tracer.end_in(WALK if running is None else f"test {running}")
        if running is not None:
            self._end(ids[running], running, outcome, traces)
        if self._crashes >= MAX_CRASHES:
            why = f"It was not run: pytest had stopped {MAX_CRASHES} times. Last: {outcome.reason}"
            for case in list(self._waiting.values()):
                self._send(case, error_outcome(why), traces.of_file(case))

    def _give_up(self, outcome: Outcome, trace: Trace) -> None:
        for case in list(self._waiting.values()):
            self._send(case, outcome, replace(trace))

    def _finish(
        self, process: PytestProcess, traces: CaseTraces, is_explained: bool, is_whole: bool
    ) -> bool:
        """The last case answers for how the process ended."""
        case, outcome, trace = self._held.pop()
        if not (is_explained or is_whole or self._crashes):
            # What only a part of the suite fails to do says nothing.
            self._waiting[case.id], self.done = case, {}
            return True
        if not is_explained:
            if ended := process.ended:
                why = f"pytest {process.how_it_ended}, though no test failed"
                why += what_it_said(process)
                outcome = replace(outcome, stdout=ended.stdout, stderr=ended.stderr)
            else:
                why = "pytest did not exit after its last test."
            outcome = replace(outcome, run_failure=why)
        self._held.append((case, outcome, traces.with_ending(trace, not is_explained)))
        return False
