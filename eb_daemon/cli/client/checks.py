"""The `eb-client` commands that ask the daemon one thing about checks and print the answer."""

from __future__ import annotations

import os
import sys

from eb_daemon import paths
from eb_daemon.cli.client.options import (
    DEFAULT_BASELINE,
    add_case,
    add_json,
    add_start,
    connect,
    parser_for,
    print_result,
    project_root,
    seconds,
)
from eb_daemon.client import plain, wording
from eb_daemon.client.connection import Connection, NoAnswer, NoDaemon, Refused, daemon_command
from eb_daemon.client.overall import EXIT_NO_DAEMON, EXIT_PENDING, exit_status, overall
from eb_daemon.client.tags import tag_warning

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace
    from collections.abc import Callable

    from eb_daemon.client.messages import Status, StatusRequest

_EXIT_STATUSES = """\
exit status, the first that applies:
  4  no daemon
  2  wrong usage, an unknown check or baseline, no checks, or a problem of severity error
  3  a selected check is still queued or running
  1  the checks do not pass; with --since, one got worse
  0  the checks pass"""

_GRACE_SECONDS = 5
"""The daemon keeps `--timeout` itself. Past this much more, it is stuck."""
_PROMPT_SECONDS = 2
_ONE_CASE = "this case of it (default: one that fails, waits or ran last)"


def main(command: str, argv: list[str]) -> int:
    return {
        "status": _status,
        "baseline": _baseline,
        "explain": _explain,
        "output": _output,
        "history": _history,
        "affected": _affected,
        "socket": _socket,
    }[command](argv)


def _status(argv: list[str]) -> int:
    parser = selecting_parser("status", "Show the verdicts, as of every write made so far.")
    parser.add_argument("--wait", action="store_true", help="wait until no check is pending")
    parser.add_argument("--short", action="store_true", help="counts alone, for a shell prompt")
    parser.add_argument(
        "--since",
        metavar="NAME",
        nargs="?",
        const=DEFAULT_BASELINE,
        help="only what is new since that baseline counts",
    )
    options = parser.parse_intermixed_args(argv)
    if options.short and (options.json or options.since is not None):
        parser.error("--short cannot be combined with --json or --since")
    request: StatusRequest = {
        "checks": options.checks,
        "tags": options.tags,
        "timeout_seconds": options.timeout,
        "wait": options.wait or options.timeout is not None,
        "environment": dict(os.environ),
    }
    if options.short:
        return _short_status(options, request)
    if options.since is not None:
        request["since"] = options.since

    def status(connection: Connection) -> Status:
        is_watched = request["wait"] and sys.stderr.isatty()
        answer = (
            _follow(connection, request) if is_watched else connection.call("status", **request)
        )
        if "since" in request and "since" not in answer:
            restart = daemon_command("restart", connection.root)
            message = f"This daemon is too old for baselines. Replace it with: {restart}"
            raise Refused("unknown_baseline", message)
        return answer

    return report(options, status)


def _follow(connection: Connection, request: StatusRequest) -> Status:
    from eb_daemon.cli.client.progress import RunProgress

    with RunProgress(connection, request, sys.stderr) as progress:
        progress.catch_up()
        return connection.call("status", **request)


def _short_status(options: Namespace, request: StatusRequest) -> int:
    timeout = _reply_timeout(options) if request["wait"] else _PROMPT_SECONDS
    try:
        with connect(project_root(options), options.start, timeout) as connection:
            status = connection.call("status", **request)
            _warn(tag_warning(connection, options.tags, status))
    except NoDaemon as error:
        # A prompt runs this in every folder, and most have no daemon.
        return EXIT_PENDING if isinstance(error, NoAnswer) else EXIT_NO_DAEMON
    print(plain.short_line(status, plain.paint_for(sys.stdout)))
    return exit_status(status)


def selecting_parser(command: str, description: str) -> ArgumentParser:
    parser = parser_for(command, description)
    parser.usage = "%(prog)s [ID ...] [options]"  # Else intermixed parsing composes one each time.
    parser.epilog = _EXIT_STATUSES
    parser.add_argument("checks", metavar="ID", nargs="*", default=[], help="only these checks")
    parser.add_argument(
        "--tag", dest="tags", metavar="T", action="append", default=[], help="only checks with it"
    )
    parser.add_argument("--timeout", metavar="S", type=seconds, help="wait, for S seconds at most")
    parser.add_argument("--all", action="store_true", help="list every check and location")
    add_json(parser, "status")
    add_start(parser)
    return parser


