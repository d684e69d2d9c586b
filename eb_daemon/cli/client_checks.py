"""The `eb-client` commands that ask the daemon one thing about checks and print the answer."""

from __future__ import annotations

import json
import os
import sys

from eb_daemon import locate
from eb_daemon.cli.client_options import add_start, connect, parser_for, project_root, seconds
from eb_daemon.client import plain, wording
from eb_daemon.client.connection import Connection, NoAnswer, NoDaemon, daemon_command
from eb_daemon.client.tags import tag_warning

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace
    from collections.abc import Iterable

    from eb_daemon.client.connection import Message

_EXIT_STATUSES = """\
exit status, the first that applies:
  4  no daemon
  2  wrong usage, an unknown check, no checks, or a problem of severity error
  3  a selected check is still queued or running
  1  the checks do not pass
  0  the checks pass"""

_GRACE_SECONDS = 5
"""The daemon keeps `--timeout` itself. Past this much more, it is stuck."""
_PROMPT_SECONDS = 2


def main(command: str, argv: list[str]) -> int:
    return {
        "status": _status,
        "run": _run,
        "explain": _explain,
        "output": _output,
        "history": _history,
        "affected": _affected,
        "socket": _socket,
    }[command](argv)


def _status(argv: list[str]) -> int:
    parser = _selecting_parser("status", "Show the verdicts, as of every write made so far.")
    parser.add_argument("--wait", action="store_true", help="wait until no check is pending")
    parser.add_argument("--short", action="store_true", help="counts alone, for a shell prompt")
    options = parser.parse_intermixed_args(argv)
    if options.short and options.json:
        parser.error("--short and --json cannot be combined")
    request = _selection(options) | {"wait": options.wait or options.timeout is not None}
    return _short_status(options, request) if options.short else _report("status", options, request)


def _short_status(options: Namespace, request: Message) -> int:
    patience = _patience(options) if request["wait"] else _PROMPT_SECONDS
    try:
        with connect(project_root(options), options.start, patience) as connection:
            status = connection.call("status", **request)
            _warn(tag_warning(connection, options.tags, status))
    except NoDaemon as error:
        # A prompt runs this in every folder, and most have no daemon.
        return 3 if isinstance(error, NoAnswer) else 4
    print(plain.short_line(status, plain.paint_for(sys.stdout)))
    return _exit_status(status)


def _run(argv: list[str]) -> int:
    parser = _selecting_parser(
        "run", "Run checks again and wait. With no choice: all but the manual ones."
    )
    parser.add_argument("--stale", action="store_true", help="the checks that are stale")
    parser.add_argument("--failed", action="store_true", help="the checks that failed or erred")
    options = parser.parse_intermixed_args(argv)
    request = _selection(options) | {"stale": options.stale, "failed": options.failed}
    return _report("run", options, request)


def _selecting_parser(command: str, description: str) -> ArgumentParser:
    parser = parser_for(command, description)
    parser.usage = "%(prog)s [ID ...] [options]"  # Else intermixed parsing composes one each time.
    parser.epilog = _EXIT_STATUSES
    parser.add_argument("checks", metavar="ID", nargs="*", default=[], help="only these checks")
    parser.add_argument(
        "--tag", dest="tags", metavar="T", action="append", default=[], help="only checks with it"
    )
    parser.add_argument("--timeout", metavar="S", type=seconds, help="wait, for S seconds at most")
    parser.add_argument("--all", action="store_true", help="list every check and location")
    parser.add_argument("--json", action="store_true", help="print the status as one line of JSON")
    add_start(parser)
    return parser


def _selection(options: Namespace) -> Message:
    return {"checks": options.checks, "tags": options.tags, "timeout_seconds": options.timeout}


def _patience(options: Namespace) -> float | None:
    return None if options.timeout is None else options.timeout + _GRACE_SECONDS


