"""One run of a command: finds its program, starts it as a script is, and reads its outcome."""

import os
import re
from pathlib import Path

from msgspec.structs import replace

from eb_daemon.execution.command import Command
from eb_daemon.execution.guest.startup_settings import settings_of
from eb_daemon.execution.interpreter import Interpreter
from eb_daemon.execution.launch import CommandLine, Launch
from eb_daemon.execution.tracing.access import AccessSet
from eb_daemon.execution.tracing.commands.expand import Invocation
from eb_daemon.execution.tracing.commands.lookup import Lookup, look_up
from eb_daemon.fs.read import read_bytes
from eb_daemon.kinds.base import Job
from eb_daemon.kinds.command import command_of, surroundings
from eb_daemon.kinds.command.faults import not_found, not_started
from eb_daemon.kinds.command.words import arguments
from eb_daemon.kinds.cwd import no_such_folder
from eb_daemon.kinds.script.outcome import outcome_of
from eb_daemon.kinds.script.start import ScriptSource, start_script
from eb_daemon.model.outcome import Outcome, error_outcome
from eb_daemon.model.trace import Access, Trace

_NOT_FOUND = re.compile(r"(?m)^\S*sh: (?:(?:line )?\d+: )?(?:exec: )?(.+): (?:command )?not found$")
_NOT_FOUND_STATUS = 127


async def run_command(job: Job) -> tuple[Outcome, Trace]:
    definition, root = command_of(job.check), job.project.root
    interpreter, environment = surroundings(job.project, job.environment, definition.cwd)
    known = [*interpreter.accesses, Access("presence", str(root / definition.cwd))]
    if not (root / definition.cwd).is_dir():
        return error_outcome(no_such_folder(definition.cwd)), Trace(known)
    cwd, case = (root / definition.cwd).resolve(), job.check.case
    file = os.path.relpath(root / os.fsdecode(case.file), cwd) if case else None
    environment["PWD"] = str(cwd)
    argv = arguments(definition.command, file)
    found = look_up(Invocation(argv, str(cwd), variables=environment))

    def cannot_run(reason: str) -> tuple[Outcome, Trace]:
        looked_at = AccessSet(str(root), str(job.scratch), 0)
        looked_at.add(found.events)
        return error_outcome(reason), Trace([*known, *looked_at.accesses()], variables={"PATH"})

    if found.program is None:
        return cannot_run(not_found(argv[0], found.command, root))
    timeout = definition.timeout_seconds or job.default_timeout
    try:
        launch, opening = await _launch(job, found, interpreter)
        identity = ascii(definition.command).encode()
        source = ScriptSource(opening, None, "", timeout, found, identity)
        run = await start_script(job, launch, source)
    except OSError as error:
        known.append(Access("content", found.program))
        return cannot_run(not_started(found.program, error, root))
    run.trace.accesses += known
    run.trace.variables.add("PATH")
    outcome = await outcome_of(job, run, timeout, is_script=False)
    if outcome.exit_code == _NOT_FOUND_STATUS and (missing := _NOT_FOUND.search(outcome.stderr)):
        reason = not_found(missing[1], found.command, root)
        outcome = replace(outcome, status="error", reason=reason, error_detail=reason)
    return outcome, run.trace


async def _launch(job: Job, found: Lookup, interpreter: Interpreter) -> tuple[Launch, bytes]:
    """With the source of the Python file that it runs, whose imports can be done early."""
    command, python, source = found.command, found.python, b""
    cwd, executable, settings = Path(command.cwd), interpreter.executable, None
    line = CommandLine(command.argv, cwd, None)
    if python:
        executable = os.path.join(cwd, python.executable)
        line = CommandLine(tuple(python.argv), cwd, tuple(python.flags))
        flags = ["-E", "-s", *python.flags] if "-I" in python.flags else python.flags
        settings = settings_of(flags, command.variables, command.cwd)
        if python.argv[1:2] == [found.program]:
            source = read_bytes(str(found.program))
    probe = Command([executable], cwd, command.variables)
    startup = await job.executor.startups.of(probe, job.scratch, settings)
    root, environment = job.project.root, command.variables
    return Launch(executable, startup, root, None, "", "none", environment, line=line), source
