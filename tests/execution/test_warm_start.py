"""However a script is started, it behaves as `python script context.json` does."""

import json
import re
import subprocess
import sys

import pytest

from tests.support.pythons import require_python
from tests.support.scripts import run_early, run_traced
from tests.support.strace import needs_strace

AWKWARD = {
    "exit_message": "import sys; sys.exit('bad')",
    "exit_none": "raise SystemExit",
    "exit_wraps": "raise SystemExit(256)",
    "exit_builtin": "exit(3)",
    "hard_exit": "import os; print('lost'); os._exit(4)",
    "traceback": "def f():\n    raise ValueError('x')\nf()",
    "chained": "try:\n    1 / 0\nexcept Exception as e:\n    raise KeyError(1) from e",
    "missing_file": "import os; os.stat('nowhere')",
    "missing_variable": "import os; os.environ['NOWHERE']",
    "missing_module": "import nowhere",
    "syntax": "def f(:\n",
    "interrupt": "raise KeyboardInterrupt",
    "signal": "import os, signal; os.kill(os.getpid(), signal.SIGTERM)",
    "hook": "import sys\nsys.excepthook = lambda *e: print(e[2].tb_lineno, e[2].tb_next)\n1 / 0",
    "at_exit": "import atexit; atexit.register(print, 'bye')",
    "finaliser": "class A:\n    def __del__(self): print('gone')\na = A()",
    "unclosed": "f = open(1, 'w', closefd=False); f.write('kept')",
    "thread": "import threading\nthreading.Timer(0.05, print, ['late']).start()",
    "main": "import __main__; x = 1; print(__name__, __main__.x, __spec__, __package__, __file__)",
    "globals": "print(sorted(globals()), type(__loader__).__name__, type(__builtins__))",
    "argv": "import sys; print(sys.argv[0], len(sys.argv), getattr(sys, 'orig_argv', [0, 0])[1])",
    "path": "import sys; print(sys.path, sys.flags)",
    "pickle": "import os, pickle\nclass A: pass\nprint(pickle.dumps([A(), os.stat]))",
    "dataclass": "import dataclasses\n@dataclasses.dataclass\nclass A:\n    x: 'int'\nprint(A(1))",
    "annotations": "def f(x: int): pass\nprint(f.__annotations__)",
    "forgotten_import": "import urllib\nprint(urllib.parse)",
    "late_import": "import sys\nprint('json' in sys.modules)\nimport json",
    "modules": "import sys; print([m for m in ('select', '_socket', 'json') if m in sys.modules])",
    "stdin": "import sys; print(repr(sys.stdin.read()))",
    "streams": "import sys\nsys.stdout.reconfigure(encoding='utf-8')\nprint(sys.stdout.seekable())",
    "order": "import os; print('second'); os.write(1, b'first')",
    "descriptors": "import os; print(os.open('.', os.O_RDONLY), os.dup(0), os.dup(0), os.dup(0))",
    "handlers": "import signal as s; print([s.getsignal(n) for n in (2, 13, 15, s.SIGCHLD)])",
    "wakeup": "import signal; print(signal.set_wakeup_fd(-1))",
    "environment": "import os; print(sorted(os.environ.items()), os.getcwd())",
    "set_variable": "import os; os.environ['A'] = 'b'; print(os.environb[b'A']); os.system('env')",
    "capabilities": "import os, shutil; print(os.stat, shutil.rmtree.avoids_symlink_attacks)",
    "unbound": "import os\nclass A:\n    s = os.stat\nprint(A().s('.').st_ino)",
    "entries": "import os; print({type(e).__name__ for e in os.scandir() if e.stat()})",
    "processes": "import multiprocessing as m\nif __name__ == '__main__':\n"
    "    with m.get_context('spawn').Pool(1) as p: print(p.map(abs, [-1]))",
    "asyncio": "import asyncio; print(asyncio.run(asyncio.sleep(0, 'done')))",
    "unittest": "import unittest\nclass T(unittest.TestCase):\n    def test(self): pass\n"
    "print(unittest.main(argv=['x'], exit=False, testRunner=unittest.TextTestRunner("
    "open('/dev/null', 'w'))).result)",
    "warning": "import warnings; warnings.warn('careful', DeprecationWarning)",
    "latin1_declared": b"# coding: latin-1\nprint(ascii('\xe9'))",
    "latin1_undeclared": b"print('\xe9')",
    "byte_order_mark": b"\xef\xbb\xbfprint('fine')",
    "null_byte": b"print(1)\0",
    "mocked": "import os\nfrom unittest import mock\nwith mock.patch('os.getcwd') as a, "
    "mock.patch('os.stat') as b:\n    open(__file__).close()\nprint(a.called, b.called)",
    "traced_lines": "import os, sys\nseen = set()\n"
    "sys.settrace(lambda frame, *_: seen.add(frame.f_code.co_filename))\nos.stat('.')\n"
    "print([name for name in seen if name[0] != '<'])",
    "holds_main": "import multiprocessing, sys\nx = 1\nprint(sys.modules['__mp_main__'].x)",
    "deprecated_import": "import sre_compile",
    "shadowed/main": "import json; print(json.dumps(1))",
}

