"""One table of scripts, which must give the same inputs whoever traces them."""

import json
import sys

import pytest

from tests.support.scripts import in_project, run_traced
from tests.support.strace import needs_strace

# Each runs in a folder of its own that holds the files `f` and `d/g`, and the link `l` to `f`.
TABLE = {
    "open('f').read()": {"content f"},
    "open('absent')": {"content absent"},
    "open('l').read()": {"content l"},
    "os.path.getsize('f')": {"stat f"},
    "os.access('f', os.X_OK)": {"presence f"},
    "os.path.exists('absent')": {"presence absent"},
    "os.readlink('l')": {"presence l"},
    "os.listdir('d')": {"listing d"},
    "open('new', 'w').close(); open('new').read()": {"write new"},
    "open('d/new', 'w')": {"presence d", "write d/new"},
    "open('absent/new', 'w')": {"presence absent", "presence absent/new"},
    "open('f').read(); open('f', 'w')": {"content f", "write f"},
    "open('f', 'a').close(); open('f').read()": {"content f", "write f"},
    "open('f', 'r+').read()": {"content f", "presence f"},
    "open('new', 'x')": {"presence new", "write new"},
    "open('f', 'x')": {"presence f"},
    "os.mkdir('d')": {"presence d"},
    "os.mkdir('new'); os.listdir('new')": {"presence new", "listing new", "write new"},
    "os.mkdir('t'); os.listdir('t'); os.rmdir('t')": {"write t"},
    "os.rmdir('d')": {"presence d", "listing d"},
    "os.remove('f')": {"presence f", "write f"},
    "os.chmod('f', 0o700)": {"presence f", "write f"},
    "os.rename('f', 'new'); open('new').read()": {"content f", "write f", "write new"},
    "open('t', 'w'); os.replace('t', 'f'); open('f')": {"write t", "write f"},
    "os.link('f', 't'); open('t'); os.remove('t')": {"content f", "presence f", "write t"},
    "os.symlink('d', 't'); open('t/g'); os.remove('t')": {"content d/g", "presence d", "write t"},
    "os.open('g', os.O_RDONLY, dir_fd=os.open('d', os.O_DIRECTORY))": {"presence d", "content d/g"},
}
RUNS_THE_TABLE = f"""
import contextlib, os
for number, source in enumerate({list(TABLE)}):
    os.chdir(f"{{ROOT}}/{{number}}")
    with contextlib.suppress(OSError):
        exec(source)
"""
AS_A_CHILD = "import subprocess, sys; subprocess.run({}, check=True)"
STARTS = {
    "in the script": ("audit", "exec(open('table.py').read())"),
    "in a followed child": ("audit", AS_A_CHILD.format("[sys.executable, 'table.py']")),
    "in a fork": ("audit", "import os\nos.wait() if os.fork() else exec(open('table.py').read())"),
    "under strace and the hook": ("strace", "exec(open('table.py').read())"),
    "under strace alone": ("prefix", AS_A_CHILD.format("['env', sys.executable, 'table.py']")),
}


def without_implied(entries):
    """Opening a folder to list it asks whether it is there, which the listing says as well."""
    implied = {e.replace("listing", "presence", 1) for e in entries if e.startswith("listing")}
    return entries - implied


@pytest.mark.parametrize(
    "start", [pytest.param(s, marks=needs_strace) if "strace" in s else s for s in STARTS]
)
def test_each_script_has_the_same_inputs(project, start):
    for number in range(len(TABLE)):
        project.write(f"{number}/f", "text")
        project.write(f"{number}/d/g", "text")
        (project.root / f"{number}/l").symlink_to("f")
    project.write("table.py", f"ROOT = {json.dumps(str(project.root))}{RUNS_THE_TABLE}")
    tracer, source = STARTS[start]
    ended, findings = run_traced(project, source, tracer=tracer)
    assert (ended.exit_code, findings.trace.inexact_because) == (0, [])

    found = {source: set() for source in TABLE}
    for entry in in_project(project, findings.trace):
        kind, _, path = entry.replace("glance", "stat").partition(" ")
        number, _, name = path.partition("/")
        if number.isdigit() and name:
            found[list(TABLE)[int(number)]].add(f"{kind} {name}")
    assert {source: without_implied(entries) for source, entries in found.items()} == {
        source: without_implied(entries) for source, entries in TABLE.items()
    }


@pytest.mark.parametrize("tracer", ["audit", pytest.param("strace", marks=needs_strace)])
def test_the_hook_knows_what_a_stat_or_a_listing_was_for_even_under_strace(project, tracer):
    project.write("lib/m.py", "")
    project.write("f", "")
    source = "import pathlib, sys\nsys.path.append('lib')\nimport m\npathlib.Path('f').is_dir()"
    entries = in_project(project, run_traced(project, source, tracer=tracer)[1].trace)
    assert {"module lib/m", "content lib/m.py", "presence f"} <= entries
    assert not entries & {"listing lib", "glance lib/m.py", "glance f", "stat f"}


@pytest.mark.parametrize(
    "meanwhile",
    ["os.rename('d', 'moved')", "os.rename('d/sub', 'd/old'); opened(); os.mkdir('d/sub')"],
    ids=["its parent moved", "it was made anew"],
)
def test_a_folders_descriptor_stands_for_the_name_it_was_opened_by(project, meanwhile):
    """Two runs of pytest take an old `tmp_path` from each other while they remove it."""
    project.write("d/sub/f", "")
    source = f"""
        import contextlib, os
        parent = os.open("d", os.O_RDONLY)
        def opened():
            with contextlib.suppress(FileNotFoundError):
                return os.open("sub", os.O_RDONLY, dir_fd=parent)
        {meanwhile}
        os.listdir(opened())
    """
    ended, findings = run_traced(project, source)
    assert (ended.exit_code, findings.trace.inexact_because) == (0, [])
    assert "listing d/sub" in in_project(project, findings.trace)


@needs_strace
def test_reads_and_writes_are_ordered_across_tracers(project):
    project.write("before", "")
    source = """
        import subprocess
        open("mine", "w").close()
        subprocess.run(["sh", "-c", "cat mine before; echo > theirs"], check=True)
        open("theirs").read()
        open("before", "w").close()
    """
    entries = in_project(project, run_traced(project, source, tracer="prefix")[1].trace)
    assert {entry for entry in entries if "content" in entry} == {
        "content check.py",
        "content before",
    }


def test_a_killed_child_has_reported_all_that_it_read(project):
    project.write("f", "")
    child = "open('f').read(); print(flush=True); input()"
    source = f"""
        from subprocess import PIPE, Popen
        child = Popen([{sys.executable!r}, "-c", {child!r}], stdin=PIPE, stdout=PIPE)
        child.stdout.readline()
        child.kill()
    """
    trace = run_traced(project, source)[1].trace
    assert "content f" in in_project(project, trace) and not trace.inexact_because


def test_certificates_and_a_server_of_its_own_leave_a_script_exact(project):
    source = """
        import contextlib, ctypes, socket, ssl
        with contextlib.suppress(OSError):
            ssl.create_default_context(cafile="ca.pem")
        server = socket.create_server(("127.0.0.1", 0))
        socket.create_connection(server.getsockname())
    """
    ended, findings = run_traced(project, source)
    assert (ended.exit_code, findings.trace.inexact_because) == (0, [])
    assert "content ca.pem" in in_project(project, findings.trace)
