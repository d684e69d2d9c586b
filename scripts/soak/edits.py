"""Edits a project at random, and holds every current verdict to what its files say."""

import os
import random
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from eb_daemon import paths
from eb_daemon.engine.publisher import MAX_BACKLOG
from eb_daemon.results.stores.sqlite import HISTORY_LENGTH
from scripts.bench.harness import Daemon, daemon, scratch_project, write, write_script
from scripts.soak.audience import Audience
from scripts.soak.findings import Finding, growth, none_of, usage

_LONGEST_BURST = 9
_BULK = 100_000
# Each check gets a number in its own way, prints it, and passes if it is even.
_WAYS = {
    "reads": "number = open(path).read() if os.path.exists(path) else 'missing'",
    "lists": "number = max(os.listdir(path))",
    "imports": "sys.path.append(path); from held import number",
    "spawns": "number = os.popen(f'cat {path}').read()",
    "says": "number = '{number}'",
}
_CHECKS = [*(f"reads{n}" for n in range(10)), "lists0", "lists1", "imports0", "says0", "spawns0"]


class _Project:
    def __init__(self, root: Path, chance: random.Random) -> None:
        self._root, self._chance = root, chance
        self._serial = 0
        self.expected: dict[str, str] = {}
        self.wrong = self.compared = 0
        write(root / paths.CONFIG, "[core]\n")
        for check_id in _CHECKS:
            self._define(check_id, "")
            self._edit(check_id)

    def edit_any(self) -> None:
        self._edit(self._chance.choice(_CHECKS))

    def edit_all(self) -> None:
        for check_id in _CHECKS:
            self._edit(check_id)

    def compare(self, status: dict[str, Any], *, settled: bool) -> None:
        """Once `settled`, a verdict that is missing or not current is wrong as well."""
        verdicts = {v["check_id"]: v for v in status["checks"] if v["state"] == "current"}
        for check_id, number in self.expected.items():
            verdict = verdicts.get(check_id)
            if verdict is None and not settled:
                continue
            right = ("passed" if number[-1] in "02468" else "failed", number)
            self.compared += 1
            self.wrong += verdict is None or (verdict["status"], verdict["reason"]) != right

    def _define(self, check_id: str, number: str) -> None:
        way = _WAYS[check_id[:-1]].replace("{number}", number)
        source = f"import os, sys\npath = 'data/{check_id}'\n{way}\nprint(number)\n"
        write_script(self._root, check_id, f"{source}sys.exit(number[-1] not in '02468')")

    def _edit(self, check_id: str) -> None:
        self._serial += 1
        number, path = f"{self._serial:09}", self._root / "data" / check_id
        if check_id.startswith("says"):
            self._define(check_id, number)
        elif check_id.startswith("lists"):
            write(path / number, "")
            (path / self.expected.get(check_id, "none")).unlink(missing_ok=True)
        elif check_id.startswith("imports"):
            self._save(path / "held.py", f"number = '{number}'")
        elif check_id.startswith("reads") and path.exists() and self._chance.random() < 0.1:
            path.unlink()
            number = "missing"
        else:
            self._save(path, number)
        self.expected[check_id] = number

    def _save(self, path: Path, text: str) -> None:
        how = self._chance.choice(["in place", "by renaming", "keeping its times"])
        if how == "by renaming":
            write(path.with_suffix(".new"), text)
            path.with_suffix(".new").replace(path)
            return
        before = path.stat() if path.exists() else None
        write(path, text)
        if before and how == "keeping its times":
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def soak(edits: int, subscribers: int, chance: random.Random) -> Iterator[Finding]:
    with scratch_project() as root:
        project = _Project(root, chance)
        with daemon(root) as served:
            served.settle()
            with Audience(paths.socket_path(str(root)), subscribers) as audience:
                _overflow_backlog(served)
                _fill_histories(project, served)
                warming = edits // 5
                began = time.monotonic()
                _edit(project, served, warming, chance)
                before = usage(served)
                _edit(project, served, edits - warming, chance)
                after, seconds = usage(served), time.monotonic() - began

                status = served.settle()
                project.compare(status, settled=True)
                recovered = audience.stuck_one_recovers(status)
                served.call("stop")
                misled = audience.misled(status)
    yield none_of(f"Wrong verdicts, in {seconds:.0f} s", project.wrong, project.compared)
    yield none_of("Subscribers whose events do not add up", misled, subscribers - 1)
    yield Finding("The stuck one resyncs", "yes" if recovered else "no", "yes", recovered)
    yield from growth(before, after)


def _edit(project: _Project, served: Daemon, edits: int, chance: random.Random) -> None:
    """Most bursts land on runs in progress, since only some are waited for."""
    while edits > 0:
        burst = min(edits, chance.randint(1, _LONGEST_BURST))
        edits -= burst
        for _ in range(burst):
            project.edit_any()
        wait = chance.random() < 0.4
        project.compare(served.call("status", wait=wait, timeout_seconds=120), settled=wait)


def _fill_histories(project: _Project, served: Daemon) -> None:
    """Until they are full, the cache grows with every run, and a leak would not stand out."""
    for _ in range(HISTORY_LENGTH):
        project.edit_all()
        project.compare(served.settle(), settled=True)


def _overflow_backlog(served: Daemon) -> None:
    """Beforehand, or an allowance for the stuck subscriber would hide a leak of that size."""
    bulky = served.root / "eval_checks/bulky.yaml"
    head = "schema_version: 1\nid: bulky\ntype: deterministic\ntrigger: manual\nscript: pass\n"
    for number in range(MAX_BACKLOG // _BULK + 20):
        write(bulky, f"{head}description: {'x' * _BULK}{number}\n")
        served.settle()
    bulky.unlink()
