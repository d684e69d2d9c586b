"""What it takes to start a script's or a command's process, and the files that it is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from eb_daemon.execution.command import Command
from eb_daemon.execution.guest.interrupts import NOTICE
from eb_daemon.execution.guest.journal import ROOT_ON_PATH
from eb_daemon.execution.server import BOOT
from eb_daemon.execution.tracing.select import Tracer
from eb_daemon.execution.tracing.startup import Startup


@dataclass(frozen=True)
class CommandLine:
    argv: tuple[str, ...]
    """For a Python entry point, those that its interpreter gets."""
    cwd: Path
    python_flags: tuple[str, ...] | None
    """`None` unless it starts a Python that can report for itself."""


@dataclass(frozen=True)
class Launch:
    """Runs with equal launches can use the same early start."""

    executable: str
    """A Python. For a command that starts none, the one that a script would get."""
    startup: Startup
    root: Path
    script_file: Path | None
    """`None` for a script that stands in its check file."""
    imports: str
    tracer: Tracer
    environment: Mapping[str, str] = field(hash=False, repr=False)
    has_root_on_path: bool = False
    line: CommandLine | None = None
    """What is run in place of a script."""

    @property
    def is_python(self) -> bool:
        return self.line is None or self.line.python_flags is not None

    def script_in(self, folder: Path) -> Path:
        return self.script_file or folder / "script" / "check.py"

    def command(self, folder: Path, timeout: float | None = None) -> Command:
        """As one would run it by hand. `folder` is the run's own."""
        if self.line:
            return Command(self.line.argv, self.line.cwd, self.environment, timeout=timeout)
        argv = [self.executable, str(self.script_in(folder)), str(folder / "context.json")]
        return Command(argv, self.root, self.environment, timeout=timeout)

    def through_guest(self, mode: str, folder: Path, timeout: float | None = None) -> Command:
        command = replace(self.command(folder, timeout), notice=folder / NOTICE)
        if not self.is_python:
            return command
        flags = (self.line and self.line.python_flags) or ()
        guest = [self.executable, *flags, BOOT, mode, str(folder), self.tracer]
        return replace(command, argv=[*guest, *command.argv[1:]])

    def write_files(self, folder: Path, source: bytes, context: str) -> None:
        if self.line:
            return
        (folder / "context.json").write_text(context)
        if self.has_root_on_path:
            (folder / ROOT_ON_PATH).touch()
        if self.script_file is None:
            script = self.script_in(folder)
            script.parent.mkdir(exist_ok=True)
            script.write_bytes(source)
