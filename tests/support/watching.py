"""Ways to see what a daemon's checks do."""

import itertools
import os
import threading
from contextlib import contextmanager, suppress

from tests.support.daemon import eventually


def outcome(daemon, check_id="c"):
    verdict = daemon.verdict(check_id)
    assert verdict["state"] == "current", verdict
    return verdict["status"]


def start_times(daemon):
    return {verdict["check_id"]: verdict["started_at"] for verdict in daemon.status()["checks"]}


def rerun_by(daemon, edit):
    """The ids of the checks that `edit` causes to run."""
    before = start_times(daemon)
    edit()
    return {check_id for check_id, at in start_times(daemon).items() if at != before.get(check_id)}


@contextmanager
def meanwhile(action, every=0.01):
    """Calls `action` with 0, 1, 2 and so on in another thread."""
    done = threading.Event()

    def repeat():
        for number in itertools.count():
            action(number)
            if done.wait(every):
                return

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


class Tally:
    """Counts a script's runs in a file outside the project. Appending makes it no input."""

    def __init__(self, folder, name="tally"):
        self._path = folder / name
        self._path.touch()
        self.line = f"open({str(self._path)!r}, 'ab', 0).write(b'.')"

    @property
    def runs(self):
        return self._path.stat().st_size


class Gate:
    """Holds a script at a line until the test lets it through. A FIFO's content is no input."""

    def __init__(self, folder, name="gate"):
        self._path = folder / name
        os.mkfifo(self._path)
        self.quoted = repr(str(self._path))
        self.line = f"open({self.quoted}).read()"
        self._descriptor = None

    def await_arrival(self):
        def opened():
            try:
                self._descriptor = os.open(self._path, os.O_WRONLY | os.O_NONBLOCK)
            except OSError:
                return False
            return True

        eventually(opened)

    def release(self):
        os.close(self._descriptor)

    def let_through_until(self, condition):
        def attempt():
            with suppress(OSError):
                os.close(os.open(self._path, os.O_WRONLY | os.O_NONBLOCK))
            return condition()

        return eventually(attempt)
