"""Runs a program on a pseudo-terminal and shows what a person would see there."""

import fcntl
import os
import re
import select
import struct
import subprocess
import termios
import time

import pyte


def _shows(text, wanted):
    return wanted.search(text) if isinstance(wanted, re.Pattern) else wanted in text


class Terminal:
    def __init__(self, argv, cwd, env, columns=110, rows=30):
        self.screen = pyte.Screen(columns, rows)
        self.raw = b""
        self._stream = pyte.ByteStream(self.screen)
        self._master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        env = {name: value for name, value in env.items() if name not in ("COLUMNS", "LINES")}
        self.process = subprocess.Popen(
            argv,
            cwd=cwd,
            env={**env, "TERM": "xterm-256color"},
            stdin=slave,
            stdout=slave,
            stderr=slave,
            start_new_session=True,
        )
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        self.hang_up()

    def hang_up(self):
        if self._master is not None:
            os.close(self._master)
            self._master = None

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display)

    def press(self, keys):
        os.write(self._master, keys.encode())

    def until(self, *present, without=()):
        """The screen, once it shows all of `present` and nothing of `without`.

        It may be half drawn, so name all that you will look at. Each is a text or a pattern.
        """
        deadline = time.monotonic() + 30
        while True:
            text = self.text
            if all(_shows(text, it) for it in present) and not any(
                _shows(text, it) for it in without
            ):
                return text
            assert self.read(deadline), f"Never saw {present} without {without}:\n{text}"

    def finish(self):
        deadline = time.monotonic() + 30
        while self.read(deadline):
            pass
        return self.process.wait(10)

    def colour_of(self, text):
        for row, line in enumerate(self.screen.display):
            if text in line:
                return self.screen.buffer[row][line.index(text)].fg
        raise AssertionError(f"{text!r} is not on the screen:\n{self.text}")

    def read(self, deadline):
        if not select.select([self._master], [], [], max(deadline - time.monotonic(), 0))[0]:
            return False
        try:
            chunk = os.read(self._master, 1 << 16)
        except OSError:
            return False
        self.raw += chunk
        self._stream.feed(chunk)
        return bool(chunk)
