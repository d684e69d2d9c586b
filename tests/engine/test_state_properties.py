"""What holds of the state machine after any series of events."""

from collections import Counter

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from eb_daemon.engine.state.review import WRITER_GRACE_SECONDS
from eb_daemon.model.case import CaseCounts
from tests.support.machine import Fake, Judge, Machine, Rule, Script, paths

NAMES = st.sampled_from("abc")
SOURCES = st.sampled_from("fgh")
FAKES = st.builds(
    Fake,
    reads=st.sampled_from(["f", "fg", "h", "x", "gy"]),
    stats=st.sampled_from(["", "h"]),
    exact=st.booleans(),
    kind=st.sampled_from([Script, Script, Judge, Rule]),
    manual=st.sampled_from([False, False, False, True]),
    has_cases=st.booleans(),
)
INDEX = st.integers(0, 5)


class Events(RuleBasedStateMachine):
    """People save `f`, `g` and `h`, which git tracks. Exact scripts write `x` and `y`."""

    @initialize(fakes=st.dictionaries(NAMES, FAKES, min_size=1), slots=st.sampled_from([4, 1]))
    def start(self, fakes, slots):
        self.machine = Machine(tracked="fgh", slots=slots, budget=1000, **fakes)
        self.slots, self.checks_wrote = slots, False

    def pick(self, names, index):
        return sorted(names)[index % len(names)]

    @rule(file=SOURCES, content=st.sampled_from([None, 0]), times=st.sampled_from([1, 1, 9]))
    def save(self, file, content, times):
        for _ in range(times):
            if self.machine.disk[min(paths(file))] != content:
                self.machine.save(file, content).wait(0.05)

    @precondition(lambda self: self.machine.runs)
    @rule(index=INDEX, file=st.sampled_from("xy"))
    def write(self, index, file):
        name = self.pick(self.machine.runs, index)
        fake = self.machine.runs[name].fake
        if fake.exact and fake.kind is Script and file not in fake.reads:
            self.machine.write(name, file)
            self.checks_wrote = True

    @precondition(lambda self: self.machine.runs)
    @rule(index=INDEX, status=st.sampled_from(["passed", "failed", "error"]))
    def finish(self, index, status):
        self.machine.finish(self.pick(self.machine.runs, index), status)

    @precondition(lambda self: self.machine.fakes)
    @rule(index=INDEX, run=st.booleans())
    def ask(self, index, run):
        name = self.pick(self.machine.state.tasks, index)
        self.machine.request(name) if run else self.machine.await_(name)

    @rule(listed=st.sampled_from(["", "f", "gh", "fgh"]))
    def change_the_cases(self, listed):
        if self.machine.disk[min(paths("l"))] != listed:
            self.machine.save("l", listed)

    @rule(name=NAMES, fake=st.none() | FAKES)
    def define(self, name, fake):
        self.machine.load(**{name: fake})

    @rule(seconds=st.sampled_from([0.1, 1, 20]))
    def wait(self, seconds):
        self.machine.wait(seconds)

    @rule()
    def no_run_outlasts_a_change_of_its_inputs(self):
        machine = self.machine
        known = {
            name: run
            for name, run in machine.runs.items()
            if run.last and run.last.key == run.key and run.saw != machine.seen_by(run.fake)
        }
        machine.wait(WRITER_GRACE_SECONDS + 0.01)
        for name, run in known.items():
            if not run.fake.kind.traits.cancellable:
                assert machine.runs[name] is run
            elif machine.fake_of(name) == run.fake:
                assert machine.runs.get(name) is not run

    @rule()
    def everything_settles_once_files_are_left_alone(self):
        self.machine.settle().wait(3600).settle()
        for name, fake in self.machine.fakes.items():
            assert self.machine.states[name] == "current" or fake.manual or self.checks_wrote

    @invariant()
    def a_current_verdict_is_what_a_fresh_run_would_give(self):
        machine = self.machine
        assert machine.verdicts.keys() == machine.fakes.keys()
        for name, verdict in machine.verdicts.items():
            cases = machine.cases[name]
            for case in (case for case in cases.values() if case.state == "current"):
                assert case.reason == machine.seen_by(machine.fake_of(f"{name}::{case.id}"))
            if verdict.state == "current" and machine.fakes[name].has_cases:
                assert "".join(sorted(cases)) == machine.disk[min(paths("l"))]
                statuses = [case.status for case in cases.values() if case.state == "current"]
                assert verdict.cases == CaseCounts(len(cases), **Counter(statuses))
                worst = next((each for each in ("error", "failed") if each in statuses), "passed")
                assert verdict.status == worst or not cases
            elif verdict.state == "current":
                assert verdict.reason == machine.seen_by(machine.fakes[name])

    @invariant()
    def saves_stop_no_check(self):
        assert self.checks_wrote or not any(c.looping for c in self.machine.state.tasks.values())

    @invariant()
    def an_exact_script_waits_only_for_a_slot_or_a_timer(self):
        machine = self.machine
        busy = sum(run.fake.kind is Script for run in machine.runs.values())
        assert busy <= self.slots
        for name, check in machine.state.tasks.items():
            exact = check.writes == "seen" and machine.fake_of(name).kind is Script
            if exact and check.state == "queued" and name not in machine.runs:
                if machine.state.checks[check.check.id].is_collecting:
                    continue
                assert busy == self.slots or machine.state.timers[name] <= machine.now + 2


Events.TestCase.settings = settings(max_examples=100, stateful_step_count=40)
TestEvents = Events.TestCase
