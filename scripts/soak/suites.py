"""Mutates real projects, and holds each test's status under the daemon to a fresh pytest's."""

import argparse
import hashlib
import json
import random
import sys
import time
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from scripts.bench.harness import heading, row
from scripts.soak.findings import Finding, none_of
from scripts.suites import changes, projects
from scripts.suites.projects import Copy, Files, Project, Python
from scripts.suites.runs import Watched, run_pytest, statuses, watched

WHOLE = "(the check)"
"""Stands among the tests for the status of the suite as a whole."""
_BY_EXIT_CODE = {0: "passed", 1: "failed", 4: "error", 5: "failed"}
_STACKED = 0.2
_RECHECKS = 2

Statuses = dict[str, str]


class Mutant(NamedTuple):
    description: str
    files: Files
    expected: Statuses
    is_stacked: bool = False
    replaced: int = 0
    """How many before it, with its number, made pytest hang or crash."""


class Fresh:
    """A copy that no daemon touches, and a cache of what pytest has said in such a copy."""

    def __init__(self, project: Project, python: Python, cache: Path) -> None:
        self.project = project
        self._copy = Copy(project, python, "fresh")
        self._cache = cache / f"{project.name}-{python.version}"
        self._cache.mkdir(parents=True, exist_ok=True)

    def run(self, files: Files, *arguments: str) -> Statuses | None:
        """`None` if pytest hangs or crashes."""
        self._copy.set_to(files)
        arguments = "--continue-on-collection-errors", "--tb=no", *arguments
        done = run_pytest(self._copy, *arguments, limited=True)
        whole = _BY_EXIT_CODE.get(done.exit_code)
        if whole == "error" or (whole and done.log and done.log[-1].event == "finish"):
            return {**statuses(done.log), WHOLE: whole}
        return None

    def cached(self, files: Files) -> Statuses | None:
        key = (self.project.version, self.project.requirements, sorted(files.items()))
        path = self._cache / hashlib.sha256(repr(key).encode()).hexdigest()[:32]
        if not path.exists():
            content = zlib.compress(json.dumps(self.run(files)).encode())
            draft = path.with_suffix(f".{time.time_ns()}")  # Two soaks may share the cache.
            draft.write_bytes(content)
            draft.replace(path)
        found: Statuses | None = json.loads(zlib.decompress(path.read_bytes()))
        return found

    def released(self) -> Mutant:
        expected = self.cached({})
        if not expected or "passed" not in expected.values():
            sys.exit(f"The tests do not run in {self._copy.root}.")
        return Mutant("as released", {}, expected)

    def mutant(self, number: int) -> Mutant:
        """The same for a number wherever the soak begins."""
        chance = random.Random(f"{self.project.name} {number}")
        is_stacked = number > 0 and chance.random() < _STACKED
        below = self.mutant(number - 1).files if is_stacked else {}
        present = {p: c for p, c in {**self._copy.released, **below}.items() if c is not None}
        for replaced in range(20):
            change = changes.mutant(present, self.project.package, chance)
            files = {**below, change.path: change.content}
            if expected := self.cached(files):
                description = f"{'on top of the last, ' * is_stacked}{change.description}"
                return Mutant(description, files, expected, is_stacked, replaced)
        sys.exit(f"pytest hangs or crashes on every try at mutant {number}.")


def differing(one: Statuses, other: Statuses) -> list[str]:
    return sorted(test for test in {*one, *other} if one.get(test) != other.get(test))


def _told(suite: Watched, expected: Statuses) -> Statuses:
    found = {
        case["id"]: case["status"] if case["state"] == "current" else case["state"]
        for case in ({**suite.verdict(), "id": WHOLE}, *suite.cases())
    }
    if expected[WHOLE] == "error":  # No test ran, so all that can be wrong with one is a pass.
        return {
            test: status for test, status in found.items() if test == WHOLE or status == "passed"
        }
    return found


def _lost_races(project: Project, found: Statuses, mutant: Mutant) -> set[str]:
    """Only failures are excused: a pass where a fresh run fails is wrong for these tests too."""
    failed = {
        test
        for test in (*project.racy, WHOLE)
        if (found.get(test), mutant.expected.get(test)) == ("failed", "passed")
    }
    return failed if failed - {WHOLE} else set()


def _blamed_by_the_collector(
    suite: Watched, fresh: Fresh, mutant: Mutant, found: Statuses
) -> set[str]:
    """A finaliser's error fails whichever test is running when its object is collected."""
    without = fresh.run(mutant.files, "-W", "ignore::pytest.PytestUnraisableExceptionWarning")
    if not without or found[WHOLE] != mutant.expected[WHOLE]:
        return set()
    ours = {case["id"] for case in suite.cases() if "unraisable" in str(case["reason"]).lower()}
    blamed = ours.union(differing(without, mutant.expected))
    return blamed.difference(differing(found | dict.fromkeys(ours, "passed"), without))


