"""The check's fields and the project's environment, right and wrong."""

import psutil
import pytest

from tests.support.daemon import await_exit

PASSING = "def test_it(): pass"
# What to write, what to put in the check's file, and what the reason then says.
FAULTS = {
    "bad argument": ({}, {"args": ["--no-such-option"]}, "--no-such-option"),
    "missing path": ({}, {"args": ["nowhere"]}, "nowhere"),
    "two arguments in one": ({}, {"args": ["test_it.py -q"]}, "is one argument"),
    "missing cwd": ({}, {"cwd": "nowhere"}, "nowhere"),
    "conftest raises": ({"conftest.py": "raise OSError('no database')"}, {}, "no database"),
    "conftest exits": ({"conftest.py": "import os\nos._exit(0)"}, {}, "pytest"),
    "broken config": ({"pytest.ini": "[pytest"}, {}, "pytest.ini"),
}


def ending(suite):
    verdict = suite.verdict()
    assert verdict["state"] == "current", verdict
    return verdict["status"], verdict["reason"]


@pytest.mark.parametrize(("files", "fields", "words"), FAULTS.values(), ids=FAULTS)
def test_a_suite_that_cannot_start_is_an_error_until_it_is_mended(suite, files, fields, words):
    sound = {"test_it.py": PASSING, "conftest.py": "", "pytest.ini": "[pytest]\n"}
    suite.write(sound)
    suite.start()
    assert ending(suite)[0] == "passed"
    suite.write(files)
    suite.define(**fields)
    status, reason = ending(suite)
    assert (status, words in reason) == ("error", True), reason
    suite.write(sound)
    suite.define()
    assert ending(suite)[0] == "passed"


def test_without_pytest_the_check_is_an_error_until_it_is_installed(suite):
    borrowed = suite.packages / "borrowed.pth"
    aside = borrowed.rename(suite.project.root.with_name("aside"))
    suite.write({"test_it.py": PASSING})
    suite.start()
    status, reason = ending(suite)
    assert (status, "pytest" in reason, "install" in reason) == ("error", True, True), reason
    aside.rename(borrowed)
    assert ending(suite)[0] == "passed"


def test_a_suite_without_tests_fails(suite):
    suite.start()
    status, reason = ending(suite)
    assert (status, "no test" in reason.lower()) == ("failed", True), reason
    suite.write({"tests/test_it.py": PASSING})
    assert suite.statuses() == {"tests/test_it.py::test_it": "passed"}
    (suite.project.root / "tests/test_it.py").unlink()
    assert (ending(suite)[0], suite.statuses()) == ("failed", {})


def test_cwd_and_args_are_those_of_the_command(suite):
    tests = """
        import pytest, shop

        def test_price(): assert shop.price() == int(open("price.txt").read())

        @pytest.mark.slow
        def test_slow(): assert False
    """
    suite.write(
        {
            "packages/api/pytest.ini": "[pytest]\nmarkers = slow\n",
            "packages/api/price.txt": "1",
            "packages/api/shop.py": "def price(): return 1",
            "packages/api/tests/test_it.py": tests,
            "packages/api/others/test_other.py": PASSING,
        }
    )
    suite.define(cwd="packages/api", args=["tests", "-m", "not slow"])
    suite.start()
    name = "tests/test_it.py::test_price"
    assert suite.statuses() == {name: "passed"}
    suite.await_calibration()
    suite.write({"packages/api/shop.py": "def price(): return 2"})
    assert (suite.statuses(), suite.log.tests) == ({name: "failed"}, [name])
    paths = [place["path"] for place in suite.cases()[name]["locations"]]
    assert paths == ["packages/api/tests/test_it.py"]

    suite.define(cwd="packages/api", args=["others"])
    assert suite.statuses() == {"others/test_other.py::test_it": "passed"}


def test_nothing_is_installed_and_nothing_is_left_in_the_project(suite):
    def files():
        left_by_pytest = {"__pycache__", ".pytest_cache", ".hypothesis", ".eval-banana"}
        paths = [*suite.project.root.rglob("*"), *suite.borrowed_packages.iterdir()]
        kept = [path for path in paths if left_by_pytest.isdisjoint(path.parts)]
        return {path: path.is_file() and path.stat().st_mtime_ns for path in kept}

    suite.write({"test_it.py": PASSING})
    before = files()
    suite.start()
    suite.await_calibration()
    assert (ending(suite)[0], files()) == ("passed", before)


def test_calibration_delays_no_verdict_and_until_it_ends_an_edit_runs_every_test(suite, gate):
    tests = f"""
        import shop

        def test_first(): assert shop.price() == 1
        def test_second(): assert shop.price() == 1
        def test_gate(): {gate.line}
    """
    code = "import functools\n@functools.lru_cache\ndef price(): return {}"
    suite.write({"test_it.py": tests, "shop.py": code.format(1)})
    suite.start()
    gate.await_arrival()
    gate.release()
    assert ending(suite)[0] == "passed"

    # In reverse order the gate is the first test, so calibration has learnt nothing yet.
    gate.await_arrival()
    assert (suite.calibration()["state"], ending(suite)[0]) == ("running", "passed")
    calibrating = psutil.Process(suite.log.sessions[-1])
    assert calibrating.nice() > suite.daemon.process.nice() or calibrating.nice() == 19
    suite.log.clear()
    suite.write({"shop.py": code.format(2)})
    await_exit(calibrating)
    gate.release()
    gate.let_through_until(suite.is_settled)
    assert (suite.verdict()["cases"]["failed"], len(set(suite.log.tests))) == (2, 3)
