"""Who is taken to have changed a file, and how the state machine ends loops."""

import pytest
from msgspec.structs import replace

from eb_daemon.engine.state import events
from eb_daemon.engine.state.attribution import OUTSIDE, UNKNOWN, Chain, Writer, attribute
from eb_daemon.engine.state.machine import apply
from eb_daemon.model.record import Input
from tests.support.machine import Fake, Judge, Machine, paths, play

EXACT, INEXACT = Fake(), Fake(exact=False)
A = Writer("a", OUTSIDE, paths("f"))
B = Writer("b", Chain(("z",)), paths("f"))
UNTRACED = Writer("u", OUTSIDE, untraced=True)


@pytest.mark.parametrize(
    ("writers", "origin"),
    [
        ([], OUTSIDE),
        ([Writer("a", OUTSIDE, paths("g"))], OUTSIDE),
        ([UNTRACED], UNKNOWN),
        ([A, UNTRACED], Chain(("a",))),
        ([B], Chain(("z", "b"))),
        ([B, A], Chain(("a",))),
        ([Writer("b", UNKNOWN, paths("f")), A], Chain(("a",))),
    ],
)
def test_a_change_is_a_checks_doing_only_on_evidence(writers, origin):
    assert attribute(paths("f"), writers) == {origin: paths("f")}


def test_a_check_that_changes_a_tracked_file_unseen_runs_ever_more_rarely():
    machine = Machine(c=INEXACT, tracked="h").settle().wait(100).save()
    for _ in range(3600):
        if machine.runs:
            machine.write("c", "h").finish()
        machine.wait(1)
    assert 15 < machine.starts["c"] < 20 and machine.states["c"] == "stale"
    assert machine.save("g").wait(2).states["c"] == "running"


def test_a_save_of_another_file_does_not_wait_for_a_restless_one():
    machine = play(Machine(c=Fake(reads="fg")).settle(), "9 * (save; wait 3), save, finish")
    assert machine.wait(0.1).states["c"] == "queued"
    assert machine.save("g").wait(0.1).states["c"] == "running"


def test_checks_that_feed_each_other_are_stopped_and_a_save_starts_them_again():
    machine = Machine(a=Fake(reads="fy"), b=Fake(reads="x")).settle().save("f")
    while machine.runs or "queued" in machine.states.values():
        for name in list(machine.runs):
            machine.write(name, {"a": "x", "b": "y"}[name]).finish(name)
        machine.wait(0.1)
    assert (machine.states, machine.starts) == ({"a": "stale", "b": "current"}, {"a": 7, "b": 7})
    assert "y keeps changing" in machine.warnings["a"]
    assert machine.save("f").states["a"] == "running"


def test_a_long_line_of_checks_is_no_loop():
    machine = Machine(a=Fake(reads="f"), b=Fake(reads="x")).settle()
    for _ in range(20):
        machine.save("f").write("a", "x").finish("a").settle()
    assert (set(machine.states.values()), machine.starts["b"]) == ({"current"}, 21)


def test_only_an_inexact_check_waits_for_one_that_runs_alone():
    machine = Machine(c=INEXACT, d=INEXACT, quick=Fake(reads="g")).settle().save()
    for _ in range(2):
        machine.write("c", "o").finish("d").finish("c").wait(1)
    assert sorted([machine.states["c"], machine.states["d"]]) == ["queued", "running"]
    assert machine.save("g").states["quick"] == "running"


def test_an_output_is_left_out_for_every_check_until_someone_edits_it():
    machine = play(Machine(c=INEXACT).settle(), "save, 3 * (write o; finish; wait 1)")
    assert machine.outputs == paths("o")
    assert machine.load(c=None).outputs == set()
    assert machine.load(c=INEXACT).outputs == paths("o")
    assert machine.wait(10).save("o").outputs == set()


def test_an_output_that_the_check_no_longer_writes_counts_again():
    machine = play(Machine(c=INEXACT).settle(), "save, 3 * (write o; finish; wait 1), save, finish")
    assert machine.outputs == set()


def test_a_file_that_a_person_may_be_saving_never_counts_as_an_output():
    machine = Machine(c=INEXACT).settle().save()
    for _ in range(12):
        assert machine.await_().save("g").finish().states["c"] != "current"
    assert (machine.states["c"], machine.outputs) == ("stale", set())
    assert "g keeps changing" in machine.warnings["c"]
    assert machine.await_().finish().states["c"] == "current"


def test_a_save_between_runs_clears_a_suspect():
    machine = play(Machine(c=INEXACT).settle(), "save, 2 * (await; write o; finish)")
    assert machine.state.tasks["c"].retry.alone
    assert machine.save("g").state.tasks["c"].retry.suspects
    assert not machine.save("o").state.tasks["c"].retry.suspects


