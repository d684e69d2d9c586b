"""A run that ends half-way leaves no test with the pass that it had before the edit."""

import itertools
import os
import signal

import psutil
import pytest

from tests.support.daemon import await_exit, eventually
from tests.support.suites import CHECK, Suite, in_one_environment

TESTS = """
    import shop

    def test_first(): assert shop.price() == 1
    def test_second():
        shop.mishap()
        assert shop.price() == 1
    def test_third(): assert shop.price() == 1
    def test_bystander(): pass
"""
FIRST, SECOND, THIRD, BYSTANDER = (
    f"test_it.py::test_{name}" for name in ("first", "second", "third", "bystander")
)
PASSED = dict.fromkeys((FIRST, SECOND, THIRD, BYSTANDER), "passed")
FAILED = PASSED | dict.fromkeys((FIRST, SECOND, THIRD), "failed")
_wrong_prices = itertools.count(2)


def save(suite, mishap="pass", *, price=None):
    """By default with a wrong price that no earlier result knows."""
    code = f"def price(): return {price or next(_wrong_prices)}\ndef mishap(): {mishap}\n"
    suite.write({"shop.py": f"import os, pytest\n{code}"})


@pytest.fixture(scope="module")
def shared_suite(new_project, environment):
    with new_project() as project:
        suite = Suite(project, environment)
        suite.write({"test_it.py": TESTS})
        save(suite, price=1)
        suite.start()
        suite.await_calibration()
        yield suite


@pytest.fixture
def passing(shared_suite):
    save(shared_suite, price=1)
    assert shared_suite.statuses() == PASSED
    shared_suite.await_calibration()
    return shared_suite


@pytest.fixture
def half_way(passing, gate):
    """The first test has failed, and the second is waiting at the gate."""
    save(passing, gate.line)
    gate.await_arrival()
    eventually(lambda: passing.cases_now()[FIRST]["state"] == "current")
    return passing


def current(cases):
    return {name: case["status"] for name, case in cases.items() if case["state"] == "current"}


@in_one_environment
def test_a_failure_is_reported_while_the_suite_still_runs(half_way, gate):
    assert current(half_way.cases_now()) == {FIRST: "failed", BYSTANDER: "passed"}
    (verdict,) = half_way.daemon.call("status")["checks"]
    counts = verdict["cases"]
    assert (verdict["state"], counts["failed"], counts["pending"]) == ("running", 1, 2)
    gate.release()
    assert half_way.statuses() == FAILED


def test_after_a_cancellation_the_tests_that_did_not_run_are_not_current(half_way, gate):
    half_way.daemon.call("cancel", checks=[CHECK])
    gate.release()
    assert current(half_way.cases()) == {FIRST: "failed", BYSTANDER: "passed"}
    assert half_way.verdict()["state"] != "current"


@pytest.mark.parametrize("ending", ["stop", "kill"])
@in_one_environment
def test_the_next_daemon_runs_the_tests_that_did_not_run(half_way, gate, ending):
    (session,) = map(psutil.Process, half_way.log.sessions)
    getattr(half_way.daemon, ending)()
    await_exit(session)
    gate.release()
    half_way.start()
    gate.let_through_until(half_way.is_settled)
    assert half_way.statuses() == FAILED


def test_ctrl_c_in_pytest_leaves_no_old_pass(half_way, gate):
    (session,) = half_way.log.sessions
    os.kill(session, signal.SIGINT)
    gate.release()
    gate.let_through_until(half_way.is_settled)
    statuses = half_way.statuses()
    assert [name for name in PASSED if statuses[name] == "passed"] == [BYSTANDER]


@in_one_environment
def test_a_test_that_ends_the_session_leaves_no_old_pass(passing):
    save(passing, "pytest.exit('Enough.', returncode=0)")
    statuses = passing.statuses()
    assert [name for name in PASSED if statuses[name] == "passed"] == [BYSTANDER]


def test_after_a_crash_the_other_tests_run_in_a_new_process(passing):
    save(passing, "os._exit(0)")
    assert passing.statuses() == FAILED | {SECOND: "error"}


@in_one_environment
def test_a_save_during_a_run_gives_the_verdicts_of_what_was_saved(half_way, gate):
    save(half_way, "'mended'", price=1)
    assert half_way.statuses() == PASSED
    gate.release()


@in_one_environment
def test_undoing_an_edit_is_answered_from_earlier_results(passing):
    save(passing)
    assert passing.statuses() == FAILED
    passing.log.clear()
    save(passing, price=1)
    assert (passing.statuses(), passing.log.tests) == (PASSED, [])


def test_ctrl_c_in_eb_run_leaves_no_old_pass_in_the_cache(suite, gate):
    project = suite.project
    suite.write({"test_it.py": TESTS})
    save(suite, price=1)
    assert project.cli("eb", "run", "--cached").returncode == 0
    save(suite, gate.line)
    interrupted = project.popen("eb", "run", "--cached")
    gate.await_arrival()
    interrupted.send_signal(signal.SIGINT)
    interrupted.communicate()
    gate.release()
    assert interrupted.returncode != 0

    again = project.popen("eb", "run", "--cached")
    gate.let_through_until(lambda: again.poll() is not None)
    assert (again.returncode, suite.reported(again.stdout.read())) == (1, FAILED)
