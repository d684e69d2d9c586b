"""In two checkouts that share a store, a judge's current verdict is right, and is paid for once.

`EB_SOAK` and `EB_SEED` work as in `tests/daemon/test_promise.py`.
"""

import os
import random

import pytest

from tests.support.checkouts import NO_STRACE, judge
from tests.support.strace import needs_strace

SOAK = bool(os.environ.get("EB_SOAK"))
pytestmark = pytest.mark.timeout(0 if SOAK else 600)

# Each judge's reason names the line of its file that is bad, so a wrong verdict shows.
FILES = {"first": "docs/a.txt", "second": "docs/b.txt"}
TEXTS = ["fine\n", "bad\n", "fine\nbad\n"]


class Checkout:
    def __init__(self, project, chance, agent, judged):
        self.project, self.chance, self.agent, self.judged = project, chance, agent, judged
        self.daemon = project.start()

    def check(self):
        """Whatever is current is right before any run, and all is right after `run --stale`."""
        texts = self._texts()
        expected = {name: _reason(path, texts[path]) for name, path in FILES.items()}
        for verdict in self.daemon.status()["checks"]:
            assert verdict["state"] == "stale" or verdict["reason"] == expected[verdict["check_id"]]
        paid = len(self.agent.calls)
        verdicts = self.daemon.call("run", stale=True)["checks"]
        assert {v["check_id"]: v["reason"] for v in verdicts if v["state"] == "current"} == expected
        assert len(self.agent.calls) == paid or texts not in self.judged
        self.judged.append(texts)

    def edit(self):
        self.project.write(self.chance.choice(list(FILES.values())), self.chance.choice(TEXTS))

    def go_to_a_state_that_was_judged(self):
        for path, text in self.chance.choice(self.judged).items():
            self.project.write(path, text)

    def stash_and_pop(self):
        self.edit()
        if self.project.git("status", "--porcelain"):
            self.project.git("stash")
            self.check()
            self.project.git("stash", "pop")

    def switch_to_another_commit(self):
        self.project.git("commit", "--all", "--allow-empty", "--message", "Step")
        self.project.git("branch", f"branch{self.chance.getrandbits(32)}")
        commits = self.project.git("rev-list", "--branches", "--topo-order").split()
        self.project.git("switch", "--detach", self.chance.choice(commits))

    def restart(self):
        self.chance.choice([self.daemon.kill, self.daemon.stop])()
        self.edit()
        self.daemon = self.project.start()

    def run_once(self):
        self.edit()
        self.project.cli("eb", "run", "--cached")
        self.judged.append(self._texts())

    def _texts(self):
        return {path: (self.project.root / path).read_text() for path in FILES.values()}


STEPS = [
    *[Checkout.edit, Checkout.go_to_a_state_that_was_judged, Checkout.switch_to_another_commit] * 2,
    *(Checkout.stash_and_pop, Checkout.restart, Checkout.run_once),
]


def _reason(path, text):
    return f"{path}:{text.split().index('bad') + 1} is bad" if "bad" in text else "All is well."


@pytest.mark.parametrize("sight", ["calls", "project", pytest.param("strace", marks=needs_strace)])
def test_judges_in_two_checkouts(project, agent, checkouts, sight):
    seed = int(os.environ.get("EB_SEED") or (random.getrandbits(32) if SOAK else 0))
    print(f"EB_SEED={seed}")
    chance, judged = random.Random(f"{seed} {sight}"), []
    project.config(agent.config("" if sight == "strace" else NO_STRACE, tools=sight == "calls"))
    (project.root / "eval_checks/j.yaml").unlink()
    for name, path in FILES.items():
        judge(
            project, name, path, **({} if sight == "calls" else {"instructions": f"@read {path}"})
        )
        project.write(path, TEXTS[0])
    project.git("init")
    project.git("add", "--all")
    project.git("commit", "--message", "First")
    both = [Checkout(each, chance, agent, judged) for each in (project, checkouts.worktree())]
    both[0].check()
    for _ in range(6 if SOAK else 1):
        turns = [(checkout, step) for checkout in both for step in STEPS]
        for checkout, step in chance.sample(turns, len(turns)):
            print(checkout.project.root.name, step.__name__)
            step(checkout)
            checkout.check()
