"""Runs the example's dataset and rubric twice against llama-server, and checks the plumbing."""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from config.example.servers import stand_in
from scripts.try_model import install

REPOSITORY = Path(__file__).parents[2]
HOME = REPOSITORY / "build/try-model"
LOG = HOME / "llama-server.log"
_DATASET, _RUBRIC = "replies", "replies_promise_nothing"
_LOADING_SECONDS = 300

Run = tuple[list[dict[str, Any]], int]
"""The report's checks, and how many requests the server got."""


def main() -> int:
    parser = argparse.ArgumentParser(prog="make try-model", description=__doc__)
    parser.add_argument("--threads", type=int, default=-1, help="for llama-server")
    threads = parser.parse_args().threads
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))  # So that scopes end.
    HOME.mkdir(parents=True, exist_ok=True)
    program, model = install.llama_server(HOME), install.model_file(HOME)
    with tempfile.TemporaryDirectory() as scratch, _serving(program, model, threads) as address:
        project = Path(scratch, "example")
        _copy_example(project, address)
        first, second = (_run(title, project) for title in ("first", "second"))
    if found := faults(first, second):
        print("\nThe plumbing is broken:", *found, f"The server's log is {LOG}", sep="\n  ")
        return 1
    print("\nThe plumbing works: each row has an answer and a grade, and each was asked for once.")
    print("The verdicts are those of a very small model, and do not count.")
    return 0


def faults(first: Run, second: Run) -> list[str]:
    found = []
    for title, (checks, _) in (("first", first), ("second", second)):
        cases = {check["check_id"]: check.get("cases", []) for check in checks}
        rows = [case["id"] for case in cases.get(_DATASET, [])]
        for name, what in ((_DATASET, "answer"), (_RUBRIC, "grade")):
            judged = {c["id"] for c in cases.get(name, []) if _is_judged(c)}
            if lacking := [row for row in rows if row not in judged]:
                found.append(f"The {title} run has no {what} for {', '.join(lacking)}.")
        if not rows:
            found.append(f"The {title} run has no rows.")
    # Fewer would mean that an answer was unreadable, and so failed without being graded.
    wanted = sum(len(c.get("cases", [])) for c in first[0] if c["check_id"] in (_DATASET, _RUBRIC))
    for title, made, due in (("first", first[1], wanted), ("second", second[1], 0)):
        if made != due:
            found.append(f"The {title} run made {made} requests, not {due}.")
    return found


def _is_judged(case: dict[str, Any]) -> bool:
    return case["status"] in ("passed", "failed")


@contextmanager
def _serving(program: Path, model: Path, threads: int) -> Iterator[str]:
    """Yields the server's base URL, once the model is loaded."""
    command = [str(program), "--model", str(model), "--host", "127.0.0.1", "--port", "0"]
    command += ["--threads", str(threads), "--ctx-size", "4096", "--parallel", "4"]
    # Left alone, so small a model may repeat itself until its answer is cut.
    command += ["--temp", "0", "--repeat-penalty", "1.1", "--n-predict", "512"]
    started = time.monotonic()
    with LOG.open("w") as log, _process(command, stdout=log, stderr=log) as server:
        while not (found := re.search(r"server is listening on (http://\S+)", _log())):
            if server.poll() is not None or time.monotonic() - started > _LOADING_SECONDS:
                sys.exit(f"llama-server did not start. See {LOG}")
            time.sleep(0.1)
        print(f"llama-server is at {found[1]}, after {time.monotonic() - started:.1f} s")
        yield f"{found[1]}/v1"


@contextmanager
def _process(command: list[str], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()


def _copy_example(project: Path, address: str) -> None:
    leftovers = shutil.ignore_patterns("state", "results", "__pycache__")
    shutil.copytree(REPOSITORY / "config/example", project, ignore=leftovers)
    for name in stand_in.SETTINGS:
        text = stand_in.ADDRESS.sub(address, (project / name).read_text())
        text = re.sub(r'(model"?\s*[:=]\s*)"stand-in"', rf'\1"{install.MODEL}"', text)
        (project / name).write_text(text)
    # The labels are about the stand-in's replies, and the rubric would be an error for that alone.
    rubric = project / f"eval_checks/{_RUBRIC}.yaml"
    rubric.write_text(re.sub(r"(?m)^labels:.*\n", "", rubric.read_text()))


def _run(title: str, project: Path) -> Run:
    print(f"\nThe {title} run")
    output = HOME / f"{title}-run"
    shutil.rmtree(output, ignore_errors=True)
    environment = {k: v for k, v in os.environ.items() if not k.startswith("EVAL_BANANA_")}
    environment |= {"XDG_CACHE_HOME": str(project.parent / "cache"), "no_proxy": "127.0.0.1"}
    command = [str(Path(sys.executable).with_name("eb")), "run", "--cached", "--tag", "model"]
    command += ["--flat-output", "--output-dir", str(output)]
    before, started = _requests(), time.monotonic()
    with _process(command, cwd=project, env=environment) as eb:
        eb.wait()
    requests = _requests() - before
    print(f"{requests} requests in {time.monotonic() - started:.1f} s")
    if not (report := output / "report.json").exists():
        sys.exit(f"`eb run` exited with {eb.returncode}, and wrote no report.")
    return json.loads(report.read_bytes())["checks"], requests


def _requests() -> int:
    """By the server's own count, which has a line for each as it starts."""
    return _log().count("processing task")


def _log() -> str:
    return LOG.read_text(errors="replace")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    sys.exit(main())
