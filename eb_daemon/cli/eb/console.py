"""What `eb` prints. Results go to standard output; progress and problems to standard error."""

import io
import os
import sys
from argparse import Namespace
from collections.abc import Iterable
from typing import TextIO

from eb_daemon.client.plain import paint_for
from eb_daemon.client.status_line import StatusLine
from eb_daemon.model.problem import Problem
from eb_daemon.text import printable


def os_problem(error: OSError) -> Problem:
    name = error.filename2 or error.filename
    cause = error.strerror or str(error)
    return Problem("error", f"Cannot use {name}: {cause}." if name else f"{cause}.")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


class Console:
    """Takes lines that are already safe for a terminal, and keeps them safe for a CI log."""

    def __init__(self, options: Namespace) -> None:
        self.verbose: bool = getattr(options, "verbose", False)
        self.on_github = os.environ.get("GITHUB_ACTIONS") == "true"
        self._out, self._err = _usable(sys.stdout), _usable(sys.stderr)
        self.paint_out, self.paint_err = paint_for(self._out), paint_for(self._err)
        self.status = StatusLine(self._err)

    def result(self, line: str = "") -> None:
        self.verbatim(self._inert(line))

    def verbatim(self, line: str) -> None:
        self._write(self._out, f"{line}\n")

    def note(self, line: str) -> None:
        self._write(self._err, f"{self._inert(line)}\n")

    def problems(self, problems: Iterable[Problem]) -> None:
        for problem in problems:
            parts = (problem.path, problem.line, problem.column)
            place = printable(":".join(str(part) for part in parts if part))
            label = self.paint_err(problem.severity, problem.severity)
            self.note(f"{place}: {label}: {printable(problem.message)}".removeprefix(": "))

    def _inert(self, line: str) -> str:
        """GitHub's runner obeys a line that begins with `::`, or holds `##[` anywhere."""
        if not self.on_github:
            return line
        line = line.replace("##[", "## [")
        return f"|{line}" if line.lstrip().startswith("::") else line

    def _write(self, stream: TextIO, text: str) -> None:
        self.status.erase()
        try:
            stream.write(text)
            stream.flush()
        except OSError as error:
            # `eb run | head` still has a report to write and an exit status to give.
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), stream.fileno())
            if stream is self._out and not isinstance(error, BrokenPipeError):
                raise


def _usable(stream: TextIO | None) -> TextIO:
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")
    return stream or io.StringIO()