def test_a_save_during_a_confirming_run_asks_for_a_new_confirmation():
    machine = Machine(c=Fake(reads="fg"), a=Fake(reads="h"), slots=1).settle().save("f")
    machine.save("h").write("c", "f").finish("c")
    assert machine.states == {"c": "queued", "a": "running"}
    machine.save("g").finish("a").wait(1).write("c", "f").finish("c")
    assert machine.states["c"] != "current"


def test_a_loop_through_a_known_output_is_stopped():
    machine = play(Machine(c=INEXACT).settle(), "save, 3 * (write o; finish; wait 1)")
    machine.load(b=Fake(reads="o")).settle().save()
    for _ in range(60):
        for name in list(machine.runs):
            machine.write(name, {"c": "o", "b": "y"}[name]).finish(name)
        machine.wait(1)
    assert "stopped rerunning" in machine.warnings["c"]


@pytest.mark.parametrize(("suspect", "unexplained"), [("c", 1), ("exact", 0), ("removed", 0)])
def test_a_run_with_unseen_writes_is_suspected_of_a_change_that_only_others_follow(
    suspect, unexplained
):
    machine = Machine(b=Fake(reads="o"), c=INEXACT, exact=EXACT).settle().save()
    writers = [Writer(suspect, OUTSIDE, untraced=suspect != "exact"), UNTRACED]
    apply(machine.state, events.FilesChanged({"b": paths("o")}, writers), machine.now)
    checks = machine.finish("c").finish("exact").state.tasks
    assert checks["c"].backoff.unexplained + checks["exact"].backoff.unexplained == unexplained


def test_a_loop_that_cancels_its_runs_is_stopped_too():
    machine = Machine(a=Fake(reads="fy"), b=Fake(reads="x")).settle().save("f")
    for _ in range(30):
        for name, file in ("ax", "by"):
            if name in machine.runs:
                machine.write(name, file).wait(5)
    assert machine.starts.total() < 20 and "stale" in machine.states.values()


@pytest.mark.parametrize(
    ("fakes", "steps", "chain", "unexplained"),
    [
        ({"c": EXACT}, "save", UNKNOWN, 1),
        ({"c": INEXACT}, "save", UNKNOWN, 1),
        ({"c": EXACT}, "finish, save, write o, save", OUTSIDE, 0),
        ({"c": INEXACT}, "finish, save, save", UNKNOWN, 1),
        ({"c": INEXACT}, "finish, save", None, 0),
    ],
)
def test_what_a_raced_run_leaves_behind(fakes, steps, chain, unexplained):
    """Another check takes the only slot, so that the next run does not begin."""
    machine = play(Machine(slots=1, **fakes), steps).load(a=Fake(reads="h"))
    check = machine.finish("c", "passed").state.tasks["c"]
    raced = chain is not None
    assert (check.pending.chain, check.backoff.unexplained) == (chain, unexplained)
    assert check.backoff.interruptions == raced


def test_a_first_run_that_another_check_disturbed_goes_on_that_checks_chain():
    machine = Machine(a=Fake(reads="g")).settle().save("g").load(c=EXACT).write("a", "f")
    check = machine.finish("c").state.tasks["c"]
    assert (check.run.chain, check.backoff.unexplained) == (Chain(("a",)), 0)


def test_an_exact_check_is_not_suspected_of_what_an_inexact_one_may_have_written():
    machine = Machine(c=EXACT, d=INEXACT).settle().save().write("c", "o").save().finish("c")
    assert machine.state.tasks["c"].backoff.unexplained == 0


def test_a_tracked_file_that_raced_a_first_run_can_end_the_second():
    machine = Machine(c=INEXACT, tracked="h").save("h").finish()
    assert machine.state.tasks["c"].is_source("/p/h")


@pytest.mark.parametrize(("exact", "overlaps"), [(False, False), (True, True)])
def test_an_inexact_check_that_rewrites_files_runs_apart_from_others(exact, overlaps):
    machine = Machine(c=Fake(exact=exact), d=INEXACT).settle()
    check = machine.state.tasks["c"]
    check.record = replace(check.record, rewrites=paths("o"))
    assert (len(machine.save().runs) == 2) == overlaps


@pytest.mark.parametrize(
    ("fake", "path", "is_source"),
    [
        (EXACT, "g", True),
        (Fake(kind=Judge, exact=False), "g", True),
        (INEXACT, "g", False),
        (INEXACT, "f", True),
        (INEXACT, "x", True),
        (INEXACT, "o", False),
    ],
)
def test_which_files_a_run_cannot_be_writing_itself(fake, path, is_source):
    """Someone has saved `f` and `o`. The check was traced reading `x`, and writing `o`."""
    check = Machine(c=fake).settle().save("fo").settle().state.tasks["c"]
    inputs = dict(check.record.inputs) | {Input("content", "/p/x"): "0"}
    check.record = replace(check.record, inputs=inputs, written={"/p/o": ()})
    assert check.is_source(f"/p/{path}") == is_source
