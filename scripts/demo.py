"""`make run`: starts a daemon, says what to edit and shows the verdicts."""

import fcntl
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from config.example.servers import stand_in
from eb_daemon.client.connection import Connection, NoDaemon
from eb_daemon.paths import CONFIG, STATE, find_root

REPOSITORY = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
SCRATCH = REPOSITORY / "build" / "example"
JUDGE = "departments_are_routed"


def main() -> int:
    project = Path(sys.argv[1]).expanduser().resolve() if sys.argv[1:] else SCRATCH
    if not sys.argv[1:] and not SCRATCH.exists():
        leftovers = shutil.ignore_patterns("state", "results", "__pycache__")
        shutil.copytree(REPOSITORY / "config" / "example", SCRATCH, ignore=leftovers)
    if not project.is_dir():
        print(f"PROJECT={project}: no such folder", file=sys.stderr)
        return 2

    def run(program: str, *arguments: str) -> int:
        return subprocess.call([BIN / program, *arguments, "--cwd", project])

    ours = not _is_running(project)
    if status := run("eb-daemon", "start"):
        return status
    note = "Edit any file that a check reads."
    if project == SCRATCH:
        source = _shown(project / "helpdesk/routing.py")
        note = f'Edit {source}: change "support" to "sales", then change it back.'
    asks_stand_in = stand_in.files_that_name_it(project)
    server = _start_stand_in(project, is_first=ours) if asks_stand_in else None
    is_free = len(asks_stand_in) == len(stand_in.SETTINGS)
    if is_free:
        # They are manual, so the first screen would be stale. A real server is never asked unasked.
        command: list[str | Path] = [BIN / "eb-client", "run", "--stale", "--tag", "model"]
        subprocess.run([*command, "--timeout", "60", "--cwd", project], capture_output=True)
        if _is_judged_by_stand_in(project):
            command = [BIN / "eb-client", "run", "--stale", JUDGE]
            subprocess.run([*command, "--timeout", "60", "--cwd", project], capture_output=True)
        _take_first_baseline(project)
        prompt = _shown(project / "prompts/reply.md")
        note += f' Or add "export" to the engineering line of {prompt}, and'
    if sys.stdin.isatty() and sys.stdout.isatty():
        note += " press s to run the dataset and its rubric." if is_free else ""
        with _dashboard(project) if is_free else nullcontext("") as address:
            # Closing the terminal ends the view, and we must live on to stop the daemon.
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            # The address has a token, and other users can read a command line.
            os.environ["EB_DAEMON_NOTE"] = address + note
            with suppress(KeyboardInterrupt):
                run("eb-client", "watch")
        if ours:
            status = run("eb-daemon", "stop")
            if server and not status:
                server.wait()
            return status
    else:
        run("eb-client", "status", "--wait", "--timeout", "30")
        note += " run the dataset and its rubric with `run --stale`." if is_free else ""
        print(f"\n{note}")

    cwd = f"--cwd {_shown(project)}"
    print("The daemon keeps running. Ask it, and stop it, with:")
    print(f"  {_shown(BIN / 'eb-client')} status --wait {cwd}")
    if is_free:
        print(f"  {_shown(BIN / 'eb-client')} run --stale {cwd}")
        print(f"  {_shown(BIN / 'eb-client')} web {cwd}")
    print(f"  {_shown(BIN / 'eb-daemon')} stop {cwd}")
    if asks_stand_in:
        print("The stand-in for a model's server stops with it.")
    return 0


def _start_stand_in(project: Path, *, is_first: bool) -> "subprocess.Popen[bytes] | None":
    """Returns once it listens, or with `None` if this daemon has one already.

    Its input is a connection to the daemon, so it ends when the daemon does, even by a kill.
    """
    with Connection.open(find_root(str(project))) as connection:
        address = connection.socket_path
    # It holds the lock for life. If the daemon is new, a holder is the last one's, and is ending.
    with (
        (project / STATE / "stand-in.lock").open("w") as lock,
        socket.socket(socket.AF_UNIX) as lifeline,
    ):
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | (0 if is_first else fcntl.LOCK_NB))
        except BlockingIOError:
            return None
        lifeline.connect(address)
        log = project / STATE / "stand-in.log"
        with log.open("w") as errors:
            server = subprocess.Popen(
                [sys.executable, stand_in.__file__, "--until-input-ends"],
                cwd=project,
                stdin=lifeline.fileno(),
                stdout=subprocess.PIPE,
                stderr=errors,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
    assert server.stdout
    with server.stdout:
        print(server.stdout.readline().decode().strip() or f"The stand-in failed: see {log}")
    return server


def _is_judged_by_stand_in(project: Path) -> bool:
    config = tomllib.loads((project / CONFIG).read_text("utf-8"))
    agent = os.environ.get("EVAL_BANANA_HARNESS_AGENT") or config.get("harness", {}).get("agent")
    return bool(agent == "stand-in")


def _take_first_baseline(project: Path) -> None:
    """An edit is made before one thinks of a baseline, and then there is nothing to compare."""
    with Connection.open(find_root(str(project))) as connection:
        if not connection.call("baselines")["baselines"]:
            connection.call("baseline", name="before")


@contextmanager
def _dashboard(project: Path) -> Iterator[str]:
    """The words that give its address."""
    command: list[str | Path] = [BIN / "eb-client", "web", "--cwd", project]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        try:
            yield server.stdout.readline().replace("\n", "  ")
        finally:
            server.terminate()


def _is_running(project: Path) -> bool:
    try:
        with Connection.open(find_root(str(project))):
            return True
    except NoDaemon:
        return False


def _shown(path: Path) -> str:
    inside = path.is_relative_to(Path.cwd())
    return shlex.quote(os.path.relpath(path) if inside else str(path))


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    sys.exit(main())