def _report(op: str, options: Namespace, request: Message) -> int:
    root = project_root(options)
    try:
        with connect(root, options.start, _patience(options)) as connection:
            _warn(connection.version_warning())
            status = connection.call(op, **request, environment=dict(os.environ))
            _warn(tag_warning(connection, options.tags, status))
    except NoAnswer as error:
        _warn(str(error))
        return 3
    paint = plain.paint_for(sys.stdout)
    _print(options, status, plain.status_lines(status, paint, options.all))
    if status["counts"]["stale"] and not options.json:
        print(paint("dim", "Stale checks wait to be asked for: eb-client run --stale"))
    if names := status.get("environment_differs"):
        _warn(
            f"Checks run in the daemon's environment, which differs from yours in "
            f"{wording.some(names, 5)}. To use yours: {daemon_command('restart', root)}"
        )
    return _exit_status(status)


def _exit_status(status: Message) -> int:
    return {"BROKEN": 2, "NO CHECKS": 2, "RUNNING": 3, "PASS": 0}.get(wording.headline(status), 1)


def _explain(argv: list[str]) -> int:
    parser = _one_check_parser("explain", "Show why a check last ran and what it depends on.")
    parser.add_argument("--all", action="store_true", help="also list searches for modules")
    options = parser.parse_args(argv)
    result = _ask(options, "explain", check=options.check)
    paint = plain.paint_for(sys.stdout)
    _print(options, result, plain.explanation_lines(result, paint, options.all))
    return 0


def _output(argv: list[str]) -> int:
    options = _one_check_parser("output", "Show what a check last printed.").parse_args(argv)
    result = _ask(options, "output", check=options.check)
    _print(options, result, plain.output_lines(result, plain.paint_for(sys.stdout)))
    return 0


def _history(argv: list[str]) -> int:
    options = _one_check_parser("history", "Show a check's changes of status.").parse_args(argv)
    result = _ask(options, "history", check=options.check)
    _print(options, result, plain.history_lines(result, plain.paint_for(sys.stdout)))
    return 0


def _one_check_parser(command: str, description: str) -> ArgumentParser:
    parser = parser_for(command, description)
    parser.add_argument("check", metavar="ID")
    parser.add_argument("--json", action="store_true", help="print the answer as one line of JSON")
    return parser


def _affected(argv: list[str]) -> int:
    parser = parser_for("affected", "Show which checks an edit would run or make stale.")
    parser.add_argument("paths", metavar="PATH", nargs="+", help="relative to --cwd, if given")
    parser.add_argument("--json", action="store_true", help="print the answer as one line of JSON")
    options = parser.parse_intermixed_args(argv)
    project_root(options)
    start = os.path.realpath(options.cwd or ".")
    paths = [os.path.normpath(os.path.join(start, path)) for path in options.paths]
    result = _ask(options, "affected", paths=paths)
    _print(options, result, plain.affected_lines(result, plain.paint_for(sys.stdout)))
    return 0


def _socket(argv: list[str]) -> int:
    options = parser_for("socket", "Print where the daemon listens, or would.").parse_args(argv)
    root = project_root(options)
    try:
        with Connection.open(root) as connection:
            path = connection.socket_path
    except NoDaemon:
        path = locate.socket_path(root)
        try:
            locate.require_private(os.path.dirname(path))
        except locate.UnsafeSocketFolder as error:
            raise NoDaemon(str(error)) from None
        except OSError:
            pass  # The daemon creates the folder.
    print(path)
    return 0


def _ask(options: Namespace, op: str, **arguments: object) -> Message:
    with connect(project_root(options)) as connection:
        _warn(connection.version_warning())
        return connection.call(op, **arguments)


def _print(options: Namespace, result: Message, lines: Iterable[str]) -> None:
    print(json.dumps(result) if options.json else "\n".join(lines), flush=True)


def _warn(message: str | None) -> None:
    if message:
        print(f"eb-client: {message}", file=sys.stderr)
