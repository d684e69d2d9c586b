"""A kind that collects cases by itself and runs many at once needs nothing new of the engine."""

import os
import sys
from contextlib import asynccontextmanager
from types import SimpleNamespace

import anyio
import pytest

from eb_daemon import kinds
from eb_daemon.agent_runs.evaluation.lazy_pool import open_rule_pool
from eb_daemon.cli.eb.main import main
from eb_daemon.engine.execution import ExecutionContext
from eb_daemon.engine.loop import Engine
from eb_daemon.engine.publisher import Selection
from eb_daemon.execution.executor import open_executor
from eb_daemon.kinds.base import Kind, Traits
from eb_daemon.model.case import Case, CaseCounts
from eb_daemon.model.check import Definition
from eb_daemon.model.outcome import Outcome
from eb_daemon.model.trace import Access, Trace
from tests.support.daemon import PATIENCE


class Rows(Definition, frozen=True, tag="rows"):
    pass


class RowsKind(Kind):
    """Each line of `rows` is `ID ORDER`. A case reads the file of its id, and obeys its order."""

    definition = Rows
    traits = Traits("scripts", cases_per_run=100)

    def __init__(self):
        self.runs = []

    def collecting(self, check):
        return Traits("scripts")

    async def collect(self, job):
        lines = (path := job.project.root / "rows").read_text().splitlines()
        cases = tuple(Case(name, digest=order) for name, order in map(str.split, lines))
        return Outcome(status="passed", collected=cases), Trace([Access("content", str(path))])

    async def run_cases(self, job, report):
        self.runs.append("".join(sorted(case.id for case in job.cases)))
        for case in sorted(job.cases, key=lambda case: case.id):
            if case.digest == "hang":
                await anyio.sleep_forever()
            if case.digest != "forget":
                path = job.project.root / case.id
                status = "failed" if path.exists() else "passed"
                outcome = Outcome(status=status, skipped=case.digest == "skip")
                report(case, outcome, Trace([Access("presence", str(path))]))


@pytest.fixture
def kind(project, monkeypatch):
    kind = RowsKind()
    monkeypatch.setitem(kinds._MODULES, "rows", "rows")
    monkeypatch.setitem(sys.modules, "eb_daemon.kinds.rows", SimpleNamespace(KIND=kind))
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.cache_home))
    project.check("c", type="rows")
    (project.root / ".eval-banana/state").mkdir()
    return kind


@asynccontextmanager
async def serving(project):
    with anyio.fail_after(PATIENCE):
        async with (
            open_executor() as executor,
            open_rule_pool(executor.launcher) as pool,
            anyio.create_task_group() as group,
        ):
            scratch = project.socket_folder.resolve
            context = ExecutionContext(executor, pool, dict(os.environ), scratch, True, None)
            group.start_soon((engine := Engine(project.root, context)).serve)
            yield engine
            group.cancel_scope.cancel()


async def counts(engine):
    return (await engine.status(Selection(), wait=True)).checks[0].cases


@pytest.mark.anyio
async def test_each_case_of_a_run_has_its_own_inputs_and_its_own_key(project, kind):
    project.write("rows", "a run\nb run\nc skip")
    async with serving(project) as engine:
        assert await counts(engine) == CaseCounts(3, passed=2, skipped=1)
        project.write("b", "")
        assert await counts(engine) == CaseCounts(3, passed=1, failed=1, skipped=1)
        project.write("rows", "d forget\nc run\nb run\na run")
        assert await counts(engine) == CaseCounts(4, passed=2, failed=1, error=1)
    assert kind.runs == ["abc", "b", "cd"]


@pytest.mark.anyio
async def test_cases_are_current_as_they_end_and_stay_so_when_their_run_is_ended(project, kind):
    project.write("rows", "a run\nb hang\nc run")
    async with serving(project) as engine:
        while (await engine.status(Selection())).checks[0].cases.passed < 1:
            await engine.next_change()
        await engine.cancel(Selection(frozenset("c"), cases=("b",)), None)
        assert await counts(engine) == CaseCounts(3, passed=2, stale=1)
    assert kind.runs == ["abc", "c"]


def test_eb_run_takes_them_together_and_reuses_them_one_by_one(project, kind, monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["eb", "run", "--cwd", str(project.root), *arguments])
        return main()

    project.write("rows", "a run\nb run\nc skip")
    assert (run(), run("--cached")) == (0, 0)
    project.write("b", "")
    assert (run("--cached"), kind.runs) == (1, ["abc", "abc", "b"])
