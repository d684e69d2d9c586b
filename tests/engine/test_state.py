"""The state machine, step by step, with no clock, disk or process."""

import pytest

from eb_daemon.engine.state import events
from eb_daemon.engine.state.machine import apply, needs_git
from eb_daemon.model.cause import Cause
from eb_daemon.model.problem import Problem
from tests.support.machine import Fake, Judge, Machine, Rule, paths, play

EXACT, INEXACT, JUDGE = Fake(), Fake(exact=False), Fake(kind=Judge)
MANUAL, RULE, STATS = Fake(manual=True), Fake(kind=Rule), Fake(reads="g", stats="f")
BROKEN = Problem("error", "broken")


def table(*rows):
    """Each row: the check, what happens once it has settled, and its state, starts and cancels."""
    names = [f"{number}: {row[1]}" for number, row in enumerate(rows)]
    return pytest.mark.parametrize(("fake", "steps", "expected"), rows, ids=names)


def after(fake, steps, **options):
    machine = Machine(c=fake, tracked="h", **options).settle().wait(100)
    machine.starts.clear()
    play(machine, steps)
    return machine.states["c"], machine.starts["c"], machine.cancels["c"]


@table(
    (EXACT, "", ("current", 0, 0)),
    (EXACT, "save g", ("current", 0, 0)),
    (EXACT, "save", ("running", 1, 0)),
    (EXACT, "save, finish", ("current", 1, 0)),
    (EXACT, "save, undo", ("current", 1, 1)),
    (INEXACT, "save g", ("running", 1, 0)),
    (INEXACT, "save, save g, finish", ("running", 2, 0)),
    (JUDGE, "save, undo, wait 60", ("current", 0, 0)),
    (JUDGE, "save, wait 10, save, finish", ("queued", 1, 0)),
    (Fake(max_age=150), "wait 49", ("current", 0, 0)),
    (Fake(max_age=150), "wait 50", ("running", 1, 0)),
    (Fake(max_age=150), "wait 50, finish, wait 149", ("current", 1, 0)),
)
def test_freshness(fake, steps, expected):
    assert after(fake, steps) == expected


@table(
    (EXACT, "request", ("running", 1, 0)),
    (EXACT, "request, finish", ("current", 1, 0)),
    (EXACT, "save, request", ("running", 2, 1)),
    (EXACT, "save, request, finish", ("current", 2, 1)),
    (EXACT, "9 * request", ("running", 9, 8)),
    (EXACT, "9 * request, save", ("running", 10, 9)),
    (EXACT, "9 * save, request", ("running", 3, 2)),
    (INEXACT, "save, request, wait 1.9", ("running", 1, 0)),
    (INEXACT, "save, request, wait 1, request, wait 1", ("running", 2, 1)),
    (INEXACT, "save, request, finish", ("running", 2, 0)),
    (MANUAL, "request, finish", ("current", 1, 0)),
    (MANUAL, "request, finish, request, save", ("running", 3, 1)),
    (Fake(manual=True, reads="fo"), "request, write o, finish", ("running", 2, 0)),
    (Fake(manual=True, reads="fo"), "request, 2 * (write o; finish)", ("current", 2, 0)),
    (Fake(manual=True), "request, finish, request, write o, save, finish", ("stale", 2, 0)),
    (JUDGE, "request", ("running", 1, 0)),
    (MANUAL, "request, 3 * (write f; finish; write f; fail)", ("stale", 6, 0)),
    (Fake(manual=True, exact=False), "request, 6 * (await; write h; finish)", ("stale", 6, 0)),
    (JUDGE, "request, save, finish", ("queued", 1, 0)),
    (JUDGE, "save, wait 10, request, finish", ("current", 1, 0)),
    (JUDGE, "save, wait 10, save, request, finish", ("running", 2, 0)),
)
def test_requests(fake, steps, expected):
    assert after(fake, steps) == expected


