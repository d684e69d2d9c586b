"""Checks that come before others, and verdicts that expire."""

from dataclasses import replace

import pytest

from eb_daemon.model.cause import Cause
from tests.support.machine import Fake, Judge, Machine, Rule, play

GENERATOR, READER = Fake(reads="f"), Fake(reads="og")
CALLER, CLOCK = Fake(server="elsewhere"), Fake(reads_clock=True)


def generated(generator=GENERATOR, reader=READER):
    """`c` has written the file `o`."""
    machine = Machine(c=generator, r=reader)
    if "c" not in machine.runs:
        machine.request("c")
    machine.write("c", "o").settle()
    machine.starts.clear()
    return machine


@pytest.mark.parametrize(
    ("fake", "steps", "expected"),
    [
        (CALLER, "wait 599", ("current", 1)),
        (CALLER, "wait 600", ("stale", 1)),
        (CALLER, "wait 9999, request, finish", ("current", 2)),
        (CALLER, "wait 9999, save f, wait 10", ("running", 2)),
        (replace(CALLER, max_age=60), "wait 60", ("stale", 1)),
        (replace(CALLER, max_age=6000), "wait 5999", ("current", 1)),
        (replace(CALLER, follows_all=True), "wait 9999", ("stale", 1)),
        (replace(CALLER, follows_all=True, max_age=60), "wait 60", ("running", 2)),
        (CLOCK, "wait 3600", ("running", 2)),
        (replace(CLOCK, max_age=9999), "wait 3600", ("running", 2)),
        (replace(CLOCK, max_age=60), "wait 60", ("running", 2)),
    ],
)
def test_what_cannot_be_watched_expires_and_time_alone_spends_nothing(fake, steps, expected):
    machine = play(Machine(c=fake).settle(), steps)
    assert (machine.states["c"], machine.starts["c"]) == expected


@pytest.mark.parametrize(
    ("generator", "steps", "expected"),
    [
        (GENERATOR, "save f", ("running", "queued", 0)),
        (GENERATOR, "save f, write o", ("running", "queued", 0)),
        (GENERATOR, "save f, write o, finish", ("current", "running", 1)),
        (GENERATOR, "save f, finish", ("current", "current", 0)),
        (GENERATOR, "save f, request r", ("running", "queued", 0)),
        (GENERATOR, "save g", ("current", "running", 1)),
        (replace(GENERATOR, manual=True), "save f", ("stale", "stale", 0)),
        (replace(GENERATOR, manual=True), "save f, undo", ("current", "current", 0)),
        (replace(GENERATOR, manual=True), "save f, save g, finish r", ("stale", "stale", 1)),
        (replace(GENERATOR, manual=True), "save f, request, finish", ("current", "current", 0)),
        (CALLER, "wait 600", ("stale", "stale", 0)),
    ],
)
def test_a_reader_is_no_more_current_than_its_generator(generator, steps, expected):
    machine = play(generated(generator), steps)
    assert (machine.states["c"], machine.states["r"], machine.starts["r"]) == expected


def test_staleness_goes_down_a_line_of_checks_with_its_cause():
    machine = generated(replace(GENERATOR, manual=True))
    machine.load(last=Fake(reads="x", needs=("r",))).settle().save("f")
    assert set(machine.states.values()) == {"stale"}
    causes = [machine.verdicts[name].cause for name in ("r", "last")]
    assert causes == [Cause("needs", ("c",)), Cause("needs", ("r",))]


def test_nothing_is_paid_for_a_verdict_that_would_be_stale_at_once():
    judge = Fake(kind=Judge, reads="g", needs=("c",))
    machine = generated(replace(GENERATOR, manual=True), judge).save("fg").wait(999)
    assert (machine.states["r"], machine.starts["r"]) == ("stale", 0)
    assert machine.request("c").finish("c").states["r"] == "running"


def test_needs_orders_first_runs_and_a_failure_holds_nobody_back():
    machine = Machine(a=Fake(needs=("b",)), b=Fake(needs=("c",)), c=Fake())
    for name in "cba":
        assert list(machine.runs) == [name]
        machine.finish(name, "failed")
    assert set(machine.states.values()) == {"current"}


def test_a_check_is_stale_while_one_that_it_needs_has_no_valid_file():
    machine = Machine(a=Fake(needs=("c",)), c=Fake()).settle()
    assert machine.load(c=None).states == {"a": "stale"}
    assert machine.load(c=Fake()).states == {"a": "current", "c": "current"}


def test_a_new_rule_waits_for_scripts_that_have_never_run_and_for_no_others():
    machine = Machine(c=Fake(), r=Fake(kind=Rule, reads="g"))
    assert list(machine.runs) == ["c"]
    assert list(machine.finish("c").runs) == ["r"]
    assert sorted(machine.settle().save("fg").runs) == ["c", "r"]


def test_checks_that_read_each_others_files_do_not_wait_for_each_other():
    machine = Machine(a=Fake(reads="fx"), b=Fake(reads="fy"))
    machine.write("a", "y").write("b", "x").finish("a").finish("b")
    assert sorted(machine.runs) == ["a", "b"]


def test_a_tool_that_only_passes_a_generated_file_does_not_wait_for_it():
    assert generated(reader=Fake(reads="f", stats="o")).save("f").states["r"] == "running"


def test_a_tool_that_has_read_a_generated_file_and_cached_it_still_waits():
    machine = generated().load(r=Fake(reads="f", stats="o")).settle()
    assert machine.save("f").states["r"] == "queued"
