"""`eb-client`: picks the command, and turns what can go wrong into a message and an exit status."""

import gc
import os
import sys

from eb_daemon import __version__
from eb_daemon.client.connection import NoDaemon, Refused
from eb_daemon.client.overall import EXIT_INVALID, EXIT_NO_DAEMON
from eb_daemon.text import did_you_mean, printable_lines

_ASK = "eb_daemon.cli.client.checks"
_RUN = "eb_daemon.cli.client.running"
_FOLLOW = "eb_daemon.cli.client.frontends"
_RUNS = "eb_daemon.cli.client.runs"

# Only the chosen command's module is imported, and only its parser is built.
_COMMANDS = {
    "status": (_ASK, "Show the verdicts, failures first"),
    "cases": ("eb_daemon.cli.client.cases", "List a check's cases, failures first"),
    "watch": (_FOLLOW, "Follow the verdicts as they change"),
    "run": (_RUN, "Run checks again, whatever the cache says"),
    "cancel": (_RUN, "End runs that are queued or under way"),
    "baseline": (_ASK, "Remember the verdicts, for status --since"),
    "explain": (_ASK, "Show why a check last ran and what it depends on"),
    "output": (_ASK, "Show what a check printed"),
    "history": (_ASK, "Show a check's recent changes of status"),
    "affected": (_ASK, "Show which checks an edit would run or make stale"),
    "submit": (_RUNS, "Record agent runs and judge them by their rules"),
    "runs": (_RUNS, "List recorded agent runs"),
    "incidents": (_RUNS, "List incidents in agent runs"),
    "stats": (_RUNS, "Show pass rates and costs of agent runs"),
    "web": (_FOLLOW, "Serve the dashboard"),
    "lsp": (_FOLLOW, "Serve diagnostics to an editor"),
    "mcp": (_FOLLOW, "Serve verdicts to a coding agent"),
    "hook": (_FOLLOW, "Hold a coding agent to what it broke"),
    "socket": (_ASK, "Print the path of the daemon's socket"),
}
_EXTRAS = {
    **dict.fromkeys(("textual", "rich"), "live"),
    **dict.fromkeys(("pygls", "lsprotocol"), "lsp"),
    **dict.fromkeys(("starlette", "uvicorn"), "web"),
}


def main() -> int:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        exit_status = _dispatch(sys.argv[1:])
        if not sys.stdout.closed:  # The language server closes it.
            sys.stdout.flush()
    except NoDaemon as error:
        return _fail(str(error), EXIT_NO_DAEMON)
    except Refused as error:
        return _fail(error.message, EXIT_INVALID)
    except ModuleNotFoundError as error:
        extra = _EXTRAS.get((error.name or "").partition(".")[0])
        if extra is None:
            raise
        from eb_daemon.extras import how_to_get

        return _fail(f"This needs {how_to_get(extra)}", EXIT_INVALID)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Else Python meets the closed pipe again when it flushes at exit, and says so.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    gc.freeze()  # Spares the collection at exit, which is about a tenth of a `status`.
    return exit_status


def _dispatch(argv: list[str]) -> int:
    if not argv:
        print(_help(), file=sys.stderr)
        return EXIT_INVALID
    command = argv[0]
    if command in ("-h", "--help", "help"):
        print(_help())
        return 0
    if command == "--version":
        print(f"eb-client {__version__}")
        return 0
    if command not in _COMMANDS:
        return _fail(f"No command '{command}'. {_advice(command)}", EXIT_INVALID)
    module = __import__(_COMMANDS[command][0], fromlist=["main"])
    exit_status: int = module.main(command, argv[1:])
    return exit_status


def _advice(command: str) -> str:
    if command in ("start", "stop", "restart", "doctor"):
        return f"Did you mean 'eb-daemon {command}'?"
    if command.startswith("-"):
        return "Options go after the command: eb-client status --cwd DIR"
    return did_you_mean(command, _COMMANDS, most=2) or "'eb-client --help' lists the commands."


def _help() -> str:
    commands = "".join(f"  {name:<11}{summary}\n" for name, (_, summary) in _COMMANDS.items())
    return (
        "usage: eb-client COMMAND [--cwd DIR] [options]\n\n"
        "Asks the project's daemon about its checks. 'eb-daemon start' starts the daemon.\n\n"
        f"commands:\n{commands}\n"
        "'eb-client COMMAND --help' lists a command's options."
    )


def _fail(message: str, exit_status: int) -> int:
    print(f"eb-client: {printable_lines(message)}", file=sys.stderr)
    return exit_status


if __name__ == "__main__":
    sys.exit(main())
