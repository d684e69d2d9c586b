"""One `for_each` script over 10, 10,000 and 50,000 files. Every case really runs."""

import statistics
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from eb_daemon.client.connection import Connection
from scripts.bench.harness import (
    Daemon,
    daemon,
    duration,
    heading,
    row,
    scratch_project,
    seconds,
    write,
)

FEW, MANY, MOST = 10, 10_000, 50_000
INPUTS = 100
SAVES = 30
_PER_FOLDER = 1000
_OTHER_INPUTS = 31
"""About how many the interpreter and the page make."""
_CHECK = f"""\
schema_version: 1
id: pages
type: deterministic
description: Each page has a title.
for_each: docs/**/*.md
script: |
  import json, sys
  page = json.load(open(sys.argv[1]))["case"]
  marks = tuple(open(f"marks/{{number}}").read() for number in range({INPUTS - _OTHER_INPUTS}))
  assert open(page).read().startswith(marks), f"{{page}}:1: no title"
"""
_TOOL_CHECK = f"""\
{_CHECK.partition("script:")[0]}inputs: []
script: |
  import json, subprocess, sys
  sys.exit(subprocess.call(["grep", "-q", "^# ", json.load(open(sys.argv[1]))["case"]]))
"""


def write_project(root: Path, cases: range, *, with_tool: bool = False) -> None:
    if not cases.start:
        write(root / "eval_checks/pages.yaml", _TOOL_CHECK if with_tool else _CHECK)
        write(root / ".eval-banana/config.toml", "[daemon]\nstrace = false\n")
        for number in range(INPUTS):
            write(root / f"marks/{number}", "# ")
    for number in cases:
        write(page(root, number), f"# Page {number}")


def page(root: Path, number: int) -> Path:
    return root / f"docs/{number // _PER_FOLDER}/{number}.md"


def save_to_verdict(root: Path, number: int, *, by_rename: bool) -> float:
    """Each save is new, and flips the verdict."""
    path, passes = page(root, number // 2 % FEW), bool(number % 2)
    wanted = {"state": "current", "status": "passed" if passes else "failed"}.items()
    with Connection.open(str(root)) as connection:
        connection.call("subscribe")
        time.sleep(0.5)  # People pause between saves.
        began = time.perf_counter()
        draft = path.with_suffix(".tmp") if by_rename else path
        draft.write_text(f"{'# ' * passes}{began}")
        draft.replace(path)
        for event in connection.events():
            if event["event"] == "verdict" and wanted <= event["verdict"].items():
                break
    return time.perf_counter() - began


def compare_saves(few: Path, many: Path, what: str, *, by_rename: bool) -> None:
    times = [
        [save_to_verdict(root, number, by_rename=by_rename) for root in (few, many)]
        for number in range(SAVES)
    ]
    small, large = (statistics.median(column) for column in zip(*times, strict=True))
    how = "by a rename" if by_rename else "in place"
    result = f"{large / small:.2f}× ({duration(large)} against {duration(small)})"
    row(
        f"{what}: saving one of {MANY:,} {how}, against one of {FEW}",
        result,
        "≤ 2×",
        large <= 2 * small,
    )


def settle(running: Daemon, cases: int) -> None:
    counts = running.settle()["checks"][0]["cases"]
    if counts["passed"] != cases:
        sys.exit(f"Expected {cases} cases to pass: {counts}")


def restart(root: Path, cases: int) -> tuple[float, float]:
    """The seconds until all are current, and the megabytes then."""
    with ExitStack() as stack:
        began = time.perf_counter()
        settle(running := stack.enter_context(daemon(root)), cases)
        took = time.perf_counter() - began
        if not running.settle()["checks"][0]["cached"]:
            sys.exit("A restart ran a case.")
        return took, running.megabytes()


def saves(few: Path, many: Path, what: str, *, with_tool: bool) -> None:
    write_project(few, range(FEW), with_tool=with_tool)
    write_project(many, range(MANY), with_tool=with_tool)
    with daemon(few) as small, daemon(many) as large:
        settle(small, FEW)
        each = seconds(lambda: settle(large, MANY)) / MANY
        row(f"{what}: a first run of {MANY:,} cases", f"{each * 1000:.1f} ms each", "", True)
        for by_rename in (False, True):
            compare_saves(few, many, what, by_rename=by_rename)


def grow(many: Path) -> None:
    """For a project whose `MANY` cases have run."""
    sooner, _ = restart(many, MANY)

    write_project(many, range(MANY, MOST))
    with daemon(many) as large:
        settle(large, MOST)
        inputs = len(large.call("explain", check="pages")["inputs"])
        after_runs = large.megabytes()
    later, after_restart = restart(many, MOST)
    result = f"{after_runs:.0f} MB after running them, {after_restart:.0f} MB after a restart"
    is_met = max(after_runs, after_restart) < 300
    row(f"{MOST:,} cases with {inputs} inputs each", result, "< 300 MB", is_met)
    result = f"{later / sooner:.1f}× ({duration(later)} against {duration(sooner)})"
    measure = f"Restart to `current` with {MOST:,} cases, against {MANY:,}"
    row(measure, result, f"≤ {MOST // MANY + 1}×", later / sooner <= MOST // MANY + 1)


def main() -> None:
    heading("One `for_each` script, without strace")
    with scratch_project() as few, scratch_project() as many:
        saves(few, many, "It starts `grep`", with_tool=True)
    with scratch_project() as few, scratch_project() as many:
        saves(few, many, "It is all Python", with_tool=False)
        grow(many)


if __name__ == "__main__":
    main()
