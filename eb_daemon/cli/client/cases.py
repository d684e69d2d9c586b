"""`eb-client cases`."""

from __future__ import annotations

import os
import sys

from eb_daemon.cli.client.options import (
    DEFAULT_BASELINE,
    add_json,
    connect,
    parser_for,
    print_result,
    project_root,
)
from eb_daemon.client import cases, plain, wording
from eb_daemon.client.connection import Refused
from eb_daemon.client.overall import EXIT_FAILED, EXIT_PASSED, EXIT_PENDING

_EXIT_STATUSES = """\
exit status, the first that applies:
  4  no daemon
  2  wrong usage, an unknown check, or one that is not made of cases
  3  the check is still queued or running
  1  the check does not pass, or is stale
  0  the check passes"""


def main(command: str, argv: list[str]) -> int:
    parser = parser_for(command, "List a check's cases, failures first.")
    parser.epilog = _EXIT_STATUSES
    parser.add_argument("check", metavar="CHECK")
    add, changed = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("--failed", action="store_true", help="only those that failed or errored")
    add("--search", metavar="TEXT", help="only those with it in their id, reason, input or output")
    for way in ("worse", "better"):
        help_ = f"only those that got {way} since the baseline"
        changed(f"--{way}", dest="change", action="store_const", const=way, help=help_)
    add("--since", metavar="NAME", help=f"the baseline to compare with ({DEFAULT_BASELINE})")
    add("--details", action="store_true", help="with a row's input, expectation, output and grades")
    add_json(parser, "cases")
    options = parser.parse_args(argv)
    paint, name, failing = plain.paint_for(sys.stdout), options.check, None
    request = cases.request_for(name, failed=options.failed)
    request["search"], request["details"] = options.search, options.details
    request["change"] = options.change
    request["since"] = options.since or (DEFAULT_BASELINE if options.change else None)
    with connect(project_root(options)) as connection:
        listed = cases.every_case(connection, request)
        kept = list(listed) if options.json else []
        for case in listed:
            print(*cases.listed_lines(case, paint), sep="\n")
            if failing is None and case["status"] in ("failed", "error"):
                failing = case["id"]
        # Afterwards, since asking for the cases waits for their collection.
        status = connection.call("status", checks=[name], environment=dict(os.environ))
    (verdict,) = status["checks"]
    if why := cases.why_none(verdict):
        raise Refused("bad_request", why)
    hint = [] if failing is None else [paint("dim", cases.output_hint(name, failing))]
    result = {"check_id": name, "total": len(kept), "cases": kept}
    print_result(options, result, [*hint, cases.counts_line(verdict, paint)])
    if not status["settled"]:
        return EXIT_PENDING
    return EXIT_PASSED if wording.standing(verdict) == "passed" else EXIT_FAILED
