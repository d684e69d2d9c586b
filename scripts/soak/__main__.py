"""Runs the soaks, prints their tables, and exits with 1 if any target is missed."""

import argparse
import random
import sys

from scripts.bench.harness import heading, row
from scripts.soak import edits, kills, unattended


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m scripts.soak", description=__doc__)
    parser.add_argument("--edits", type=int, default=10_000, help="0 leaves this part out")
    parser.add_argument("--subscribers", type=int, default=200, help="one of them is stuck")
    parser.add_argument("--kills", type=int, default=100, help="0 leaves this part out")
    parser.add_argument("--steps", type=int, default=180, help="of unattended work; 0 for none")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.subscribers < 2 or min(options.edits, options.kills, options.steps) < 0:
        parser.error("it takes two subscribers or more, and no negative number")

    chance = random.Random(options.seed)
    parts = {}
    if options.edits:
        title = f"{options.edits:,} edits with {options.subscribers} subscribers, one stuck"
        parts[title] = edits.soak(options.edits, options.subscribers, chance)
    if options.kills:
        parts[f"{options.kills} kills during submit"] = kills.soak(options.kills, chance)
    for strace in (True, False) if options.steps else ():
        title = f"{options.steps} saves, commits and restarts, {'with' if strace else 'no'} strace"
        parts[title] = unattended.soak(options.steps, strace, chance)
    met = True
    for title, findings in parts.items():
        heading(title)
        for finding in findings:
            row(*finding)
            met &= finding.met
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