def _reply_timeout(options: Namespace) -> float | None:
    return None if options.timeout is None else options.timeout + _GRACE_SECONDS


def report(options: Namespace, get_status: Callable[[Connection], Status]) -> int:
    root = project_root(options)
    try:
        with connect(root, options.start, _reply_timeout(options)) as connection:
            status = get_status(connection)
            _warn(tag_warning(connection, options.tags, status))
    except NoAnswer as error:
        _warn(str(error))
        return EXIT_PENDING
    paint = plain.paint_for(sys.stdout)
    if "since" in status:
        from eb_daemon.client.comparison import comparison_lines

        print_result(options, status, comparison_lines(status, paint, options.all))
    else:
        print_result(options, status, plain.status_lines(status, paint, options.all))
    names = status.get("environment_differs")
    is_advised = not (options.json or "since" in status or names or overall(status) == "broken")
    if status["counts"]["stale"] and is_advised:
        print(paint("dim", "Stale checks wait for a manual run: eb-client run --stale"))
    if names:
        _warn(
            f"Some verdicts do not hold for you: the daemon's environment differs from yours in "
            f"{wording.some(names, 5)}. To use yours: {daemon_command('restart', root)}"
        )
    return exit_status(status)


def _baseline(argv: list[str]) -> int:
    parser = parser_for("baseline", "Remember the verdicts and definitions, for status --since.")
    parser.add_argument("name", metavar="NAME", nargs="?", default=DEFAULT_BASELINE)
    add_json(parser)
    add_start(parser)
    options = parser.parse_args(argv)
    with connect(project_root(options), options.start) as connection:
        taken = connection.call("baseline", name=options.name)
    from eb_daemon.client.comparison import taken_line

    print_result(options, taken, [taken_line(taken)])
    return 0


def _explain(argv: list[str]) -> int:
    from eb_daemon.client.explanation import explanation_lines

    parser = _one_check_parser("explain", "Show why a check last ran and what it depends on.")
    parser.add_argument("--all", action="store_true", help="list every input, one to a line")
    options = parser.parse_args(add_case(parser, argv, _ONE_CASE))
    with connect(project_root(options)) as connection:
        result = connection.call("explain", check=options.check, case=options.case)
    paint = plain.paint_for(sys.stdout)
    print_result(options, result, explanation_lines(result, paint, options.all))
    return 0


def _output(argv: list[str]) -> int:
    parser = _one_check_parser("output", "Show what a check last printed.")
    options = parser.parse_args(add_case(parser, argv, _ONE_CASE))
    with connect(project_root(options)) as connection:
        result = connection.call("output", check=options.check, case=options.case)
    print_result(options, result, plain.output_lines(result, plain.paint_for(sys.stdout)))
    return 0


def _history(argv: list[str]) -> int:
    options = _one_check_parser("history", "Show a check's changes of status.").parse_args(argv)
    with connect(project_root(options)) as connection:
        result = connection.call("history", check=options.check)
    print_result(options, result, plain.history_lines(result, plain.paint_for(sys.stdout)))
    return 0


def _one_check_parser(command: str, description: str) -> ArgumentParser:
    parser = parser_for(command, description)
    parser.add_argument("check", metavar="ID")
    add_json(parser)
    return parser


def _affected(argv: list[str]) -> int:
    parser = parser_for("affected", "Show which checks an edit would run or make stale.")
    parser.add_argument("paths", metavar="PATH", nargs="+", help="relative to --cwd, if given")
    add_json(parser)
    options = parser.parse_intermixed_args(argv)
    project_root(options)
    start = os.path.realpath(options.cwd or ".")
    paths = [os.path.normpath(os.path.join(start, path)) for path in options.paths]
    with connect(project_root(options)) as connection:
        result = connection.call("affected", paths=paths)
    print_result(options, result, plain.affected_lines(result, plain.paint_for(sys.stdout)))
    return 0


def _socket(argv: list[str]) -> int:
    options = parser_for("socket", "Print where the daemon listens, or would.").parse_args(argv)
    root = project_root(options)
    try:
        with Connection.open(root) as connection:
            path = connection.socket_path
    except NoDaemon:
        path = paths.socket_path(root)
        try:
            paths.require_private(os.path.dirname(path))
        except paths.UnsafeSocketFolder as error:
            raise NoDaemon(str(error)) from None
        except OSError:
            pass  # The daemon creates the folder.
    print(path)
    return 0


def _warn(message: str | None) -> None:
    if message:
        print(f"eb-client: {message}", file=sys.stderr)
