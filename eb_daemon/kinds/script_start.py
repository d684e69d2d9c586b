"""Chooses how a script starts (forked, cold or under the system tracer) and starts it."""

import ast
import os
import re
import sys
import warnings
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from eb_daemon.kinds.kind import Job
from eb_daemon.model.trace import Access, Trace
from eb_daemon.process.command import Command, Ended
from eb_daemon.process.interpreter import Interpreter, choose_interpreter
from eb_daemon.process.launcher import Launcher
from eb_daemon.process.report import read_report
from eb_daemon.process.server import BOOT, ServerLost
from eb_daemon.process.strace.tracer import SystemTracer
from eb_daemon.process.warm import WarmInterpreters

# Importing these prints nothing, starts nothing and keeps nothing of the process that does it.
_SAFE_TO_PRELOAD = frozenset(
    """__future__ argparse ast base64 collections collections.abc configparser contextlib copy csv
    dataclasses datetime decimal difflib enum fnmatch fractions functools glob gzip hashlib html
    html.parser importlib.util itertools json math operator pathlib re shlex shutil statistics
    string subprocess tempfile textwrap tokenize tomllib traceback typing unicodedata urllib.parse
    xml.etree.ElementTree zipfile""".split()  # noqa: SIM905
)
# A guess that saves one inexact run. When it misses, that run's trace says so.
_LOOKS_INEXACT = re.compile(rb"\b(?:subprocess|sqlite3|multiprocessing|os\.system|os\.popen)\b")


async def start_script(
    job: Job, script: Path, source: bytes, context: Path, timeout: float | None
) -> tuple[Ended | OSError, Trace]:
    root, settings = job.project.root, job.project.config.daemon
    interpreter = choose_interpreter(root, settings.python, job.environment)
    argv = [interpreter.executable, str(script), str(context)]
    command = Command(argv, root, job.environment, timeout=timeout)
    ended: Ended | OSError
    try:
        ended, trace = await _start(job, interpreter, command, source)
    except OSError as error:
        ended, trace = error, Trace()
    trace.accesses += interpreter.accesses
    if trace.inexact_because and job.check.definition.inputs is None:
        trace.accesses += (Access("listing", site) for site in interpreter.site_folders)
    return ended, trace


async def _start(
    job: Job, interpreter: Interpreter, command: Command, source: bytes
) -> tuple[Ended, Trace]:
    resists = job.resists_system_tracer
    wanted = job.needs_system_tracer or _LOOKS_INEXACT.search(source) is not None
    if job.traced and wanted and not resists and await _system_tracer_obstacle(job) is None:
        tracer = job.launcher.shared(SystemTracer)
        job.writes_so_far = lambda: tracer.writes_so_far(job.scratch, command.cwd)
        ended, trace = await tracer.run(_through_guest(command, report=""), job.scratch)
        trace.needs_system_tracer = True
        resists = trace.resists_system_tracer
        if not resists:
            return ended, trace

    report = job.scratch / "report"
    job.writes_so_far = lambda: read_report(report).writes
    ended = await _run_in_guest(job, interpreter, command, source, report)
    if not job.traced:
        return ended, Trace()
    trace = read_report(report)
    trace.resists_system_tracer = resists
    if trace.inexact_because:
        obstacle = await _system_tracer_obstacle(job) if trace.needs_system_tracer else None
        if trace.needs_system_tracer and not obstacle and not resists:
            trace.remedy = "Its next run will be traced with strace."
        elif job.check.definition.inputs is None:
            trace.remedy = (
                f"{obstacle or ''} Declaring `inputs` narrows what it depends on.".strip()
            )
    return ended, trace


async def _system_tracer_obstacle(job: Job) -> str | None:
    if not job.project.config.daemon.strace:
        return "Remove `strace = false` from [daemon] to follow it exactly."
    return await job.launcher.shared(SystemTracer).unavailable(job.environment)


async def _run_in_guest(
    job: Job, interpreter: Interpreter, command: Command, source: bytes, report: Path
) -> Ended:
    imports = _opening_imports(source)
    destination = str(report) if job.traced else ""
    spawn = job.project.config.daemon.isolation == "spawn"
    # Only Python itself words the complaint about a source that it cannot read as it should.
    plain = imports is None or (spawn and not job.traced)
    cold = command if plain else _through_guest(command, destination)
    try:
        if imports is not None and not spawn:
            preload = frozenset() if _shadows_standard_library(job, command) else imports
            server = await job.launcher.shared(WarmInterpreters).acquire(
                interpreter, command.cwd, command.environment, traced=job.traced, preload=preload
            )
            if server is not None:
                order = {"argv": command.argv[1:], "cwd": str(command.cwd), "report": destination}
                return await server.run(command, order)
        return await job.launcher.run(cold)
    except ServerLost:
        # This script or another killed the parent that they share. Give it one of its own.
        report.unlink(missing_ok=True)
        async with Launcher() as private:
            return await private.run(cold)


def _through_guest(command: Command, report: str) -> Command:
    executable, *arguments = command.argv
    return replace(command, argv=[executable, BOOT, "run", report, *arguments])


@lru_cache(maxsize=64)
def _opening_imports(source: bytes) -> frozenset[str] | None:
    """What may be preloaded; `None` when the source does not decode.

    Only the imports that the script opens with: loading `urllib.parse` for a script that forgot to
    would turn its failure into a pass.
    """
    try:
        if b"\0" in source:
            return None
        with warnings.catch_warnings(action="ignore"):
            source.decode("utf-8" if b"coding" not in source[:200] else "latin-1")
            statements = ast.parse(source).body
    except UnicodeDecodeError:
        return None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return frozenset()
    names: list[str] = []
    for statement in statements:
        match statement:
            case ast.Import(aliases):
                names += (alias.name for alias in aliases)
            case ast.ImportFrom(str(module), level=0):
                names.append(module)
            case ast.Expr(ast.Constant()):
                pass
            case _:
                break
    preload = set()
    for name in names:
        if name.partition(".")[0] not in sys.stdlib_module_names:
            break
        preload.add(name)
    return _SAFE_TO_PRELOAD & preload


def _shadows_standard_library(job: Job, command: Command) -> bool:
    """Whether a file beside the script, or on `PYTHONPATH`, could replace a preloaded module."""
    search_path = filter(None, job.environment.get("PYTHONPATH", "").split(os.pathsep))
    for folder in (os.path.dirname(command.argv[1]), *search_path):
        try:
            names = os.listdir(command.cwd / folder)
        except OSError:
            continue
        if any(name.partition(".")[0] in sys.stdlib_module_names for name in names):
            return True
    return False
