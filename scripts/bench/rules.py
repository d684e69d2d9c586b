"""Three rules on a growing log of runs, against a bare `json.loads` of each of its lines."""

import argparse
import gzip
import json
import statistics
import time
from pathlib import Path
from typing import NamedTuple

from eb_daemon.client.connection import Connection
from scripts.bench import harness
from scripts.bench.harness import duration, row, seconds
from scripts.bench.run_logs import FAILS_EVERY, TRANSCRIPTS, Writer, record

# promptfoo 0.121 took 6.5 s for three assertions on 2,000 saved outputs. It is not run here.
PROMPTFOO_RUNS_PER_SECOND = 2000 / 6.5
LOG = "runs/triage.jsonl"
RULES = {
    "json_schema": """schema:
  type: object
  required: [department, severity]
  properties:
    department: {enum: [billing, support, engineering]}
    severity: {type: integer, minimum: 1, maximum: 5}
""",
    "tool_call": "tool: lookup_invoice\n",
    "length": "min: 20\nmax: 500\n",
}


class Figures(NamedTuple):
    bare: float
    first: float
    append: float
    questions: dict[str, float]
    peak_megabytes: float


def parse_bare(path: Path) -> None:
    with open(path) as file:
        for line in file:
            json.loads(line)


def await_verdicts(connection: Connection, runs: int) -> None:
    """Until every rule has a current verdict on exactly this many runs."""
    left = set(RULES)
    for event in connection.events():
        if event["event"] == "verdict" and (verdict := event["verdict"])["state"] == "current":
            details = verdict["details"]
            failed = -(-runs // FAILS_EVERY) if verdict["check_id"] == "json_schema" else 0
            if (details.get("subjects"), details.get("failed")) != (runs, failed):
                raise SystemExit(f"A wrong verdict: {verdict}")
            left.discard(verdict["check_id"])
            if not left:
                return
    raise SystemExit("The daemon stopped.")


def measure(runs: int, appends: int, write: Writer = record) -> Figures:
    with harness.scratch_project() as root:
        (root / LOG).parent.mkdir()
        with open(root / LOG, "w") as log:
            log.writelines(map(write, range(runs)))
        for name, fields in RULES.items():
            head = f"schema_version: 1\nid: {name}\ntype: {name}\ndescription: {name}\n"
            harness.write(root / "staged" / f"{name}.yaml", f"{head}runs: {LOG}\n{fields}")
        bare = min(seconds(lambda: parse_bare(root / LOG)) for _ in range(3))
        with (
            harness.daemon(root) as daemon,
            daemon.sampling(0.1, with_children=True) as megabytes,
            Connection.open(str(root)) as connection,
        ):
            connection.call("subscribe")
            # From the rules' appearing, so the start of their worker counts.
            began = time.perf_counter()
            (root / "staged").rename(root / "eval_checks")
            await_verdicts(connection, runs)
            first, times = time.perf_counter() - began, []
            for number in range(runs, runs + appends):
                daemon.call("incidents")
                time.sleep(0.3)
                began = time.perf_counter()
                with open(root / LOG, "a") as log:
                    log.write(write(number))
                await_verdicts(connection, number + 1)
                times.append(time.perf_counter() - began)
            questions = {}
            for op in ("runs", "stats", "incidents"):
                (questions[op],) = harness.medians(3, lambda: daemon.call(op))  # noqa: B023
            megabytes.append(daemon.megabytes(with_children=True))
    return Figures(bare, first, statistics.median(times), questions, max(megabytes))


def refuse_archive() -> tuple[float, float]:
    """The time to the verdict on a small archive of a huge log, and the peak in megabytes."""
    with harness.scratch_project() as root:
        line = record(1).encode()
        member = gzip.compress(line * (16 * 2**20 // len(line) + 1))
        (root / "log.jsonl.gz").write_bytes(member * 640)
        rule = "schema_version: 1\nid: a\ntype: length\ndescription: a\nruns: '*.gz'\nmin: 1\n"
        harness.write(root / "staged" / "a.yaml", rule)
        with (
            harness.daemon(root) as daemon,
            daemon.sampling(0.1, with_children=True) as megabytes,
            Connection.open(str(root)) as connection,
        ):
            connection.call("subscribe")
            began = time.perf_counter()
            (root / "staged").rename(root / "eval_checks")
            verdicts = (e["verdict"] for e in connection.events() if e["event"] == "verdict")
            verdict = next(each for each in verdicts if each["state"] == "current")
            taken = time.perf_counter() - began
            megabytes.append(daemon.megabytes(with_children=True))
    if "unpacks to more than the limit" not in str(verdict["reason"]):
        raise SystemExit(f"A wrong verdict: {verdict}")
    return taken, max(megabytes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200_000)
    parser.add_argument("--skip-large", action="store_true", help="leave out ten times the runs")
    options = parser.parse_args()
    runs = options.runs

    harness.heading(f"Three rules on {runs:,} runs, of which 1 in {FAILS_EVERY} fails")
    small = measure(runs, appends=15)
    ratio, rate = small.first / small.bare, runs / small.first / PROMPTFOO_RUNS_PER_SECOND
    result = f"{duration(small.first)}, {ratio:.1f}× a bare parse ({duration(small.bare)})"
    row("First evaluation", result, "at most 4×", ratio <= 4)
    result = f"{runs / small.first:,.0f} runs/s, {rate:.0f}× promptfoo's recorded rate"
    row("First evaluation, rate", result, "100×", rate >= 100)
    share = small.append / small.bare
    result = f"{duration(small.append)}, {share:.3f} of the bare parse"
    row("One run appended, to three verdicts", result, "under 0.1", share < 0.1)
    for op, taken in small.questions.items():
        row(f"`{op}`", duration(taken), "under 1 s", taken < 1)
    for name, write in TRANSCRIPTS.items():
        rounds = [measure(runs // 2, appends=1, write=write) for _ in range(3)]
        bare, first, *_ = sorted(rounds, key=lambda each: each.first / each.bare)[1]
        result = f"{duration(first)}, {first / bare:.1f}× a bare parse ({duration(bare)})"
        row(f"{name}, {runs // 2:,} runs", result, "under 6×", first / bare < 6)
    taken, peak = refuse_archive()
    result = f"refused in {duration(taken)}; all processes peak at {peak:.0f} MB"
    row("An archive that unpacks to 10 GiB", result, "under 200 MB", peak < 200)
    if not options.skip_large:
        large = measure(10 * runs, appends=3)
        growth = large.first / small.first
        result = f"{duration(large.first)}, {growth:.1f}× as long"
        result += f" (the bare parse: {large.bare / small.bare:.1f}×)"
        row(f"First evaluation of {10 * runs:,}", result, "linear: at most 12×", growth <= 12)
        result = f"{large.peak_megabytes:.0f} MB"
        row("All processes at that size, peak", result, "under 500 MB", large.peak_megabytes < 500)


if __name__ == "__main__":
    main()
