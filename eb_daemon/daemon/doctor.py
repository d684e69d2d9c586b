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
    records = {i: entry.record for i, entry in engine.checks.items() if entry.record}
    timings = (CheckDuration(i, record.outcome.duration_ms) for i, record in records.items())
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
            for check_id, record in sorted(records.items())
            if record.inexact_because
        ],
        slowest=sorted(timings, key=lambda timing: -timing.duration_ms)[:_SLOWEST],
        problems=engine.publisher.status().problems,
    )
