"""Checks that call servers or rewrite files: when they start by themselves, and when not."""

from dataclasses import replace

import pytest

from eb_daemon.engine.state.precautions import after_run
from eb_daemon.model.side_effects import Fixer, Server, SideEffects
from tests.support.machine import Fake, Machine, play

LOCAL = Fake(server="here", exact=False)
REMOTE = Fake(server="elsewhere")
RUFF = Fixer(command="`ruff format`", sources=("g",))
REWRITER = Fixer(rewrote=("f",), script="0")


@pytest.mark.parametrize(
    ("fake", "steps", "expected"),
    [
        (LOCAL, "save f", ("running", 2, 0)),
        (LOCAL, "save g, wait 9999", ("stale", 1, 0)),
        (LOCAL, "save g, save f", ("running", 2, 0)),
        (LOCAL, "save g, request, finish", ("current", 2, 0)),
        (LOCAL, "save f, save g, wait 9, finish, wait 9999", ("stale", 2, 0)),
        (LOCAL, "request, save g, finish, wait 9999", ("stale", 2, 0)),
        (LOCAL, "save f, save f, wait 3, finish", ("current", 3, 1)),
        (replace(LOCAL, follows_all=True), "save g", ("running", 2, 0)),
        (REMOTE, "save g, wait 599", ("current", 1, 0)),
        (REMOTE, "save f, wait 9, save f, wait 9", ("queued", 1, 0)),
        (REMOTE, "save f, await", ("queued", 1, 0)),
        (REMOTE, "save f, wait 10", ("running", 2, 0)),
        (REMOTE, "save f, request", ("running", 2, 0)),
        (REMOTE, "save f, wait 10, write f, finish, wait 9999", ("stale", 2, 0)),
        (REMOTE, "30 * (save f; wait 10; settle)", ("stale", 21, 0)),
        (Fake(fixer=RUFF), "save f, wait 9999", ("stale", 1, 0)),
        (Fake(fixer=RUFF), "save f, request, finish, save f", ("stale", 2, 0)),
        (Fake(fixer=RUFF, reads="fg"), "save g", ("running", 2, 0)),
        (Fake(fixer=RUFF, follows_all=True), "save f", ("running", 2, 0)),
        (Fake(fixer=REWRITER, reads="fg"), "save g", ("stale", 1, 0)),
    ],
)
def test_state_starts_and_cancellations(fake, steps, expected):
    machine = play(Machine(c=fake).settle(), steps)
    assert (machine.states["c"], machine.starts["c"], machine.cancels["c"]) == expected


def test_two_callers_that_write_each_others_inputs_go_round_once():
    a, b = Fake(reads="fx", server="here"), Fake(reads="y", server="here")
    machine = Machine(a=a, b=b).settle().save("f")
    machine.write("a", "y").finish("a").write("b", "x").finish("b").wait(9999)
    assert (machine.states, machine.starts) == ({"a": "stale", "b": "stale"}, {"a": 2, "b": 2})
    assert "calls a server" in machine.warnings["a"]


@pytest.mark.parametrize(("fixer", "state"), [(RUFF, "running"), (REWRITER, "stale")])
def test_a_new_definition_is_tried_only_where_its_command_can_still_be_stopped(fixer, state):
    machine = Machine(c=Fake(fixer=fixer)).settle().restarted()
    assert machine.save().states["c"] == "stale"
    assert machine.load(c=Fake(version=1)).states["c"] == state


def test_a_cancelled_run_teaches_as_much_as_a_finished_one():
    machine = Machine(c=Fake(fixer=REWRITER)).load(c=Fake(version=1)).wait(2)
    assert (machine.states["c"], machine.cancels["c"]) == ("stale", 1)
    assert "it rewrote f" in machine.restarted().warnings["c"]


CALLS = SideEffects((Server("s", False, True),))
NOTHING = SideEffects()


@pytest.mark.parametrize(
    ("known", "passed", "script", "is_kept"),
    [
        (CALLS, True, "0", False),
        (CALLS, False, "0", True),
        (SideEffects(fixer=REWRITER), True, "0", True),
        (SideEffects(fixer=REWRITER), True, "1", False),
        (SideEffects(fixer=REWRITER), False, None, True),
        (SideEffects(fixer=RUFF), True, "0", False),
        (SideEffects(fixer=RUFF), False, None, True),
    ],
)
def test_what_a_run_without_side_effects_disproves(known, passed, script, is_kept):
    assert after_run(known, NOTHING, passed=passed, script=script) == (
        known if is_kept else NOTHING
    )