@table(
    (MANUAL, "", ("stale", 0, 0)),
    (MANUAL, "request, finish, save", ("stale", 1, 0)),
    (MANUAL, "request, finish, save, undo", ("current", 1, 0)),
    (Fake(config_errors=(BROKEN,)), "save", ("stale", 0, 0)),
    (JUDGE, "save, wait 9.9", ("queued", 0, 0)),
    (JUDGE, "save, wait 10", ("running", 1, 0)),
    (JUDGE, "save, await", ("queued", 0, 0)),
    (JUDGE, "20 * (save; wait 9)", ("queued", 0, 0)),
    (JUDGE, "save, wait 10, save, wait 30, finish, wait 9", ("queued", 1, 0)),
    (JUDGE, "save, wait 10, save, wait 30, finish, wait 10", ("running", 2, 0)),
    (JUDGE, "2 * (save; wait 10; finish), save, wait 10", ("stale", 2, 0)),
    (JUDGE, "2 * (save; wait 10; finish), save, wait 3479", ("stale", 2, 0)),
    (JUDGE, "2 * (save; wait 10; finish), save, wait 3480", ("running", 3, 0)),
    (JUDGE, "2 * (save; wait 10; finish), save, wait 10, request", ("running", 3, 0)),
    (JUDGE, "5 * (request; finish), save, wait 10", ("running", 6, 0)),
)
def test_admission(fake, steps, expected):
    assert after(fake, steps, budget=3) == expected


@table(
    (EXACT, "save, save", ("running", 2, 1)),
    (EXACT, "save, save g", ("running", 1, 0)),
    (EXACT, "20 * (save; wait 3)", ("running", 20, 19)),
    (EXACT, "save, write o, save, wait 1.9", ("running", 1, 0)),
    (EXACT, "save, write o, save, wait 2", ("running", 2, 1)),
    (EXACT, "save, write o, 9 * (save; wait 1)", ("running", 1, 0)),
    (EXACT, "save, write o, finish, save, save", ("running", 3, 1)),
    (EXACT, "save, write o, finish, save, request", ("running", 2, 0)),
    (EXACT, "save, write f, wait 60", ("running", 1, 0)),
    (EXACT, "save, write o, finish, 3 * save, wait 0.1, save, wait 1.9", ("running", 4, 2)),
    (EXACT, "3 * save, wait 0.1, save, wait 0.2", ("running", 4, 3)),
    (Fake(reads="fg"), "save f, write g, save f, wait 2, write f, finish", ("running", 3, 1)),
    (INEXACT, "save, save, wait 1.9", ("running", 1, 0)),
    (INEXACT, "save, save, wait 2", ("running", 2, 1)),
    (INEXACT, "5 * (save; wait 3)", ("running", 5, 4)),
    (INEXACT, "save, save h, wait 2", ("running", 2, 1)),
    (INEXACT, "save, write o, wait 60", ("running", 1, 0)),
    (JUDGE, "save, wait 10, save, request, wait 600", ("running", 1, 0)),
)
def test_cancellation(fake, steps, expected):
    assert after(fake, steps) == expected


