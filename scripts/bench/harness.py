"""What the benchmarks share: scratch projects, a daemon to time, and a table of results."""

import atexit
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from eb_daemon.client.connection import Connection

BIN = Path(sys.executable).parent
# Without bytecode, every start of a program would pay for compiling it.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name not in ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED", "VIRTUAL_ENV")
    and not name.startswith(("EVAL_BANANA_", "AWS_"))
}
# Or a judge's verdict from the last benchmark would answer this one.
_CACHE = tempfile.TemporaryDirectory(prefix="eb-bench-cache-")
ENVIRONMENT["XDG_CACHE_HOME"] = _CACHE.name
atexit.register(_CACHE.cleanup)


@contextmanager
def scratch_project() -> Iterator[Path]:
    root = Path(tempfile.mkdtemp(prefix="eb-bench-")).resolve()
    (root / ".eval-banana").mkdir()
    try:
        yield root
    finally:
        shutil.rmtree(root, ignore_errors=True)


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_script(root: Path, check_id: str, source: str) -> None:
    head = f"schema_version: 1\nid: {check_id}\ntype: deterministic\ndescription: {check_id}\n"
    body = textwrap.indent(textwrap.dedent(source).strip(), "  ")
    write(root / "eval_checks" / f"{check_id}.yaml", f"{head}script: |\n{body}\n")


def write_json_checks(root: Path, count: int) -> None:
    """Checks `c0`, `c1`, ... that each parse a file of their own, `data/0.json`, ..."""
    write(root / ".eval-banana/config.toml", "[core]\n")
    for number in range(count):
        write(root / f"data/{number}.json", json.dumps({"ok": True, "rows": list(range(20))}))
        source = f"""
            import json, sys
            from pathlib import Path
            root = Path(json.loads(Path(sys.argv[1]).read_text())["project_root"])
            assert json.loads((root / "data/{number}.json").read_text())["ok"]
        """
        write_script(root, f"c{number}", source)


def run(
    command: Sequence[str | Path],
    cwd: Path,
    expect: int | None = 0,
    environment: dict[str, str] = ENVIRONMENT,
) -> str:
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    if expect is not None and done.returncode != expect:
        raise SystemExit(f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


class Daemon:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.process = psutil.Process(self.call("hello")["pid"])

    def call(self, op: str, **arguments: Any) -> dict[str, Any]:
        with Connection.open(str(self.root)) as connection:
            result: dict[str, Any] = connection.call_untyped(op, **arguments)
        return result

    def settle(self) -> dict[str, Any]:
        return self.call("status", wait=True)

    def start_times(self) -> dict[str, str]:
        """When each check last ran. Compare two of these to learn which have run in between."""
        return {check["check_id"]: check["started_at"] for check in self.settle()["checks"]}

    def megabytes(self, *, with_children: bool = False) -> float:
        processes = [
            self.process,
            *(self.process.children(recursive=True) if with_children else ()),
        ]
        return float(sum(process.memory_info().rss for process in processes)) / 1e6

    @contextmanager
    def sampling(self, every: float, *, with_children: bool = False) -> Iterator[list[float]]:
        """A list that gains its `megabytes` every so many seconds."""
        samples, done = list[float](), threading.Event()

        def sample() -> None:
            while not done.wait(every):
                with suppress(psutil.NoSuchProcess):
                    samples.append(self.megabytes(with_children=with_children))

        thread = threading.Thread(target=sample)
        thread.start()
        try:
            yield samples
        finally:
            done.set()
            thread.join()

    def save_to_verdict(self, saves: int = 40, pause: float = 0.3) -> float:
        """The median for `write_json_checks`: each save is new, and flips a verdict."""
        times = []
        with Connection.open(str(self.root)) as connection:
            connection.call("subscribe")
            for number in range(saves):
                check, ok = number // 2, bool(number % 2)
                wanted = {"check_id": f"c{check}", "state": "current"}
                wanted["status"] = "passed" if ok else "failed"
                time.sleep(pause)  # People pause between saves.
                began = time.perf_counter()
                write(self.root / f"data/{check}.json", json.dumps({"ok": ok, "new": began}))
                for event in connection.events():
                    if event["event"] == "verdict" and wanted.items() <= event["verdict"].items():
                        break
                times.append(time.perf_counter() - began)
        return statistics.median(times)


@contextmanager
def daemon(
    root: Path, programs: Path = BIN, environment: dict[str, str] = ENVIRONMENT
) -> Iterator[Daemon]:
    run([programs / "eb-daemon", "start"], root, environment=environment)
    try:
        yield Daemon(root)
    finally:
        run([programs / "eb-daemon", "stop"], root)


def seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def medians(rounds: int, *actions: Callable[[], object]) -> list[float]:
    """Taken in turns, so that a busy moment of the machine weighs on all alike."""
    times = [[seconds(action) for action in actions] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def duration(value: float) -> str:
    return f"{value:.2f} s" if value >= 1 else f"{value * 1000:.0f} ms"


def heading(title: str) -> None:
    print(f"\n## {title}\n\n| Measure | Result | Target | Met |\n| --- | --- | --- | --- |")


def row(measure: str, result: str, target: str, met: bool) -> None:
    print(f"| {measure} | {result} | {target} | {'yes' if met else 'NO'} |", flush=True)
