"""Kills the daemon while runs are being submitted, and looks for each that it acknowledged."""

import itertools
import json
import random
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from eb_daemon import paths
from eb_daemon.client.connection import Connection, NoDaemon, Refused
from scripts.bench.harness import Daemon, daemon, scratch_project, write
from scripts.soak.findings import Finding, growth, none_of, usage

_RULE = """schema_version: 1
id: whole
type: regex
description: Every output is whole.
agent: soaked
pattern: ^<x*>$
"""
_SUBMITTERS = 3
_PAGE = 1000


class _Submissions:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._numbers = itertools.count()
        self.acknowledged: set[str] = set()
        self.interrupted: list[str] = []

    def until_killed(self, served: Daemon, chance: random.Random) -> None:
        flowing = threading.Event()
        threads = [
            threading.Thread(target=self._submit, args=[flowing]) for _ in range(_SUBMITTERS)
        ]
        for thread in threads:
            thread.start()
        flowing.wait(60)
        time.sleep(chance.uniform(0, 0.1))
        served.process.kill()
        for thread in threads:
            thread.join()

    def _submit(self, flowing: threading.Event) -> None:
        with suppress(NoDaemon), Connection.open(str(self._root), timeout=60) as connection:
            for number in self._numbers:
                # Some span many pages, so that a kill can cut a write short.
                output = f"<{'x' * (200_000 if number % 10 == 0 else 100)}>"
                run = {"id": f"r{number}", "agent": "soaked", "output": output}
                try:
                    connection.call("submit", run=run)
                except (NoDaemon, Refused):
                    self.interrupted.append(run["id"])
                    break
                self.acknowledged.add(run["id"])
                flowing.set()


def soak(kills: int, chance: random.Random) -> Iterator[Finding]:
    with scratch_project() as root:
        write(root / "eval_checks/whole.yaml", _RULE)
        submissions, wrong, survivors, started = _Submissions(root), 0, 0, 0
        with daemon(root) as served:
            served.call("submit", run={"id": "first", "agent": "soaked", "output": "<>"})
            before = usage(served)
        for _ in range(kills):
            with daemon(root) as served:
                # A line that the kill has torn fails the rule, until the next submit removes it.
                files = root.glob(f"{paths.RUNS}/*.jsonl")
                is_torn = not all(path.read_bytes().endswith(b"\n") for path in files)
                wrong += not (served.settle()["run_passed"] or is_torn)
                served.call("runs", limit=1)  # Starts the worker, which a cached verdict does not.
                processes = served.process.children(recursive=True)
                submissions.until_killed(served, chance)
                started += len(processes)
                survivors += _count_survivors(processes)
        with daemon(root) as served:
            served.call("submit", run={"id": "last", "agent": "soaked", "output": "<>"})
            wrong += not served.settle()["run_passed"]
            after, listed = usage(served), _listed(served)
        lines = [
            line
            for path in root.glob(f"{paths.RUNS}/*.jsonl")
            for line in path.read_bytes().splitlines()
        ]
    stored = [_id_in(line) for line in lines]
    acknowledged, interrupted = submissions.acknowledged, len(submissions.interrupted)
    lost = acknowledged - listed.intersection(stored)
    yield none_of("Acknowledged runs lost", len(lost), len(acknowledged))
    yield none_of("Torn lines in the store", stored.count(None), len(stored))
    yield none_of("Wrong verdicts after a restart", wrong, kills + 1)
    yield none_of("Processes that outlived a kill", survivors, started)
    yield Finding("Submissions cut off", str(interrupted), f"{kills} or more", interrupted >= kills)
    # A process that has just started says nothing of leaks, and its index grows with the runs.
    yield from growth(before, after, memory=False)


def _count_survivors(processes: list[psutil.Process]) -> int:
    def is_alive(process: psutil.Process) -> bool:
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    deadline = time.monotonic() + 10
    while (processes := list(filter(is_alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.01)
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    return len(processes)


def _listed(served: Daemon) -> set[str]:
    ids: list[str] = []
    while page := served.call("runs", offset=len(ids), limit=_PAGE)["runs"]:
        ids += (run["id"] for run in page)
    return set(ids)


def _id_in(line: bytes) -> str | None:
    try:
        return str(json.loads(line)["id"])
    except ValueError:
        return None
