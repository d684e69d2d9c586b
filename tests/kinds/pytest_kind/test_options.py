"""Options and plugins that choose tests, stop early, or decide the exit status."""

import pytest

from tests.support.suites import CHECK, Suite

OPTIONS = ["-n 2", "-x", "--lf", "--sw", "--testmon"]
TESTS = """
    def price(): return int(open("price.txt").read())

    def test_broken(): assert price() < 0
    def test_price(): assert price() == 1
    def test_bystander(): pass
"""
BROKEN, PRICE, BYSTANDER = (f"test_it.py::test_{name}" for name in ("broken", "price", "bystander"))


@pytest.fixture(scope="module")
def shared_suite(new_project, environment):
    with new_project() as project:
        suite = Suite(project, environment, all_plugins=True)
        suite.write({"test_it.py": TESTS, "price.txt": "1"})
        suite.write({"pytest.ini": f"[pytest]\naddopts = {' '.join(OPTIONS)}\n"})
        suite.start()
        yield suite


def test_with_all_those_options_calibration_ends_and_an_edit_runs_its_tests(shared_suite):
    suite = shared_suite
    assert suite.statuses() == {BROKEN: "failed", PRICE: "passed", BYSTANDER: "passed"}
    suite.await_calibration()
    suite.write({"price.txt": "2"})
    assert suite.statuses() == {BROKEN: "failed", PRICE: "failed", BYSTANDER: "passed"}
    assert (sorted(suite.log.tests), len(suite.log.sessions)) == ([BROKEN, PRICE], 1)


@pytest.mark.parametrize("option", OPTIONS)
def test_an_option_in_addopts_leaves_no_test_without_its_verdict(shared_suite, option):
    suite = shared_suite
    suite.write({"price.txt": "1", "pytest.ini": f"[pytest]\naddopts = {option}\n"})
    assert suite.statuses() == {BROKEN: "failed", PRICE: "passed", BYSTANDER: "passed"}
    if option.startswith("--"):  # These choose tests by what the user's last run left behind.
        suite.run_pytest()
    suite.write({"price.txt": "2"})
    assert suite.statuses() == {BROKEN: "failed", PRICE: "failed", BYSTANDER: "passed"}


def test_a_coverage_threshold_fails_the_check_and_makes_every_run_whole(project, environment):
    suite = Suite(project, environment, all_plugins=True)
    code = "def price():\n    return {}\ndef unused():{}\n    return 0\n"
    suite.write(
        {
            "pytest.ini": "[pytest]\naddopts = --cov=shop --cov-fail-under=100\n",
            "shop.py": code.format(1, "  # pragma: no cover"),
            "test_it.py": "import shop\ndef test_price(): shop.price()\ndef test_bystander(): pass",
        }
    )
    suite.start()
    all_passed = {PRICE: "passed", BYSTANDER: "passed"}
    assert (suite.verdict()["status"], suite.statuses()) == ("passed", all_passed)
    assert suite.calibration()["state"] == "off"
    assert "--no-cov" in project.cli("eb-client", "explain", CHECK).stdout

    suite.log.clear()
    suite.write({"shop.py": code.format(2, "  # pragma: no cover")})
    assert (suite.verdict()["status"], suite.log.tests) == ("passed", [PRICE, BYSTANDER])

    # To coverage, even a comment matters.
    suite.write({"shop.py": code.format(2, "")})
    verdict = suite.verdict()
    assert (verdict["state"], verdict["status"]) == ("current", "failed")
    assert "coverage" in verdict["reason"].lower()
    assert suite.fresh_run() == (1, suite.statuses()) == (1, all_passed)

    suite.define(args=["--no-cov"])
    suite.await_calibration()
    suite.write({"shop.py": code.format(3, "")})
    assert (suite.verdict()["status"], suite.log.tests) == ("passed", [PRICE])


def test_a_hook_that_sets_the_exit_status_fails_the_check(suite):
    hook = "def pytest_sessionfinish(session): session.exitstatus = int(open('status.txt').read())"
    suite.write({"conftest.py": hook, "status.txt": "0", "test_it.py": "def test_price(): pass"})
    suite.start()
    assert suite.verdict()["status"] == "passed"
    suite.write({"status.txt": "1"})
    verdict = suite.verdict()
    assert (verdict["state"], verdict["status"]) == ("current", "failed")
    assert suite.statuses() == {PRICE: "passed"}
    suite.write({"status.txt": "00"})
    assert suite.verdict()["status"] == "passed"


def test_the_plugins_whose_options_are_turned_off_need_not_be_there(suite):
    suite.project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    suite.define(args=["-p", "no:cacheprovider"])
    suite.write({"test_it.py": TESTS, "price.txt": "1"})
    suite.start()
    assert suite.statuses() == {BROKEN: "failed", PRICE: "passed", BYSTANDER: "passed"}
