"""`make bench`: runs the named benchmarks, or all of them."""

import os
import platform
import subprocess
import sys

TOPICS = (
    "daemon",
    "hooks",
    "everyday",
    "commands",
    "judges",
    "commits",
    "stores",
    "rules",
    "tracing",
    "scale",
    "inputs",
    "cases",
    "suites",
    "datasets",
    "subscribers",
    "terminals",
    "dashboard",
    "dashboard_cases",
    "vscode",
)


def main() -> int:
    topics = sys.argv[1:] or TOPICS
    if unknown := set(topics) - set(TOPICS):
        sys.exit(f"No benchmark {', '.join(sorted(unknown))}. There are: {', '.join(TOPICS)}.")
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    print(f"{machine}, Python {platform.python_version()}", flush=True)
    return max(subprocess.call([sys.executable, "-m", f"scripts.bench.{t}"]) != 0 for t in topics)


if __name__ == "__main__":
    sys.exit(main())
