"""The 80 stand-in judges again: how many runs an undo, a worktree or another machine pays for."""

import random
import shutil
import sqlite3
import statistics
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from unittest.mock import patch

from msgspec.structs import replace

from eb_daemon.client.connection import Connection
from eb_daemon.fs.read import digest
from eb_daemon.results.entry import MAX_PER_KEY, decode, encode
from eb_daemon.results.stores.user_cache import UserCache
from eb_daemon.results.sync import BATCH, SECONDS_PER_REPEAT
from scripts import s3_server
from scripts.bench.harness import (
    BIN,
    ENVIRONMENT,
    Daemon,
    daemon,
    duration,
    heading,
    row,
    run,
    scratch_project,
    write,
)
from scripts.bench.judges import JUDGES, Sources, stale, write_project, write_stand_ins

ROUNDS = 3
MANY_JUDGES = 10_000


class Bill:
    """Tells the runs that were paid for by when they began."""

    def __init__(self) -> None:
        self._runs: set[tuple[str, str]] = set()

    def judge_what_is_stale(self, running: Daemon) -> int:
        verdicts = running.call("run", stale=True)["checks"]
        assert [(v["state"], v["status"]) for v in verdicts] == [("current", "passed")] * JUDGES
        new = {(v["check_id"], v["started_at"]) for v in verdicts} - self._runs
        self._runs |= new
        return len(new)


def git(root: Path, *arguments: str | Path) -> None:
    identity = ("-c", "user.name=bench", "-c", "user.email=bench@example.invalid")
    run(["git", *identity, "-c", "commit.gpgsign=false", "-c", "gc.auto=0", *arguments], root)


@contextmanager
def clone_of(root: Path) -> Iterator[Path]:
    with scratch_project() as folder:
        git(root, "clone", root, folder / "clone")
        yield folder / "clone"


@contextmanager
def another_machine(**variables: str) -> Iterator[UserCache]:
    with scratch_project() as home, patch.dict(ENVIRONMENT, variables, XDG_CACHE_HOME=str(home)):
        yield UserCache(ENVIRONMENT)


def start(root: Path, bill: Bill) -> tuple[int, float]:
    """The runs paid for, and the time from `eb-daemon start` until a subscriber has all current."""
    began = time.perf_counter()
    with daemon(root) as running, Connection.open(str(root)) as connection:
        verdicts = connection.call("subscribe")["checks"]
        current = {v["check_id"] for v in verdicts if v["state"] == "current"}
        while len(current) < JUDGES and (event := connection.next_event(20)):
            if event["event"] == "verdict" and event["verdict"]["state"] == "current":
                current.add(event["verdict"]["check_id"])
        took = time.perf_counter() - began
        return bill.judge_what_is_stale(running), took


def report(step: str, starts: list[tuple[int, float]], limit: float) -> None:
    paid, took = sum(each[0] for each in starts), statistics.median(each[1] for each in starts)
    result = f"{paid} paid runs, all current after {duration(took)}"
    row(step, result, f"0, within {limit:g} s", not paid and took <= limit)


def go_back_and_forth(running: Daemon, sources: Sources, bill: Bill) -> None:
    root = running.root
    for path in sorted(sources, key=lambda path: len(sources[path]))[-40::8]:
        write(root / path, f"# Edited.\n{sources[path]}")
    affected, paid = bill.judge_what_is_stale(running), 0
    assert affected
    for step in (
        *(["stash"], ["stash", "pop"], ["switch", "-c", "edited"], ["commit", "-am", "Edit"]),
        *(["switch", "main"], ["switch", "edited"], ["checkout", "main", "--", "src"]),
        ["switch", "--force", "main"],
    ):
        git(root, *step)
        paid += bill.judge_what_is_stale(running)
    result = f"{paid} paid runs; the edit itself cost {affected}"
    row("Stash and pop, switch away and back, undo", result, "0", not paid and not stale(running))


def fill(cache: UserCache, *, newer: bool) -> None:
    """Adds 99 entries for each: as many as a key holds, and the rest under other keys."""
    for file in cache.entries():
        path = Path(file.path)
        entry = decode(path.parent.name, path.name, path.read_bytes())
        for number in range(1, 100):
            key = entry.key if number < MAX_PER_KEY else digest(f"{number}{entry.key}".encode())
            # As after an edit that changed the answer of the first search.
            first = replace(entry.calls[0], digest=str(number), files=())
            started = entry.started + (number if newer else -number)
            other = replace(entry, key=key, calls=(first, *entry.calls[1:]), started=started)
            cache.store.write(key, *encode(other))


