"""What a script is given in the daemon, and what its ending turns into."""

import json
import os

import pytest


def test_a_script_gets_the_context_and_an_emptied_output_folder(project):
    source = project.script(
        "c",
        """
        import json, os, sys
        context = json.load(open(sys.argv[1]))
        assert os.listdir(context["output_dir"]) == [] and os.getcwd() == context["project_root"]
        open(os.path.join(context["output_dir"], "artifact"), "w").close()
        print(json.dumps(context))
        """,
    )
    daemon = project.start()
    daemon.status()
    assert daemon.call("run")["run_passed"]
    checks = project.root / ".eval-banana/results/live/checks"
    assert json.loads((checks / "c.stdout.txt").read_text()) == {
        "check_id": "c",
        "description": "The c check.",
        "project_root": str(project.root),
        "source_path": str(source),
        "output_dir": str(checks / "c"),
    }
    assert (checks / "c/artifact").exists()


def test_a_traceback_of_an_inline_script_points_into_the_check_file(project):
    source = project.script("c", "x = 1\nassert x == 2, 'x is wrong'")
    line = source.read_text().splitlines().index("  assert x == 2, 'x is wrong'") + 1
    daemon = project.start()
    verdict = daemon.verdict("c")
    assert verdict["reason"] == "AssertionError: x is wrong"
    assert [(at["path"], at["line"]) for at in verdict["locations"]] == [
        ("eval_checks/c.yaml", line)
    ]
    assert f'File "{source}", line {line}' in daemon.call("output", check="c")["stderr"]


@pytest.mark.parametrize(
    ("source", "because"),
    [
        ("import os; os.system('true | true')", "it started a shell"),
        ("import os; os.system('ls .')", "it started ls"),
        ("import subprocess; subprocess.run(['true'])", "it started true"),
        ("import subprocess; subprocess.run(['head', '-1', '2'])", "it started head"),
        ("import subprocess; subprocess.run(['which', '-a', 'ls'])", "it started which"),
        ("import sqlite3; sqlite3.connect(':memory:')", "it used sqlite"),
        ("import ctypes; ctypes.CDLL(None).getpid()", "it used ctypes"),
        ("import lxml.etree", "it loaded the extension module lxml.etree"),
        ("import socket; socket.socket(socket.AF_UNIX).connect_ex('s')", "it connected to /"),
        (
            "import resource as r; r.setrlimit(r.RLIMIT_NOFILE, (3, 3)); open('f')",
            "it could not report",
        ),
    ],
)
def test_what_the_interpreter_cannot_follow_makes_a_check_inexact(project, source, because):
    project.config("[daemon]\nstrace = false\n")
    project.script("c", source)
    daemon = project.start()
    daemon.status()
    explanation = daemon.call("explain", check="c")
    assert not explanation["exact"]
    assert because in "; ".join(explanation["inexact_because"])
    assert {"path": ".", "kind": "project"} in explanation["inputs"]


@pytest.mark.skipif(not os.path.exists("/etc/ld.so.cache"), reason="needs glibc's list")
def test_looking_up_a_system_library_reads_their_list_and_stays_exact(project):
    project.config("[daemon]\nstrace = false\n")
    project.script("c", "import ctypes.util; assert ctypes.util.find_library('c')")
    daemon = project.start()
    assert daemon.verdict("c")["status"] == "passed"
    explanation = daemon.call("explain", check="c", all=True)
    assert explanation["exact"]
    assert "/etc/ld.so.cache" in [each["path"] for each in explanation["inputs"]]


def test_which_and_a_filter_are_followed_without_strace_but_a_namesake_is_not(project):
    project.config("[daemon]\nstrace = false\n")
    project.env["PATH"] = f"{project.root}/bin:/usr/bin:/bin"
    project.write("list", "first\nsecond\n")
    project.script(
        "c",
        """
        import subprocess
        line = subprocess.check_output(["head", "-1"], stdin=open("list"), text=True)
        assert subprocess.run(["which", line.strip()]).returncode == 0
        """,
    )
    daemon = project.start()
    assert daemon.verdict("c")["status"] == "failed"
    project.write("bin/first", "").chmod(0o755)
    assert daemon.verdict("c")["status"] == "passed"
    project.write("list", "second\n")
    assert daemon.verdict("c")["status"] == "failed"
    assert daemon.call("explain", check="c")["exact"]
    project.write("bin/head", "#!/bin/sh\necho first\n").chmod(0o755)
    assert daemon.verdict("c")["status"] == "passed"
    assert daemon.call("explain", check="c")["inexact_because"] == ["it started head"]


def test_what_a_script_wrote_before_reading_is_no_input(project):
    project.script(
        "c",
        """
        import tempfile
        open("made", "w").write("text")
        open("made").read()
        with tempfile.TemporaryDirectory(dir=".") as folder:
            open(folder + "/x", "w").close()
        """,
    )
    daemon = project.start()
    daemon.status()
    explanation = daemon.call("explain", check="c")
    assert explanation["exact"]
    assert [i for i in explanation["inputs"] if i["path"].startswith(("made", "tmp"))] == []


def test_names_that_no_file_can_have_fail_only_the_script(project):
    project.script(
        "c",
        r"""
        import contextlib, os
        for name in ("a\0b", "\ud800", "x" * 5000):
            for use in (open, os.stat, os.remove, os.mkdir, os.listdir, __import__):
                with contextlib.suppress(ValueError, OSError, ImportError):
                    use(name)
        """,
    )
    assert project.start().verdict("c")["status"] == "passed"
