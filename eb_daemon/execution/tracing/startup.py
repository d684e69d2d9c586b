"""Records what an interpreter reads as it starts: `.pth` files, their modules, site folders.

No hook of ours can be in place that early. So `site` is run once more, by hand and traced, in an
interpreter that was told to leave it out. The record stands until something in it changes.
"""

import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import anyio

from eb_daemon.execution.command import Command
from eb_daemon.execution.guest.startup_settings import VARIABLES, settings_of
from eb_daemon.execution.launcher import Launcher
from eb_daemon.execution.server import BOOT
from eb_daemon.execution.tracing.access import AccessSet
from eb_daemon.execution.tracing.audit import Report
from eb_daemon.execution.tracing.events import TraceEvent
from eb_daemon.execution.tracing.unchanged import Observations

_KEPT = 64
_PATIENCE_SECONDS = 30


@dataclass(frozen=True, eq=False)
class Startup:
    """A process that started while this was the record has taken in just this."""

    events: list[TraceEvent]
    observed: Observations

    @property
    def site_folders(self) -> set[str]:
        return {event.path for event in self.events if event.call == "site"}

    @property
    def bytecode_prefixes(self) -> set[str]:
        return {event.path for event in self.events if event.call == "bytecode"}


class Startups:
    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._recorded: dict[tuple[str, str], Startup] = {}
        self._recording = anyio.Lock(fast_acquire=True)

    async def of(self, command: Command, scratch: Path, settings: str | None = None) -> Startup:
        """Of the Python that `command` starts. Raises `OSError` if there is none.

        `settings` are those that a followed child reported, in place of the environment's.
        """
        if settings is None:
            settings = settings_of([], command.environment, str(command.cwd))
        key = command.argv[0], settings
        async with self._recording:
            startup = self._recorded.pop(key, None)
            if startup is None or not startup.observed.is_unchanged():
                startup = await self._record(command, scratch, settings.split("\n"))
            self._recorded[key] = startup
            if len(self._recorded) > _KEPT:
                del self._recorded[next(iter(self._recorded))]
        return startup

    async def _record(self, command: Command, scratch: Path, settings: list[str]) -> Startup:
        executable, flags = command.argv[0], [s for s in settings if s in ("-E", "-s", "-S")]
        folder = Path(tempfile.mkdtemp(dir=scratch))
        try:
            report = Report(folder)
            started_ns = report.create()
            events = [_stat_of(executable)]
            if "-S" not in flags:
                argv = [executable, *flags, "-S", BOOT, "startup", str(folder), "audit"]
                environment = _with_settings(command.environment, settings)
                probe = Command(argv, command.cwd, environment, timeout=_PATIENCE_SECONDS)
                ended = await self._launcher.run(probe)
                events += report.read()
                if ended.exit_code != 0 or report.is_lost:
                    events.append(
                        TraceEvent(0, "blind", "its Python's start-up could not be recorded")
                    )
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        accesses = AccessSet(str(command.cwd), str(folder), started_ns)
        accesses.add(events)
        return Startup(events, Observations(accesses.accesses(), started_ns))


def _stat_of(executable: str) -> TraceEvent:
    info = os.stat(executable)
    return TraceEvent(0, "stat", executable, True, inode=info.st_ino, mode=info.st_mode)


def _with_settings(environment: Mapping[str, str], settings: list[str]) -> dict[str, str]:
    kept = {name: value for name, value in environment.items() if name not in VARIABLES}
    return kept | dict(setting.split("=", 1) for setting in settings if "=" in setting)
