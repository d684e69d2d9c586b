"""After each kind of edit, the daemon's statuses are those of a fresh pytest.

Edits that run the whole suite come last, since each makes another calibration due.
"""

import pytest

from tests.kinds.pytest_kind import edits
from tests.support.scenarios import MAIN, Scenario, Stage
from tests.support.suites import Suite

VARIABLE = Scenario("variable", "import os\ndef test_THIS(): assert 'SHOP_MODE' not in os.environ")


@pytest.fixture(scope="module")
def stage(new_project, environment):
    scenarios = [*edits.HARMLESS, *edits.SELECTIVE, *edits.AFTER_A_RESTART, *edits.WIDE, VARIABLE]
    with new_project() as project:
        yield Stage(Suite(project, environment), scenarios, edits.COMMON)


@pytest.mark.parametrize("scenario", edits.HARMLESS, ids=str)
def test_a_harmless_edit_starts_no_session(stage, scenario):
    stage.play(scenario)
    assert stage.suite.log.sessions == []


@pytest.mark.parametrize("scenario", edits.SELECTIVE, ids=str)
def test_an_edit_flips_its_tests_and_runs_no_unrelated_one(stage, scenario):
    stage.play(scenario)


def test_a_restart_keeps_the_results_and_the_calibration(stage):
    suite = stage.suite
    suite.await_calibration()
    suite.daemon.stop()
    suite.start()
    stage.compare()
    assert (suite.calibration()["state"], suite.log.sessions) == ("done", [])
    for scenario in edits.AFTER_A_RESTART:
        stage.play(scenario)


def test_a_variable_is_an_input_of_the_test_that_reads_it(stage):
    suite, reader = stage.suite, f"{MAIN}::test_variable"
    suite.await_calibration()
    suite.daemon.stop()
    suite.project.env["SHOP_MODE"] = "closed"
    stage.expected[reader] = "failed"
    suite.start()
    stage.compare()
    assert suite.log.tests == [reader]


@pytest.mark.parametrize("scenario", edits.WIDE, ids=str)
def test_an_edit_of_what_tests_share_flips_all_that_depend_on_it(stage, scenario):
    stage.play(scenario)


def test_after_all_the_edits_a_fresh_pytest_agrees(stage):
    stage.compare_with_pytest()
    assert stage.suite.statuses() == stage.expected
