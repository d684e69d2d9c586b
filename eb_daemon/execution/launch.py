"""What it takes to start a script's process, and the files that the process is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from eb_daemon.execution.command import Command
from eb_daemon.execution.guest.interrupts import NOTICE
from eb_daemon.execution.server import BOOT
from eb_daemon.execution.tracing.select import Tracer
from eb_daemon.execution.tracing.startup import Startup


@dataclass(frozen=True)
class Launch:
    """Scripts with equal launches can use the same early start."""

    executable: str
    startup: Startup
    root: Path
    script_file: Path | None
    """`None` for a script that stands in its check file."""
    imports: str
    tracer: Tracer
    environment: Mapping[str, str] = field(hash=False, repr=False)

    def script_in(self, folder: Path) -> Path:
        return self.script_file or folder / "script" / "check.py"

    def command(self, folder: Path, timeout: float | None = None) -> Command:
        """As one would run it by hand. `folder` is the run's own."""
        argv = [self.executable, str(self.script_in(folder)), str(folder / "context.json")]
        return Command(argv, self.root, self.environment, timeout=timeout)

    def through_guest(self, mode: str, folder: Path, timeout: float | None = None) -> Command:
        command = self.command(folder, timeout)
        guest = [self.executable, BOOT, mode, str(folder), self.tracer]
        return replace(command, argv=[*guest, *command.argv[1:]], notice=folder / NOTICE)

    def write_files(self, folder: Path, source: bytes, context: str) -> None:
        (folder / "context.json").write_text(context)
        if self.script_file is None:
            script = self.script_in(folder)
            script.parent.mkdir(exist_ok=True)
            script.write_bytes(source)
