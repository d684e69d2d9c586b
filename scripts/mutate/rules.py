"""Breaks each of the engine's rules in a copy, and expects the property test to catch it."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

REPOSITORY = Path(__file__).parents[2]
_PROMISE = "tests/daemon/test_promise.py::test_scripts_that_"


class Break(NamedTuple):
    rule: str
    test: str
    file: str
    intact: str
    broken: str


BREAKS = [
    Break(
        "`status` refreshes every input first",
        _PROMISE + "read[strace]",
        "engine/loop.py",
        "self._requests.append(request)\n        self.mark_dirty(None)",
        "self._requests.append(request)\n        self.mark_dirty(())",
    ),
    Break(
        "a file that has only just changed is read again",
        _PROMISE + "read[strace]",
        "fs/stat.py",
        "return info.st_ctime_ns + _COARSEST_TICK >= now",
        "return False",
    ),
    Break(
        "a listing is an input",
        _PROMISE + "read[strace]",
        "inputs/kinds/names.py",
        "names, presence = state.entries(), state.presence()",
        "names, presence = {}, state.presence()",
    ),
    Break(
        "what a check ignores is never its input",
        _PROMISE + "read[fallback]",
        "inputs/resolve.py",
        "input_ = self._with_ignore(input_)",
        "pass",
    ),
    Break(
        "no traced input is weakened",
        _PROMISE + "write_for_each_other[strace]",
        "inputs/resolve.py",
        'self._add(Input("stat", path), (access, resolved))',
        'self._add(Input("presence", path), (access, resolved))',
    ),
    Break(
        "a tool's own scratch folder is no input",
        _PROMISE + "write_for_each_other[strace]",
        "inputs/resolve.py",
        "elif path not in self._tool_scratch:",
        "else:",
    ),
    Break(
        "a file that an inexact check always changes is its output",
        _PROMISE + "write_for_each_other[fallback]",
        "engine/state/retry.py",
        "if run.alone and n >= RUNS_TO_LEARN_OUTPUT",
        "if False",
    ),
    Break(
        "a stored record holds only while its writes do",
        _PROMISE + "write_for_each_other[strace]",
        "engine/runner.py",
        "stored.raced_paths | undone_writes(stored)",
        "stored.raced_paths",
    ),
    Break(
        "`eb run --cached` looks a check up after the earlier ones have run",
        _PROMISE + "write_for_each_other[strace]",
        "engine/once.py",
        "        _Scheduler(place,",
        "        if cache:\n"
        "            found = {check.id: await cache.look_up(check) for check in checks}\n"
        "            cache.look_up = lambda c: anyio.to_thread.run_sync(found.get, c.id)\n"
        "        _Scheduler(place,",
    ),
    Break(
        "a generated file that someone has spoilt is made again",
        _PROMISE + "write_for_each_other[strace]",
        "engine/runner.py",
        "if cause is None and (spoilt :=",
        "if False and (spoilt :=",
    ),
    Break(
        "a module's source is an input, in a child and in an early start too",
        _PROMISE + "import_and_start_python[fallback]",
        "inputs/resolve.py",
        "return self._can_be_input(path) and not",
        'return "/site-packages/" not in path and self._can_be_input(path) and not',
    ),
    Break(
        "a change is a check's doing only on evidence",
        _PROMISE + "take_their_time[fallback]",
        "engine/state/attribution.py",
        "for writer in writers if path in writer.paths]",
        "for writer in writers if path in writer.paths or writer.untraced]",
    ),
    Break(
        "an exact check never waits for an inexact one",
        _PROMISE + "take_their_time[fallback]",
        "engine/state/queue.py",
        '(other.alone and item.writes == "unseen")',
        '(other.writes == "unseen" and item.writes == "seen")',
    ),
    Break(
        "a run whose inputs have changed is ended, however often that has happened",
        _PROMISE + "take_their_time[strace]",
        "engine/state/review.py",
        "    if run.superseded:\n",
        "    if run.superseded and task.backoff.interruptions < 2:\n",
    ),
    Break(
        "`run` replaces a run in progress",
        _PROMISE + "take_their_time[strace]",
        "engine/state/machine.py",
        "task.run.replaced_at = now",
        "pass",
    ),
    Break(
        "the names that `for_each` matches are an input of the collection",
        _PROMISE + "with_a_case_for_each_file[strace]",
        "inputs/resolve.py",
        "for pattern in self._declared.listed}",
        "for pattern in ()}",
    ),
    Break(
        "a check is current only when every case is",
        _PROMISE + "with_a_case_for_each_file[fallback]",
        "engine/state/check.py",
        "states = self.root.state, self.tally.state",
        "states = (self.root.state,)",
    ),
    # The property test has no judges.
    Break(
        "a judge finishes",
        "tests/daemon/test_judges.py::"
        "test_a_judge_whose_file_changes_under_it_finishes_once_and_is_stale",
        "kinds/judge/__init__.py",
        "cancellable=False",
        "cancellable=True",
    ),
]


def broken_source(change: Break) -> str:
    source = (REPOSITORY / "eb_daemon" / change.file).read_text()
    if source.count(change.intact) != 1:
        raise LookupError(f"{change.file} has changed: update scripts/mutate/rules.py.")
    return source.replace(change.intact, change.broken)


def failure(tests: list[str], change: Break | None) -> str | None:
    """The step at which the tests fail, or `None` if they pass."""
    with tempfile.TemporaryDirectory() as folder:
        package = Path(shutil.copytree(REPOSITORY / "eb_daemon", Path(folder, "eb_daemon")))
        if change is not None:
            (package / change.file).write_text(broken_source(change))
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-x", "--tb=short", "-rN", *tests],
            cwd=REPOSITORY,
            env={**os.environ, "PYTHONPATH": folder, "EB_SOAK": "", "EB_SEED": ""},
            capture_output=True,
            text=True,
        )
    if done.returncode == 0:
        return None
    if "AssertionError" not in done.stdout and "E   assert" not in done.stdout:
        sys.exit(f"The tests failed for another reason than a wrong result:\n{done.stdout}")
    steps = [line for line in done.stdout.splitlines() if line.isidentifier()]
    return steps[-1] if steps else "the start"


def report(words: str = "") -> bool:
    """Whether each break whose rule has these words in it is caught."""
    breaks = [change for change in BREAKS if words in change.rule]
    if failure(sorted({change.test for change in breaks}), None):
        sys.exit("The tests fail with nothing broken, so their failures would show nothing.")
    missed = 0
    for change in breaks:
        step = failure([change.test], change)
        missed += step is None
        print(f"{f'Caught at {step}' if step else 'NOT CAUGHT'}: {change.rule}", flush=True)
    return not missed
