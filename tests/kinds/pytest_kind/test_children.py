"""Tests that start other processes, with strace and without."""

import pytest

from tests.support.scenarios import MAIN, Scenario, Stage
from tests.support.suites import Suite, in_oldest_and_newest

pytestmark = in_oldest_and_newest

PYTHON = "subprocess.run([sys.executable, '-m', 'shop.THIS'], check=True)"
SCENARIOS = [
    Scenario(
        "function_in_a_python_child",
        f"import subprocess, sys\ndef test_THIS(): {PYTHON}",
        files={"shop/THIS.py": "def main(): return <<0|1>>\nraise SystemExit(main())"},
    ),
    Scenario(
        "file_of_a_python_child",
        f"def test_THIS(): {PYTHON}",
        files={"shop/THIS.py": "assert int(open('THIS.txt').read()) == 1", "THIS.txt": "<<1|2>>"},
    ),
    Scenario(
        "function_in_a_fork",
        code="def work(): assert <<True|False>>",
        tests="""
            import multiprocessing
            def test_THIS():
                child = multiprocessing.get_context("fork").Process(target=THIS.work)
                child.start()
                child.join()
                assert child.exitcode == 0
        """,
    ),
    # No argument names the file, so only a tracer or the fallback can find it.
    Scenario(
        "file_of_another_program",
        "def test_THIS(): subprocess.run(['grep', '-rq', 'tea'], cwd='menu', check=True)",
        files={"menu/drinks.txt": "<<tea|ale>>"},
    ),
]
UNREAD = Scenario(
    "unread_file",
    "def test_bystander(): pass",
    files={"notes.txt": "<<old|new>>"},
    flips={},
    may_run="::test_file_of_another_program$",
)
GREP = f"{MAIN}::test_file_of_another_program"


@pytest.fixture(scope="module", params=["strace", "fallback"])
def tracer(request):
    return request.param


@pytest.fixture(scope="module")
def stage(new_project, environment, tracer):
    with new_project() as project:
        yield Stage(Suite(project, environment, strace=tracer == "strace"), [*SCENARIOS, UNREAD])


@pytest.fixture(scope="module")
def together(stage):
    return stage.play_together(SCENARIOS)


def test_an_untraced_program_makes_only_its_own_test_inexact(stage, tracer):
    inexact = [name for name in stage.expected if not stage.suite.explain(case=name)["exact"]]
    expected = [] if tracer == "strace" else [GREP]
    assert (inexact, stage.play(UNREAD)) == (expected, expected)


@pytest.mark.parametrize("scenario", SCENARIOS, ids=str)
def test_an_edit_of_what_a_child_uses_flips_its_test(together, scenario):
    together.assert_flipped(scenario)


def test_those_edits_run_no_other_test_and_a_fresh_pytest_agrees(stage, together):
    assert together.unrelated == []
    stage.compare_with_pytest()


def test_a_fixture_that_names_too_many_files_keeps_its_tests_stale(project, environment):
    suite = Suite(project, environment)
    source = """
        import os, pytest
        @pytest.fixture(scope="module")
        def everything(): os.system("cat / 2>/dev/null")
        def test_plain(): pass
        def test_uses(everything): pass
    """
    suite.write({"test_a.py": source})
    suite.start()
    assert suite.statuses()["test_a.py::test_uses"] == "stale"
    assert "too many files" in str(suite.daemon.status())
