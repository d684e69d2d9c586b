r"""Edits that flip tests, written as a table and played one after another in one project.

In a scenario's paths and texts, `THIS` stands for its name. `<<old|new>>` is its edit, and
`<<a|b|c>>` two edits in a row; there, `\n` is a line break. A file with no text does not exist.
What several scenarios give for one path is joined. No edit is undone, which would cost a run.
"""

import re
import textwrap
from dataclasses import dataclass, field

MAIN = "tests/test_main.py"
ITS_TESTS, ANYTHING = r"::(test|Test)_THIS\b", ""
_EDIT = re.compile(r"<<(.*?)>>", re.DOTALL)
_COMMON = {
    "shop/__init__.py": '"""The code under test."""',
    MAIN: """
        from pathlib import Path

        import pytest

        # In either order, the second turn is not the first to use anything.
        thrice = pytest.mark.parametrize("turn", [1, 2, 3])
    """,
}


@dataclass
class Scenario:
    name: str
    tests: str = ""
    """Added to `MAIN`."""
    code: str = ""
    """The module `shop.THIS`, which `MAIN` imports."""
    files: dict = field(default_factory=dict)
    flips: dict | None = None
    """The statuses that the last edit changes, with None for a case that goes.
    By default, the tests that are named after the scenario begin to fail."""
    may_run: str = ITS_TESTS
    """A regular expression for the ids of the tests that the edits may run."""

    def __str__(self):
        return self.name

    def named(self, text):
        return text.replace("THIS", self.name)

    @property
    def texts(self):
        own = {"shop/THIS.py": self.code, MAIN: "from shop import THIS"} if self.code else {}
        pairs = [*own.items(), (MAIN, self.tests), *self.files.items()]
        return [(self.named(path), self.named(text)) for path, text in pairs]

    @property
    def edits(self):
        return max(edit.count("|") for _, text in self.texts for edit in _EDIT.findall(text))


@dataclass
class Played:
    flips: dict
    """By the scenario's name, the statuses that it should have changed."""
    statuses: dict
    ran: list
    unrelated: list

    def assert_flipped(self, scenario):
        flips = self.flips[scenario.name]
        actual = {name: self.statuses.get(name) for name in flips}
        assert actual == flips, f"expected {flips}, and the daemon has {actual}"


def _after(edits, text):
    def version(match):
        versions = match[1].split("|")
        return versions[min(edits, len(versions) - 1)].replace(r"\n", "\n")

    return _EDIT.sub(version, textwrap.dedent(text).strip("\n"))


class Stage:
    """A suite made of scenarios, under a daemon that has calibrated it.

    `PACKAGES` in a path stands for the project's `site-packages`.
    """

    def __init__(self, suite, scenarios, common=None):
        self.suite, self._scenarios = suite, scenarios
        self._common = _COMMON | (common or {})
        self._edits_made = {scenario.name: 0 for scenario in scenarios}
        assert len(self._edits_made) == len(scenarios), "two scenarios have one name"
        self._written, self._reported = {}, set()
        self._write()
        self.expected = suite.fresh_run()[1]
        suite.start()
        self.compare()
        suite.await_calibration()

    def play(self, scenario):
        """Makes its edits, and holds the daemon to it after each. Returns the tests that ran."""
        if scenario.may_run != ANYTHING:
            self.suite.await_calibration()
        played = self.play_together([scenario])
        self.compare()
        assert not played.unrelated, f"unrelated tests ran: {played.unrelated}"
        return played.ran

    def play_together(self, scenarios):
        """In one run. That suits scenarios that may run only their own tests."""
        self.suite.log.clear()
        for edits_left in range(max(each.edits for each in scenarios), 1, -1):
            self._edit([each for each in scenarios if each.edits >= edits_left])
            self.compare()
        flips = {each.name: self._expect(each) for each in scenarios}
        self._edit(scenarios)
        self.suite.verdict()
        ran = self.suite.log.tests
        related = "|".join(each.named(each.may_run) for each in scenarios)
        unrelated = [name for name in ran if not re.search(related, name)]
        return Played(flips, self.suite.statuses(), ran, unrelated)

    def compare(self):
        """A wrong status fails one test, and not all those after it."""
        wrong = _differences(self.expected, self.suite.statuses()) - self._reported
        self._reported |= wrong
        assert not wrong, f"(case, expected, the daemon's): {sorted(wrong, key=str)}"

    def compare_with_pytest(self):
        """Each scenario flips other tests, so once, at the end, is enough to test the table."""
        fresh = self.suite.fresh_run()[1]
        for whose, statuses in (("table", self.expected), ("daemon", self.suite.statuses())):
            wrong = _differences(fresh, statuses)
            assert not wrong, f"(case, plain pytest's, the {whose}'s): {sorted(wrong, key=str)}"

    def _expect(self, scenario):
        if scenario.flips is None:
            own = [name for name in self.expected if re.search(scenario.named(ITS_TESTS), name)]
            assert own, "no test is named after the scenario"
            flips = dict.fromkeys(own, "failed")
        else:
            flips = {scenario.named(name): status for name, status in scenario.flips.items()}
        same = [name for name, status in flips.items() if self.expected.get(name) == status]
        assert not same, f"the edit would flip nothing in {same}"
        self.expected = {name: status for name, status in (self.expected | flips).items() if status}
        return flips

    def _edit(self, scenarios):
        for scenario in scenarios:
            self._edits_made[scenario.name] += 1
        self._write()

    def _write(self):
        parts = {path: [_after(0, text)] for path, text in self._common.items()}
        for scenario in self._scenarios:
            for path, text in scenario.texts:
                parts.setdefault(path, []).append(_after(self._edits_made[scenario.name], text))
        for path, texts in parts.items():
            text = "".join(f"{each}\n" for each in texts if each.strip())
            if text != self._written.get(path, ""):
                self._save(path.replace("PACKAGES", str(self.suite.packages)), text)
            self._written[path] = text

    def _save(self, path, text):
        if text:
            self.suite.project.write(path, text)
            return
        file = self.suite.project.root / path
        file.unlink()
        if not any(file.parent.iterdir()):
            file.parent.rmdir()


def _differences(expected, actual):
    names = expected.keys() | actual.keys()
    rows = {(name, expected.get(name), actual.get(name)) for name in names}
    return {row for row in rows if row[1] != row[2]}