def _compare(suite: Watched, fresh: Fresh, mutant: Mutant, name: str) -> Counter[str]:
    found = _told(suite, mutant.expected)
    wrong, flaky = differing(found, mutant.expected), _lost_races(fresh.project, found, mutant)
    for _ in range(_RECHECKS):
        if set(wrong) - flaky and (again := fresh.run(mutant.files)):
            flaky.update(differing(again, mutant.expected))
    unexplained = set(wrong) - flaky
    blamed = _blamed_by_the_collector(suite, fresh, mutant, found) if unexplained else set()
    for test in wrong:
        both = f"ours {found.get(test, 'absent')}, fresh {mutant.expected.get(test, 'absent')}"
        label = "FLAKY" if test in flaky else "COLLECTOR" if test in blamed else "DIFFERS"
        print(f"{label} {name} ({mutant.description}): {test}: {both}", flush=True)
    return Counter(
        states=1,
        wrong=bool(unexplained - blamed),
        blamed=bool(unexplained & blamed),
        flaky=len(flaky.intersection(wrong)),
    )


def _mutants(fresh: Fresh, numbers: range, counts: Counter[str]) -> Iterator[tuple[int, Mutant]]:
    """Counts each and prints its progress, once the caller is done with it."""
    before = released = fresh.released()
    for number in numbers:
        began, mutant = time.perf_counter(), fresh.mutant(number)
        yield number, mutant
        below = before if mutant.is_stacked else released
        changed, before = len(differing(mutant.expected, below.expected)), mutant
        counts.update(caught=bool(changed), replaced=mutant.replaced, stacked=mutant.is_stacked)
        figures = f"{time.perf_counter() - began:.1f} s, changes {changed} statuses"
        print(f"{fresh.project.name} {number}: {figures}: {mutant.description}", flush=True)


def soak(project: Project, options: argparse.Namespace) -> Iterator[Finding]:
    fresh, counts = Fresh(project, options.python, options.cache), Counter[str]()
    released, total = fresh.released(), options.mutants
    mutants = _mutants(fresh, range(options.first, options.first + total), counts)
    if options.fill_cache:
        list(mutants)
    else:
        with watched(Copy(project, options.python, "soak"), strace=options.strace) as suite:
            suite.add_check()
            counts.update(_compare(suite, fresh, released, project.name))
            suite.wait_for_calibration()  # Until then every change runs all the tests.
            for number, mutant in mutants:
                name = f"{project.name} {number}"
                # Half the time the undo is a step of its own, and otherwise one with the mutant.
                if number % 2 and not mutant.is_stacked:
                    suite.copy.set_to({})
                    counts.update(_compare(suite, fresh, released, f"before {name}"))
                suite.copy.set_to(mutant.files)
                counts.update(_compare(suite, fresh, mutant, name))
                if number % 25 == 24 and mutant.expected[WHOLE] != "error":
                    suite.wait_for_calibration()  # What it learns from a mutant must hold too.
        measure = "Mutants and undos after which a test's status differs from a fresh pytest's"
        yield none_of(measure, counts["wrong"], counts["states"])
        measure = "Those, besides, in which a finaliser's error fails another test"
        yield Finding(measure, str(counts["blamed"]), "", True)
        yield Finding("Differences in tests that are flaky", str(counts["flaky"]), "", True)
    caught = f"{counts['caught']} of {total}"
    # A short slice may well have none.
    is_met = counts["caught"] > 0 or total < 20
    yield Finding("Mutants that change some test's status", caught, "some", is_met)
    yield Finding("Mutants on top of the one before", f"{counts['stacked']} of {total}", "", True)
    yield Finding("Mutants replaced, as pytest hung or crashed", str(counts["replaced"]), "", True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m scripts.soak.suites", description=__doc__)
    projects.add_options(parser)
    parser.add_argument("--mutants", type=int, default=200, help="for each project")
    parser.add_argument("--first", type=int, default=0, help="a mutant's number is its seed")
    cache = projects.BUILD / "fresh"
    parser.add_argument("--cache", type=Path, default=cache, help="of fresh results: %(default)s")
    parser.add_argument("--fill-cache", action="store_true", help="and start no daemon")
    options = parser.parse_args()
    if min(options.mutants, options.first) < 0:
        parser.error("it takes no negative number")

    met = True
    for project in (projects.PROJECTS[name] for name in options.projects):
        try:
            findings = list(soak(project, options))
        except projects.Unreachable as error:
            findings = [Finding("Not run", str(error), "", False)]
        else:
            met &= all(finding.met for finding in findings)
        heading(projects.title(project, options))
        for finding in findings:
            row(*finding)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
