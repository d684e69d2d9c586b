"""After each kind of edit, the daemon's statuses are those of a fresh pytest."""

import pytest

from tests.kinds.pytest_kind import edits
from tests.support.scenarios import MAIN, Scenario, Stage
from tests.support.suites import MAIN_ENVIRONMENT, Suite

VARIABLE = Scenario("variable", "import os\ndef test_THIS(): assert 'SHOP_MODE' not in os.environ")


@pytest.fixture(scope="module")
def stage(new_project, environment):
    scenarios = [*edits.HARMLESS, *edits.TOGETHER, *edits.ONE_BY_ONE, *edits.AFTER_A_RESTART]
    with new_project() as project:
        suite = Suite(project, environment, all_plugins=environment == MAIN_ENVIRONMENT)
        yield Stage(suite, [*scenarios, VARIABLE], edits.COMMON)


@pytest.fixture(scope="module")
def together(stage):
    return stage.play_together(edits.TOGETHER)


@pytest.fixture(scope="module")
def wide_stage(new_project, environment):
    """A smaller suite, for the edits that run all of it."""
    with new_project() as project:
        yield Stage(Suite(project, environment), edits.WIDE, edits.COMMON_TO_WIDE)


@pytest.mark.parametrize("scenario", edits.HARMLESS, ids=str)
def test_a_harmless_edit_starts_no_session(stage, scenario):
    stage.play(scenario)
    assert stage.suite.log.sessions == []


@pytest.mark.parametrize("scenario", edits.TOGETHER, ids=str)
def test_an_edit_flips_its_tests(together, scenario):
    together.assert_flipped(scenario)


def test_those_edits_flip_and_run_no_other_test(stage, together):
    stage.compare()
    assert together.unrelated == []


@pytest.mark.parametrize("scenario", edits.ONE_BY_ONE, ids=str)
def test_an_edit_flips_its_tests_and_runs_no_other_file(stage, scenario):
    stage.play(scenario)


def test_a_restart_keeps_the_calibration_and_runs_only_the_reader_of_a_changed_variable(stage):
    suite, reader = stage.suite, f"{MAIN}::test_variable"
    suite.await_calibration()
    suite.daemon.stop()
    suite.project.env["SHOP_MODE"] = "closed"
    stage.expected[reader] = "failed"
    suite.start()
    stage.compare()
    assert (suite.calibration()["state"], suite.log.tests) == ("done", [reader])
    for scenario in edits.AFTER_A_RESTART:
        stage.play(scenario)


def test_after_those_edits_a_fresh_pytest_agrees(stage):
    stage.compare_with_pytest()


@pytest.mark.parametrize("scenario", edits.WIDE, ids=str)
def test_an_edit_of_what_tests_share_flips_all_that_depend_on_it(wide_stage, scenario):
    wide_stage.play(scenario)


def test_after_the_edits_of_what_tests_share_a_fresh_pytest_agrees(wide_stage):
    wide_stage.compare_with_pytest()