@table(
    (EXACT, "save, write f, finish", ("running", 2, 0)),
    (EXACT, "save, 2 * (write f; finish)", ("current", 2, 0)),
    (EXACT, "save, write f, finish, write f, fail", ("running", 3, 0)),
    (EXACT, "save, 3 * (write f; finish; write f; fail)", ("stale", 6, 0)),
    (EXACT, "save, 3 * (write f; finish; write f; fail), wait 9999", ("stale", 6, 0)),
    (EXACT, "save, 3 * (write f; finish; write f; fail), save", ("running", 7, 0)),
    (EXACT, "save, 3 * (write f; finish; write f; fail), request", ("running", 7, 0)),
    (EXACT, "20 * (save; finish)", ("current", 20, 0)),
    (EXACT, "3 * save", ("queued", 2, 2)),
    (EXACT, "3 * save, wait 0.07", ("running", 3, 2)),
    (EXACT, "3 * save, await", ("running", 3, 2)),
    (EXACT, "3 * save, undo, wait 1", ("current", 2, 2)),
    (EXACT, "3 * save, wait 1, await, save, finish", ("queued", 3, 2)),
    (EXACT, "save, write f, finish, save, wait 2, write f, finish, wait 1", ("running", 4, 1)),
    (STATS, "2 * (save; finish), await, save", ("queued", 2, 0)),
    (STATS, "2 * (save; finish), save g, finish, save, finish", ("current", 4, 0)),
    (STATS, "3 * (save; await; finish), request, finish, save", ("running", 5, 0)),
    (EXACT, "3 * save, settle, wait 5, 2 * save", ("running", 5, 3)),
    (RULE, "3 * save", ("running", 3, 2)),
    (STATS, "2 * (save; finish), save", ("queued", 2, 0)),
    (Fake(stats="f"), "9 * (save; finish)", ("current", 9, 0)),
    (STATS, "9 * (save; finish; wait 5)", ("current", 9, 0)),
    (INEXACT, "save, 3 * (write o; finish; wait 1)", ("current", 3, 0)),
    (INEXACT, "save, 3 * (write o; finish; wait 1), save, write o, finish", ("current", 4, 0)),
    (INEXACT, "save, 3 * (write o; finish; wait 1), save o", ("running", 4, 0)),
    (INEXACT, "save, 3 * (write h; finish; wait 1)", ("running", 4, 0)),
    (INEXACT, "save, 3 * (save; finish; wait 1)", ("running", 4, 0)),
)
def test_retries(fake, steps, expected):
    assert after(fake, steps) == expected


@pytest.mark.parametrize(
    ("fake", "steps", "cause"),
    [
        (EXACT, "", Cause("new")),
        (EXACT, "save", Cause("changed", ("f",))),
        (EXACT, "save, finish", Cause("changed", ("f",))),
        (Fake(reads="fg"), "save f, save g", Cause("changed", ("f", "g"))),
        (Fake(reads="fg"), "save f, finish, save g", Cause("changed", ("g",))),
        (Fake(reads="fg"), "save f, undo, save g", Cause("changed", ("g",))),
        (EXACT, "save, write f, finish", Cause("changed", ("f",))),
        (INEXACT, "save g", Cause("changed", ("g",))),
        (INEXACT, "save, request", Cause("changed", ("f",))),
        (EXACT, "request", Cause("requested")),
        (EXACT, "request, finish", Cause("requested")),
        (Fake(max_age=150), "wait 50", Cause("expired")),
        (
            Fake(max_age=150, manual=True),
            "request, finish, save, wait 200",
            Cause("changed", ("f",)),
        ),
    ],
)
def test_a_verdict_says_why_its_check_ran(fake, steps, cause):
    machine = play(Machine(c=fake).settle().wait(100), steps)
    assert machine.verdicts["c"].cause == cause


@pytest.mark.parametrize(
    ("fake", "steps", "words"),
    [
        (EXACT, "save, 3 * (write f; finish; write f; fail)", "f keeps changing when checks run"),
        (JUDGE, "save, wait 10, finish, save, wait 10", "max_judge_runs_per_hour"),
        (JUDGE, "save, wait 10, finish, save, wait 3600", ""),
        (EXACT, "save, 9 * (await; save; wait 3)", "because f keeps changing"),
        (STATS, "9 * (save; await; finish)", "because f keeps changing"),
        (STATS, "9 * (save; await; finish), wait 5", ""),
        (Fake(reads="h"), "save h, 9 * (save h; wait 3)", ""),
        (RULE, "20 * save", ""),
        (INEXACT, "save, 9 * (await; write h; finish)", "because h keeps changing"),
    ],
)
def test_a_warning_says_what_holds_a_check_up(fake, steps, words):
    machine = play(Machine(c=fake, tracked="h", budget=2).settle().wait(100), steps)
    assert words in machine.warnings["c"] and bool(words) == bool(machine.warnings["c"])


