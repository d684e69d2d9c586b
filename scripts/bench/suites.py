"""`type: pytest` on real projects, beside plain pytest and pytest-testmon.

Each tool has a copy of its own, with the pytest of the project's lock file. An edit's function is
drawn evenly from all of the package's. A first run is timed from saving the check's file. Much of
what we add to jinja2's is for making each function report again after each test.
"""

import argparse
import random
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from eb_daemon.client.connection import Connection
from scripts.bench.harness import duration, heading, row
from scripts.suites import changes, projects
from scripts.suites.projects import Copy, Project
from scripts.suites.runs import LOGGED, Entry, Run, Watched, read_log, run_pytest, statuses, watched

_TESTMON = (
    "--testmon",
    "--testmon-forceselect",  # Or a `-m` in the config, as click has, turns its selection off.
    # testmon crashes on this test of jinja2, which runs a template whose name has no dot.
    "--deselect=tests/test_loader.py::TestLoaders::test_filesystem_loader_overlapping_names",
)
_NOTICE_SECONDS = 1.5
"""A save that raises no event by then has left the verdict current."""
_QUIET_SECONDS = 3
"""Longer than calibration waits."""


class Rerun(NamedTuple):
    seconds: float
    log: list[Entry]

    @property
    def tests(self) -> list[str]:
        return [entry.test for entry in self.log if entry.event == "setup"]

    def share(self, weights: dict[str, float]) -> float:
        return sum(weights.get(test, 0) for test in self.tests) / sum(weights.values())


def finished(copy: Copy, *arguments: str) -> Run:
    done = run_pytest(copy, *arguments)
    if done.exit_code not in (0, 1, 5) or not done.log:  # 5: testmon selected no test.
        sys.exit(f"pytest exited {done.exit_code} in {copy.root}:\n{done.output}")
    return done


def save_to_verdict(suite: Watched, save: Callable[[], object], *, patience: float) -> Rerun:
    """Goes by events, so the watcher's delay counts. If none comes, by the time to ask."""
    offset = suite.log.stat().st_size
    with Connection.open(str(suite.copy.root)) as connection:
        connection.call("subscribe")
        began = time.time()
        save()
        ended, timeout = 0.0, patience
        while event := connection.next_event(timeout):
            if event["event"] == "verdict":
                is_current = event["verdict"]["state"] == "current"
                if event["verdict"]["state"] == "stale":
                    sys.exit(f"The check went stale: {event['verdict']}")
                # A verdict that is withdrawn at once was not the last word.
                ended, timeout = time.time(), 0.3 if is_current else 600
    if not ended:
        began = time.time()
    verdict = suite.verdict()
    if verdict["state"] != "current" or verdict["status"] == "error":
        sys.exit(f"The check has no current verdict on the tests: {verdict}")
    ended = ended or time.time()
    # What comes after the verdict is calibration's.
    return Rerun(ended - began, [e for e in read_log(suite.log, offset) if e.at <= ended])


def first_run(suite: Watched, tests: int, pause: float) -> float:
    time.sleep(pause)
    done = save_to_verdict(suite, lambda: suite.add_check(*LOGGED), patience=30)
    if len(done.tests) < tests:
        sys.exit(f"The first run had {len(done.tests)} of the {tests} tests: {suite.verdict()}")
    return done.seconds


def weigh(runs: list[Run]) -> dict[str, float]:
    """Each test's seconds, with its set-up and teardown."""
    weights: dict[str, float] = {}
    for entry in (entry for run in runs for entry in run.log if entry.test):
        weights[entry.test] = weights.get(entry.test, 0) + entry.seconds / len(runs)
    return weights


