"""A raw client of a real daemon. It shares no code with ours, so it holds us to the protocol."""

import json
import socket
import time
from contextlib import suppress

import psutil

PATIENCE = 90


class ErrorReply(Exception):
    def __init__(self, code, message):
        super().__init__(f"{code}: {message}")
        self.code, self.message = code, message


class Line:
    """One connection."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE)
        self._file = self.socket.makefile("rb")
        try:
            self.socket.connect(path)
        except OSError:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self._file.close()
        self.socket.close()

    def send(self, **request):
        self.socket.sendall(json.dumps(request).encode() + b"\n")

    def receive(self):
        """The next message, or None once the daemon has hung up."""
        line = self._file.readline()
        return json.loads(line) if line else None

    def call(self, op, /, **arguments):
        self.send(op=op, **arguments)
        reply = self.receive()
        assert reply is not None, "the daemon hung up"
        if not reply["ok"]:
            raise ErrorReply(**reply["error"])
        return reply["result"]


class Subscription(Line):
    def __init__(self, path, **arguments):
        super().__init__(path)
        self.status = self.call("subscribe", **arguments)
        self.events = []

    def until(self, predicate):
        while True:
            event = self.receive()
            assert event is not None, f"the daemon hung up after {self.events[-5:]}"
            self.events.append(event)
            if predicate(event):
                return event

    def until_verdict(self, check_id, **fields):
        """The next verdict of the check that has these fields; `state` defaults to `current`."""
        wanted = {"check_id": check_id, "state": "current", **fields}.items()
        return self.until(lambda event: wanted <= event.get("verdict", {}).items())["verdict"]


class Daemon:
    def __init__(self, path):
        self.socket = path
        self.pid = self.call("hello")["pid"]
        self.process = psutil.Process(self.pid)
        self._lines = []

    def connect(self):
        self._lines.append(Line(self.socket))
        return self._lines[-1]

    def subscribe(self, **arguments):
        self._lines.append(Subscription(self.socket, **arguments))
        return self._lines[-1]

    def call(self, op, /, **arguments):
        with Line(self.socket) as line:
            return line.call(op, **arguments)

    def status(self, **arguments):
        return self.call("status", **{"wait": True, **arguments})

    def verdict(self, check_id):
        return self.status(checks=[check_id])["checks"][0]

    def cases(self, check_id, **arguments):
        """By id, once the check has settled."""
        self.verdict(check_id)
        listed = self.call("cases", check=check_id, **arguments)["cases"]
        return {case["id"]: case for case in listed}

    def stop(self):
        self.call("stop")
        await_exit(self.process)

    def kill(self):
        self.process.kill()
        await_exit(self.process)

    def close(self):
        for line in self._lines:
            line.close()
        if is_alive(self.process):
            with suppress(psutil.NoSuchProcess):
                self.process.resume()
                self.process.terminate()
            try:
                await_exit(self.process, 20)
            except AssertionError:
                self.process.kill()
                raise


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def await_exit(process, patience=PATIENCE):
    eventually(lambda: not is_alive(process), patience)


def eventually(condition, patience=PATIENCE, every=0.01):
    """For what raises no event that we could wait on."""
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(every)
    return result
