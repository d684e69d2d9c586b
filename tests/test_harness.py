"""The suite's own plugins, tried on small suites in a pytest of their own."""

import os
import subprocess
import sys
import textwrap

import pytest

from tests.support.needs import STRICT
from tests.support.schedule import VERSION_DEPENDENT
from tests.support.shown import REPOSITORY


@pytest.fixture
def run_suite(tmp_path):
    def run(plugin, source, *options, prefix=(), **variables):
        (tmp_path / "test_it.py").write_text(textwrap.dedent(source))
        env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(REPOSITORY), **variables}
        env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        plugins = ["-p", "timeout", "-p", f"tests.support.{plugin}"]
        command = [*prefix, sys.executable, "-m", "pytest", "-q", "-ra", *plugins, *options]
        pipes = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        return subprocess.run(command, cwd=tmp_path, env=env, timeout=60, **pipes).stdout

    return run


@pytest.mark.parametrize(("strict", "summary"), [("", "3 skipped"), ("1", "1 failed, 2 errors")])
def test_a_missing_need_is_a_skip_but_in_ci_a_failure(run_suite, tmp_path, strict, summary):
    source = """
        import pytest
        from tests.support.needs import require
        from tests.support.strace import needs_strace

        @pytest.mark.needs("namespaces")
        def test_marked(): pass

        @pytest.mark.parametrize("tracer", [pytest.param("strace", marks=needs_strace)])
        def test_parameter(tracer): pass

        def test_called(): require("network namespaces")
    """
    said = run_suite("needs", source, PATH=str(tmp_path), **{STRICT: strict})
    assert said.splitlines()[-1].startswith(f"{summary} in ")
    assert "needs strace 5.9" in said


def test_signals_that_pytest_ignores_reach_the_processes_of_its_tests(run_suite):
    source = """
        import os, signal, subprocess, pytest

        @pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
        def test_it(number):
            os.kill(os.getpid(), number)
            with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
                child.send_signal(number)
            assert child.returncode == -number
    """
    assert "2 passed in " in run_suite(
        "signals", source, prefix=["sh", "-c", 'nohup "$@" & wait', "sh"]
    )


def test_the_time_limit_also_ends_what_waits_after_a_failure(run_suite):
    source = """
        import threading, pytest

        @pytest.fixture
        def stuck():
            yield
            threading.Event().wait()

        def test_teardown(stuck):
            assert False

        def test_finally():
            try:
                threading.Event().wait()
            finally:
                threading.Event().wait()
    """
    assert "2 failed, 1 error in " in run_suite("time_limit", source, "--timeout=1", "--tb=no")


def test_the_tests_listed_for_a_second_python_exist():
    for prefix in VERSION_DEPENDENT:
        path, _, name = prefix.partition("::")
        assert (REPOSITORY / path).exists()
        assert not name or f"def {name}" in (REPOSITORY / path).read_text()
