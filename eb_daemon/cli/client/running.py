"""`eb-client run` and `eb-client cancel`."""

from __future__ import annotations

import argparse
import os
import sys
from contextlib import suppress

from eb_daemon.cli.client.checks import report, selecting_parser
from eb_daemon.cli.client.options import (
    add_case,
    add_json,
    connect,
    parser_for,
    print_result,
    project_root,
)
from eb_daemon.cli.client.progress import RunProgress
from eb_daemon.client import plain, wording
from eb_daemon.client.batches import batch_lines, plan_lines
from eb_daemon.client.cases import case_lines
from eb_daemon.client.connection import Connection, NoDaemon, Refused
from eb_daemon.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from eb_daemon.client.messages import RunRequest, Status

_CANCEL_SECONDS = 10
_MAX_LIMIT = 10**9


def main(command: str, argv: list[str]) -> int:
    return _run(argv) if command == "run" else _cancel(argv)


def _run(argv: list[str]) -> int:
    parser = selecting_parser(
        "run", "Run checks again and wait. With no choice: all but the manual ones."
    )
    add = parser.add_argument
    add("--stale", action="store_true", help="the checks and cases that are stale")
    add("--failed", action="store_true", help="the checks and cases that failed or errored")
    add("--dry-run", action="store_true", help="show what would run, why, and what it last took")
    add("--max-runs", metavar="N", type=_count, help="make N runs at most; each case is one")
    add("--max-cost", metavar="USD", type=_dollars, help="start no judge that would not fit in USD")
    options = _parse(parser, argv)
    request: RunRequest = {
        "checks": options.checks,
        "tags": options.tags,
        "case": options.case,
        "stale": options.stale,
        "failed": options.failed,
        "max_runs": options.max_runs,
        "max_cost_usd": options.max_cost,
    }
    if options.dry_run:
        with connect(project_root(options), options.start) as connection:
            plan = connection.call("plan", **request)
        lines = plan_lines(plan, plain.paint_for(sys.stdout))
        print_result(options, plan, lines)
        return 2 if plan["problems"] else 0
    request["timeout_seconds"], request["environment"] = options.timeout, dict(os.environ)
    return report(options, lambda connection: _run_and_follow(connection, request))


def _run_and_follow(connection: Connection, request: RunRequest) -> Status:
    name = request["batch"] = os.urandom(8).hex()
    with RunProgress(connection, request, sys.stderr) as progress:
        try:
            status = connection.call("run", **request)
        except KeyboardInterrupt:
            progress.say(_cancel_batch(connection.root, name))
            raise
    for line in batch_lines(status["batch"]):
        progress.say(line)
    if (case := request["case"]) is not None:
        # The check's verdict may say nothing of it.
        (check_id,) = request["checks"] or ()
        for found in connection.call("cases", check=check_id, case=case)["cases"]:
            progress.say("\n".join(case_lines(found, plain.paint_for(sys.stderr))))
    return status


def _parse(parser: argparse.ArgumentParser, argv: list[str]) -> argparse.Namespace:
    options = parser.parse_intermixed_args(add_case(parser, argv, "only this case of the check"))
    options.checks = list(dict.fromkeys(options.checks))
    if options.case is not None and len(options.checks) != 1:
        parser.error("a case is of one check, so --case needs exactly one ID")
    return options


def _cancel_batch(root: str, name: str) -> str:
    """On a new connection, since the interrupt may have come in the middle of a message."""
    with suppress(NoDaemon, Refused), Connection.open(root, _CANCEL_SECONDS) as connection:
        return _cancelled(connection.call("cancel", batch=name)["cancelled"])
    return "The runs could not be cancelled. `eb-daemon stop` ends them."


def _cancel(argv: list[str]) -> int:
    parser = parser_for("cancel", "End runs that are queued or under way. With no choice: all.")
    add = parser.add_argument
    add("checks", metavar="ID", nargs="*", default=[], help="only these checks")
    add("--tag", dest="tags", metavar="T", action="append", default=[], help="only checks with it")
    add_json(parser)
    options = _parse(parser, argv)
    case = options.case
    with connect(project_root(options)) as connection:
        result = connection.call("cancel", checks=options.checks, tags=options.tags, case=case)
    line = _cancelled(result["cancelled"])
    if case is not None and result["cancelled"]:
        line += f", for the case {printable(case)}"
    print_result(options, result, [line])
    return 0


def _cancelled(check_ids: list[str]) -> str:
    if not check_ids:
        return "There was nothing to cancel."
    return f"Cancelled {wording.plural(len(check_ids), 'run')}: {wording.some(check_ids, 5)}"


def _count(text: str) -> int:
    with suppress(ValueError):
        if 0 <= int(text) <= _MAX_LIMIT:
            return int(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of runs, such as 5")


def _dollars(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (amount := float(text.removeprefix("$"))) <= _MAX_LIMIT:
            return amount
    raise argparse.ArgumentTypeError(f"{text!r} is not an amount of dollars, such as 2.50")
