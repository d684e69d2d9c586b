"""The `pytest` kind: each test of a suite is a case, run by the project's own pytest."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from eb_daemon.execution.interpreter import activated, choose_interpreter
from eb_daemon.fs.exclusions import OF_COVERAGE_PY
from eb_daemon.kinds.base import Job, Kind, Report, Traits
from eb_daemon.kinds.cwd import Cwd, review_cwd
from eb_daemon.model.case import MAX_CASES
from eb_daemon.model.check import Check, Definition, FieldError
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.project import Project
from eb_daemon.model.trace import Trace

_COLLECTING = Traits("scripts", may_write=True)


class Pytest(Definition, frozen=True, tag="pytest"):
    """A pytest suite. Each test is a case, and runs again only if an edit can affect it."""

    args: Annotated[
        tuple[str, ...], Meta(description="Arguments for pytest, one in each item.")
    ] = ()
    cwd: Cwd = "."

    def review(self, source: Path) -> Iterator[FieldError]:
        yield from review_cwd(self.cwd)
        for index, argument in enumerate(self.args):
            if "\0" in argument:
                yield FieldError(("args", index), "An argument cannot hold a zero byte.")


class PytestKind(Kind):
    definition = Pytest
    traits = Traits("scripts", may_write=True, cases_per_run=MAX_CASES)

    def collecting(self, check: Check) -> Traits:
        return _COLLECTING

    def ignored(self, check: Check) -> tuple[str, ...]:
        return (*check.definition.ignore, *OF_COVERAGE_PY)

    def key_material(self, check: Check) -> object:
        """A description, a tag or a comment reruns no test."""
        return self.behaviour(check)

    def settings(self, check: Check, project: Project, environment: Mapping[str, str]) -> object:
        daemon, cwd = project.config.daemon, self.working_folder(check)
        python = choose_interpreter(project.root, daemon.python, environment, cwd).executable
        return python, daemon.python, daemon.activate, daemon.timeout_seconds, daemon.strace

    def working_folder(self, check: Check) -> str:
        assert isinstance(check.definition, Pytest)
        return check.definition.cwd

    def environment(
        self, check: Check, project: Project, given: Mapping[str, str]
    ) -> Mapping[str, str]:
        return activated(project, given, self.working_folder(check))

    def lines(self, group: str, case_ids: Iterable[str]) -> Mapping[str, int]:
        from eb_daemon.kinds.pytest.lines import lines_of

        return lines_of(group, case_ids)

    async def collect(self, job: Job) -> tuple[Outcome, Trace]:
        from eb_daemon.kinds.pytest.collection import collect

        return await collect(job)

    async def run_cases(self, job: Job, report: Report) -> None:
        from eb_daemon.kinds.pytest.running import run_tests

        await run_tests(job, report)


KIND = PytestKind()
