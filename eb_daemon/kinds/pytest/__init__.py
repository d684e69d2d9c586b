"""The `pytest` kind: each test of a suite is a case, run by the project's own pytest."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from eb_daemon.execution.interpreter import choose_interpreter
from eb_daemon.kinds.base import Job, Kind, Report, Traits
from eb_daemon.model.case import MAX_CASES
from eb_daemon.model.check import Check, Definition, FieldError
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.project import Project
from eb_daemon.model.trace import Trace

_COLLECTING = Traits("scripts", may_write=True)
_OF_COVERAGE = ("**/.coverage", "**/.coverage.*", "**/htmlcov")
"""pytest-cov reads these back as it writes them."""


class Pytest(Definition, frozen=True, tag="pytest"):
    """A pytest suite. Each test is a case, and runs again only if an edit can affect it."""

    args: Annotated[
        tuple[str, ...], Meta(description="Arguments for pytest, one in each item.")
    ] = ()
    cwd: Annotated[str, Meta(description="The folder to run pytest in, from the root.")] = "."

    def review(self, source: Path) -> Iterator[FieldError]:
        if os.path.isabs(self.cwd) or "\0" in self.cwd:
            yield FieldError(("cwd",), "`cwd` is a folder from the root, such as `packages/api`.")
        for index, argument in enumerate(self.args):
            if "\0" in argument:
                yield FieldError(("args", index), "An argument cannot hold a zero byte.")


class PytestKind(Kind):
    definition = Pytest
    traits = Traits("scripts", may_write=True, cases_per_run=MAX_CASES)

    def collecting(self, check: Check) -> Traits:
        return _COLLECTING

    def ignored(self, check: Check) -> tuple[str, ...]:
        return (*check.definition.ignore, *_OF_COVERAGE)

    def key_material(self, check: Check) -> object:
        """A description, a tag or a comment reruns no test."""
        return self.behaviour(check)

    def settings(self, check: Check, project: Project, environment: Mapping[str, str]) -> object:
        daemon = project.config.daemon
        python = choose_interpreter(project.root, daemon.python, environment).executable
        return python, daemon.python, daemon.activate, daemon.timeout_seconds, daemon.strace

    async def collect(self, job: Job) -> tuple[Outcome, Trace]:
        from eb_daemon.kinds.pytest.collection import collect

        return await collect(job)

    async def run_cases(self, job: Job, report: Report) -> None:
        from eb_daemon.kinds.pytest.running import run_tests

        await run_tests(job, report)


KIND = PytestKind()