@pytest.mark.parametrize(
    ("fake", "steps", "gives_up"),
    [
        (EXACT, "save, finish, save", False),
        (EXACT, "2 * (save; finish), save", True),
        (EXACT, "4 * (save; wait 1)", False),
        (EXACT, "5 * (save; wait 1)", True),
        (INEXACT, "save, save, finish", False),
        (JUDGE, "request, 2 * (save; finish; request)", True),
        (Fake(max_age=150), "wait 50, finish, wait 150", False),
        (Fake(max_age=150), "wait 50, 2 * (finish; wait 150)", True),
        (EXACT, "save, 2 * (write f; finish; write f; fail)", False),
        (INEXACT, "save, 5 * (await; write h; finish)", False),
        (INEXACT, "save, 6 * (await; write h; finish)", True),
        (INEXACT, "save, 6 * (await; write h; finish), await", False),
    ],
)
def test_when_a_waiting_client_is_told_stale(fake, steps, gives_up):
    machine = Machine(c=fake, tracked="h").settle().wait(100)
    since = machine.state.runs_started
    assert play(machine, steps).state.tasks["c"].keeps_being_overtaken(since) == gives_up


def test_what_failed_last_time_goes_first():
    machine = Machine(a=EXACT, b=EXACT, slots=1).finish("a").finish("b", "failed").save()
    assert machine.states == {"a": "queued", "b": "running"}


def test_a_queued_check_whose_edit_is_undone_does_not_run():
    machine = Machine(a=Fake(reads="g"), c=EXACT, slots=1).settle().save("g").save("f")
    assert machine.save("f", content=0).finish("a").starts["c"] == 1


def test_a_change_makes_a_check_outdated_until_it_has_been_looked_up():
    state = Machine(c=EXACT).settle().state
    assert apply(state, events.FilesChanged({"c": paths("f")}), 2000) == [events.LookUp("c")]
    assert state.tasks["c"].state == "queued"
    apply(state, events.Tick(), 2000)
    apply(state, events.LookedUp("c", state.tasks["c"].record, None), 2000)
    assert apply(state, events.Tick(), 2000)[0].verdict.state == "current"


def test_a_run_that_is_slow_to_die_is_cancelled_once_and_not_looked_up():
    state = Machine(c=EXACT).settle().save().state
    effects = []
    for event in [events.FilesChanged({"c": paths("f")}), events.Tick()] * 2:
        effects += apply(state, event, 2000)
    assert [e for e in effects if isinstance(e, events.Cancel | events.LookUp)] == [
        events.Cancel("c")
    ]


def test_a_run_that_was_replaced_adds_no_delay():
    machine = play(Machine(c=INEXACT).settle(), "save, save, request, wait 2")
    assert machine.state.tasks["c"].backoff.interruptions == 0


def test_when_nothing_happens_nothing_is_done():
    machine = Machine(c=EXACT, d=INEXACT).settle().save().settle()
    assert not machine.state.timers
    assert apply(machine.state, events.Schedule(), 2000) == []
    assert apply(machine.state, events.Tick(), 2000) == [events.ShowProblems([])]


@pytest.mark.parametrize(
    ("fake", "steps", "needed"),
    [(EXACT, "save", False), (INEXACT, "", False), (INEXACT, "save", True)],
)
def test_gits_index_is_read_only_when_it_can_matter(fake, steps, needed):
    assert needs_git(play(Machine(c=fake).settle(), steps).state, ["c", "gone"]) == needed


def test_what_is_remembered_of_a_flood_of_changes_is_bounded():
    machine = Machine(c=EXACT, manual=MANUAL).settle()
    for number in range(30):
        flood = {f"/p/{number}/{name}" for name in range(100)}
        apply(machine.state, events.FilesChanged({"manual": flood}), machine.now)
        machine.save().finish()
    check = machine.state.tasks["manual"]
    assert len(check.pending.paths) <= 1100 and len(check.history.edited) <= 1000
    assert len(machine.state.tasks["c"].overtaken) <= 4
