"""`eb-client submit`, `runs`, `incidents` and `stats`."""

import argparse
import json
import sys
from collections.abc import Callable, Iterable

from eb_daemon.cli import client_run_lines as wording
from eb_daemon.cli.client_options import add_start, connect, parser_for, project_root
from eb_daemon.cli.client_submit import NotText, parts, source_of
from eb_daemon.client.connection import Refused
from eb_daemon.client.plain import paint_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from eb_daemon.client.connection import Message


def main(command: str, argv: list[str]) -> int:
    description, add_options, act = _COMMANDS[command]
    parser = parser_for(command, description)
    parser.add_argument("--json", action="store_true", help="print the result as one line of JSON")
    add_start(parser)
    add_options(parser)
    options = parser.parse_args(argv)
    if command == "submit" and options.file == "-" and sys.stdin.isatty():
        parser.error("name a file, or pipe the runs in")
    return act(options)


def _submit_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", nargs="?", default="-", help="JSON or JSON Lines (default: stdin)"
    )
    parser.add_argument("--agent", metavar="NAME", help="file the runs under this agent")
    parser.add_argument("--strict", action="store_true", help="exit 1 unless every run passed")


def _submit(options: argparse.Namespace) -> int:
    piped = options.file == "-"
    name = "standard input" if piped else options.file
    try:
        with open(0 if piped else options.file, "rb", closefd=not piped) as stream:
            requests = list(parts(stream))
            source = None if piped else source_of(options.file, requests)
    except OSError as error:
        raise Refused("bad_request", f"Cannot read {name}: {error.strerror}.") from None
    except NotText as fault:
        raise Refused("bad_request", f"{name}: {fault}") from None
    runs: list[Message] = []
    with connect(project_root(options), options.start) as connection:
        for line, text in requests:
            try:
                runs += connection.call(
                    "submit", text=text, first_line=line, source=source, agent=options.agent
                )["runs"]
            except Refused as refusal:
                more = f" The {len(runs)} runs before line {line} were." if runs else ""
                if refusal.code == "too_large":
                    more += " Submit smaller files, or point a rule's `runs` at this one."
                raise Refused(refusal.code, f"{name}: {refusal.message}{more}") from None
    if not runs:
        raise Refused("bad_request", f"There are no runs in {name}.")
    _show(options, {"runs": runs}, wording.submitted_lines)
    return int(options.strict and any(run["badge"] != "passed" for run in runs))


def _agent_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--agent", metavar="NAME", help="only this agent")


def _runs_options(parser: argparse.ArgumentParser) -> None:
    _agent_option(parser)
    parser.add_argument("--badge", choices=("passed", "failed", "unchecked"), help="only these")
    parser.add_argument("--limit", metavar="N", type=int, default=50, help="(default: 50)")
    parser.add_argument("--offset", metavar="N", type=int, default=0, help="skip the newest N")


def _incidents_options(parser: argparse.ArgumentParser) -> None:
    _agent_option(parser)
    parser.add_argument("--state", choices=("open", "resolved"), help="only these")


def _asking(op: str, lines: "Lines", *arguments: str) -> Callable[[argparse.Namespace], int]:
    def ask(options: argparse.Namespace) -> int:
        with connect(project_root(options), options.start) as connection:
            result = connection.call(op, **{name: getattr(options, name) for name in arguments})
        _show(options, result, lines)
        return 0

    return ask


def _show(options: argparse.Namespace, result: "Message", lines: "Lines") -> None:
    print(json.dumps(result) if options.json else "\n".join(lines(result, paint_for(sys.stdout))))


Lines = Callable[["Message", Callable[[str, str], str]], Iterable[str]]

_COMMANDS = {
    "submit": (
        "Store run records or transcripts, and judge them by their agent's rules.",
        _submit_options,
        _submit,
    ),
    "runs": (
        "List runs, newest first, with the rules that they failed.",
        _runs_options,
        _asking("runs", wording.run_lines, "agent", "badge", "limit", "offset"),
    ),
    "incidents": (
        "List incidents, open ones first.",
        _incidents_options,
        _asking("incidents", wording.incident_lines, "agent", "state"),
    ),
    "stats": (
        "Show each agent's pass rates, scores and cost per successful run.",
        _agent_option,
        _asking("stats", wording.stats_lines, "agent"),
    ),
}
