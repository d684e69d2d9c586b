"""The state machine as checks come, change and go, and across a restart."""

import pytest

from eb_daemon.engine.state import events
from eb_daemon.engine.state.table import MAX_ORPHANS
from eb_daemon.model.config import Config, Daemon
from eb_daemon.model.problem import Problem
from tests.support.machine import Fake, Judge, Machine, Rule, play

EXACT, JUDGE, MANUAL, RULE = Fake(), Fake(kind=Judge), Fake(manual=True), Fake(kind=Rule)
BROKEN = Problem("error", "broken")


@pytest.mark.parametrize(
    ("fake", "steps", "new", "expected"),
    [
        (EXACT, "", EXACT, ("current", 1, 0)),
        (EXACT, "", Fake(version=1), ("running", 2, 0)),
        (EXACT, "save", Fake(version=1), ("running", 3, 1)),
        (EXACT, "save", EXACT, ("running", 2, 0)),
        (MANUAL, "", EXACT, ("running", 1, 0)),
        (JUDGE, "request", Fake(kind=Judge, version=1), ("running", 2, 0)),
        (Fake(config_errors=(BROKEN,)), "", EXACT, ("running", 1, 0)),
    ],
)
def test_a_new_definition(fake, steps, new, expected):
    machine = play(Machine(c=fake).settle(), steps).load(c=new)
    assert (machine.states["c"], machine.starts["c"], machine.cancels["c"]) == expected


def test_a_judge_that_was_asked_for_runs_again_if_its_definition_changed_meanwhile():
    machine = Machine(c=JUDGE).load(c=Fake(kind=Judge, version=1)).request().finish()
    assert (machine.states["c"], machine.starts["c"]) == ("running", 2)


@pytest.mark.parametrize(("fake", "cancels"), [(EXACT, 1), (JUDGE, 0)])
def test_a_removed_check_is_ended_and_keeps_its_record(fake, cancels):
    machine = Machine(c=fake).settle().request().load(c=None)
    assert (machine.states, machine.cancels["c"]) == ({}, cancels)
    assert machine.settle().followed["c"] == {}
    assert machine.load(c=fake).states == {"c": "current"}


def test_a_removed_check_leaves_the_queue_and_its_timer():
    machine = Machine(c=JUDGE).settle().save().load(c=None)
    assert not machine.state.timers
    assert machine.wait(60).load().starts["c"] == 1


def test_only_the_latest_records_without_a_check_are_kept():
    record = Machine(c=EXACT).settle().stored["c"]
    machine = Machine(records={f"old{number}": record for number in range(MAX_ORPHANS + 1)})
    assert [name for name, kept in machine.stored.items() if kept is None] == ["old0"]
    assert len(machine.state.orphans) == MAX_ORPHANS


def test_a_restart_reuses_what_was_stored():
    machine = Machine(c=EXACT, records=Machine(c=EXACT).settle().stored)
    assert (machine.states["c"], machine.verdicts["c"].cached) == ("current", True)
    assert not machine.save().finish().verdicts["c"].cached


@pytest.mark.parametrize("fake", [JUDGE, Fake(server="elsewhere")])
def test_a_restart_does_not_refill_the_budget(fake):
    machine = Machine(c=fake, budget=3).settle()
    for _ in range(6):
        machine.save().wait(10).settle()
        machine = machine.restarted()
    assert machine.states["c"] == "stale" and "max_judge_runs_per_hour" in machine.warnings["c"]
    assert machine.starts["c"] == (3 if fake is JUDGE else 4)  # A first run is of nothing known.
    assert machine.wait(3600).states["c"] == "running"


def test_runs_that_were_asked_for_take_nothing_from_the_budget():
    machine = Machine(c=JUDGE, budget=2).settle().request().finish().request().finish()
    assert machine.restarted().save().wait(10).states["c"] == "running"


def test_scripts_take_nothing_from_the_judges_budget():
    records = Machine(a=EXACT).settle().stored
    assert Machine(a=EXACT, b=RULE, c=JUDGE, records=records, budget=1).states["c"] == "running"


def test_an_error_is_shown_before_the_verdicts_and_withdrawn_after_them():
    def shown(problems, **fakes):
        machine.effects.clear()
        machine.load(problems, **fakes)
        kinds = (events.ShowProblems, events.ShowRemoved, events.ShowVerdict)
        return [effect for effect in machine.effects if isinstance(effect, kinds)][:2]

    machine = Machine(c=EXACT).settle()
    assert shown((BROKEN,), c=None) == [events.ShowProblems([BROKEN]), events.ShowRemoved("c")]
    verdict, problems = shown((), c=EXACT)
    assert (type(verdict), problems) == (events.ShowVerdict, events.ShowProblems([]))


def test_a_check_that_never_ran_leaves_nothing_behind():
    assert not Machine(c=MANUAL).load(c=None).state.orphans


@pytest.mark.parametrize("fake", [JUDGE, Fake(server="here")])
@pytest.mark.parametrize("back_in_time", [True, False])
def test_a_paid_run_whose_check_file_breaks_is_finished_and_kept(fake, back_in_time):
    machine = Machine(c=fake).load(c=None)
    machine = machine.load(c=fake).finish() if back_in_time else machine.finish().load(c=fake)
    assert (machine.states["c"], machine.starts["c"], machine.cancels["c"]) == ("current", 1, 0)


def test_a_run_that_outlasts_its_check_gives_no_verdict_to_another_definition():
    machine = Machine(c=JUDGE).load(c=None).load(c=Fake(kind=Judge, version=1)).finish()
    assert machine.states["c"] == "queued"


def test_a_judge_that_is_put_back_is_not_counted_against_the_budget_twice():
    machine = Machine(a=EXACT, c=JUDGE, budget=2).settle().load(c=None).load(c=JUDGE)
    assert machine.save().wait(10).states["c"] == "running"


def test_new_settings_reach_every_check_and_a_new_check_reaches_no_other():
    def looked_up(**fakes):
        machine.effects.clear()
        return {e.name for e in machine.load(**fakes).effects if isinstance(e, events.LookUp)}

    machine = Machine(c=EXACT).settle()
    assert looked_up(d=EXACT) == {"d"}
    machine.settle().config = Config(daemon=Daemon(poll=True))
    assert looked_up() == {"c", "d"}
