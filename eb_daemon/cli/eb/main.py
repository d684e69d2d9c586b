"""`eb`: run, list and validate a project's checks once, with eval-banana's flags."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from eb_daemon import __version__

_EXIT_STATUSES = (
    "Exit status: 0 passed; 1 failed, no checks to run, or a fault in a check file or the config; "
    "2 wrong usage."
)
# Imported on use, so that `eb list` does not pay for what runs checks.
_HANDLERS = {
    "add": ("add", "add"),
    "init": ("init", "init"),
    "schema": ("init", "schema"),
    "setup": ("setup", "setup"),
    "list": ("inspect", "list_checks"),
    "validate": ("inspect", "validate"),
    "run": ("run", "run"),
    "cache": ("cache", "cache"),
}


def main(argv: Sequence[str] | None = None) -> int:
    options = _parse(sys.argv[1:] if argv is None else argv)
    module, function = _HANDLERS[options.command]
    try:
        status: int = getattr(import_module(f"eb_daemon.cli.eb.{module}"), function)(options)
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        from eb_daemon.cli.eb.console import Console, os_problem

        Console(options).problems([os_problem(error)])
        return 1
    return status


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    called = os.path.basename(sys.argv[0])
    parser = argparse.ArgumentParser(
        prog=called if called == "eval-banana" else "eb",
        description="Run a project's eval checks once. To keep them running, see eb-daemon.",
        epilog=_EXIT_STATUSES,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"eb-daemon {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=summary, description=summary, allow_abbrev=False, usage="%(prog)s [options]"
        )

    add = command("add", "Write checks for the tools that the project has, or for one command.")
    add.usage = '%(prog)s [ID "COMMAND"] [--dry-run] [--cwd DIR]'
    add.add_argument("id", nargs="?", metavar="ID", help="the check's name")
    add.add_argument("line", nargs="?", metavar="COMMAND", help="what it runs, in quotes")
    add.add_argument("--dry-run", action="store_true", help="show the checks, and write nothing")
    add.add_argument("--cwd", default=".", metavar="DIR", help="as if started in this folder")
    init = command("init", "Write a commented .eval-banana/config.toml in this folder.")
    init.add_argument("--force", action="store_true", help="replace an existing config")
    setup = command("setup", "Add the hooks, the MCP server and a skill for a coding agent.")
    setup.usage = None
    setup.add_argument("agent", choices=("claude", "codex", "gemini", "cursor"))
    setup.add_argument("--dry-run", action="store_true", help="show the change, and write nothing")
    setup.add_argument("--cwd", default=".", metavar="DIR", help="look for the project from here")
    listing = command("list", "Print each check's id, type, description and path.")
    _add_project_flags(listing)
    _add_tag_flag(listing)
    validate = command("validate", "Report the problems in check files and config. Runs nothing.")
    _add_project_flags(validate)
    validate.add_argument("--harness-agent", metavar="NAME", help="the agent that judges would use")
    run = command("run", "Run the checks and write a report.")
    run.epilog = f"{_EXIT_STATUSES} With --since, only what got worse has failed."
    _add_project_flags(run)
    _add_run_flags(run)
    cache = command("cache", "Show or drop stored results.")
    cache.usage = "%(prog)s {info,forget,clear} [options]"
    _add_cache_actions(cache)
    command("schema", "Print the JSON Schema of check files.")

    options, strangers = parser.parse_known_args(_attach_dashed_values(argv))
    if options.command == "add" and options.id is not None and (strangers or options.line is None):
        add.error('give an id and then the command in quotes, as in: eb add lint "ruff check ."')
    if strangers:
        commands.choices[options.command].error(f"unrecognized arguments: {' '.join(strangers)}")
    for name in ("cwd", "check_dir", "since"):  # As an unset variable leaves them.
        if vars(options).get(name) == "":
            commands.choices[options.command].error(f"--{name.replace('_', '-')} must not be empty")
    if options.command == "run":
        if options.flat_output and options.output_dir is None:
            run.error("--flat-output needs --output-dir")
        if options.case and len(set(options.check_id)) != 1:
            run.error("a case is of one check, so --case needs exactly one --check-id")
        for pair in options.provenance_field if options.result_out is not None else ():
            if pair.find("=") < 1:
                run.error(f"--provenance-field must be KEY=VALUE, not {pair!r}")
    return options


def _attach_dashed_values(argv: Sequence[str]) -> list[str]:
    """Ids and tags may begin with a dash, which argparse would take for a flag."""
    free_text = ("--check-id", "--case", "--tag", "--provenance-attempt", "--provenance-field")
    joined: list[str] = []
    for word in argv:
        if joined and joined[-1] in free_text and word[:1] == "-" and word[:2] != "--":
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _add_project_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--cwd", default=".", metavar="DIR", help="look for the project from this folder")
    add("--check-dir", metavar="DIR", help="take checks from this folder only (from the root)")
    add("--no-project-config", action="store_true", help="read no config; --cwd is the root")
    add("--verbose", action="store_true", help="say what was loaded, and show failures' output")


def _add_cache_actions(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(
        dest="action", required=True, metavar="ACTION", prog=parser.prog
    )
    for name, summary in {
        "info": "Say where judges' verdicts are stored, and how many there are.",
        "forget": "Drop every result of these checks, so that they have to run again.",
        "clear": "Empty this machine's store, and drop this checkout's results.",
    }.items():
        action = actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        _add_project_flags(action)
        if name == "forget":
            action.add_argument("check_id", nargs="+", metavar="ID")


def _add_tag_flag(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--tag", action="append", default=[], help="only checks with this tag (repeatable: any of)"
    )


def _add_run_flags(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_argument_group("which checks")
    choice.add_argument(
        "--check-id",
        action="append",
        default=[],
        metavar="ID",
        help="only this check, even if other files are broken (repeatable)",
    )
    choice.add_argument(
        "--case",
        action="append",
        default=[],
        metavar="ID",
        help="only this case of the check that --check-id names (repeatable)",
    )
    _add_tag_flag(choice)
    choice.add_argument("--shard", type=_shard, metavar="K/N", help="only the Kth of N equal parts")

    add = parser.add_argument_group("how they run").add_argument
    add("--cached", action="store_true", help="reuse verdicts whose inputs have not changed")
    add("--pass-threshold", type=float, metavar="0..1", help="the share that must pass")
    add("--max-parallel-checks", type=_positive, metavar="N", help="how many run at once")
    add("--harness-agent", metavar="NAME", help="the agent that runs judges")
    add("--harness-model", metavar="NAME", help="its model")
    add("--harness-reasoning-effort", metavar="LEVEL", help="its reasoning effort")
    add("--harness-timeout-seconds", type=_positive, metavar="N", help="each judge's time limit")

    add = parser.add_argument_group("what counts").add_argument
    add("--since", metavar="REPORT", help="fail only for what got worse since this report.json")

    add = parser.add_argument_group("what is written").add_argument
    add("--output-dir", metavar="DIR", help="where each run gets a folder (from the root)")
    add("--flat-output", action="store_true", help="write straight into an empty --output-dir")
    add("--junit", metavar="FILE", help="also write JUnit XML")
    add("--result-out", metavar="FILE", help="also write the result document")
    add("--result-format", choices=("md", "json"), default="md", help="its format (default: md)")
    add("--provenance-attempt", metavar="TEXT", help="recorded in the result document")
    add("--provenance-field", action="append", default=[], metavar="K=V", help="the same, by name")


def _positive(text: str) -> int:
    try:
        if (number := int(text)) >= 1:
            return number
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"must be a whole number of 1 or more, not {text!r}")


def _shard(text: str) -> tuple[int, int]:
    try:
        part, parts = map(int, text.split("/"))
        if 1 <= part <= parts:
            return part, parts
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"must be K/N with K from 1 to N, such as 2/4, not {text!r}")


if __name__ == "__main__":
    sys.exit(main())
