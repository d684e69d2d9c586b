"""What `eb-daemon doctor` reports of a running daemon."""

import msgspec

from eb_daemon.daemon.watcher import Watcher
from eb_daemon.engine.engine import Engine
from eb_daemon.locate import display_path
from eb_daemon.model.problem import Problem
from eb_daemon.process.command import Command
from eb_daemon.process.interpreter import choose_interpreter
from eb_daemon.process.strace.tracer import SystemTracer

_SLOWEST = 5


class Inexact(msgspec.Struct):
    check_id: str
    because: tuple[str, ...]
    remedy: str | None


class Timing(msgspec.Struct):
    check_id: str
    duration_ms: int


class Diagnosis(msgspec.Struct):
    interpreter: str
    interpreter_version: str
    isolation: str
    watcher: str
    watches: int
    tracer: str | None
    tracer_remedy: str | None
    checks: int
    inexact: list[Inexact]
    slowest: list[Timing]
    problems: list[Problem]


async def diagnose(engine: Engine, watcher: Watcher) -> Diagnosis:
    root, settings = engine.project.root, engine.project.config.daemon
    environment = engine.site.environment
    python = choose_interpreter(root, settings.python, environment).executable
    try:
        ended = await engine.launcher.run(Command([python, "-V"], root, environment, timeout=10))
        version = (ended.stdout or ended.stderr).strip()[:200]
    except OSError as error:
        version = f"cannot be started: {error.strerror}"
    remedy: str | None = "Remove `strace = false` from [daemon]."
    if settings.strace:
        remedy = await engine.launcher.shared(SystemTracer).unavailable(environment)
    records = {i: entry.record for i, entry in engine.checks.entries.items() if entry.record}
    timings = (Timing(i, record.outcome.duration_ms) for i, record in records.items())
    return Diagnosis(
        interpreter=display_path(python, "\0"),
        interpreter_version=version,
        isolation=settings.isolation,
        watcher="poll" if watcher.polling else "events",
        watches=watcher.watches,
        tracer=None if remedy else "strace",
        tracer_remedy=remedy,
        checks=len(engine.checks.entries),
        inexact=[
            Inexact(check_id, record.inexact_because, record.remedy)
            for check_id, record in sorted(records.items())
            if record.inexact_because
        ],
        slowest=sorted(timings, key=lambda timing: -timing.duration_ms)[:_SLOWEST],
        problems=engine.board.status().problems,
    )
