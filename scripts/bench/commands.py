"""Save to verdict for checks of `type: command`, beside typing each command."""

import json
import shutil
import statistics
import subprocess
import sys
import time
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

TARGETS = {
    "ruff check --no-fix --select F src": 1.1,
    "git diff --check": 1.1,
    "black --check .": 0.6,
}
ROUNDS, SAVES = 3, 7
_serial = count(time.time_ns() // 1000)


def lay_out(root: Path) -> None:
    with scratch_project() as folder:
        shutil.copytree(download(folder), root, dirs_exist_ok=True, copy_function=shutil.copy)
    run([sys.executable, "-m", "venv", ".venv"], root)
    run([root / ".venv/bin/pip", "install", "black", "ruff"], root)
    run([root / ".venv/bin/black", "."], root)
    write(root / ".gitignore", ".venv\n.eval-banana\neval_checks\n__pycache__\n")
    commit_all(root)


def type_it(root: Path, command: str) -> None:
    environment = {**ENVIRONMENT, "PATH": f"{root}/.venv/bin:{ENVIRONMENT['PATH']}"}
    subprocess.run(command.split(), cwd=root, env=environment, capture_output=True, check=True)


def measure(root: Path, command: str, *, strace: bool) -> None:
    write(root / ".eval-banana/config.toml", f"[daemon]\nstrace = {json.dumps(strace)}\n")
    check = {"schema_version": 1, "id": "c", "type": "command", "description": command}
    write(root / "eval_checks/c.yaml", json.dumps({**check, "command": command}))
    first = (root / SOURCE).read_text()

    def edit() -> None:
        (root / SOURCE).write_text(f"{first}\n\n# Save {next(_serial)}.\n")

    ours, theirs = [], []
    for _ in range(ROUNDS):  # In turns, and each after a save of its own: tools keep caches.
        for _ in range(SAVES):
            edit()
            time.sleep(0.3)
            theirs.append(seconds(partial(type_it, root, command)))
        with daemon(root) as watcher:
            watcher.settle()
            ours += [save_to_verdict(watcher, edit) for _ in range(SAVES)]
    (root / SOURCE).write_text(first)
    mine, typed, target = statistics.median(ours), statistics.median(theirs), TARGETS[command]
    result = f"{mine / typed:.2f} ({duration(mine)} against {duration(typed)})"
    row(f"`{command}`", result, f"≤ {target}", mine <= target * typed)


def main() -> None:
    with scratch_project() as root:
        lay_out(root)
        for strace in (True, False) if shutil.which("strace") else (False,):
            tracer = "with strace" if strace else "without strace"
            heading(f"Save to verdict divided by the typed command, {PACKAGE} {VERSION}, {tracer}")
            for command in TARGETS:
                measure(root, command, strace=strace)


if __name__ == "__main__":
    main()
