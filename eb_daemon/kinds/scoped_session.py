"""How a job starts the project's Python for many cases, and what that depends on."""

import os
from dataclasses import replace

from eb_daemon.execution.command import Command
from eb_daemon.execution.interpreter import choose_interpreter, with_tools
from eb_daemon.execution.scoped_process import ScopedLaunch, ScopedProcess
from eb_daemon.execution.tracing.bytecode import APPLES_PREFIX, remove_bytecode_of
from eb_daemon.execution.tracing.select import Tracer
from eb_daemon.kinds.base import Job
from eb_daemon.kinds.script.other_checkouts import OtherCheckouts
from eb_daemon.kinds.script.servers import account_for_servers
from eb_daemon.kinds.script.volatility import volatility
from eb_daemon.model.case import Case
from eb_daemon.model.trace import RESISTS_STRACE, Access, Trace
from eb_daemon.paths import display_path


class ScopedSession:
    def __init__(self, job: Job, cwd: str = ".") -> None:
        self._job, self._cwd = job, cwd
        self.interpreter = choose_interpreter(
            job.project.root, job.project.config.daemon.python, job.environment, cwd
        )
        self.notes = job.tracer_notes if job.is_unasked else ()
        self.strace_obstacle: str | None = None
        self.surroundings = Trace(
            accesses=[*self.interpreter.accesses, Access("presence", str(job.project.root / cwd))],
            variables={"PYTHONPATH", "LANG", "LC_ALL", "TZ", "PYTHON*"},
        )
        """What the process depends on before it has started."""
        self._launch: ScopedLaunch | None = None
        self._writes: set[str] = set()

    async def launch(self, arguments: tuple[str, ...] = ()) -> ScopedLaunch:
        """The same for each process of the job. Raises `OSError`."""
        if self._launch is not None:
            return self._launch
        job, executable, root = self._job, self.interpreter.executable, self._job.project.root
        environment, cwd = job.environment, (root / self._cwd).resolve()
        if job.project.config.daemon.activate:
            environment = with_tools(environment, self.interpreter, root, self._cwd)
        startup = await job.executor.startups.of(
            Command([executable], cwd, environment), job.scratch
        )
        for prefix in {None, os.path.expanduser(APPLES_PREFIX), *startup.bytecode_prefixes}:
            remove_bytecode_of(job.changed, prefix)
        tracer: Tracer = "none"
        # Only a trace shows whose code such an interpreter imports, so even `eb run` makes one.
        if job.traced or OtherCheckouts(str(root), startup).has_editable():
            self.strace_obstacle = await self._why_no_strace()
            tracer = "audit" if self.strace_obstacle else "prefix"
        self._launch = ScopedLaunch(executable, startup, root, cwd, arguments, tracer, environment)
        return self._launch

    def give_up_strace(self) -> None:
        assert self._launch is not None
        self.notes, self.strace_obstacle = (RESISTS_STRACE,), "It does not work under strace."
        self._launch = replace(self._launch, tracer="audit")

    def watch(self, process: ScopedProcess) -> None:
        """Nothing here leads back to the job, or all its traces would wait for the collector."""
        job, tracer, earlier_writes = self._job, process.tracer, self._writes
        tracer.commands.is_unasked, tracer.commands.changed = job.is_unasked, job.changed
        job.writes_so_far = lambda: earlier_writes | tracer.writes_so_far()
        job.restamps |= tracer.restamps
        tracer.restamps = job.restamps
        job.has_connected = tracer.has_connected
        job.trace_when_cancelled = lambda: Trace(fixer=tracer.commands.fixer)

    async def end(self, process: ScopedProcess) -> None:
        await process.aclose()
        self._writes |= process.tracer.writes_so_far()

    def complaint(self, process: ScopedProcess) -> str | None:
        """If it has loaded another checkout's code."""
        checkouts = OtherCheckouts(str(self._job.project.root), process.launch.startup)
        return checkouts.complaint(Trace(), process.tracer.loaded, ())

    def remedy(self, *, only_native: bool) -> str | None:
        """For a case that could not be followed exactly."""
        if self._job.check.definition.inputs is not None:
            return None
        helps = self.strace_obstacle or ""
        helps = "Native code may read any file but Python source." if only_native else helps
        return f"{helps} Declaring `inputs` narrows what it depends on.".strip()

    def add_servers(self, trace: Trace, case: Case, *, passed: bool) -> None:
        """What it means for a case that it has called servers, or has read the clock."""
        definition, last = self._job.check.definition, self._job.siblings.get(case)
        known = last.side_effects.servers if last else ()
        trace.servers = list(dict.fromkeys(trace.servers))
        tried = [each for each in trace.unanswered if ":" in each or "/" in each]
        account_for_servers(trace, tried, definition, known)
        trace.only_native &= not (trace.servers or tried)
        trace.volatile = volatility(trace, definition, passed=passed)
        if trace.only_for_servers and trace.inexact_because:
            trace.remedy = "For a test database or the like, set `assume_stable: [servers]`."

    def why_not_started(self, error: OSError, what: str) -> str:
        what = self.shown(error.filename) if error.filename else what
        return f"Could not run {what}: {error.strerror or error}"

    def shown(self, path: str) -> str:
        return display_path(os.fspath(path), str(self._job.project.root))

    async def _why_no_strace(self) -> str | None:
        if not self._job.project.config.daemon.strace:
            return "Remove `strace = false` from [daemon] to follow it exactly."
        if RESISTS_STRACE in self.notes:
            return "It does not work under strace."
        return await self._job.executor.strace.unavailable(self._job.environment)
