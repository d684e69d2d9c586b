"""Runs scripts under a chosen tracer, with no daemon."""

import sys
import tempfile
import textwrap
from contextlib import asynccontextmanager
from pathlib import Path

import anyio

from eb_daemon.execution.command import Command
from eb_daemon.execution.launcher import Launcher
from eb_daemon.execution.tracing.run import RunTracer
from eb_daemon.execution.tracing.startup import Startups
from eb_daemon.execution.tracing.strace.tracer import SystemTracer
from eb_daemon.kinds.script.early_start import EarlyStart
from eb_daemon.kinds.script.imports import opening_imports
from eb_daemon.kinds.script.launch import Launch


@asynccontextmanager
async def _surroundings(project, python):
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        async with Launcher() as launcher:
            command = Command([python], project.root, project.env)
            yield launcher, scratch, await launcher.shared(Startups).of(command, scratch)


def run_traced(project, source, *, tracer="audit", python=sys.executable):
    """Saves `source` as `check.py`. Returns how it ended, and the tracer's findings."""
    script = project.write("check.py", textwrap.dedent(source))

    async def main():
        async with _surroundings(project, python) as (launcher, folder, startup):
            if tracer != "audit":
                assert await launcher.shared(SystemTracer).unavailable(project.env) is None
            launch = Launch(python, startup, project.root, script, "", tracer, project.env)
            command = launch.through_guest("run", folder)
            with RunTracer(launcher, folder, command, tracer, startup) as run:
                return await run.follow(launcher.run, command), await run.findings()

    return anyio.run(main)


def run_early(project, scripts, *, python=sys.executable):
    """How each script file ended after an early start; `None` where it never paused."""

    async def main():
        results = {}
        async with _surroundings(project, python) as (launcher, scratch, startup):
            for name, script in scripts.items():
                imports = opening_imports(script.read_bytes()).statements
                launch = Launch(
                    python, startup, project.root, script, imports, "audit", project.env
                )
                start = EarlyStart(launch, scratch / name)
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(start.live, launcher, b"")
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
