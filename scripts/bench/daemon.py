"""The daemon and `eb` beside eval-banana 0.5.0, on 200 checks that each parse a file.

Each has an environment of its own on one Python. A save is timed from the write until a subscriber
has the flipped verdict. The idle figures begin `PAUSE_SECONDS` after the last change.
"""

import subprocess
import time
from functools import partial
from pathlib import Path

from scripts.bench.harness import (
    Daemon,
    daemon,
    duration,
    heading,
    medians,
    row,
    run,
    scratch_project,
    write_json_checks,
)
from scripts.reference import reference_environment

REPOSITORY = Path(__file__).parents[2]
IDLE_SECONDS = 20
PAUSE_SECONDS = 5.5
"""Long enough for the watcher to slow down."""


def install_beside(reference: Path) -> Path:
    """Our wheel, in an environment of its own on the reference's interpreter."""
    ours = REPOSITORY / "build" / "bench"
    if not (ours / "bin/pip").exists():
        subprocess.run([reference / "bin/python", "-m", "venv", ours], check=True)
    run([ours / "bin/pip", "install", REPOSITORY], REPOSITORY)
    return ours / "bin"


def compare(measure: str, ours: float, theirs: float, target: int) -> None:
    result = f"{theirs / ours:.1f}× faster ({duration(ours)} against {duration(theirs)})"
    row(measure, result, f"{target}×", theirs / ours >= target)


def idle(measure: str, running: Daemon) -> None:
    time.sleep(PAUSE_SECONDS)
    cpu = sum(running.process.cpu_times()[:2])
    time.sleep(IDLE_SECONDS)
    share = (sum(running.process.cpu_times()[:2]) - cpu) / IDLE_SECONDS
    row(measure, f"{share:.2%} of a core", "< 1%", share < 0.01)


def main() -> None:
    reference = reference_environment()
    ours, theirs = install_beside(reference), reference / "bin"
    version = run([ours / "python", "-V"], REPOSITORY).strip()
    heading(f"200 checks, beside eval-banana 0.5.0, both on {version}")
    with scratch_project() as root:
        write_json_checks(root, 200)
        our_run, their_run, their_one = medians(
            5,
            partial(run, [ours / "eb", "run"], root),
            partial(run, [theirs / "eb", "run"], root),
            partial(run, [theirs / "eb", "run", "--check-id", "c0"], root),
        )
        with daemon(root, ours) as running:
            running.settle()
            save = running.save_to_verdict()
            compare("Save to verdict, against its `eb run`", save, their_run, 150)
            compare("Save to verdict, against its `eb run --check-id`", save, their_one, 10)
            save = running.save_to_verdict(10, PAUSE_SECONDS)
            compare("The first save after a pause, against its `eb run`", save, their_run, 150)

            before = running.start_times()
            status, bare = medians(
                60,
                partial(run, [ours / "eb-client", "status"], root),
                partial(run, [ours / "python", "-c", "pass"], root),
            )
            result = f"{status / bare:.1f}× ({duration(status)} against {duration(bare)})"
            row("`eb-client status`, against `python -c pass`", result, "≤ 3×", status <= 3 * bare)

            idle("Idle processor time", running)
            memory = running.megabytes()
            row("Idle memory of the daemon", f"{memory:.0f} MB", "< 80 MB", memory < 80)
        with daemon(root, ours) as running:
            reran = len(running.start_times().items() - before.items())
            row("Checks run by a restart", str(reran), "0", not reran)
            for number in range(2000):
                (root / f"src/{number // 50}/{number}").mkdir(parents=True)
            running.settle()
            idle("Idle processor time, with 2,000 more folders", running)
        compare("`eb run`, nothing cached", our_run, their_run, 3)

    with scratch_project() as root:
        write_json_checks(root, 1000)
        validations = (partial(run, [bin_ / "eb", "validate"], root) for bin_ in (ours, theirs))
        our_time, their_time = medians(7, *validations)
        compare("`eb validate`, 1,000 files", our_time, their_time, 2)


if __name__ == "__main__":
    main()