HOOK = "import sys\nprint({!r}, file=sys.stderr)"


def without_addresses(text):
    return re.sub(r"0x[0-9a-f]+", "0x", text)


def write_awkward(project):
    project.write("scripts/shadowed/json.py", "dumps = 'shadow {}'.format")
    return {
        name.replace("/", "_"): project.write(f"scripts/{name.replace('/', '/the_')}_.py", source)
        for name, source in AWKWARD.items()
    }


def by_hand(project, python, script):
    options = {"cwd": project.root, "env": project.env, "stdin": subprocess.DEVNULL}
    done = subprocess.run([python, script, "context.json"], capture_output=True, **options)
    return done.returncode, without_addresses(done.stdout.decode()), done.stderr.decode()


@pytest.mark.parametrize(
    ("version", "isolation"), [(None, "fork"), (None, "spawn"), ("3.9", "fork"), ("3.14", "fork")]
)
def test_awkward_scripts_end_the_same_forked_or_cold(project, version, isolation):
    python = require_python(version) if version else sys.executable
    project.config(f"[daemon]\npython = '{python}'\nisolation = '{isolation}'\nstrace = false\n")
    scripts = write_awkward(project)
    for check_id, script in scripts.items():
        project.check(check_id, type="deterministic", script_path=str(script))
    daemon = project.start()
    codes = {check["check_id"]: check["exit_code"] for check in daemon.status()["checks"]}

    ours = {}
    for check_id in scripts:
        output = daemon.call("output", check=check_id)
        ours[check_id] = codes[check_id], without_addresses(output["stdout"]), output["stderr"]
    assert ours == {name: by_hand(project, python, script) for name, script in scripts.items()}


@pytest.mark.parametrize("version", [None, "3.9", "3.14"])
def test_awkward_scripts_end_the_same_as_followed_children_and_started_early(project, version):
    python = require_python(version) if version else sys.executable
    scripts = write_awkward(project)
    expected = {name: by_hand(project, python, script) for name, script in scripts.items()}

    parent = f"""
        import json, subprocess, sys
        for script in {list(map(str, scripts.values()))}:
            done = subprocess.run([sys.executable, script, "context.json"], capture_output=True)
            print(json.dumps([done.returncode, done.stdout.decode(), done.stderr.decode()]))
    """
    ended, _ = run_traced(project, parent, python=python)
    children = map(json.loads, ended.stdout.splitlines())
    results = ((code, without_addresses(out), errors) for code, out, errors in children)
    assert dict(zip(scripts, results, strict=True)) == expected

    early = run_early(project, scripts, python=python)
    assert {name for name in scripts if early[name] is None} == set()
    assert {
        name: (ended.exit_code, without_addresses(ended.stdout), ended.stderr)
        for name, ended in early.items()
    } == expected


SEES = "import os, sys\nprint(sys.argv, getattr(sys, 'orig_argv', 0), sys.flags, sys.path, "
SEES += "sys.warnoptions, sys._xoptions, sorted(globals()), __name__, globals().get('__file__'), "
SEES += "type(__loader__), __spec__ and __spec__.name, sorted(os.environ.items()), sys.executable)"
COMMANDS = """
    import os, subprocess, sys
    python, sees = sys.executable, open("sees.py").read()
    def run(command, **options):
        done = subprocess.run(command, capture_output=True, text=True, **options)
        print(command, done.returncode, done.stdout, done.stderr)
    for arguments in (
        ["sees.py", "-c", "x"], ["-m", "sees", "a"], ["-umsees"], ["-c", sees, "b"], ["-Ic", sees],
        ["-S", "-W", "error", "-Xutf8", "-OO", "./sees.py"], ["-EsB", "-m", "package"],
        ["-c", "1 / 0"], ["-c", "def f(:"], ["-m", "nowhere"], ["-m", "package.broken"],
    ):
        run([python, *arguments])
    run([python, "../sees.py"], cwd="package", env={"PYTHONPATH": "..", "A": "b"})
    run(["./tool", "a"])
    run(["spaced"], env={"PATH": f"{os.getcwd()}:/usr/bin:/bin"})
    run(f"{python} -m sees x", shell=True)
    sys.stdout.flush()
    os.waitpid(os.posix_spawn(python, [python, "sees.py"], {"A": "c"}), 0)
    os.execv(python, [python, "sees.py"])
"""


