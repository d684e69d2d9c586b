"""The options that `eb-client` commands share."""

from __future__ import annotations

import argparse
import json
import os
import sys

from eb_daemon import paths
from eb_daemon.client.connection import Connection, NoDaemon
from eb_daemon.text import encodable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable


class _Formatter(argparse.RawDescriptionHelpFormatter):
    """argparse builds a formatter for each option; without a width, that imports `shutil`."""

    def __init__(self, prog: str) -> None:
        super().__init__(prog, width=100)


DEFAULT_BASELINE = "default"


def parser_for(command: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        f"eb-client {command}", description=description, formatter_class=_Formatter
    )
    parser.add_argument(
        "--cwd", metavar="DIR", type=_folder, help="find the project from here (default: .)"
    )
    return parser


def add_start(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--start", action="store_true", help="start the daemon if none is running")


def add_case(parser: argparse.ArgumentParser, argv: list[str], meaning: str) -> list[str]:
    """Returns the arguments to parse: an id may begin with a dash, and is still no flag."""
    parser.add_argument("--case", metavar="CASE", type=encodable, help=meaning)
    if sum(word == "--case" or word.startswith("--case=") for word in argv) > 1:
        parser.error("--case takes one case, and can be given only once")
    words = iter(argv)
    return [
        f"{word}={value}" if word == "--case" and (value := next(words, None)) is not None else word
        for word in words
    ]


def add_json(parser: argparse.ArgumentParser, what: str = "answer") -> None:
    parser.add_argument("--json", action="store_true", help=f"print the {what} as one line of JSON")


def print_result(options: argparse.Namespace, result: object, lines: Iterable[str]) -> None:
    print(json.dumps(result) if options.json else "\n".join(lines), flush=True)


def seconds(text: str) -> float:
    try:
        if 0 <= float(text) <= 1e6:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds from 0 to 1000000")


def project_root(options: argparse.Namespace) -> str:
    try:
        return paths.find_root(options.cwd or os.getcwd())
    except FileNotFoundError:
        raise NoDaemon(
            "The current folder no longer exists. Name the project with --cwd."
        ) from None


def connect(root: str, start: bool = False, timeout: float | None = None) -> Connection:
    try:
        return Connection.open(root, timeout)
    except NoDaemon:
        if not start:
            raise
    import subprocess

    # -P, so that a module in the current folder cannot stand in for one of the daemon's.
    command = [sys.executable, "-P", "-m", "eb_daemon.cli.daemon", "start", "--cwd", root]
    started = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if started.returncode:
        raise NoDaemon(started.stderr.strip() or "The daemon did not start.")
    return Connection.open(root, timeout)


def _folder(path: str) -> str:
    if not os.path.isdir(path):
        raise argparse.ArgumentTypeError(f"{path!r} is not a folder")
    return path
