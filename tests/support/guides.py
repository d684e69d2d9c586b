"""Follows a guide in docs/guides/ as its reader would, in one shell.

A `console` block is commands, each after `$ `, with excerpts of what they print. `…` stands for
any text. A command must exit with 0, unless it ends in `# exits with N`. Any other block is a
file, named by the last path in backticks in the paragraph before it.
"""

import os
import re
import shlex
import signal
import subprocess
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from tests.support.daemon import eventually
from tests.support.project import BIN
from tests.support.shown import REPOSITORY

AGENTS = ("claude", "codex", "cursor", "gemini", "grok", "opencode", "openhands", "pi")
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)


@dataclass(frozen=True)
class File:
    path: str
    text: str


@dataclass(frozen=True)
class Command:
    line: str
    status: int
    shown: tuple[str, ...]

    def is_shown_by(self, output):
        pieces = [piece.strip() for line in self.shown for piece in line.split("…")]
        at = 0
        for piece in pieces:
            if (at := output.find(piece, at)) < 0:
                return False
            at += len(piece)
        return True


def steps_of(guide):
    end = 0
    for block in _BLOCK.finditer(guide):
        paragraph, end = guide[end : block.start()].rstrip().split("\n\n")[-1], block.end()
        if block[1] == "console":
            yield from _commands(block[2])
        else:
            paths = re.findall(r"`([\w./-]+\.\w+)`", paragraph)
            assert paths, f"No file is named before this block:\n{block[0]}"
            yield File(paths[-1], block[2])


def _commands(block):
    before, *commands = re.split(r"(?m)^\$ ", block)
    assert not before, f"This output has no command:\n{before}"
    for command in commands:
        line, *shown = command.splitlines()
        status = re.search(r"# exits with (\d+)$", line)
        yield Command(line, int(status[1]) if status else 0, tuple(shown))


class Reader:
    """Starts in what passes for a clone of eb-daemon, with room for projects beside it."""

    def __init__(self, sandbox, folder):
        self._sandbox, self._folder = sandbox, folder
        self._cwd = folder / "eb-daemon"
        self._cwd.mkdir(parents=True)
        (self._cwd / "config").symlink_to(REPOSITORY / "config")
        self._count = 0

    def __enter__(self):
        path = os.pathsep.join([str(self._decoys()), str(BIN), self._sandbox.env["PATH"]])
        env = {**self._sandbox.env, "PATH": path, "GIT_CONFIG_GLOBAL": os.devnull}
        for role in ("AUTHOR", "COMMITTER"):
            env |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@example.invalid"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._shell = subprocess.Popen(
            ["bash"], cwd=self._cwd, env=env, start_new_session=True, **pipes
        )
        return self

    def __exit__(self, *exception):
        with ExitStack() as steps:
            for state in self._folder.glob("**/.eval-banana/state"):
                steps.callback(self._sandbox.cli, "eb-daemon", "stop", cwd=state.parents[1])
            steps.enter_context(self._shell)
            with suppress(ProcessLookupError):
                os.killpg(self._shell.pid, signal.SIGKILL)

    def follow(self, guide):
        for step in steps_of(guide):
            if isinstance(step, File):
                self._sandbox.write(self._cwd / step.path, step.text)
            else:
                self._run(step)
        assert not (self._folder / "agent-was-started").exists(), "It started a real agent."

    def _run(self, command):
        self._count += 1
        log = self._folder / f"output-{self._count}.txt"
        redirections = f"</dev/null >{shlex.quote(str(log))} 2>&1"
        script = f'{{ {command.line}\n}} {redirections}; echo "$? $PWD"'
        print(script, file=self._shell.stdin, flush=True)
        answer = self._shell.stdout.readline()
        assert answer, f"The shell ended at: $ {command.line}"
        status, cwd = answer.rstrip("\n").split(" ", 1)
        self._cwd = Path(cwd)
        if command.line.endswith("&"):
            eventually(lambda: command.is_shown_by(log.read_text()))
        output = log.read_text()
        seen = f"$ {command.line}\n{output}"
        print(seen)
        assert int(status) == command.status, f"It exited with {status}:\n{seen}"
        assert command.is_shown_by(output), f"The guide shows {command.shown}, but:\n{seen}"

    def _decoys(self):
        """These hide any real agent on this machine, which could spend money."""
        mark = shlex.quote(str(self._folder / "agent-was-started"))
        for agent in AGENTS:
            decoy = self._folder / "decoys" / agent
            self._sandbox.write(decoy, f"#!/bin/sh\ntouch {mark}\nexit 1\n").chmod(0o755)
        return self._folder / "decoys"
