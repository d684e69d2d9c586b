"""Replays this repository's own commits under stand-in judges: how many runs each one costs.

After each checkout, the stale judges are counted and run. The figures for the code of `LAST` itself
come from the same stand-ins and tools in one process. On the present code, that method gives the
daemon's count for each commit.
"""

import random
import statistics
import sys
from collections import Counter
from pathlib import Path

from scripts.bench.harness import Daemon, daemon, run, scratch_project
from scripts.bench.judges import REPOSITORY, stale, write_stand_ins

FIRST, LAST = "34637cf00705082905a683ba365d204f3866c980", "dc416eae97110307c8889cfeb8473dc133ee7df3"
SUBJECTS = {"eb_daemon/**/*.py": 30, "docs/*.md": 10}
JUDGES = sum(SUBJECTS.values())


def history() -> list[str]:
    """Those after `FIRST`, oldest first."""
    commits = run(["git", "rev-list", "--reverse", f"{FIRST}..{LAST}"], REPOSITORY, None).split()
    if not commits:
        sys.exit(
            f"Not measured: `commits` replays {FIRST[:7]}..{LAST[:7]}, and {REPOSITORY} lacks that "
            "history. It needs a full clone; in a shallow one, run `git fetch --unshallow`."
        )
    return commits


def write_project(root: Path) -> None:
    for arguments in (["init"], ["fetch", str(REPOSITORY), LAST], ["checkout", "--detach", FIRST]):
        run(["git", *arguments], root)
    chance, subjects = random.Random(1), list[Path]()
    for glob, count in SUBJECTS.items():
        subjects += chance.sample(sorted(p for p in root.glob(glob) if p.stem != "__init__"), count)
    judges = {f"j{n}": [str(path.relative_to(root))] for n, path in enumerate(subjects)}
    # The example project's checks are no judges of ours.
    write_stand_ins(
        root, "stand_in_reviewer", judges, 'discovery.exclude_dirs = ["config", ".git"]'
    )


def run_stale(running: Daemon) -> None:
    status = running.call("run", stale=True)
    if status["counts"]["passed"] != JUDGES:
        sys.exit(f"The stand-ins did not all pass: {status['counts']} {status['problems']}")


def changed_tools(running: Daemon, judge: str) -> str:
    calls = running.call("explain", check=judge)["calls"]
    return " and ".join(sorted({f"`{call['tool']}`" for call in calls if call["difference"]}))


def main() -> None:
    commits, costs, causes = history(), [], Counter[str]()
    with scratch_project() as root:
        write_project(root)
        with daemon(root) as running:
            run_stale(running)
            for commit in commits:
                run(["git", "checkout", "--detach", commit], root)
                judges = stale(running)
                causes.update(changed_tools(running, judge) for judge in judges)
                costs.append(len(judges))
                run_stale(running)
    print(f"\n## {JUDGES} judges through {len(commits)} commits\n")
    print(f"Runs for each commit: {' '.join(map(str, costs))}\n")
    print("| Measure | Result |\n| --- | --- |")
    summary = f"Mean {statistics.mean(costs):.1f}, median {statistics.median(costs):g}"
    print(f"| Runs that a commit costs | {summary}, at most {max(costs)} |")
    print(f"| Commits that cost nothing | {costs.count(0)} |")
    for tools, count in causes.most_common():
        print(f"| Stale by {tools} | {count} of {sum(costs)} |")


if __name__ == "__main__":
    main()
