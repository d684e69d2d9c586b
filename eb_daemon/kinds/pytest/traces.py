"""Makes each test's trace from what it did itself, and the scopes that it builds on."""

import dataclasses
import os
from functools import cache

from eb_daemon.execution.guest.pytest_plugin import ENDING
from eb_daemon.execution.pytest.process import PytestProcess
from eb_daemon.execution.tracing.scopes import CUT_SHORT
from eb_daemon.kinds.base import Job
from eb_daemon.kinds.pytest.session import Session
from eb_daemon.kinds.pytest.suite import Suite
from eb_daemon.model.case import Case
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.trace import Scope, Sharing, Trace


class CaseTraces:
    def __init__(
        self, job: Job, session: Session, process: PytestProcess, suite: Suite, *, is_whole: bool
    ) -> None:
        assert process.collected is not None
        self._job, self._session, self._tracer, self._suite = job, session, process.tracer, suite
        self._is_whole, self._has_threshold = is_whole, process.collected.has_threshold
        self._unreported: list[Scope] = []
        self._notable = cache(_notable)

    def of_test(self, number: int, case: Case, outcome: Outcome) -> Trace:
        trace, needs = self._tracer.take(f"test {number}")
        scopes = self._suite.scopes(os.fsdecode(self._suite.tests[number].group), needs)
        notable = [trace, *(each for scope in scopes for each in self._notable(scope))]
        for other in notable[1:]:
            trace.servers += other.servers
            trace.unanswered += other.unanswered
        if any(each.inexact_because for each in notable):
            self._tracer.add_servers(trace, self._tracer.unattributed())
            if CUT_SHORT not in trace.inexact_because:
                only_native = all(each.only_native or not each.inexact_because for each in notable)
                trace.remedy = self._session.remedy(only_native=only_native)
            if any(each.programs and each.inexact_because for each in notable):
                # A server on this machine is most likely the program that nobody could follow.
                trace.servers = [each for each in trace.servers if each.reaches_out]
        if trace.servers or trace.unanswered or trace.clock:
            self._session.add_servers(trace, case, passed=outcome.status == "passed")
        return self._completed(trace, scopes)

    def of_file(self, case: Case) -> Trace:
        """For a case that did not run."""
        return self._completed(Trace(), self._suite.scopes(os.fsdecode(case.group)))

    def pass_over(self, number: int) -> None:
        trace, needs = self._tracer.take(f"test {number}")
        self._unreported += [Scope((trace,)), self._suite.beyond_the_start(needs)]

    def with_ending(self, trace: Trace, has_failed: bool) -> Trace:
        sharing = trace.sharing
        assert sharing is not None
        self._tracer.end_in(ENDING)
        trace.sharing = dataclasses.replace(
            sharing,
            scopes=[*sharing.scopes, self._suite.beyond_the_start([ENDING])],
            unreported=[*sharing.unreported, *self._unreported],
            needs_all=sharing.needs_all or has_failed,
        )
        return trace

    def meets_writes(self, trace: Trace) -> bool:
        """Whether it used a place in the project that later tests may well change again."""
        if not (trace.accesses and self._tracer.writes):
            return False
        written = {path for path in self._tracer.writes if "/__pycache__" not in path}
        folders = set(map(os.path.dirname, written))
        return any(
            os.path.normpath(each.path) in (folders if each.kind == "listing" else written)
            for each in trace.accesses
        )

    def _completed(self, trace: Trace, scopes: list[Scope]) -> Trace:
        unreported, self._unreported = self._unreported, []
        trace.sharing = Sharing(
            scopes,
            self._suite.collection,
            unreported,
            is_whole=self._is_whole,
            needs_all=self._has_threshold,
        )
        commands = self._tracer.commands
        trace.fixer, trace.was_refused = commands.fixer, commands.has_refused
        trace.tracer_notes, trace.script = self._session.notes, self._job.scratch.name
        return trace


def _notable(scope: Scope) -> list[Trace]:
    return [
        each for each in scope.traces if each.inexact_because or each.servers or each.unanswered
    ]
