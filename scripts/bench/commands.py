"""Save to verdict for checks of `type: command`, beside typing each command."""

import json
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

from scripts.bench.everyday import SOURCE, save_to_verdict
from scripts.bench.harness import (
    ENVIRONMENT,
    daemon,
    duration,
    heading,
    row,
    run,
    scratch_project,
    seconds,
    write,
)
from scripts.bench.package import PACKAGE, VERSION, commit_all, download


@dataclass(frozen=True)
class Sample:
    package: str
    version: str
    source: str
    """The file that is saved."""
    targets: Mapping[str, float]
    """By command."""


SAMPLES = (
    Sample(
        PACKAGE,
        VERSION,
        SOURCE,
        {
            "ruff check --no-fix --select F src": 1.1,
            "git diff --check": 1.1,
            "black --check .": 0.6,
        },
    ),
    Sample(
        "django",
        "5.2.1",
        "django/utils/text.py",
        {"ruff check --no-fix --select E9 django": 1.1, "git diff --check": 1.1},
    ),
)
ROUNDS, SAVES = 3, 7
_serial = count(time.time_ns() // 1000)


def lay_out(root: Path, sample: Sample) -> None:
    with scratch_project() as folder:
        unpacked = download(folder, sample.package, sample.version)
        shutil.copytree(unpacked, root, dirs_exist_ok=True, copy_function=shutil.copy)
    run([sys.executable, "-m", "venv", ".venv"], root)
    run([root / ".venv/bin/pip", "install", "black", "ruff"], root)
    if any(command.startswith("black") for command in sample.targets):
        run([root / ".venv/bin/black", "."], root)
    write(root / ".gitignore", ".venv\n.eval-banana\neval_checks\n__pycache__\n")
    commit_all(root)


def type_it(root: Path, command: str) -> None:
    environment = {**ENVIRONMENT, "PATH": f"{root}/.venv/bin:{ENVIRONMENT['PATH']}"}
    subprocess.run(command.split(), cwd=root, env=environment, capture_output=True, check=True)


def measure(root: Path, sample: Sample, command: str, *, strace: bool) -> None:
    write(root / ".eval-banana/config.toml", f"[daemon]\nstrace = {json.dumps(strace)}\n")
    check = {"schema_version": 1, "id": "c", "type": "command", "description": command}
    write(root / "eval_checks/c.yaml", json.dumps({**check, "command": command}))
    source, target = root / sample.source, sample.targets[command]
    first = source.read_text()

    def edit() -> None:
        source.write_text(f"{first}\n\n# Save {next(_serial)}.\n")

    ours, theirs = [], []
    for _ in range(ROUNDS):  # In turns, and each after a save of its own: tools keep caches.
        for _ in range(SAVES):
            edit()
            time.sleep(0.3)
            theirs.append(seconds(partial(type_it, root, command)))
        with daemon(root) as watcher:
            watcher.settle()
            ours += [save_to_verdict(watcher, edit) for _ in range(SAVES)]
    source.write_text(first)
    mine, typed = statistics.median(ours), statistics.median(theirs)
    result = f"{mine / typed:.2f} ({duration(mine)} against {duration(typed)})"
    row(f"`{command}`", result, f"≤ {target}", mine <= target * typed)


def main() -> None:
    for sample in SAMPLES:
        with scratch_project() as root:
            lay_out(root, sample)
            for strace in (True, False) if shutil.which("strace") else (False,):
                tracer = "with strace" if strace else "without strace"
                where = f"{sample.package} {sample.version}, {tracer}"
                heading(f"Save to verdict divided by the typed command, {where}")
                for command in sample.targets:
                    measure(root, sample, command, strace=strace)


if __name__ == "__main__":
    main()
