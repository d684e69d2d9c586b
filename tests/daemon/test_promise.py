"""Whatever happens to the project or the daemon, a `current` verdict is what plain Python gives.

So is each result of `eb run --cached`. `EB_SOAK=1` makes the walks long, with fresh random choices.
`EB_SEED` repeats a walk that failed.
"""

import os
import random

import pytest

from tests.support.case_walk import CaseWalk
from tests.support.walk import Walk

SOAK = bool(os.environ.get("EB_SOAK"))
pytestmark = pytest.mark.timeout(0 if SOAK else 600)

# Each prints what it saw, so that a verdict that is out of date shows even if its status is right.
READERS = {
    "reads": "print(open('a/x').read(), open('x').read())",
    "reads_slowly": "import time\nseen = open('x').read()\ntime.sleep(0.05)\nprint(seen)",
    "lists": "import os\nprint(sorted(n for *_, f in os.walk('a') for n in f if 'pyc' not in n))",
    "probes": "import os\nprint([os.path.isfile(p) for p in ('a/y', 'a/sub/x', 'b/x')])",
    "measures": "import os\nprint(os.path.getsize('a/y'), os.access('a/y', os.X_OK))",
    "spawns": "import os\nassert not os.system('cat b/x a/y && ls a/sub | grep -v pyc | xargs')",
    "names": "import os\nprint(list(os.popen('cat x.log node_modules/x ../outside 2>&1')))",
    "resolves": """import os, tempfile
with tempfile.TemporaryDirectory() as folder:
    open(f'{folder}/f', 'w').write(open('x').read())
    print(open(os.path.realpath(f'{folder}/f')).read())""",
}
_LOGS = "import os\nos.system('ls $TOOL_LOGS >/dev/null; : > $TOOL_LOGS/$$; cat x 2>&1')"
WRITERS = {
    "audits": "print(open('gen/two').read().split())",
    "builds": "text = open('x').read()\nopen('gen/one', 'w').write(text)\nprint(text)",
    "builds_in_a_child": "import os\nprint(os.system('cat b/x 2>&- > gen/two'))",
    "consumes": "print(open('gen/one').read(), open('gen/two').read())",
    # As mypy with a warm cache does, it takes only a `stat` of what it is given.
    "consumes_in_a_child": "import os\nprint(os.popen('find gen -size +9c | sort').read().split())",
    "formats": "text = open('notes').read().upper()\nopen('notes', 'w').write(text)\nprint(text)",
    "logs": _LOGS,
    "logs_too": _LOGS,
    "stamps": "import os\nos.system('echo $$ > stamp; cat a/x 2>&1')",
}
_CHILD = "import subprocess, sys\nsys.exit(subprocess.call([sys.executable, {}]))"
IMPORTERS = {
    "imports": "import sys\nsys.path.insert(0, 'a')\nimport m\nprint(m.VALUE)",
    "imports_a_package": "import package\nprint(package.VALUE, open('x').read())",
    "starts_python": _CHILD.format("'-c', 'import a.m, package; print(a.m.VALUE, package.VALUE)'"),
    "starts_a_grandchild": _CHILD.format("""'-c', 'import os; os.system("cat b/x 2>&1")'"""),
    "forks": "import os\nos.wait() if os.fork() else print(open('a/x').read())",
}
CASES = {
    "reads": "print(text := open(page).read(), open('notes').read())\nsys.exit('3' in text)",
    "spawns": "print([os.popen(f'cat {page} 2>&1').read()])",
}

EDITS = [
    *(Walk.overwrite, Walk.save_by_renaming, Walk.overwrite_and_restore_the_time),
    *(Walk.edit_during_runs, Walk.delete, Walk.rename, Walk.swap_folders, Walk.link),
    *(Walk.restore_everything, Walk.define, Walk.restore_definitions, Walk.configure),
    *(Walk.restart, Walk.run_cached, Walk.undo, Walk.stash_and_pop, Walk.switch_away_and_back),
]


def take_a_walk(project, tracer, scripts, steps, prepare=None, kind=Walk):
    """Each round takes every step once, in a random order."""
    seed = int(os.environ.get("EB_SEED") or (random.getrandbits(32) if SOAK else 0))
    print(f"EB_SEED={seed}")
    chance = random.Random(f"{seed} {tracer}")
    walk = kind(project, chance, scripts, strace=tracer == "strace")
    if prepare:
        prepare(walk)
    walk.start()
    walk.check_daemon()
    for _ in range(6 if SOAK else 1):
        for step in chance.sample(steps, len(steps)):
            print(step.__name__)
            step(walk)
            walk.check_daemon()


def test_scripts_that_read(project, either_tracer):
    steps = [Walk.write_through_another_name, Walk.write_twice_with_the_same_times]
    steps += [Walk.toggle_executable, Walk.add_a_file, Walk.break_a_definition]
    steps += [Walk.change_what_only_a_command_names]
    take_a_walk(project, either_tracer, READERS, [*EDITS, *steps, Walk.write_what_is_ignored])


def test_scripts_that_write_for_each_other(project, either_tracer):
    steps = [*[Walk.edit_what_is_built] * 3, Walk.mess_up_the_notes, Walk.write_what_is_ignored]
    steps += [*[Walk.spoil_what_was_built] * 2, Walk.grow_what_is_built]
    take_a_walk(project, either_tracer, WRITERS, EDITS + steps)


def test_scripts_that_import_and_start_python(project, either_tracer):
    steps = [Walk.upgrade_the_package, Walk.upgrade_the_package_and_restore_the_time] * 2
    take_a_walk(project, either_tracer, IMPORTERS, EDITS + steps, Walk.install_package)


def test_scripts_that_take_their_time(project, either_tracer, inexact):
    scripts = {
        "reads": "print(open('x.log').read())",
        "waits": inexact + "import os\nprint(os.system('. ./mode 2>&-'), open('mode').read())",
    }
    steps = [Walk.save_during_run_after_run, Walk.save_endless_loops]
    take_a_walk(project, either_tracer, scripts, [*steps, Walk.ask_for_a_run_while_the_first_hangs])


def test_scripts_with_a_case_for_each_file(project, either_tracer):
    steps = [*[CaseWalk.kill_half_way, Walk.add_a_file] * 2, CaseWalk.edit_what_all_cases_read]
    take_a_walk(project, either_tracer, CASES, EDITS + steps, kind=CaseWalk)
