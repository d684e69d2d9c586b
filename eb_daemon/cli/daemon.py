"""`eb-daemon`: run, start, stop and examine a project's daemon."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence

from eb_daemon import __version__, paths
from eb_daemon.client.connection import Connection, NoDaemon, Refused, daemon_command
from eb_daemon.daemon import control
from eb_daemon.daemon.lock import AlreadyRunning, hold_lock
from eb_daemon.text import printable_lines

_COMMANDS = {
    "run": "Run in the foreground, logging to stderr",
    "start": "Start in the background, and return once the socket answers",
    "stop": "Stop the daemon and every process that it started",
    "restart": "Stop, then start with this shell's environment",
    "doctor": "Show the interpreter, the watcher, the tracer, and inexact and slow checks",
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(argv)
    try:
        is_folder = os.path.isdir(os.path.abspath(options.cwd))
    except FileNotFoundError:
        parser.error("the current folder has been deleted")
    if not is_folder:
        parser.error(printable_lines(f"--cwd {options.cwd}: no such folder"))
    try:
        root = paths.find_root(options.cwd)
        if options.command == "run":
            return _run(root, detached=options.detached)
        if options.command == "doctor":
            from eb_daemon.cli.doctor import examine

            return examine(root, as_json=options.json)
        if options.command in ("stop", "restart"):
            stopped = control.stop(root)
            if options.command == "stop":
                _say(f"Stopped the daemon for {root}." if stopped else "No daemon was running.")
                return 0
        pid, already = control.start(root)
        _say(f"{'Already watching' if already else 'Watching'} {root} (process {pid}).")
        if already:
            with Connection.open(root) as connection:
                connection.refuse_outdated()
    except NoDaemon as error:
        print(printable_lines(str(error)), file=sys.stderr)
        return 4
    except (control.ControlError, paths.UnsafeSocketFolder, Refused, OSError) as error:
        print(printable_lines(str(error)), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="eb-daemon",
        description="Keeps the verdicts of a project's checks current. See them with eb-client.",
    )
    parser.add_argument("--version", action="version", version=f"eb-daemon {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary}.")
        command.add_argument("--cwd", default=".", metavar="DIR", help="find the project from here")
        if name == "run":
            command.add_argument("--detached", action="store_true", help=argparse.SUPPRESS)
        if name == "doctor":
            command.add_argument("--json", action="store_true", help="print one line of JSON")
    return parser


def _say(message: str) -> None:
    print(printable_lines(message))


def _run(root: str, *, detached: bool) -> int:
    def on_ready() -> None:
        if detached:
            os.write(2, b"\0")
            os.dup2(1, 2)

    try:
        with hold_lock(root) as identity:
            socket = paths.socket_path(root)
            os.chdir("/")  # A mounted project can then be unmounted.

            gc.disable()  # Collections would walk the new modules again and again, and at exit.
            import anyio
            import structlog

            from eb_daemon.daemon.logs import configure_logs
            from eb_daemon.daemon.main import run_daemon
            from eb_daemon.daemon.memory import return_large_buffers

            return_large_buffers()
            gc.freeze()
            gc.set_threshold(10_000)  # Parsing one module makes 100,000 objects, and no garbage.
            gc.enable()
            configure_logs(os.path.join(root, paths.LOG) if detached else None)
            try:
                anyio.run(run_daemon, root, identity, socket, on_ready)
            except ExceptionGroup:
                structlog.get_logger().exception("crashed")
                return 1
    except AlreadyRunning:
        if detached:
            return control.EXIT_LOCKED
        message = f"A daemon is already running. Stop it with: {daemon_command('stop', root)}"
        raise control.ControlError(message) from None
    return 0


if __name__ == "__main__":
    sys.exit(main())
