"""Shows that the property test can fail: breaks each safeguard in a copy, and expects a catch."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

REPOSITORY = Path(__file__).parent.parent
BREAKS = {
    "the look before status": (
        "engine/engine.py",
        "self._requests.append(request)\n        self.hint(None)",
        "self._requests.append(request)\n        self.hint(())",
    ),
    "the racy-file rule": (
        "inputs/clock.py",
        "return info.st_ctime_ns + _COARSEST_TICK >= now",
        "return False",
    ),
    "listing inputs": (
        "inputs/ledger.py",
        "see(path).listing()",
        "see(path).presence()",
    ),
}


def is_caught(file: str, intact: str, broken: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        package = Path(shutil.copytree(REPOSITORY / "eb_daemon", Path(folder, "eb_daemon")))
        source = (package / file).read_text()
        if source.count(intact) != 1:
            sys.exit(f"{file} has changed: update the break in scripts/mutate.py.")
        (package / file).write_text(source.replace(intact, broken))
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "--timeout=0", "tests/daemon/test_promise.py"],
            cwd=REPOSITORY,
            env={**os.environ, "PYTHONPATH": folder, "EB_SOAK": ""},
            capture_output=True,
            text=True,
        )
    return done.returncode == 1 and "every_verdict_is_current_and_right" in done.stdout


def main() -> int:
    file, intact, _ = next(iter(BREAKS.values()))
    if is_caught(file, intact, intact):
        sys.exit("The test fails with nothing broken, so its failures would show nothing.")
    missed = 0
    for name, change in BREAKS.items():
        caught = is_caught(*change)
        missed += not caught
        print(f"Without {name}: {'caught' if caught else 'NOT CAUGHT'}", flush=True)
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
