"""Whatever happens to the project or the daemon, a `current` verdict is what plain Python gives.

Set `EB_SOAK=1` for a long run with fresh random choices.
"""

import mmap
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from tests.support.project import Sandbox

SOAK = bool(os.environ.get("EB_SOAK"))
pytestmark = pytest.mark.timeout(0 if SOAK else 600)

# Each prints what it saw, so that a verdict that is out of date shows even if its status is right.
SCRIPTS = {
    "reads": "print(open('a/x').read(), open('x').read())",
    "reads_slowly": "import time\nseen = open('x').read()\ntime.sleep(0.05)\nprint(seen)",
    "lists": "import os\nprint(sorted(n for *_, f in os.walk('a') for n in f if 'pyc' not in n))",
    "probes": "import os\nprint([os.path.isfile(p) for p in ('a/y', 'a/sub/x', 'b/x')])",
    "measures": "import os\nprint(os.path.getsize('a/y'), os.access('a/y', os.X_OK))",
    "imports": "import sys\nsys.path.insert(0, 'a')\nimport m\nprint(m.VALUE)",
    "spawns": "import os\nassert not os.system('cat b/x a/y && ls a/sub | grep -v pyc | xargs')",
}
FILES = st.sampled_from(["x", "a/x", "a/y", "a/m.py", "a/sub/x", "b/x", "b/y", "b/m.py"])
FOLDERS = st.sampled_from(["a", "b", "a/sub"])
TEXTS = st.sampled_from(["VALUE = 1", "VALUE = 2", "VALUE = 3", "VALUE = 100"])
NAMES = st.sampled_from(sorted(SCRIPTS))
CONFIGS = st.builds(
    "[core]\nmax_parallel_checks = {}\n[daemon]\nisolation = '{}'\nstrace = {}\npoll = {}\n".format,
    st.sampled_from([4, 1]),
    st.sampled_from(["fork", "spawn"]),
    st.sampled_from(["true", "false"]),
    st.sampled_from(["false", "true"]),
)


class Editing(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.exits = ExitStack()
        self.folder = Path(self.exits.enter_context(tempfile.TemporaryDirectory()))
        self.project = self.exits.enter_context(Sandbox(self.folder / "project"))
        self.root = self.project.root
        self.sources = {}

    def teardown(self):
        self.exits.close()

    @initialize(config=CONFIGS)
    def start(self, config):
        self.project.config(config)
        for path in ("x", "a/x", "a/y", "a/m.py", "a/sub/x", "b/x", "b/m.py"):
            self.project.write(path, "VALUE = 0")
        for name in SCRIPTS:
            self.define(name, name)
        self.daemon = self.project.start()

    @rule(path=FILES, text=TEXTS)
    def overwrite(self, path, text):
        with suppress(OSError):
            self.project.write(path, text)

    @rule(path=FILES, text=TEXTS)
    def save_by_renaming(self, path, text):
        with suppress(OSError):
            self.project.write(f"{path}.new", text).replace(self.root / path)

    @rule(path=FILES, text=TEXTS)
    def overwrite_and_restore_the_time(self, path, text):
        with suppress(OSError):
            before = (self.root / path).stat()
            self.project.write(path, text)
            os.utime(self.root / path, ns=(before.st_atime_ns, before.st_mtime_ns))

    @rule(text=TEXTS)
    def write_through_another_name(self, text):
        """The watcher hears nothing of this."""
        with suppress(OSError):
            (self.folder / "alias").unlink(missing_ok=True)
            os.link(os.path.realpath(self.root / "x"), self.folder / "alias")
            self.daemon.status()
            (self.folder / "alias").write_text(text)

    @rule()
    def write_twice_with_the_same_times(self):
        """Only the first write to a mapped page stamps the file."""
        with suppress(OSError, RuntimeError), ExitStack() as stack:
            file = stack.enter_context((self.root / "x").open("r+b"))
            mapped = stack.enter_context(mmap.mmap(file.fileno(), 0))
            mapped[-1:] = b"7"
            self.daemon.status()
            mapped[-1:] = b"8"
            self.daemon.status()

    @rule(path=FILES, texts=st.lists(TEXTS, min_size=2, max_size=4))
    def edit_during_runs(self, path, texts):
        for text in texts:
            self.overwrite(path, text)
            self.daemon.call("status")

    @rule(path=FILES)
    def toggle_executable(self, path):
        with suppress(OSError):
            (self.root / path).chmod((self.root / path).stat().st_mode ^ 0o111)

    @rule(path=FILES | FOLDERS)
    def delete(self, path):
        with suppress(OSError):
            if (self.root / path).is_dir() and not (self.root / path).is_symlink():
                shutil.rmtree(self.root / path)
            else:
                (self.root / path).unlink()

    @rule(paths=st.tuples(FILES, FILES) | st.tuples(FOLDERS, FOLDERS))
    def rename(self, paths):
        with suppress(OSError):
            (self.root / paths[0]).rename(self.root / paths[1])

    @rule()
    def swap_folders(self):
        for old, new in [("a", "swap"), ("b", "a"), ("swap", "b")]:
            self.rename((old, new))

    @rule(paths=st.tuples(FILES, FILES) | st.tuples(FOLDERS, FOLDERS))
    def link(self, paths):
        self.delete(paths[0])
        with suppress(OSError):
            (self.root / paths[0]).symlink_to(self.root / paths[1])

    @rule(name=NAMES, like=NAMES)
    def define(self, name, like):
        self.sources[name] = SCRIPTS[like]
        self.project.script(name, SCRIPTS[like])

    @rule(name=NAMES)
    def break_definition(self, name):
        self.sources.pop(name, None)
        self.project.write(f"eval_checks/{name}.yaml", "id: [")

    @rule(config=CONFIGS)
    def configure(self, config):
        self.project.config(config)

    @rule(kill=st.booleans(), path=FILES, texts=st.tuples(TEXTS, TEXTS))
    def restart(self, kill, path, texts):
        self.overwrite(path, texts[0])
        self.daemon.call("status")
        self.daemon.kill() if kill else self.daemon.stop()
        self.overwrite_and_restore_the_time(path, texts[1])
        self.daemon = self.project.start()

    @invariant()
    def every_verdict_is_current_and_right(self):
        verdicts = self.daemon.status()["checks"]
        fresh = {source: self.fresh_run(source) for source in set(self.sources.values())}
        assert {v["check_id"]: (v["state"], v["exit_code"], v["reason"]) for v in verdicts} == {
            name: ("current", *fresh[source]) for name, source in self.sources.items()
        }

    def fresh_run(self, source):
        script = self.folder / "fresh" / "check.py"
        script.parent.mkdir(exist_ok=True)
        script.write_text(source)
        # With a bytecode cache that stays empty, since Python itself would run a stale `.pyc`.
        uncached = ["-B", "-X", f"pycache_prefix={self.folder}/none"]
        options = uncached if "import m" in source else []
        done = subprocess.run(
            [sys.executable, *options, "-S", script, "context.json"],
            cwd=self.root,
            env=self.project.env,
            capture_output=True,
            text=True,
        )
        return done.returncode, (done.stderr or done.stdout).splitlines()[-1].strip()


Editing.TestCase.settings = settings(
    max_examples=40 if SOAK else 5,
    stateful_step_count=40 if SOAK else 25,
    derandomize=not SOAK,
    phases=[Phase.generate],  # Shrinking would start hundreds of daemons.
)
TestEditing = Editing.TestCase
