"""Slow imports are done ahead of a run, and that changes no verdict."""

import subprocess
import sys
import time

import psutil
import pytest

from tests.support.daemon import await_exit, eventually
from tests.support.processes import paused
from tests.support.scripts import run_early
from tests.support.strace import needs_strace

# It says which process imported it, and for whom.
PACKAGE = "import os, random\nVALUE, PID, DRAWN = {}, os.getpid(), random.random()\n"
SCRIPT = "import slow\nprint(slow.PID, slow.VALUE, slow.DRAWN, open('f').read())"


@pytest.fixture
def site(project):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.root / ".venv"])
    (site,) = project.root.glob(".venv/lib/*/site-packages")
    project.write(site / "slow/__init__.py", PACKAGE.format(1))
    project.write("f", "first")
    return site


def said(daemon):
    return daemon.verdict("c")["reason"].split()


@pytest.mark.parametrize(
    "extra", ["", pytest.param("\nimport sqlite3; sqlite3.connect('')", marks=needs_strace)]
)
def test_each_run_is_a_process_that_had_done_its_imports(project, site, extra):
    project.script("c", SCRIPT + extra)
    daemon = project.start()
    drawn = {said(daemon)[2]}
    for text in ("later", "third"):  # Of one size, so that no run sees the file empty.
        (process,) = eventually(lambda: paused(daemon))
        project.write("f", text)
        pid, _, number, read = said(daemon)
        assert (int(pid), read) == (process.pid, text)
        drawn.add(number)
    assert len(drawn) == 3
    (process,) = eventually(lambda: paused(daemon))
    daemon.kill()
    await_exit(process)


@pytest.mark.parametrize("path", ["{site}/slow/__init__.py", "eval_checks/slow.py"])
def test_a_process_whose_imports_are_out_of_date_is_discarded(project, site, path):
    project.write("eval_checks/c.py", SCRIPT)
    project.check("c", type="deterministic", script_path="c.py")
    daemon = project.start()
    assert said(daemon)[1] == "1"
    (process,) = eventually(lambda: paused(daemon))
    project.write(path.format(site=site), PACKAGE.format(2))
    assert said(daemon)[1] == "2"
    await_exit(process)


def test_the_projects_own_modules_are_left_to_the_run(project, site):
    project.write("eval_checks/app.py", "VALUE = 1")
    project.write("eval_checks/c.py", "import slow, os\nimport app\nprint(os.getpid(), app.VALUE)")
    project.check("c", type="deterministic", script_path="c.py")
    daemon = project.start()
    daemon.status()
    (process,) = eventually(lambda: paused(daemon))
    project.write("eval_checks/app.py", "VALUE = 2")
    assert said(daemon) == [str(process.pid), "2"]


@pytest.mark.parametrize("effect", ["open('log', 'a').write('.')", "os.system('printf . >> log')"])
def test_imports_that_have_an_effect_are_never_done_ahead(project, site, effect):
    project.write(site / "noisy.py", f"import os\n{effect}")
    project.script("c", SCRIPT)
    project.script("noisy", "import noisy", trigger="manual")
    daemon = project.start()
    daemon.status()
    daemon.call("run", checks=["noisy"])
    # The latest to run is served first, so once this one has paused, the other has had its turn.
    written = (project.root / "log").read_text()
    project.write("f", "second")
    daemon.status()
    daemon.call("run", checks=["noisy"])
    assert {script.strip() for script in eventually(lambda: paused(daemon)).values()} == {SCRIPT}
    assert (project.root / "log").read_text() == written + "."


def test_paused_processes_stay_within_their_memory_and_use_no_processor(project, site):
    project.config("[daemon]\nmax_warm_memory_mb = 150\n")
    for name in "abc":
        project.write(site / f"{name}.py", "BALLAST = b'x' * 50_000_000")
        project.script(name, f"import {name}")
    daemon = project.start()
    daemon.status()
    kept = eventually(lambda: len(found := paused(daemon)) == 2 and found)
    assert sum(process.memory_info().rss for process in kept) < 150e6
    eventually(lambda: all(process.status() == psutil.STATUS_SLEEPING for process in kept))
    project.config("[daemon]\nmax_warm_memory_mb = 0\n")
    for process in kept:
        await_exit(process)


def test_a_plain_script_is_started_early_only_while_it_is_being_worked_on(project):
    for name, module in zip("abc", ("csv", "json", "re"), strict=True):
        project.write(name, "first")
        project.script(name, f"import {module}, os\nprint(os.getpid(), open('{name}').read())")
    daemon = project.start()
    daemon.status()
    for name in "abc":
        project.write(name, "second")
        daemon.status()

    def last_two():
        found = {script.split()[1]: process for process, script in paused(daemon).items()}
        return found.keys() == {"json,", "re,"} and found

    process = eventually(last_two)["re,"]
    project.write("c", "third")
    assert said(daemon) == [str(process.pid), "third"]


def test_imports_that_read_the_context_or_the_clock_are_never_done_ahead(project, site):
    libraries = {
        "context": "import json, sys\njson.load(open(sys.argv[1])).get('output_dir')",
        "seconds": "from time import time\nSTART = time()",
        "stopwatch": "import time\nSTART = time.monotonic()",
        "day": "import datetime\ndef today(): return datetime.datetime.now().day\nDAY = today()",
        "harmless": "import datetime, logging, sys\nsys.argv[1], datetime.date.min.strftime('%d')",
    }
    scripts = {}
    for name, source in libraries.items():
        project.write(site / f"{name}.py", source)
        scripts[name] = project.write(f"check_{name}.py", f"import {name}")
    ended = run_early(project, scripts, python=str(project.root / ".venv/bin/python"))
    assert [name for name, result in ended.items() if result] == ["harmless"]


def test_a_package_that_comes_to_read_the_clock_loses_its_early_start(project, site):
    project.script("c", SCRIPT)
    source = """
        import logging, plain
        record = logging.makeLogRecord({})
        print(open("f").read(), record.created - record.relativeCreated / 1000)
    """
    project.script("other", source)
    project.write(site / "plain.py", "")
    daemon = project.start()
    daemon.status()
    eventually(lambda: len(paused(daemon)) == 2)
    project.write(site / "slow/__init__.py", "import time\n" + PACKAGE.format("time.time()"))
    daemon.status()
    daemon.call("run", checks=["other"])
    daemon.status()
    eventually(lambda: paused(daemon))
    saved_at = time.time()
    project.write("f", "second")
    assert float(said(daemon)[1]) > saved_at
    assert float(daemon.verdict("other")["reason"].split()[1]) > saved_at