def grow_the_store(root: Path, small: UserCache) -> None:
    for newer, which in ((False, "newest"), (True, "oldest")):
        with another_machine() as large:
            shutil.copytree(small.folder, large.folder)
            fill(large, newer=newer)
            times: list[list[float]] = [[], []]
            for _ in range(ROUNDS):
                for cache, column in zip((small, large), times, strict=True):
                    with clone_of(root) as clone, patch.dict(ENVIRONMENT, _home_of(cache)):
                        column.append(_time_of_look_ups(clone))
        few, many = map(statistics.median, times)
        step = f"100 times the entries; the {which} of {MAX_PER_KEY} for each judge holds"
        result = f"{many / few:.1f}× ({duration(many)} against {duration(few)})"
        row(step, result, "≤ 2×", many <= 2 * few)


def _home_of(cache: UserCache) -> dict[str, str]:
    return {"XDG_CACHE_HOME": str(cache.folder.parent)}


def _time_of_look_ups(clone: Path) -> float:
    """From when the daemon listens, which leaves out the start of Python."""
    with daemon(clone) as running:
        began = time.perf_counter()
        assert not stale(running)
        return time.perf_counter() - began


def use_the_teams_store(root: Path, bill: Bill) -> None:
    step = "Another machine, with an empty cache and the team's store in S3"
    if not s3_server.is_installed():
        row(step, f"not measured: it {s3_server.MISSING}", "0, within 5 s", False)
        return
    with s3_server.s3_server() as endpoint:
        url = {"EVAL_BANANA_CACHE_URL": f"s3://{s3_server.BUCKET}/bench"}
        with patch.dict(ENVIRONMENT, url | endpoint.environment(), EVAL_BANANA_CACHE_WRITE="true"):
            run([BIN / "eb", "run", "--cached"], root)
        starts = []
        for _ in range(ROUNDS):
            with another_machine(**url, **endpoint.environment("reader")), clone_of(root) as clone:
                starts.append(start(clone, bill))
    report(step, starts, 5)


def idle_with_many_judges() -> None:
    with (
        scratch_project() as root,
        scratch_project() as team,
        another_machine(EVAL_BANANA_CACHE_URL=team.as_uri()),
    ):
        write_stand_ins(root, "stand_in_judge", {f"j{n}": [f"w{n}"] for n in range(MANY_JUDGES)})
        with daemon(root) as running:
            running.call("status", checks=["j0"])
            while running.process.cpu_percent(5) > 5:  # Each is listed once at the start.
                pass
            share = running.process.cpu_percent(2 * BATCH * SECONDS_PER_REPEAT)
    step = f"Idle, with a team's store and {MANY_JUDGES:,} judges that lack a verdict"
    row(step, f"{share:.1f}% of a core", "< 1%", share < 1)


def main() -> None:
    bill = Bill()
    heading(f"Stored results, with {JUDGES} judges")
    with scratch_project() as root, another_machine() as cache:
        sources, _ = write_project(root, random.Random(1))
        git(root, "init", "-b", "main")
        git(root, "add", "-A")
        git(root, "commit", "-m", "First")
        with daemon(root) as running:
            assert bill.judge_what_is_stale(running) == JUDGES
            grow_the_store(root, cache)
            go_back_and_forth(running, sources, bill)
        worktrees, clones, upgrades = [], [], []
        for _ in range(ROUNDS):
            with scratch_project() as folder:
                git(root, "worktree", "add", "--detach", folder / "worktree")
                worktrees.append(start(folder / "worktree", bill))
            with clone_of(root) as clone:
                clones.append(start(clone, bill))
            with closing(sqlite3.connect(root / ".eval-banana/state/cache.sqlite")) as db, db:
                db.execute("UPDATE owner SET format = 'of another version'")
            upgrades.append(start(root, bill))
        report("A new worktree", worktrees, 2)
        report("A new clone", clones, 2)
        report("A new version of ours", upgrades, 2)
        use_the_teams_store(root, bill)
    idle_with_many_judges()


if __name__ == "__main__":
    main()