@pytest.mark.parametrize("version", [None, "3.9", "3.14"])
def test_a_followed_child_sees_the_command_line_that_it_was_given(project, version):
    python = require_python(version) if version else sys.executable
    project.write("sees.py", SEES)
    project.write("package/__main__.py", SEES)
    project.write("package/broken.py", "1 / 0")
    project.write("tool", f"#!{python} -u\n{SEES}").chmod(0o755)
    long_form = f"""#!/bin/sh\n'''exec' "{python}" "$0" "$@"\n' '''\nimport sys; print(sys.argv)"""
    project.write("spaced", long_form).chmod(0o755)
    ended, findings = run_traced(project, COMMANDS, python=python)
    _, stdout, stderr = by_hand(project, python, project.root / "check.py")
    assert (without_addresses(ended.stdout), ended.stderr) == (stdout, stderr)
    assert findings.trace.inexact_because == []


PROGRAMS = """
    import os, subprocess, sys
    def run(command, **options):
        try:
            done = subprocess.run(command, capture_output=True, text=True, **options)
            print(done.args, done.returncode, done.stdout, done.stderr, flush=True)
        except OSError as error:
            print(repr(error), error.filename, flush=True)
    run(["env"], env={"PATH": os.environ["PATH"], "odd.name": "1"})
    run(["sh", "-c", "cat; echo $0 >&2; exit 3"], input="in")
    run("kill -TERM $$", shell=True)
    run(["ls", "/proc/self/fd"])
    for program in ("absent", "./plain", "./orphan", "./text"):
        run([program])
    run(["true"], cwd="nowhere")
    child = subprocess.Popen(["sh", "-c", "echo $$"], stdout=subprocess.PIPE)
    print(int(child.communicate()[0]) == child.pid, flush=True)
    print(os.system("echo $0; absent"))
"""


@needs_strace
def test_a_program_under_its_own_strace_ends_as_it_would_without(project):
    project.write("plain", "")
    project.write("orphan", "#!/no/such/shell\n").chmod(0o755)
    project.write("text", "echo").chmod(0o755)
    ended, _ = run_traced(project, PROGRAMS, tracer="prefix")
    assert (0, ended.stdout, ended.stderr) == by_hand(project, sys.executable, "check.py")


def test_a_script_is_forked_unless_isolation_is_spawn(project):
    project.script("c", "import gc, json\nprint(json.dumps(gc.get_freeze_count() > 1000))")
    daemon = project.start()
    assert json.loads(daemon.verdict("c")["reason"])
    project.config("[daemon]\nisolation = 'spawn'\n")
    assert not json.loads(daemon.call("run")["checks"][0]["reason"])


def test_an_interpreter_that_prints_as_it_starts_runs_cold(project):
    project.write("hooks/sitecustomize.py", HOOK.format("hello from the hook"))
    project.env["PYTHONPATH"] = str(project.root / "hooks")
    project.script("c", "pass")
    daemon = project.start()
    assert daemon.verdict("c")["reason"] == "hello from the hook"
    project.write("hooks/sitecustomize.py", HOOK.format("changed"))
    assert daemon.verdict("c")["reason"] == "changed"


def test_only_a_few_interpreters_stay_warm(project):
    for module in ("json", "csv", "ast", "glob", "string", "shlex", "copy", "decimal"):
        project.script(module, f"import {module}")
    daemon = project.start()
    assert daemon.status()["run_passed"]
    daemon.call("run", checks=["json"])
    assert len(daemon.process.children()) <= 5


def test_a_missing_interpreter_is_an_error_until_it_is_there(project):
    project.config("[daemon]\npython = 'tools/python'\n")
    project.script("c", "pass")
    daemon = project.start()
    verdict = daemon.verdict("c")
    assert verdict["status"] == "error" and "tools/python" in verdict["reason"]
    project.write("tools/python", f'#!/bin/sh\nexec "{sys.executable}" "$@"\n').chmod(0o755)
    assert daemon.verdict("c")["status"] == "passed"
