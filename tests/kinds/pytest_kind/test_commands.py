"""`eb-client` and `eb run` on a suite."""

from datetime import datetime
from xml.etree import ElementTree

import pytest

from tests.support.reports import only_run
from tests.support.suites import CHECK

TESTS = """
    import pytest, shop

    def test_price(): assert shop.price() == 1
    def test_name(): assert shop.name() == "tea"
    def test_later(): pytest.skip("not yet")
"""
CODE = "def name(): return 'tea'\ndef price(): return {}\n"
PRICE, NAME, LATER = ALL = [f"test_it.py::test_{name}" for name in ("price", "name", "later")]
PASSING = {PRICE: "passed", NAME: "passed", LATER: "skipped"}


@pytest.fixture(autouse=True)
def files(suite):
    suite.write({"test_it.py": TESTS, "shop.py": CODE.format(1)})


def eb_run(suite, *arguments):
    """The exit status, the report's statuses, and the tests that ran."""
    suite.log.clear()
    done = suite.project.cli("eb", "run", *arguments)
    return done.returncode, suite.reported(done.stdout), suite.log.tests


def test_a_suites_time_begins_before_it_is_collected(suite):
    suite.write({"shop.py": f"open('imported', 'a').close()\n{CODE.format(1)}"})
    assert eb_run(suite)[0] == 0
    started = datetime.fromisoformat(only_run(suite.project).check(CHECK)["started_at"])
    assert started.timestamp() < (suite.project.root / "imported").stat().st_mtime


def test_the_client_runs_one_test_or_all_and_lists_the_failures(suite):
    def client(*arguments):
        suite.await_calibration()
        done = suite.project.cli("eb-client", *arguments)
        return done.returncode, done.stdout

    suite.start()
    assert (client("run", CHECK, "--case", NAME)[0], suite.log.tests) == (0, [NAME])
    suite.write({"shop.py": CODE.format(2)})
    code, said = client("cases", CHECK, "--failed")
    assert (code, PRICE in said, "assert 2 == 1" in said, NAME in said) == (1, True, True, False)
    assert "shop.py" in client("explain", CHECK, "--case", PRICE)[1]
    assert (client("run", CHECK)[0], set(suite.log.tests)) == (1, set(ALL))


def test_eb_run_runs_everything_once_or_the_test_that_is_named(suite):
    assert eb_run(suite) == (0, PASSING, ALL)
    assert eb_run(suite) == (0, PASSING, ALL)
    assert eb_run(suite, "--check-id", CHECK, "--case", NAME) == (0, {NAME: "passed"}, [NAME])


def test_eb_run_cached_runs_nothing_twice_and_misses_no_failure(suite):
    assert eb_run(suite, "--cached")[:2] == (0, PASSING)
    assert eb_run(suite, "--cached") == (0, PASSING, [])
    suite.write({"shop.py": f"# A comment.\n{CODE.format(1)}"})
    assert eb_run(suite, "--cached") == (0, PASSING, [])
    suite.write({"shop.py": CODE.format(2)})
    assert eb_run(suite, "--cached")[:2] == (1, PASSING | {PRICE: "failed"})


def test_eb_run_cached_is_right_about_memoised_code_that_was_never_calibrated(suite):
    code = "import functools\n@functools.lru_cache\ndef price(): return {}\n"
    tests = "import shop\n" + "".join(f"def test_{n}(): assert shop.price() == 1\n" for n in "abc")
    suite.write({"shop.py": code.format(1), "test_it.py": tests})
    assert eb_run(suite, "--cached")[0] == 0
    suite.write({"shop.py": code.format(2)})
    assert list(eb_run(suite, "--cached")[1].values()) == ["failed"] * 3


def test_eb_run_cached_selects_by_the_calibration_of_a_daemon(suite):
    suite.start()
    suite.await_calibration()
    suite.daemon.stop()
    suite.write({"shop.py": CODE.format(2)})
    assert eb_run(suite, "--cached") == (1, PASSING | {PRICE: "failed"}, [PRICE])


def test_junit_has_a_test_case_for_each_test(suite):
    suite.write({"shop.py": CODE.format(2)})
    assert eb_run(suite, "--junit", "junit.xml")[0] == 1
    junit = ElementTree.parse(suite.project.root / "junit.xml")
    tests = {test.get("name"): test for test in junit.iter("testcase")}
    assert tests.keys() == set(ALL)
    assert "assert 2 == 1" in tests[PRICE].find("failure").get("message")
    assert tests[LATER].find("skipped") is not None
    assert [tests[NAME].find(tag) for tag in ("failure", "error", "skipped")] == [None] * 3
