"""Which compiled copies of an installed module are trusted."""

import os
import shutil
import venv

import pytest

import eb_daemon
from tests.support.daemon import eventually
from tests.support.scripts import in_project, run_traced
from tests.support.strace import needs_strace
from tests.support.watching import outcome


@pytest.fixture
def module(project):
    venv.create(project.root / ".venv", symlinks=True)
    (site,) = project.root.glob(".venv/lib/*/site-packages")
    project.script("imports", "from package import VALUE\nassert VALUE == 1, f'got {VALUE}'")
    source = project.write(site / "package/__init__.py", "VALUE = 1")
    os.utime(source, (1e9, 1e9))
    assert project.cli("eb", "run").returncode == 0
    return source


def test_an_edit_that_keeps_the_size_and_the_time_is_run(project, module):
    def edit():
        module.write_text("VALUE = 2")
        os.utime(module, (1e9, 1e9))
        return module.stat().st_ctime_ns > module.parent.stat().st_ctime_ns

    eventually(edit)
    done = project.cli("eb", "run")
    assert done.returncode == 1 and "got 2" in done.stdout + done.stderr


@pytest.mark.parametrize("copy", [shutil.copy2, os.link])
def test_a_copied_or_linked_package_is_not_compiled_again(project, module, copy):
    original = module.parent.rename(project.root.with_name("original"))
    shutil.copytree(original, module.parent, copy_function=copy)
    (compiled,) = module.parent.glob("__pycache__/*.pyc")
    before = compiled.stat().st_ino
    assert project.cli("eb", "run").returncode == 0
    assert compiled.stat().st_ino == before


@pytest.mark.parametrize("setting", ["", "1"])
def test_our_own_bytecode_is_written_unless_the_user_forbids_it(project, tmp_path, setting):
    copy = tmp_path / "installed/eb_daemon"
    shutil.copytree(eb_daemon.__path__[0], copy, ignore=shutil.ignore_patterns("__pycache__"))
    project.env |= {"PYTHONPATH": str(copy.parent), "PYTHONDONTWRITEBYTECODE": setting}
    project.script("c", "pass")
    assert project.cli("eb", "run").returncode == 0
    assert any(copy.rglob("*.pyc")) == (not setting)


def edit_unnoticed(project, name, text):
    os.utime(project.write(name, text), (1e9, 1e9))


@pytest.mark.parametrize("tracer", ["audit", pytest.param("prefix", marks=needs_strace)])
def test_under_a_prefix_edits_are_run_and_the_prefix_is_no_input(project, tracer):
    project.env |= {"PYTHONPYCACHEPREFIX": "kept", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    # So that only the project's modules are compiled, and not all of pytest.
    source = """
        import importlib.util, os, pathlib, sys, types
        prefix, sys.pycache_prefix = sys.pycache_prefix, None
        from _pytest.assertion import rewrite
        sys.pycache_prefix = prefix
        import m
        compiled = rewrite.get_cache_dir(pathlib.Path(m.__file__))
        compiled /= os.path.basename(importlib.util.cache_from_source(m.__file__))
        print(m.VALUE, rewrite._read_pyc(pathlib.Path(m.__file__), compiled), flush=True)
        os.system(f"true && {sys.executable} -S -c 'import n'")
    """
    project.write("n.py", "")
    for value in "12":
        edit_unnoticed(project, "m.py", f"VALUE = {value}")
        ended, findings = run_traced(project, source, tracer=tracer)
        assert ended.stdout == f"{value} None\n", ended.stderr
        found = in_project(project, findings.trace)
        assert "content m.py" in found and not [each for each in found if " kept" in each]
    assert ("content n.py" in found) == (tracer == "prefix")


def test_a_python_behind_a_shell_runs_an_edit_under_its_own_prefix(project):
    project.config("[daemon]\nstrace = false\nignore = ['kept']")
    line = "f'PYTHONPYCACHEPREFIX=kept {sys.executable} -S -c \"import m\"'"
    project.script("c", f"import os, sys\nassert not os.system({line})")
    edit_unnoticed(project, "m.py", "assert 1")
    daemon = project.start()
    assert outcome(daemon) == "passed"
    edit_unnoticed(project, "m.py", "assert 0")
    assert outcome(daemon) == "failed"
