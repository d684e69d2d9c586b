"""Runs scripts under a chosen tracer, with no daemon."""

import sys
import tempfile
import textwrap
from contextlib import asynccontextmanager
from pathlib import Path

import anyio

from eb_daemon.execution.command import Command
from eb_daemon.execution.early_start import EarlyStart
from eb_daemon.execution.executor import open_executor
from eb_daemon.execution.launch import Launch
from eb_daemon.execution.tracing.run import RunTracer
from eb_daemon.kinds.script.imports import opening_imports


@asynccontextmanager
async def _surroundings(project, python):
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        async with open_executor() as executor:
            command = Command([python], project.root, project.env)
            yield executor, scratch, await executor.startups.of(command, scratch)


def run_traced(project, source, *, tracer="audit", python=sys.executable):
    """Saves `source` as `check.py`. Returns how it ended, and the tracer's findings."""
    script = project.write("check.py", textwrap.dedent(source))

    async def main():
        async with _surroundings(project, python) as (executor, folder, startup):
            if tracer != "audit":
                assert await executor.strace.unavailable(project.env) is None
            launch = Launch(python, startup, project.root, script, "", tracer, project.env)
            command = launch.through_guest("run", folder)
            with RunTracer(executor.strace, executor.startups, folder, command, launch) as run:
                return await run.follow(executor.launcher.run, command), await run.findings()

    return anyio.run(main)


def run_early(project, scripts, *, python=sys.executable):
    """How each script file ended after an early start; `None` where it never paused."""

    async def main():
        results = {}
        async with _surroundings(project, python) as (executor, scratch, startup):
            for name, script in scripts.items():
                imports = opening_imports(script.read_bytes()).statements
                launch = Launch(
                    python, startup, project.root, script, imports, "audit", project.env
                )
                start = EarlyStart(launch, scratch / name)
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(
                        start.live, executor.launcher, executor.strace, executor.startups, b""
                    )
                    await start.settled.wait()
                    result = await start.resume(None)
                results[name] = result and result[0]
        return results

    return anyio.run(main)


def in_project(project, trace):
    """The trace's accesses in the project, as `kind path`, and its writes as `write path`."""
    entries = [(a.kind, a.path) for a in trace.accesses] + [("write", p) for p in trace.writes]
    inside = ((kind, Path(path)) for kind, path in entries)
    return {
        f"{kind} {path.relative_to(project.root)}"
        for kind, path in inside
        if path.is_relative_to(project.root) and "__pycache__" not in path.parts
    }