class Trial(NamedTuple):
    project: Project
    suite: Watched
    testmon: Copy
    files: dict[str, bytes]
    """With the changes so far."""
    options: argparse.Namespace

    def both(self, change: changes.Change) -> tuple[Rerun, Rerun]:
        """Ours and testmon's, each on a quiet machine."""
        assert change.content
        self.files[change.path] = change.content
        time.sleep(self.options.pause)
        ours = save_to_verdict(
            self.suite,
            lambda: self.suite.copy.save(change.path, change.content),
            patience=_NOTICE_SECONDS,
        )
        self.suite.wait_for_calibration()
        time.sleep(self.options.pause)  # The next run's process is starting.
        self.testmon.save(change.path, change.content)
        theirs = finished(self.testmon, *_TESTMON)
        return ours, Rerun(theirs.seconds, theirs.log)

    def edits(self, plain: list[Run]) -> None:
        chance, weights = random.Random(self.options.seed), weigh(plain)
        expected = Counter(statuses(plain[-1].log).values())
        pairs, miscounted = [], 0
        for number in range(self.options.edits):
            change = changes.edit(self.files, self.project.package, number, chance)
            pairs.append(pair := self.both(change))
            counts = self.suite.verdict()["cases"]
            miscounted += any(counts[status] != count for status, count in expected.items())
            if self.options.verbose:
                ours, theirs = (
                    f"{duration(r.seconds)}, {len(r.tests)} tests, share {r.share(weights):.3f}"
                    for r in pair
                )
                print(f"{number} {change.description}: {ours}; testmon {theirs}", flush=True)

        tools = list(zip(*pairs, strict=True))
        for average, target in ((statistics.median, 0.05), (statistics.mean, 0.25)):
            share, other = (average(rerun.share(weights) for rerun in tool) for tool in tools)
            measure = f"Share of the suite's time that an edit reruns, {average.__name__}"
            row(measure, f"{share:.3f} (testmon: {other:.3f})", f"≤ {target}", share <= target)
        ratio = statistics.median(ours.seconds / theirs.seconds for ours, theirs in pairs)
        ours, theirs = (duration(statistics.median(r.seconds for r in tool)) for tool in tools)
        measure = f"Save to verdict against `pytest --testmon`, median of {len(pairs)} edits"
        row(measure, f"{ratio:.2f}× ({ours} against {theirs})", "≤ 0.5×", ratio <= 0.5)
        measure = "Edits after which the counts of statuses differ from `pytest`'s"
        row(measure, f"{miscounted} of {len(pairs)}", "0", not miscounted)

    def comments(self) -> None:
        chance, sessions, times = random.Random(f"comments {self.options.seed}"), 0, []
        for number in range(self.options.comments):
            change = changes.comment(self.files, self.project.package, number, chance)
            offset = self.suite.log.stat().st_size
            times.append(self.both(change)[1].seconds)
            time.sleep(_QUIET_SECONDS)
            self.suite.wait_for_calibration()
            started = sum(entry.event == "start" for entry in read_log(self.suite.log, offset))
            sessions += started
            if self.options.verbose:
                print(f"Comment at {change.description}: {started} sessions", flush=True)
        result = f"{sessions} (testmon: one each, of {duration(statistics.median(times))})"
        row(f"pytest sessions that {len(times)} comments start", result, "0", not sessions)


def compare(project: Project, options: argparse.Namespace) -> None:
    alone, ours = (Copy(project, options.python, role) for role in ("plain", "bench"))
    testmon = Copy(project, options.python, "testmon", projects.TESTMON)
    finished(testmon, *_TESTMON)
    for copy in (alone, ours):  # For their bytecode.
        tests = len(Rerun(0, finished(copy).log).tests)

    plain, firsts = [], []
    for number in range(options.rounds):
        plain.append(finished(alone))
        with watched(ours, strace=options.strace) as suite:
            firsts.append(first_run(suite, tests, options.pause))
            if options.verbose:
                both = f"{duration(firsts[-1])}; pytest {duration(plain[-1].seconds)}"
                print(f"First run: {both}", flush=True)
            if number < options.rounds - 1:
                continue
            first, whole = statistics.median(firsts), statistics.median(r.seconds for r in plain)
            ratio = statistics.median(a / b.seconds for a, b in zip(firsts, plain, strict=True))
            result = f"{ratio:.2f}× ({duration(first)} against {duration(whole)})"
            measure = f"A first run of all {tests:,} tests, against `pytest`"
            row(measure, result, "≤ 1.25×", ratio <= 1.25)
            trial = Trial(project, suite, testmon, dict(ours.released), options)
            if options.edits or options.comments:
                suite.wait_for_calibration()
            if options.edits:
                trial.edits(plain)
            if options.comments:
                trial.comments()
            megabytes = suite.daemon.megabytes()
            row(
                "The daemon's memory afterwards", f"{megabytes:.0f} MB", "< 150 MB", megabytes < 150
            )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.bench.suites", description=__doc__)
    projects.add_options(parser)
    parser.add_argument("--edits", type=int, default=50, help="0 leaves this part out")
    parser.add_argument("--comments", type=int, default=5, help="0 leaves this part out")
    parser.add_argument("--rounds", type=int, default=5, help="of the first, whole run")
    parser.add_argument("--pause", type=float, default=2, help="seconds before each save")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("-v", "--verbose", action="store_true", help="print each edit's figures")
    options = parser.parse_args()
    if options.rounds < 1 or min(options.edits, options.comments, options.pause) < 0:
        parser.error("it takes one round or more, and no negative number")

    for project in (projects.PROJECTS[name] for name in options.projects):
        heading(projects.title(project, options))
        try:
            compare(project, options)
        except projects.Unreachable as error:
            row("Not run", str(error), "", False)


if __name__ == "__main__":
    main()
