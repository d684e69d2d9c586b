"""The state machine with checks that are made of cases. Those of `c` are `g` and `h` at first."""

import pytest

from eb_daemon.engine.state import events
from eb_daemon.engine.state.table import MAX_ORPHANS
from eb_daemon.model.case import CaseCounts
from eb_daemon.model.side_effects import Fixer
from tests.support.machine import Fake, Judge, Machine, Suite

EACH = Fake(has_cases=True)


def test_the_counts_move_as_cases_end_and_the_check_is_current_with_the_last():
    machine = Machine(c=EACH).finish("c")
    assert machine.verdicts["c"].cases == CaseCounts(2, pending=2)
    verdict = machine.finish("c::g", "failed").verdicts["c"]
    assert (verdict.state, verdict.status) == ("running", "failed")
    assert verdict.cases == CaseCounts(2, failed=1, pending=1)
    assert machine.finish("c::h").states == {"c": "current"}


def test_a_check_has_no_status_while_a_case_that_never_ran_could_decide_it():
    machine = Machine(c=EACH).finish("c").finish("c::g")
    assert machine.verdicts["c"].status is None


@pytest.mark.parametrize(
    ("saved", "running"), [("g", {"c::g"}), ("f", {"c::g", "c::h"}), ("x", set())]
)
def test_a_save_runs_the_cases_that_read_the_file(saved, running):
    assert Machine(c=EACH).settle().save(saved).runs.keys() == running


def test_the_case_that_failed_last_time_goes_first():
    machine = Machine(c=EACH, slots=1).finish("c").finish("c::g").finish("c::h", "failed")
    assert list(machine.save("f").runs) == ["c::h"]


def test_no_case_starts_while_it_may_be_gone():
    machine = Machine(c=EACH).settle().save("l", "h").save("g")
    assert (list(machine.runs), machine.states["c"]) == (["c"], "running")
    assert not machine.finish("c").runs and list(machine.cases["c"]) == ["h"]


@pytest.mark.parametrize(("kind", "cancels"), [(Fake.kind, 1), (Judge, 0)])
def test_the_run_of_a_case_that_goes_is_ended_unless_it_is_paid_for(kind, cancels):
    machine = Machine(c=Fake(has_cases=True, kind=kind)).finish("c").save("l", "h").finish("c")
    assert machine.cancels["c::g"] == cancels
    assert machine.settle().save("l", "gh").settle().starts["c::g"] == 1 + cancels


def test_a_restart_keeps_the_cases_that_had_ended_and_runs_the_others():
    machine = Machine(c=EACH).finish("c").finish("c::g").restarted()
    assert list(machine.runs) == ["c::h"]


@pytest.mark.parametrize("is_broken", [True, False])
def test_records_are_all_kept_while_a_check_is_broken_or_collects_nothing(is_broken):
    many = "".join(chr(0x4E00 + number) for number in range(MAX_ORPHANS + 5))
    machine = Machine(c=Fake(has_cases=True, manual=True), listed=many).settle()
    record = Machine(c=Fake()).settle().stored["c"]
    for task in machine.state.checks["c"].cases.values():
        task.record = record
    machine = machine.load(c=None) if is_broken else machine.save("l", "").settle()
    assert len(machine.state.orphans) == len(many) + is_broken


def test_lanes_take_turns():
    machine = Machine(a=EACH, b=EACH, slots=1, listed="fgh").finish("a").finish("b")
    order = []
    while machine.runs:
        order.append(name := min(machine.runs))
        machine.finish(name)
    assert order == ["a::f", "b::f", "a::g", "b::g", "a::h", "b::h"]


def test_cases_that_share_a_run_share_a_slot_until_the_last_has_ended():
    machine = Machine(c=Fake(has_cases=True, kind=Suite), slots=1).finish("c").load(d=Fake())
    assert [e.runs for e in machine.effects if isinstance(e, events.Start)][-1] == [
        ["c::g", "c::h"]
    ]
    assert list(machine.finish("c::g").runs) == ["c::h"]
    assert list(machine.finish("c::h").runs) == ["d"]


def test_once_one_case_has_called_another_machine_the_others_are_budgeted():
    machine = Machine(c=Fake(has_cases=True, server="elsewhere"), slots=1, budget=1, listed="fgh")
    machine.settle()
    assert machine.verdicts["c"].cases == CaseCounts(3, passed=2, stale=1)
    assert machine.verdicts["c"].metered and "max_judge_runs_per_hour" in machine.warnings["c"]


def test_once_one_case_has_rewritten_a_file_the_others_wait_to_be_asked():
    machine = Machine(c=Fake(has_cases=True, fixer=Fixer(rewrote=("g",))), slots=1).settle()
    assert machine.verdicts["c"].cases == CaseCounts(2, passed=1, stale=1)


def test_cases_wait_for_the_check_that_theirs_needs():
    machine = Machine(a=Fake(reads="x"), c=Fake(has_cases=True, needs=("a",))).settle()
    assert list(machine.save("xg").runs) == ["a"]
    assert machine.verdicts["c"].cases == CaseCounts(2, pending=2)
    assert list(machine.finish("a").runs) == ["c::g"]


def test_cases_that_write_each_others_inputs_are_stopped():
    machine = Machine(c=EACH).settle().save("g")
    while machine.runs:
        name = min(machine.runs)
        machine.write(name, "h" if name == "c::g" else "g").finish(name)
        assert machine.starts.total() < 20
    assert machine.states["c"] == "stale" and "stopped rerunning" in machine.warnings["c"]
