"""A project folder to test in, with our commands run the way a user runs them."""

import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
from contextlib import ExitStack
from pathlib import Path

import yaml

from tests.support.daemon import Daemon, eventually

BIN = Path(sys.executable).parent
# The first two hide faults with bytecode and buffers. The rest would steer the commands.
_LEFT_OUT = (
    *("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED", "PYTEST_", "VIRTUAL_ENV"),
    *("EVAL_BANANA_", "GITHUB_", "GIT_", "AWS_", "NO_COLOR", "FORCE_COLOR"),
)


class Sandbox:
    def __init__(self, root):
        root.mkdir(parents=True, exist_ok=True)
        self.root = root.resolve()
        (self.root / ".eval-banana").mkdir(exist_ok=True)
        self.socket_folder = Path(tempfile.mkdtemp(prefix="eb-", dir="/tmp"))
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(_LEFT_OUT)}
        self.env["EB_DAEMON_SOCKET_DIR"] = str(self.socket_folder)
        self.cache_home = Path(tempfile.mkdtemp(prefix="eb-cache-")).resolve()
        self.env["XDG_CACHE_HOME"] = str(self.cache_home)
        self._processes = []
        self._daemons = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        # Last to first, and each step even if one before it fails or runs out of time.
        with ExitStack() as steps:
            for folder in (self.socket_folder, self.cache_home):
                steps.callback(shutil.rmtree, folder, ignore_errors=True)
            steps.callback(self._stop_other_daemon)
            for process in self._processes:
                steps.enter_context(process)
                steps.callback(process.kill)
            for daemon in self._daemons:
                steps.callback(daemon.close)

    def _stop_other_daemon(self):
        if any(self.socket_folder.glob("*.sock")) and self.root.is_dir():
            self.cli("eb-daemon", "stop")

    def write(self, relative, content):
        path = self.root / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        data = content.encode() if isinstance(content, str) else content
        # Truncating would leave the file empty for a moment, which a daemon may see as a change.
        same = data and path.is_file() and path.stat().st_size == len(data)
        with path.open("r+b" if same else "wb") as file:
            file.write(data)
        return path

    def check(self, id, **fields):
        definition = {"schema_version": 1, "id": id, "description": f"The {id} check.", **fields}
        return self.write(f"eval_checks/{id}.yaml", yaml.safe_dump(definition, sort_keys=False))

    def script(self, id, source, **fields):
        path = self.root / f"eval_checks/{id}.yaml"
        head = {"schema_version": 1, "id": id, "type": "deterministic"}
        head |= {"description": f"The {id} check.", **fields}
        body = textwrap.indent(textwrap.dedent(source).strip("\n"), "  ")
        return self.write(path, f"{yaml.safe_dump(head, sort_keys=False)}script: |\n{body}\n")

    def config(self, text):
        return self.write(".eval-banana/config.toml", textwrap.dedent(text))

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        command = ["git", *identity, "-c", "gc.auto=0", "-c", "commit.gpgsign=false", *arguments]
        options = {"cwd": self.root, "env": self.env, "capture_output": True, "text": True}

        def unless_locked():
            """A check's own git may hold the index for a moment."""
            done = subprocess.run(command, **options)
            return None if done.returncode and "index.lock" in done.stderr else done

        done = eventually(unless_locked)
        done.check_returncode()
        return done.stdout

    def cli(self, program, *arguments, input=None, **options):
        options = {"cwd": self.root, "env": self.env, "timeout": 120, **options}
        if input is None:
            options.setdefault("stdin", subprocess.DEVNULL)
        command = [BIN / program, *map(str, arguments)]
        return subprocess.run(command, input=input, capture_output=True, text=True, **options)

    def popen(self, program, *arguments, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options = {"cwd": self.root, "env": self.env, "text": True, **pipes, **options}
        process = subprocess.Popen([BIN / program, *map(str, arguments)], **options)
        self._processes.append(process)
        return process

    def start(self, **options):
        started = self.cli("eb-daemon", "start", **options)
        assert started.returncode == 0, started.stderr
        return self.attach()

    def attach(self):
        """The daemon that is running, however it was started."""
        daemon = Daemon(self.cli("eb-client", "socket").stdout.strip())
        self._daemons.append(daemon)
        return daemon
