"""A random walk through what can happen to a project, with a daemon that has to keep up."""

import json
import mmap
import os
import re
import shutil
import sys
import time
import venv
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from subprocess import CalledProcessError

from tests.support.daemon import eventually
from tests.support.oracle import fresh_runs
from tests.support.watching import rerun_by

FILES = ["x", "a/x", "a/y", "a/m.py", "a/sub/x", "b/x", "b/y", "b/m.py"]
FOLDERS = ["a", "b", "a/sub"]
TEXTS = ["VALUE = 1", "VALUE = 2", "VALUE = 3", "VALUE = 100"]
BEYOND_THE_FALLBACK = ["x.log", "node_modules/x", "../outside"]
GENERATORS = ("builds", "builds_in_a_child")
CONSUMERS = ("audits", "consumes", "consumes_in_a_child")
PATIENCE = 30


class Walk:
    """A method that takes no arguments and is not a `check_` is a step."""

    def __init__(self, project, chance, scripts, *, strace):
        self.project, self.root, self.chance = project, project.root, chance
        self.scripts, self.strace, self.sources = scripts, strace, {}
        self.python, self.likes = sys.executable, {name: name for name in scripts}
        (root := self.root.with_name("temporary")).mkdir()
        self.root.with_name("link").symlink_to(root)
        project.env["TMPDIR"] = str(self.root.with_name("link"))
        project.env["TOOL_LOGS"] = str(project.write("../logs/old", "").parent.resolve())
        for path in (*FILES, *BEYOND_THE_FALLBACK, "notes", "gen/keep"):
            project.write(path, "VALUE = 0")
        project.write("mode", "true")
        project.write(".gitignore", "gen/\nstamp\n.venv\n")
        project.git("init")
        project.git("add", ".")
        self._configure(slots=4)
        for name in scripts:
            self._define(name, name)

    def install_package(self):
        """Into an environment of the project's own, where imports are done ahead of a run."""
        venv.create(self.root / ".venv", symlinks=True)
        (site,) = self.root.glob(".venv/lib/*/site-packages")
        self.python = str(self.root / ".venv/bin/python")
        self.project.write(site / "package/__init__.py", "from package.part import VALUE")
        self.part = self.project.write(site / "package/part.py", "VALUE = 0")

    def start(self):
        self.daemon = self.project.start()

    # The oracle.

    def check_daemon(self, *names):
        """Every verdict, or each of those named, becomes current and is right."""
        verdicts = self.daemon.status(checks=names, timeout_seconds=PATIENCE)["checks"]
        shown = {v["check_id"]: (v["state"], v["exit_code"], _said(v["reason"])) for v in verdicts}
        fresh = self._fresh_runs(names or self.sources)
        expected = {name: ("current", *result) for name, result in fresh.items()}
        assert shown == expected, f"shown: {shown}\nfresh: {expected}"

    def check_cached_run(self):
        """For when no daemon runs. One check at a time, as the oracle runs them."""
        fresh, output = self._fresh_runs(self.sources), self.root.with_name("report")
        self._configure(slots=1)
        shutil.rmtree(output, ignore_errors=True)
        done = self.project.cli("eb", "run", "--cached", "--flat-output", "--output-dir", output)
        assert (output / "report.json").exists(), done.stderr
        shown = {
            check["check_id"]: (check["exit_code"], (check["stderr"] or check["stdout"]))
            for check in json.loads((output / "report.json").read_text())["checks"]
        }
        assert {
            n: (code, text.splitlines()[-1].strip()) for n, (code, text) in shown.items()
        } == fresh

    def _fresh_runs(self, names):
        sources = {name: self.sources[name] for name in names}
        return fresh_runs(self.project, sources, self.python, {n: self._needs(n) for n in names})

    # Files.

    def overwrite(self):
        self._write(self._file())

    def save_by_renaming(self):
        path = self._file()
        with suppress(OSError):
            self.project.write(f"{path}.new", self._text()).replace(self.root / path)

    def overwrite_and_restore_the_time(self):
        self._write_with_the_same_time(self._file())

    def write_through_another_name(self):
        """The watcher hears nothing of this."""
        alias = self.root.with_name("alias")
        with suppress(OSError):
            alias.unlink(missing_ok=True)
            os.link(os.path.realpath(self.root / "x"), alias)
            self.daemon.status()
            alias.write_text(self._other_text("x"))

    def write_twice_with_the_same_times(self):
        """Only the first write to a mapped page stamps the file."""
        self._write("x")
        self.daemon.status()
        with suppress(OSError), ExitStack() as stack:
            file = stack.enter_context((self.root / "x").open("r+b"))
            mapped = stack.enter_context(mmap.mmap(file.fileno(), 0))
            began = time.monotonic()
            mapped[-1:] = b"7"
            # Or the run that this starts might read the next write, and be right by luck.
            self.daemon.call("status", wait=True, timeout_seconds=1)
            mapped[-1:] = b"8"
            if time.monotonic() - began > 1.5:  # After 2 s, a file's times are trusted.
                os.utime(file.fileno())
            self.daemon.call("status")

    def edit_during_runs(self):
        path = self._file()
        for _ in range(self.chance.randint(2, 4)):
            self._write(path)
            self.daemon.call("status")

    def toggle_executable(self):
        path = self.root / self._file()
        with suppress(OSError):
            path.chmod(path.stat().st_mode ^ 0o111)

    def delete(self):
        self._delete(self.chance.choice(FILES + FOLDERS))

    def rename(self):
        self._rename(*self._pair())

    def swap_folders(self):
        for old, new in [("a", "swap"), ("b", "a"), ("swap", "b")]:
            self._rename(old, new)

    def link(self):
        path, target = self._pair()
        self._delete(path)
        with suppress(OSError):
            (self.root / path).symlink_to(self.root / target)

    def restore_everything(self):
        """Or most scripts would soon fail at their first line."""
        for path in ("a", "b", "x"):
            self._delete(path)
        for path in FILES:
            self._write(path)

    def add_a_file(self):
        with suppress(OSError):
            self.project.write(f"a/sub/new{self.chance.randrange(1000)}", "")

    def write_what_is_ignored(self):
        assert not rerun_by(self.daemon, lambda: self._write("noise.tmp"))

    def change_what_only_a_command_names(self):
        for path in BEYOND_THE_FALLBACK:
            self.chance.choice([self._write, self._write, self._delete])(path)
            self.check_daemon()

    def spoil_what_was_built(self):
        """The oracle builds it again before any script reads it."""
        for path in ("gen/one", "gen/two"):
            if (self.root / path).exists():
                self.chance.choice([self._write, self._delete])(path)
                self.check_daemon()

    def upgrade_the_package(self):
        self._write(self.part)

    def upgrade_the_package_and_restore_the_time(self):
        self._write_with_the_same_time(self.part)

    def edit_what_is_built(self):
        for path in ("x", "b/x"):
            self._write(path)

    def grow_what_is_built(self):
        """Nothing but a size changes for the script that only takes a `stat` of it."""
        self.restore_everything()
        self.restore_definitions()
        for text in ("VALUE = 1", "VALUE = 100"):
            self.project.write("x", text)
            self.check_daemon()

    def mess_up_the_notes(self):
        self.project.write("notes.new", self._text().lower()).replace(self.root / "notes")

    # Going back to a state that was judged.

    def undo(self):
        path = self.root / self._file()
        with suppress(OSError):
            before = path.read_bytes()
            self._write(path)
            self.check_daemon()
            if self.chance.random() < 0.5:  # Then it is only nearly that state.
                self.overwrite()
            path.write_bytes(before)

    def stash_and_pop(self):
        self._commit()
        self.edit_what_is_built()
        for command in ("push", "pop"):
            self.check_daemon()
            with suppress(CalledProcessError):  # There may have been nothing to stash.
                self.project.git("stash", command)

    def switch_away_and_back(self):
        self._commit()
        self.project.git("switch", "--force-create", f"branch{self.chance.getrandbits(32)}")
        for _ in range(3):
            self.chance.choice([self.overwrite, self.delete, self.rename, self.link])()
        self.check_daemon()
        self._commit()
        self.project.git("switch", "--force", "-")

    def _commit(self):
        self.project.git("add", "--all")
        self.project.git("commit", "--allow-empty", "--message", "Step")

    # Definitions and the daemon.

    def define(self):
        self._define(*self.chance.choices(sorted(self.scripts), k=2))

    def break_a_definition(self):
        name = self.chance.choice(sorted(self.scripts))
        self.sources.pop(name, None)
        self.project.write(f"eval_checks/{name}.yaml", "id: [")
        self.check_daemon()
        self._define(name, name)

    def restore_definitions(self):
        for name in self.scripts:
            self._define(name, name)

    def configure(self):
        self._configure(self.chance.choice([4, 1]))

    def restart(self):
        path = self._file()
        self._write(path)
        self.daemon.call("status")
        self.chance.choice([self.daemon.kill, self.daemon.stop])()
        self._write_with_the_same_time(path)
        self.start()

    def run_cached(self):
        """On the daemon's records, then on its own. The next daemon starts from these."""
        self.daemon.stop()
        self.edit_what_is_built()
        self.check_cached_run()
        self.chance.choice([self.overwrite_and_restore_the_time, self.delete, self.link])()
        for path in self.root.glob("gen/*"):
            path.write_text("spoilt")
        self.check_cached_run()
        self.start()

    # Timing. The check `waits` does what the file `mode` says, and `reads` is exact.

    def save_during_run_after_run(self):
        for number in range(8):
            self._set_mode(f"sleep 0.3 # {number}")
        self.project.write("mode", "true")

    def save_endless_loops(self):
        for number in range(3):
            self._set_mode(f"sleep 60{number}")
        self._write("x.log")  # The fallback leaves it out, so this does not end the loop.
        self.check_daemon("reads")
        self.project.write("mode", "true")

    def ask_for_a_run_while_the_first_hangs(self):
        """Nothing is known of its inputs, so only `run` can end it."""
        self._set_mode("sleep 600")
        name = f"waits{self.chance.randrange(1000)}"
        with self._until_started():
            self._define(name, "waits")
        self.project.write("mode", "true")
        self.daemon.call("run", checks=[name], timeout_seconds=0)
        self.check_daemon()
        del self.sources[name]
        self._delete(f"eval_checks/{name}.yaml")

    def _set_mode(self, command):
        """Returns once `waits` is carrying it out."""
        with self._until_started():
            line = f"echo >> $TOOL_LOGS/../started; {command}"
            self.project.write("mode.tmp", line).replace(self.root / "mode")

    @contextmanager
    def _until_started(self):
        started = self.root.with_name("started")
        started.touch()
        size = started.stat().st_size
        yield
        # A client that waits cuts the pauses between runs short.
        wait = partial(self.daemon.status, timeout_seconds=0)
        eventually(lambda: started.stat().st_size > size or not wait(), PATIENCE)

    def _define(self, name, like):
        self.sources[name], self.likes[name] = self.scripts[like], like
        for each in self.sources:
            # A check that has once rewritten a tracked file would otherwise wait to be asked.
            fields = {"trigger": "change"} if "formats" in self.scripts else {}
            if needs := self._needs(each):
                fields["needs"] = needs
            if each == name or "builds" in self.scripts:
                self.project.script(each, self.sources[each], ignore=["*.tmp"], **fields)

    def _needs(self, name):
        """Only where the order of names would be wrong. The rest is for the daemon to find out."""
        generators = [each for each, like in self.likes.items() if like in GENERATORS]
        is_early = self.likes[name] in CONSUMERS and name < max(generators, default="")
        return generators if is_early else []

    def _configure(self, slots):
        self.project.config(f"""
            [core]
            max_parallel_checks = {slots}
            [daemon]
            strace = {str(self.strace).lower()}
            isolation = '{self.chance.choice(["fork", "fork", "spawn"])}'
            poll = {self.chance.choice(["false", "false", "true"])}
            """)

    def _file(self):
        return self.chance.choice(FILES)

    def _pair(self):
        return self.chance.sample(self.chance.choice([FILES, FOLDERS]), 2)

    def _text(self):
        return self.chance.choice(TEXTS)

    def _other_text(self, path):
        now = (self.root / path).read_text() if (self.root / path).is_file() else ""
        return self.chance.choice([text for text in TEXTS if text != now])

    def _write(self, path):
        with suppress(OSError):
            self.project.write(path, self._other_text(path))

    def _write_with_the_same_time(self, path):
        with suppress(OSError):
            before = (self.root / path).stat()
            self._write(path)
            os.utime(self.root / path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def _rename(self, old, new):
        with suppress(OSError):
            (self.root / old).rename(self.root / new)

    def _delete(self, path):
        path = Path(self.root, path)
        with suppress(OSError):
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


def _said(reason):
    """Without the advice that follows an import error."""
    return reason and re.sub(r" \(the script ran in .*\)$", "", reason)
