"""Runs a copy's tests, with pytest or under a daemon, and reads the log of what ran."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from eb_daemon import paths
from scripts.bench.harness import ENVIRONMENT, Daemon, daemon, write
from scripts.suites.projects import Copy

CHECK = "tests"
LOGGED = ("-p", "suite_log")
# Processor time is the tighter limit, as it does not grow on a busy machine.
_MAX_PROCESSOR_SECONDS, _MAX_SECONDS, _MAX_BYTES = 90, 240, 1 << 30
_MAX_CALIBRATION_SECONDS = 1200


class Entry(NamedTuple):
    """A line that `suite_log` wrote."""

    event: str
    test: str
    outcome: str
    seconds: float
    at: float


class Run(NamedTuple):
    exit_code: int
    """Negative if it was killed, as it is at a limit."""
    seconds: float
    log: list[Entry]
    output: str


@contextmanager
def _environment(copy: Copy) -> Iterator[dict[str, str]]:
    """The same in any terminal, since these suites look at its size and colours."""
    with tempfile.TemporaryDirectory(prefix="eb-suite-", ignore_cleanup_errors=True) as folder:
        Path(folder, "log").touch()
        yield {
            **{name: value for name, value in ENVIRONMENT.items() if name.startswith("EB_DAEMON_")},
            # Some tests start `python`.
            "PATH": f"{copy.python.parent}{os.pathsep}{ENVIRONMENT['PATH']}",
            "LANG": "C.UTF-8",
            "PYTHONHASHSEED": "0",
            "HOME": folder,
            "XDG_CACHE_HOME": f"{folder}/cache",
            "SUITE_LOG": f"{folder}/log",
        }


def read_log(path: Path, offset: int = 0) -> list[Entry]:
    lines = path.read_bytes()[offset:].split(b"\n")[:-1]
    return [Entry(*json.loads(line)) for line in lines]


def run_pytest(copy: Copy, *arguments: str, limited: bool = False) -> Run:
    with _environment(copy) as environment, tempfile.TemporaryFile() as output:
        began = time.perf_counter()
        process = subprocess.Popen(
            [copy.python, "-m", "pytest", *LOGGED, *arguments],
            cwd=copy.root,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,  # In a new session, Linux may schedule it regardless of our `nice`.
        )
        try:
            if limited:
                threading.Thread(target=_limit, args=[process.pid], daemon=True).start()
            exit_code, took = process.wait(), time.perf_counter() - began
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        output.seek(0)
        log = read_log(Path(environment["SUITE_LOG"]))
        return Run(exit_code, took, log, output.read().decode(errors="replace"))


def _limit(pid: int) -> None:
    deadline = time.monotonic() + _MAX_SECONDS
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        while (
            process.is_running()
            and time.monotonic() < deadline
            and sum(process.cpu_times()[:2]) < _MAX_PROCESSOR_SECONDS
            and process.memory_info().rss < _MAX_BYTES
        ):
            time.sleep(0.2)
        process.kill()


def statuses(log: list[Entry]) -> dict[str, str]:
    """By node id: the worst of each test's set-up, call and teardown."""
    return {
        entry.test: outcome
        for outcome in ("passed", "skipped", "failed")
        for entry in log
        if entry.outcome == outcome
    }


class Watched(NamedTuple):
    copy: Copy
    daemon: Daemon
    log: Path

    def add_check(self, *arguments: str) -> None:
        head = f"schema_version: 1\nid: {CHECK}\ntype: pytest\ndescription: The tests pass.\n"
        write(self.copy.root / "eval_checks/tests.yaml", f"{head}args: {json.dumps(arguments)}\n")

    def verdict(self) -> dict[str, Any]:
        status = self.daemon.settle()
        if not status["checks"]:
            sys.exit(f"The daemon has no check: {status['problems']}")
        verdict: dict[str, Any] = status["checks"][0]
        return verdict

    def cases(self) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []
        while page := self.daemon.call("cases", check=CHECK, limit=1000, offset=len(found))[
            "cases"
        ]:
            found += page
        return found

    def wait_for_calibration(self) -> None:
        deadline = time.monotonic() + _MAX_CALIBRATION_SECONDS
        while time.monotonic() < deadline:
            explanation = self.daemon.call("explain", check=CHECK)
            if explanation["state"] == "stale":
                sys.exit(f"The check went stale: {explanation['cause']}")
            calibration = explanation["calibration"]
            if calibration["state"] in ("done", "off"):
                return
            time.sleep(1)
        sys.exit(f"Calibration did not end: {calibration}")


@contextmanager
def watched(copy: Copy, *, strace: bool) -> Iterator[Watched]:
    """A daemon that has no check yet, and no stored result."""
    copy.remove(".eval-banana", "eval_checks")
    (copy.root / "eval_checks").mkdir()
    write(copy.root / paths.CONFIG, f"[daemon]\nstrace = {json.dumps(strace)}\n")
    with (
        _environment(copy) as environment,
        daemon(copy.root, environment=environment) as running,
    ):
        running.settle()
        yield Watched(copy, running, Path(environment["SUITE_LOG"]))
