"""What `eb-daemon doctor` reports of a running daemon."""

from eb_daemon.daemon.watcher import Watcher
from eb_daemon.engine.loop import Engine
from eb_daemon.execution.command import Command
from eb_daemon.execution.interpreter import choose_interpreter
from eb_daemon.paths import display_path
from eb_daemon.protocol.responses import CheckDuration, Diagnosis, InexactCheck

_SLOWEST = 5


async def diagnose(engine: Engine, watcher: Watcher) -> Diagnosis:
    root, settings = engine.project.root, engine.project.config.daemon
    executor, environment = engine.context.executor, engine.context.environment
    python = choose_interpreter(root, settings.python, environment).executable
    try:
        process = await executor.launcher.run(
            Command([python, "-V"], root, environment, timeout=10)
        )
        version = (process.stdout or process.stderr).strip()[:200]
    except OSError as error:
        version = f"cannot be started: {error.strerror}"
    remedy: str | None = "Remove `strace = false` from [daemon]."
    if settings.strace:
        remedy = await executor.strace.unavailable(environment)
    checks = sorted(engine.checks.items())
    took = {i: [record.outcome.duration_ms for record in check.records] for i, check in checks}
    timings = (CheckDuration(i, sum(each)) for i, each in took.items() if each)
    inexact = {i: next((r for r in c.records if r.inexact_because), None) for i, c in checks}
    return Diagnosis(
        interpreter=display_path(python, "\0"),
        interpreter_version=version,
        isolation=settings.isolation,
        watcher="poll" if watcher.polling else "events",
        watches=watcher.watches,
        tracer=None if remedy else "strace",
        tracer_remedy=remedy,
        checks=len(engine.checks),
        inexact=[
            InexactCheck(check_id, record.inexact_because, record.remedy)
            for check_id, record in inexact.items()
            if record
        ],
        slowest=sorted(timings, key=lambda timing: -timing.duration_ms)[:_SLOWEST],
        problems=engine.publisher.status().problems,
    )
